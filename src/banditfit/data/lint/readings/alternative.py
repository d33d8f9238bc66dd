"""An alternative reading of the table, and its score against the current one."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from banditfit.data.lint.findings import Remedy
from banditfit.data.lint.readings.regression import Features, compute_features, fit_regression
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.trials import Floats

MIN_GAIN = 8.0  # of the log-likelihood
MIN_GAIN_IF_ENDOGENOUS = 20.0  # for a column that may derive from the choices
_MIN_GAIN_PER_TRIAL = 0.002
_MIN_Z_SCORE = 3.0
_MAX_RESIDUAL_GAIN_FRACTION = 0.1  # of the gain, that the current reading's values may still add
_RESIDUAL_GAIN_ALLOWANCE = 4.0  # what three useless predictors gain by chance


class Alternative(NamedTuple):
    sequence: ChoiceSequence
    hypothesis: str  # completes "The choices are predicted far better if ..."
    remedies: Sequence[Remedy]
    min_gain: float = MIN_GAIN
    # A label that derives from the choice predicts it through earlier choices with that label, so
    # both readings get both sets of choice traces, and only their values differ.
    shares_traces: bool = False
    # It uses a later row's outcome, which leaks that row's choice. It then counts only if the
    # current reading's values add nothing to its own.
    uses_future_outcomes: bool = False
    # The regression is indifferent to the sign of values, but a learner is not. The baseline is
    # then a learner who ignores outcomes.
    reverses_sign: bool = False


class Scorer:
    """Scores alternatives against the `current` reading, which it fits at most once."""

    def __init__(self, current: ChoiceSequence) -> None:
        self._current = current

    @cached_property
    def _features(self) -> Features:
        return compute_features(self._current)

    @cached_property
    def _log_likelihoods(self) -> Floats:
        return fit_regression(self._current, self._features).log_likelihoods

    def _fit_baseline(self, alternative: Alternative, features: Features) -> Floats:
        if alternative.reverses_sign:
            return fit_regression(self._current, [self._features.traces]).log_likelihoods
        if alternative.shares_traces:
            return fit_regression(self._current, [*self._features, features.traces]).log_likelihoods
        return self._log_likelihoods

    def compute_gain(self, alternative: Alternative) -> float:
        """Return the log-likelihood gain of `alternative`, or 0 if it is not significant."""
        sequence = alternative.sequence
        features = compute_features(sequence)
        shared = [self._features.traces] if alternative.shares_traces else []
        fit = fit_regression(sequence, [*features, *shared])
        # Some learners switch right after a reward, and yet come to prefer the rewarded option.
        if alternative.reverses_sign and fit.reward_effect <= 0:
            return 0.0
        log_likelihoods = fit.log_likelihoods
        gains = log_likelihoods - self._fit_baseline(alternative, features)
        gain = float(gains.sum())
        min_significant_gain = _MIN_Z_SCORE * np.linalg.norm(gains)
        if gain <= max(
            alternative.min_gain, min_significant_gain, _MIN_GAIN_PER_TRIAL * len(gains)
        ):
            return 0.0
        if alternative.uses_future_outcomes:
            combined = fit_regression(sequence, [*features, self._features.values]).log_likelihoods
            limit = _MAX_RESIDUAL_GAIN_FRACTION * gain + _RESIDUAL_GAIN_ALLOWANCE
            if combined.sum() - log_likelihoods.sum() > limit:
                return 0.0
        return gain
