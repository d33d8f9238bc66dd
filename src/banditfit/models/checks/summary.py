"""The interface of a predictive check."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from banditfit.data.trials import Floats, Integers, Trials

EXCLUDED = -1


class Classification(NamedTuple):
    level: Integers  # (rows,): an index into `Summary.levels`, or `EXCLUDED`
    is_target: NDArray[np.bool_]  # (rows, arms): the choices that the summary counts


type Classifier = Callable[[Trials], Sequence[Classification]]


class Summary(NamedTuple):
    """The proportion of target choices at each of several levels, or quantiles of `column` there.

    `classify` takes real or simulated trials, and may use only what preceded each choice. It
    returns several classifications if a row counts toward several levels. Results are pickled
    with their summaries, so it cannot be a closure.
    """

    name: str
    measure: str
    levels: list[str]
    classify: Classifier
    trial: Floats | None = None  # each level's trial number, if the levels form a curve
    column: str | None = None  # a measured column, to summarise over the target choices
    quantiles: tuple[float, ...] = ()  # of `column`
    counts_misses: bool = False  # if true, a timeout is a target; otherwise it is left out


class CheckInputs(NamedTuple):
    """The recorded data from which a check defines its summary."""

    trials: Trials
    arm_labels: Sequence[str] = ()
    context_labels: Sequence[str] = ()
    expected_rewards: Floats | None = None  # (rows, arms), if they are known
    rewards_drift: bool = False


type Check = Callable[[CheckInputs], Summary]


def encode_choices(choice: Integers, arm_count: int) -> NDArray[np.bool_]:
    """Return the (rows, arms) one-hot mask of `choice`."""
    return choice[:, None] == np.arange(arm_count)


def _get_classifications(
    classifications: Sequence[Classification], trials: Trials
) -> Sequence[Classification]:
    return classifications


def make_constant_classifier(*classifications: Classification) -> Classifier:
    """Return a `Summary.classify` that does not depend on the earlier choices."""
    return partial(_get_classifications, classifications)
