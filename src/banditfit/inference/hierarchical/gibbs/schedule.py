"""How many updates of each kind one Gibbs iteration makes, given the size of the model."""

from itertools import cycle, islice
from typing import NamedTuple

from banditfit.inference.hierarchical.gibbs.subject_updates import ProposalKind

# With so few coefficients, proposals are nearly exact: fewer updates suffice, and none is slow.
_MAX_LOW_DIMENSION = 2
# With so many, proposals only move subjects between modes, and Hamiltonian updates do the rest.
_MIN_HIGH_DIMENSION = 7
# With so many, proposals are rarely accepted, and conditioning them on a new population is costly.
_MIN_SINGLE_SWEEP_DIMENSION = 10
_SLOW_LANE_COUNT = 16
_SUBJECTS_PER_SLOW_SUBJECT = 8
_MAX_SLOW_UPDATE_COUNT = 40
_MAX_SLOW_TRAJECTORY_FACTOR = 4
# A surrogate has the mean curvature, so it is too narrow along a curved ridge. With more
# coefficients there are more such ridges, and trajectories must be longer.
_LENGTH_PER_COEFFICIENT = 0.27

_INDEPENDENCE, _RANDOM_WALK, _TAIL = ProposalKind
_SLOW_CYCLE = (_INDEPENDENCE, _TAIL, _INDEPENDENCE, _RANDOM_WALK)
_LOW_DIMENSION_SWEEPS = ((_INDEPENDENCE,), (_INDEPENDENCE,), (_INDEPENDENCE,), (_RANDOM_WALK,))
_MEDIUM_DIMENSION_SWEEPS = (
    (_INDEPENDENCE, _INDEPENDENCE),
    (_INDEPENDENCE, _INDEPENDENCE),
    (_INDEPENDENCE, _TAIL),
    (_INDEPENDENCE, _RANDOM_WALK),
)
_HIGH_DIMENSION_SWEEPS = ((_INDEPENDENCE, _TAIL), (_INDEPENDENCE, _INDEPENDENCE)) * 2
_SINGLE_SWEEP = ((_INDEPENDENCE, _TAIL, _INDEPENDENCE, _TAIL),)


class Schedule(NamedTuple):
    """A sweep is some updates of all subjects, followed by a centred update of the population.

    The slow subjects, who mix worst, get additional updates. A trajectory length of 0 means that
    the subjects get no Hamiltonian update.
    """

    sweeps: tuple[tuple[ProposalKind, ...], ...]
    slow_subject_count: int
    slow_update_count: int
    subject_trajectory_length: float = 0.0
    slow_trajectory_length: float = 0.0
    population_trajectory_factor: float = 1.0  # of the length that is best for a Gaussian

    @property
    def has_slow_updates(self) -> bool:
        return bool(self.slow_update_count or self.slow_trajectory_length)

    @property
    def slow_updates(self) -> list[ProposalKind]:
        return list(islice(cycle(_SLOW_CYCLE), self.slow_update_count))

    @property
    def has_tail_updates(self) -> bool:
        return any(_TAIL in updates for updates in (*self.sweeps, self.slow_updates))


def build_schedule(coefficient_count: int, subject_count: int, lanes_per_subject: int) -> Schedule:
    """`lanes_per_subject` is the number of lanes that one subject's likelihood occupies."""
    slow_count = max(
        _SLOW_LANE_COUNT // lanes_per_subject, subject_count // _SUBJECTS_PER_SLOW_SUBJECT, 1
    )
    slow_count = min(slow_count, _SLOW_LANE_COUNT, subject_count)
    if coefficient_count <= _MAX_LOW_DIMENSION:
        return Schedule(_LOW_DIMENSION_SWEEPS, slow_count, 0)

    cost_ratio = subject_count // slow_count  # of an update of all subjects to one of the slow
    has_slow_updates = subject_count > 2 * slow_count
    update_count = min(3 * cost_ratio, _MAX_SLOW_UPDATE_COUNT) if has_slow_updates else 0
    if coefficient_count < _MIN_HIGH_DIMENSION:
        return Schedule(_MEDIUM_DIMENSION_SWEEPS, slow_count, update_count)

    length = _LENGTH_PER_COEFFICIENT * coefficient_count
    if coefficient_count < _MIN_SINGLE_SWEEP_DIMENSION:
        return Schedule(_HIGH_DIMENSION_SWEEPS, slow_count, update_count, length)
    slow_length = length * min(cost_ratio, _MAX_SLOW_TRAJECTORY_FACTOR) if has_slow_updates else 0
    return Schedule(
        _SINGLE_SWEEP, slow_count, 0, length, slow_length, population_trajectory_factor=2.0
    )
