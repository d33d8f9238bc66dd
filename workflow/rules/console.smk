# For a run of this workflow itself: a progress bar, the summaries, and settings for speed.

from snakemake.logging import logger

from banditfit.study.workflow.display import ProgressDisplay
from banditfit.support.interpreter import tune_interpreter

tune_interpreter()
PROGRESS_DISPLAY = ProgressDisplay()


onstart:
    PROGRESS_DISPLAY.attach_to_logger(logger)
    if workflow.local_exec:
        # No option turns the rate limiter off, and each job leaves it a timer that renews itself
        # every second: the paper's 600 jobs cost 5 s of CPU time more with it. If Snakemake
        # renames the attribute, this assignment has no effect.
        workflow.scheduler.job_rate_limiter = None


onsuccess:
    PROGRESS_DISPLAY.close()
    PROGRESS_DISPLAY.print_summaries()


onerror:
    PROGRESS_DISPLAY.close()
