"""Prior distributions, parsed from text such as `gamma(5, 1)`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfit.data.trials import Floats
from banditfit.support.errors import InputError, format_suggestion

type Range = tuple[float, float]
REAL: Range = (-math.inf, math.inf)
POSITIVE: Range = (0.0, math.inf)
UNIT: Range = (0.0, 1.0)
MAX_Z_SCORE = 37.0  # the largest z-score whose tail probability does not underflow


class _Family(NamedTuple):
    """A family of distributions. Its functions take a library module, to defer that import."""

    argument_names: tuple[str, ...]
    support: Range | None  # None if the arguments are the support
    build_distribution: Callable[..., Any]  # from `numpyro.distributions` and the arguments
    build_scipy_distribution: Callable[..., Any]  # from `scipy.stats` and the arguments


_FAMILIES = {
    "beta": _Family(
        ("a", "b"), UNIT, lambda dist, a, b: dist.Beta(a, b), lambda stats, a, b: stats.beta(a, b)
    ),
    "gamma": _Family(
        ("shape", "scale"),
        POSITIVE,
        lambda dist, shape, scale: dist.Gamma(shape, 1 / scale),
        lambda stats, shape, scale: stats.gamma(shape, scale=scale),
    ),
    "normal": _Family(
        ("mean", "sd"),
        REAL,
        lambda dist, mean, sd: dist.Normal(mean, sd),
        lambda stats, mean, sd: stats.norm(mean, sd),
    ),
    "student_t": _Family(
        ("df", "mean", "scale"),
        REAL,
        lambda dist, df, mean, scale: dist.StudentT(df, mean, scale),
        lambda stats, df, mean, scale: stats.t(df, mean, scale),
    ),
    "lognormal": _Family(
        ("mean", "sd"),
        POSITIVE,
        lambda dist, mean, sd: dist.LogNormal(mean, sd),
        lambda stats, mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
    ),
    "halfnormal": _Family(
        ("scale",),
        POSITIVE,
        lambda dist, scale: dist.HalfNormal(scale),
        lambda stats, scale: stats.halfnorm(scale=scale),
    ),
    "halfcauchy": _Family(
        ("scale",),
        POSITIVE,
        lambda dist, scale: dist.HalfCauchy(scale),
        lambda stats, scale: stats.halfcauchy(scale=scale),
    ),
    "uniform": _Family(
        ("low", "high"),
        None,
        lambda dist, low, high: dist.Uniform(low, high),
        lambda stats, low, high: stats.uniform(low, high - low),
    ),
}


@cache
def _get_scipy_distribution(family: str, arguments: tuple[float, ...]) -> Any:
    from scipy import stats

    return _FAMILIES[family].build_scipy_distribution(stats, *arguments)


def _validate_arguments(text: str, arguments: dict[str, float]) -> None:
    for name, value in arguments.items():
        if not math.isfinite(value):
            raise InputError(f"'{text}' is impossible: its {name} must be finite.")
        if value <= 0 and name not in ("mean", "low", "high"):
            raise InputError(f"'{text}' is impossible: its {name} must be above 0.")
    if "low" in arguments and arguments["low"] >= arguments["high"]:
        raise InputError(f"'{text}' is impossible: its low must be below its high.")


@dataclass(frozen=True)
class Prior:
    """A distribution of one parameter."""

    family: str
    arguments: tuple[float, ...]

    @staticmethod
    def parse(text: str | Prior) -> Prior:
        """Parse `family(numbers)`, or raise `InputError` if that is not a valid distribution."""
        match = re.fullmatch(r"\s*([a-z_-]+)\s*\((.*)\)\s*", str(text).lower())
        if not match:
            raise InputError(f"'{text}' is not a prior; write it like gamma(5, 1).")
        family = re.sub("[_-]", "", match[1])
        family = {name.replace("_", ""): name for name in _FAMILIES}.get(family, family)
        if family not in _FAMILIES:
            raise InputError(
                f"'{family}' is not a known prior; {format_suggestion(family, _FAMILIES)}"
            )
        names = _FAMILIES[family].argument_names
        try:
            arguments = dict(zip(names, map(float, match[2].split(",")), strict=True))
        except ValueError:
            signature = f"{family}({', '.join(names)})"
            raise InputError(f"'{text}' must be {signature}, in numbers.") from None
        _validate_arguments(str(text), arguments)
        return Prior(family, tuple(arguments.values()))

    def __str__(self) -> str:
        numbers = (repr(value).removesuffix(".0") for value in self.arguments)
        return f"{self.family}({', '.join(numbers)})"

    @property
    def support(self) -> Range:
        return _FAMILIES[self.family].support or (self.arguments[0], self.arguments[1])

    @property
    def location(self) -> float:
        """The centre of a prior on the whole real line: a normal or Student's t distribution."""
        return self.arguments[-2]

    @property
    def scale(self) -> float:
        """The scale of a prior on the whole real line."""
        return self.arguments[-1]

    @property
    def degrees_of_freedom(self) -> float:
        """Those of a prior on the whole real line. They are infinite for a normal one."""
        return self.arguments[0] if self.family == "student_t" else math.inf

    @property
    def has_mode(self) -> bool:
        """False if the density is infinite at a boundary, where every MAP estimate would lie."""
        shapes = {"beta": self.arguments, "gamma": self.arguments[:1]}.get(self.family, ())
        return all(shape >= 1 for shape in shapes)

    def build_numpyro_distribution(self) -> Any:
        """Return the NumPyro distribution."""
        from numpyro import distributions

        return _FAMILIES[self.family].build_distribution(distributions, *self.arguments)

    def log_prob(self, values: ArrayLike) -> Floats:
        return _get_scipy_distribution(self.family, self.arguments).logpdf(values)

    def compute_quantile(self, score: ArrayLike) -> Floats:
        """Return the quantile at a standard normal `score`, accurately in both tails."""
        from scipy import special

        score = np.asarray(score, dtype=float)
        distribution = _get_scipy_distribution(self.family, self.arguments)
        is_upper = score > 0
        quantiles = np.empty_like(score)
        quantiles[is_upper] = distribution.isf(special.ndtr(-score[is_upper]))
        quantiles[~is_upper] = distribution.ppf(special.ndtr(score[~is_upper]))
        return quantiles

    def compute_z_score(self, values: ArrayLike) -> Floats:
        """Invert `compute_quantile` by bisection, within ±`MAX_Z_SCORE`."""
        score = np.zeros(np.shape(values))
        for step in MAX_Z_SCORE * 0.5 ** np.arange(1, 41):
            score += np.where(self.compute_quantile(score) < np.asarray(values), step, -step)
        return score
