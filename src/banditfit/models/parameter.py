"""A model's free parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from banditfit.models.priors import POSITIVE, REAL, UNIT, Prior, Range
from banditfit.support.errors import InputError


def validate_range(values: Sequence[float], support: Range, label: str) -> Range:
    """Return `values` as two increasing finite numbers within `support`, or raise `InputError`."""
    if len(values) != 2 or not all(map(math.isfinite, values)):
        raise InputError(f"{label} must be two finite numbers, not {list(values)}.")
    low, high = map(float, values)
    if low >= high:
        raise InputError(f"{label} must run from low to high, not from {low:g} to {high:g}.")
    if low < support[0] or high > support[1]:
        raise InputError(f"{label} must lie within [{support[0]:g}, {support[1]:g}].")
    return low, high


@dataclass(frozen=True, init=False)
class Parameter:
    """One free parameter.

    `support` is the range of valid values, `bounds` constrain maximum likelihood, and `prior` is
    used by MAP and the posteriors. `reward_power` is the exponent of the reward's unit in the
    parameter's unit: -1 for an inverse temperature, 0 for a rate.
    """

    name: str
    support: Range
    bounds: Range
    prior: Prior
    reward_power: int

    def __init__(
        self,
        name: str,
        support: Range,
        bounds: Sequence[float],
        prior: str | Prior,
        reward_power: int = 0,
    ) -> None:
        prior = Prior.parse(prior)
        if prior.support[0] < support[0] or prior.support[1] > support[1]:
            raise InputError(
                f"The prior {prior} is impossible for {name}, which lies within "
                f"[{support[0]:g}, {support[1]:g}]."
            )
        if not prior.has_mode:
            raise InputError(
                f"The prior {prior} on {name} is infinite at an edge, where every MAP estimate "
                "would end; use shapes of 1 or more."
            )
        vars(self).update(
            name=name,
            support=(float(support[0]), float(support[1])),
            bounds=validate_range(bounds, support, f"The bounds of {name}"),
            prior=prior,
            reward_power=reward_power,
        )

    def override(self, prior: str | Prior | None, bounds: Sequence[float] | None) -> Parameter:
        """Return a copy with `prior` and `bounds`, where they are not None."""
        bounds = self.bounds if bounds is None else bounds
        return Parameter(self.name, self.support, bounds, prior or self.prior, self.reward_power)


def make_rate(name: str, prior: str = "beta(1.1, 1.1)") -> Parameter:
    """Return a parameter in [0, 1], such as a learning rate."""
    return Parameter(name, UNIT, UNIT, prior)


def make_weight(name: str, prior: str = "normal(0, 2)") -> Parameter:
    """Return an unbounded parameter on the scale of the logits."""
    return Parameter(name, REAL, (-10, 10), prior)


def make_sensitivity(name: str, prior: str = "gamma(1.2, 5)") -> Parameter:
    """Return a positive multiplier from rewards to logits, such as an inverse temperature."""
    return Parameter(name, POSITIVE, (0, 100), prior, reward_power=-1)
