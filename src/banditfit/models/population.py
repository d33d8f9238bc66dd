"""The distribution of a parameter over subjects: normal, on a latent scale set by its range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditfit.models.agent import Agent
from banditfit.models.parameter import Parameter, validate_range
from banditfit.models.priors import POSITIVE, REAL, Prior, Range
from banditfit.support.errors import InputError, format_suggestion

# `logistic` is within 0.01 of the normal CDF. Where only α × β is identified, the posterior has a
# ridge. The exponential tail keeps it straight; under `probit` it curves, and NUTS diverges.
LINKS = ("logistic", "probit", "phi_approx")
LOGISTIC_SLOPE = 1.702
GUESSING = "guessing"  # the name of the guessing class, among those of the parameters


@dataclass(frozen=True)
class GuessingPriors:
    """The priors on each group's log odds of guessing, and on the effect of one sd of a term."""

    mu: Prior = Prior("normal", (-3.0, 1.5))  # noqa: RUF009  (frozen)
    effect: Prior = Prior("normal", (0.0, 1.0))  # noqa: RUF009


@dataclass(frozen=True)
class Population:
    """θ = link(μ + σz), with priors `mu` and `sigma` on the latent scale."""

    name: str
    range: Range
    link: str  # applies if both limits of `range` are finite
    mu: Prior
    sigma: Prior
    effect: Prior | None = None

    @property
    def effect_prior(self) -> Prior:
        """The prior on the effect of one sd of a term. By default it is as wide as `mu`."""
        return self.effect or Prior("normal", (0.0, self.mu.scale))

    @property
    def exponential(self) -> bool:
        """Whether `range` has exactly one finite limit, so that the link is exponential."""
        return math.isinf(self.range[0]) != math.isinf(self.range[1])

    def constrain(self, latent: Any) -> Any:
        """Apply the identity if `range` is unbounded, exp for one limit, and `link` for two."""
        import jax
        import jax.numpy as jnp

        low, high = self.range
        if math.isinf(low):
            return latent if math.isinf(high) else high - jnp.exp(-latent)
        if math.isinf(high):
            return low + jnp.exp(latent)
        if self.link == "logistic":
            return low + (high - low) * jax.nn.sigmoid(LOGISTIC_SLOPE * latent)
        if self.link == "phi_approx":  # Stan's approximation to the normal CDF
            return low + (high - low) * jax.nn.sigmoid(0.07056 * latent**3 + 1.5976 * latent)
        return low + (high - low) * jax.lax.erfc(-latent / math.sqrt(2)) / 2


type Populations = tuple[Population, ...]


def constrain(populations: Populations, latent: Any) -> Any:
    """Return the parameters for `latent` values, which have a row for each population."""
    import jax.numpy as jnp

    return jnp.stack([p.constrain(x) for p, x in zip(populations, latent, strict=True)])


def _round_to_three_digits(value: float) -> float:
    return float(f"{value:.3g}") + 0.0  # adding 0 turns -0.0 into 0.0


def _build_default_population(parameter: Parameter, link: str) -> Population:
    """Match the prior on μ to the parameter's own prior, transformed to the latent scale."""
    from scipy.special import ndtri

    low, high = parameter.prior.support
    values = parameter.prior.compute_quantile([-1.0, 0.0, 1.0])
    if math.isinf(high):
        latent = values if math.isinf(low) else np.log(values - low)
    else:
        latent = ndtri((values - low) / (high - low))
    location = _round_to_three_digits(round(latent[1], 12))
    scale = _round_to_three_digits((latent[2] - latent[0]) / 2)
    mu = Prior("normal", (location, scale))
    return Population(parameter.name, (low, high), link, mu, Prior("halfnormal", (scale,)))


def _parse_hyperprior(key: str, text: str, valid_keys: Sequence[str]) -> dict[str, Any]:
    """Return the field that `key`, such as `beta_mu`, names, with the prior in `text`."""
    if key not in valid_keys:
        raise InputError(f"There is no hyperprior '{key}'; {format_suggestion(key, valid_keys)}")
    role = key.rpartition("_")[2]
    prior = Prior.parse(text)
    if prior.support != (POSITIVE if role == "sigma" else REAL):
        required = "all positive numbers" if role == "sigma" else "the whole real line"
        raise InputError(f"The hyperprior {key} must cover {required}, and {prior} does not.")
    return {role: prior}


def build_guessing_priors(hyperpriors: Mapping[str, str]) -> GuessingPriors:
    """`hyperpriors` may have the keys `guessing_mu` and `guessing_effect`."""
    priors = GuessingPriors()
    valid_keys = [f"{GUESSING}_mu", f"{GUESSING}_effect"]
    for key, text in hyperpriors.items():
        priors = replace(priors, **_parse_hyperprior(key, text, valid_keys))
    return priors


def build_populations(
    model: Agent,
    hyperpriors: Mapping[str, str] | None = None,
    ranges: Mapping[str, Sequence[float]] | None = None,
    link: str = LINKS[0],
) -> Populations:
    """Return each parameter's population. `hyperpriors` has keys such as `beta_mu`."""
    if link not in LINKS:
        raise InputError(f"There is no link '{link}'; {format_suggestion(link, LINKS)}")
    by_name = {
        parameter.name: _build_default_population(parameter, link) for parameter in model.parameters
    }
    for name, values in (ranges or {}).items():
        limits = validate_range(values, model.get_parameter(name).support, f"The range of {name}")
        mu = Prior("normal", (0.0, 1.0))
        by_name[name] = Population(name, limits, link, mu, Prior("halfnormal", (1.0,)))
    valid_keys = [f"{name}_{role}" for name in by_name for role in ("mu", "sigma", "effect")]
    for key, text in (hyperpriors or {}).items():
        changes = _parse_hyperprior(key, text, valid_keys)
        name = key.rpartition("_")[0]
        by_name[name] = replace(by_name[name], **changes)
    return tuple(by_name.values())
