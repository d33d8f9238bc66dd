"""What the models of the Iowa gambling task share."""

import numpy as np

from banditfit.data.trials import Floats
from banditfit.models.checks.summary import (
    CheckInputs,
    Classification,
    Summary,
    encode_choices,
    make_constant_classifier,
)


def compute_payoff_scale(rewards: Floats) -> float:
    """Return the power of ten nearest the median nonzero size: 100 for the standard payoffs."""
    sizes = np.abs(rewards[rewards != 0])
    return float(10 ** np.round(np.log10(np.median(sizes)))) if len(sizes) else 100.0


def summarise_deck_shares(inputs: CheckInputs) -> Summary:
    """The proportion of choices of each deck."""
    trials = inputs.trials
    classifications = []
    for arm in range(trials.arms):
        level = np.full(len(trials.choice), arm)
        classifications.append(Classification(level, encode_choices(level, trials.arms)))
    levels = [f"deck {label}" for label in inputs.arm_labels]
    classify = make_constant_classifier(*classifications)
    return Summary("deck shares", "Share of choices", levels, classify)
