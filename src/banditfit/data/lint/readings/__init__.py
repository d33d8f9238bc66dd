"""Testing whether another reading of the table predicts the choices far better.

Each proposer yields `Alternative`s: other orders, outcomes, options or episodes. One regression
scores them all against the current reading.
"""

from collections.abc import Callable, Iterator

import numpy as np

from banditfit.data.lint.context import LintContext
from banditfit.data.lint.findings import Finding
from banditfit.data.lint.readings import arrangements, episodes, outcomes
from banditfit.data.lint.readings.alternative import Alternative, Scorer
from banditfit.data.lint.sequence import ChoiceSequence

type Proposer = Callable[[LintContext, ChoiceSequence], Iterator[Alternative]]

_PROPOSERS: tuple[Proposer, ...] = (
    arrangements.propose_orders,
    arrangements.propose_side_mappings,
    outcomes.propose_outcomes,
    episodes.propose_merged_blocks,
    episodes.propose_splits,
)
_MAX_CELL_COUNT = 24_000  # trials × arms in the sample
_MAX_TRIALS_PER_SUBJECT = 1_000


def _select_sample(sequence: ChoiceSequence) -> ChoiceSequence:
    """Return the first trials of evenly spaced subjects, within about `_MAX_CELL_COUNT`."""
    mask = sequence.position < _MAX_TRIALS_PER_SUBJECT
    subject_stride = -(-mask.sum() * sequence.arm_count // _MAX_CELL_COUNT)
    subject_rank = np.cumsum(sequence.position == 0) - 1
    return sequence.select_rows(np.flatnonzero(mask & (subject_rank % subject_stride == 0)))


def find_better_readings(context: LintContext) -> Iterator[Finding]:
    """Report the best alternative, adopt it, and repeat with the other proposers."""
    sequence = _select_sample(context.sequence)
    proposers = list(_PROPOSERS)
    while sequence.is_scored.any():
        scorer = Scorer(sequence)
        candidates = [
            (gain, alternative, proposer)
            for proposer in proposers
            for alternative in proposer(context, sequence)
            if (gain := scorer.compute_gain(alternative))
        ]
        if not candidates:
            return
        # The gain of a reversed sign is measured from a lower baseline, so it is ranked last.
        gain, best, proposer = max(candidates, key=lambda x: (not x[1].reverses_sign, x[0]))
        yield Finding(
            f"The choices are predicted far better if {best.hypothesis}: the log-likelihood rises "
            f"by {gain:,.0f} over {len(sequence.rows):,} trials.",
            best.remedies,
        )
        sequence = best.sequence
        proposers.remove(proposer)
