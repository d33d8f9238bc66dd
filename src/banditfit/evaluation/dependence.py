"""Statistical tests of whether a column depends on a subject's choices or rewards.

Each is a Granger test: do the responses predict the column, beyond the design and its own past?
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from banditfit.data.keys import combine_keys
from banditfit.data.trials import MISSED, Floats, Integers, Trials

MAX_LEVEL_COUNT = 12  # a column with more distinct values is treated as continuous
_LAGS = (1, 2, 3)
_SIGNIFICANCE_LEVEL = 1e-4
# Minimum partial R². Earlier choices weakly predict any cue to a slowly changing task state, so
# they need the higher threshold.
_MIN_CURRENT_R_SQUARED = 0.01
_MIN_LAGGED_R_SQUARED = 0.05
_MAX_ROW_COUNT = 20_000
_MAX_STRATUM_COUNT = 100
_MIN_RESIDUAL_DOF = 10


def _encode_features(values: np.ndarray) -> Floats:
    """Return (rows, features): indicators of a discrete column, or else its scaled values."""
    features = []
    for column in np.nan_to_num(values.astype(float)).reshape(len(values), -1).T:
        levels = np.unique(column)
        if len(levels) <= MAX_LEVEL_COUNT:
            features.append(column[:, None] == levels[1:])
        else:
            features.append((column - column.mean())[:, None] / column.std())
    return np.hstack(features).astype(float)


def _compute_basis(matrix: Floats) -> Floats:
    """Return an orthonormal basis of the column space of `matrix`."""
    vectors, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, singular_values > 1e-7]


def _is_predictive(
    targets: Floats, predictors: Floats, controls: Floats, strata: Integers, min_r_squared: float
) -> bool:
    """Test whether `predictors` explain any column of `targets`, given `controls`.

    Each stratum has its own coefficients, so that counterbalanced effects do not cancel. The
    score test is robust to heteroscedasticity, which a rarely changing column has.
    """
    score, score_dof, explained, total = np.zeros((4, targets.shape[1]))
    for stratum in np.unique(strata)[:_MAX_STRATUM_COUNT]:
        rows = np.flatnonzero(strata == stratum)
        control_basis = _compute_basis(np.column_stack([np.ones(len(rows)), controls[rows]]))
        residuals = targets[rows] - control_basis @ (control_basis.T @ targets[rows])
        basis = _compute_basis(
            predictors[rows] - control_basis @ (control_basis.T @ predictors[rows])
        )
        null_dof = len(rows) - control_basis.shape[1]
        residual_dof = null_dof - basis.shape[1]
        if residual_dof < _MIN_RESIDUAL_DOF or not basis.size:
            continue
        for index, residual in enumerate(residuals.T):
            null_sum = residual @ residual
            if null_sum < 1e-12:
                continue
            score_basis = _compute_basis(basis * residual[:, None] / np.sqrt(null_sum))
            score[index] += np.sum(score_basis.sum(axis=0) ** 2) * null_dof / len(rows)
            score_dof[index] += score_basis.shape[1]
            unexplained = null_sum - np.sum((residual @ basis) ** 2)
            explained[index] += null_sum - unexplained * null_dof / residual_dof
            total[index] += null_sum
    is_significant = chdtrc(np.maximum(score_dof, 1), score) < _SIGNIFICANCE_LEVEL
    return bool(np.any(is_significant & (explained > min_r_squared * total)))


class _Series:
    """The trials with a choice, ordered by sequence and then by time."""

    def __init__(self, trials: Trials, sequence_ids: Integers) -> None:
        rows = np.flatnonzero(trials.choice != MISSED)
        self.trials = trials
        self.rows = rows[np.argsort(sequence_ids[rows], kind="stable")][:_MAX_ROW_COUNT]
        sorted_ids = sequence_ids[self.rows]
        self.position = np.arange(len(self.rows)) - np.searchsorted(sorted_ids, sorted_ids)

    def encode_values(self, values: np.ndarray) -> Floats:
        return _encode_features(values[self.rows])

    def lag_features(self, features: Floats, lag: int) -> Floats:
        """Return the features of `lag` trials earlier in the sequence, or 0 if there is none."""
        return np.roll(features, lag, axis=0) * (self.position >= lag)[:, None]

    def encode_responses(self, response: Integers) -> Floats:
        """Return indicators of the response and of a repeated choice, and the reward."""
        choice = self.trials.choice[self.rows]
        is_repeat = (choice == np.roll(choice, 1)) & (self.position > 0)
        indicators = response[self.rows, None] == np.unique(response[self.rows])[1:]
        reward = np.nan_to_num(self.trials.reward[self.rows])
        return np.column_stack([indicators, is_repeat, reward])

    def encode_controls(self, targets: Floats, design: Sequence[np.ndarray]) -> Floats:
        """Return the design columns, and the lags of `targets` with their availability."""
        target_history = np.column_stack([targets, np.ones(len(targets))])
        lagged = [self.lag_features(target_history, lag) for lag in _LAGS]
        return np.hstack([*lagged, *map(self.encode_values, design)])


def depends_on_current_response(
    values: np.ndarray,
    trials: Trials,
    response: Integers,
    design: Sequence[np.ndarray],
    stratifications: Sequence[Integers],
) -> bool:
    """Test whether `values` depend on the same trial's `response` code or reward.

    `design` holds columns that are fixed before the choice. Each of the `stratifications` labels
    the rows within which the dependence may be constant.
    """
    series = _Series(trials, trials.subject)
    targets = series.encode_values(values)
    responses = series.encode_responses(response)
    controls = np.hstack(
        [series.encode_controls(targets, design), series.lag_features(responses, 1)]
    )
    return any(
        _is_predictive(targets, responses, controls, strata[series.rows], _MIN_CURRENT_R_SQUARED)
        for strata in stratifications
    )


def depends_on_earlier_responses(
    values: np.ndarray, trials: Trials, response: Integers, design: Sequence[np.ndarray]
) -> bool:
    """Test whether `values` depend on one of the last few responses or rewards.

    Those are counted over the subject's trials, and again within each block and context.
    """
    sequences = [trials.subject]
    episode = combine_keys(trials.subject, trials.block, trials.context)
    if episode.max() > trials.subject.max():
        sequences.append(episode)
    for sequence_ids in sequences:
        series = _Series(trials, sequence_ids)
        targets = series.encode_values(values)
        responses = series.encode_responses(response)
        subject = trials.subject[series.rows]
        shared_controls = series.encode_controls(targets, design)
        for lag in _LAGS:
            predictors = series.lag_features(responses, lag)
            longer_lags = [series.lag_features(responses, other) for other in _LAGS if other > lag]
            controls = np.hstack([shared_controls, *longer_lags])
            for strata in (np.zeros_like(subject), subject):
                if _is_predictive(targets, predictors, controls, strata, _MIN_LAGGED_R_SQUARED):
                    return True
    return False
