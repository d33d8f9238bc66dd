"""Support for the workflow's rules. Importing it does not load JAX."""

from banditfit.support.files import get_workflow_directory

SNAKEFILE = (get_workflow_directory() / "Snakefile").as_posix()  # for `module` and `include:`
