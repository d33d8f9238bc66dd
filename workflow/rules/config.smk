# Loading and validating the config. workflow/schemas/config.schema.yaml describes it.

import os
from copy import deepcopy

import yaml
from snakemake.utils import update_config

from banditfit.study.workflow.config import load_config
from banditfit.support.errors import InputError

DEFAULT_CONFIG_FILE = WORKFLOW_DIRECTORY / "config" / "config.yaml"
USER_CONFIG = deepcopy(config)


configfile: DEFAULT_CONFIG_FILE


# `configfile:` overwrites the values of a workflow that includes this one, and Snakemake skips it
# in a module that is given a config. In both cases the user's values belong over the defaults.
MERGED_CONFIG = yaml.safe_load(DEFAULT_CONFIG_FILE.read_text("utf-8"))
update_config(MERGED_CONFIG, config)
update_config(MERGED_CONFIG, USER_CONFIG)
# The environment passes the launch directory on to cluster jobs, which start in --directory.
LAUNCH_DIRECTORY = Path(os.environ.setdefault("BANDITFIT_LAUNCH_DIRECTORY", workflow.rundir))
try:
    STUDY = load_config(MERGED_CONFIG, LAUNCH_DIRECTORY)
except InputError as error:
    sys.exit(str(error))
config = STUDY.model_dump()
