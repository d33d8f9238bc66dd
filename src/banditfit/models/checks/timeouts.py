"""The proportion of trials with no response by the deadline."""

import numpy as np

from banditfit.models.checks.summary import (
    EXCLUDED,
    CheckInputs,
    Classification,
    Summary,
    make_constant_classifier,
)


def summarise_timeouts(inputs: CheckInputs) -> Summary:
    """It has no rows if the table has no deadline."""
    trials = inputs.trials
    row_count = len(trials.choice)
    level = np.full(row_count, 0 if "deadline" in trials.columns else EXCLUDED)
    no_arms = np.zeros((row_count, trials.arms), bool)
    classify = make_constant_classifier(Classification(level, no_arms))
    return Summary("timeouts", "Missed the deadline", ["all trials"], classify, counts_misses=True)
