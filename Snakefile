import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
if sys.version_info < (3, 14):
    sys.exit("banditfit needs a Snakemake that runs on Python 3.14 or later; see README.md.")

WORKFLOW_DIRECTORY = Path(str(workflow.current_basedir))
IS_MAIN_WORKFLOW = workflow.snakefile == workflow.main_snakefile
# With `--sdm conda`, a checkout runs without being installed.
sys.path.append(str(WORKFLOW_DIRECTORY / "src"))


conda: "workflow/envs/banditfit.yaml"


include: "workflow/rules/config.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/paper.smk"
include: "workflow/rules/samplers.smk"
include: "workflow/rules/calibration.smk"
include: "workflow/rules/estimators.smk"
include: "workflow/rules/power.smk"
include: "workflow/rules/effects.smk"
include: "workflow/rules/tasks.smk"
include: "workflow/rules/plan.smk"
include: "workflow/rules/datasets.smk"
include: "workflow/rules/shards.smk"


SETTINGS_TRACKER.bind_rules(rules)

# A workflow that imports this one keeps its own handlers, report and interpreter settings.
if IS_MAIN_WORKFLOW:

    include: "workflow/rules/console.smk"

    report: "workflow/report/workflow.rst"


rule paper:
    """Simulate and fit every cell, regress the errors, and draw the figures."""
    input:
        get_cell_files("paper"),
        "results/paper/summary.txt",
        "results/paper/provenance.json",
        expand("results/paper/{name}.png", name=["qq", "convergence", "coefficients", "recovery"]),


rule samplers:
    """Show hard bounds failing in sampling, and non-centring correcting it."""
    input:
        "results/samplers/summary.txt",
        expand(
            "results/samplers/{name}.png",
            name=["funnel", "traces", "densities", "violins", "predictive"],
        ),


rule calibration:
    """Check the default hierarchical fit by simulation-based calibration."""
    input:
        get_cell_files("calibration"),
        "results/calibration/summary.txt",
        "results/calibration/ranks.png",


rule estimators:
    """Compare all four methods on the paper's cells, and test how far its result holds."""
    input:
        get_cell_files("estimators"),
        "results/estimators/summary.txt",
        expand("results/estimators/{name}.png", name=ESTIMATOR_TABLES),


rule power:
    """Measure each method's power and false positives in a comparison of two groups."""
    input:
        get_cell_files("power"),
        "results/power/summary.txt",
        "results/power/power.png",


rule effects:
    """Measure the errors and the power of a formula's effects, and of retest reliability."""
    input:
        get_cell_files("effects"),
        "results/effects/summary.txt",


rule tasks:
    """Measure what each method recovers on the field's tasks."""
    input:
        get_cell_files("tasks"),
        "results/tasks/summary.txt",
        "results/tasks/recovery.png",


rule plan:
    """Find how many subjects and trials the effect in the config's plan needs."""
    input:
        get_cell_files("plan"),
        "results/plan/summary.txt",
        "results/plan/plan.png",


rule datasets:
    """Fit each data set of the config, and run its further analyses."""
    input:
        "results/datasets/summary.txt",
        [list_fit_files(name) for name in ("subjects.csv", "trial_values.csv", "report.html")],
        list_analysis_files("html", "comparison", "recovery", "retest"),
        list_analysis_files("csv", "comparison"),


rule everything:
    input:
        rules.paper.input,
        rules.samplers.input,
        rules.calibration.input,
        rules.estimators.input,
        rules.power.input,
        rules.effects.input,
        rules.tasks.input,
        rules.plan.input,
        rules.datasets.input,
        "results/power/worst_cases.csv",
