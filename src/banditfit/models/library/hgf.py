"""The hierarchical Gaussian filter for binary outcomes (Mathys et al., 2011).

The third level uses the HGF Toolbox's enhanced update, whose precision cannot become negative.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.library.belief import (
    LOG_ODDS_BETA,
    BeliefLearner,
    Observed,
    build_belief_agent,
    split_logit,
)
from banditfit.models.parameter import Parameter
from banditfit.models.priors import POSITIVE, REAL
from banditfit.support.lanes import jnp

if TYPE_CHECKING:
    from jax import Array

VARIANTS = {
    "volatility": "A third level learns the volatility, v₂ = exp(μ₃ + omega2), by the HGF "
    "Toolbox's enhanced update. μ₃ and its variance start at 1, and that variance grows by "
    "exp(omega3) on each trial.",
    "coupling": "The third level of +volatility, with v₂ = exp(coupling·μ₃ + omega2).",
}

_OMEGA2 = Parameter("omega2", REAL, (-10, 4), "normal(-2, 2)")
_OMEGA3 = Parameter("omega3", REAL, (-10, 6), "normal(0, 3)")
_COUPLING = Parameter("coupling", POSITIVE, (0, 3), "lognormal(0, 0.5)")
# The Toolbox clips each prediction to [0.001, 0.999]. We clip μ₂ itself: past that limit it
# overshoots by hundreds, and the likelihood becomes a chaotic function of the parameters.
_MAX_LOG_ODDS = math.log(999)
_MAX_LOG_VOLATILITY = 50.0  # prevents overflow; a larger value changes no float64 update


class Level(NamedTuple):
    mean: Array
    variance: Array


type Levels = tuple[Level, ...]  # the second level, and any third


def _initialize_state(p: Values, shape: Shape) -> Levels:
    ones = jnp.ones(shape.lanes)
    level2 = Level(0 * ones, ones)
    return (level2, Level(ones, ones)) if "omega3" in p else (level2,)


def _predict_outcome(p: Values, levels: Levels) -> Array:
    return 1 / (1 + jnp.exp(-levels[0].mean))


def _compute_logits(p: Values, levels: Levels, trial: Trial) -> Array:
    return split_logit(p["beta"] * levels[0].mean)


def _compute_volatility(p: Values, mu3: Array | float) -> Array:
    return jnp.exp(jnp.minimum(p.get("coupling", 1.0) * mu3 + p["omega2"], _MAX_LOG_VOLATILITY))


def _update_level3(p: Values, levels: Levels, squared_step: Array) -> tuple[Level, Latents]:
    """`squared_step` is D: the second level's new variance, plus the square of its update."""
    (_, s2), (mu3, s3) = levels
    kappa = p.get("coupling", 1.0)
    v2 = _compute_volatility(p, mu3)
    predicted_precision2 = 1 / (s2 + v2)
    predicted_s3 = s3 + jnp.exp(p["omega3"])
    delta2 = squared_step * predicted_precision2 - 1
    rate = kappa * predicted_s3 * v2 * predicted_precision2 / 2
    next_mu3 = mu3 + rate * delta2

    v = _compute_volatility(p, next_mu3)
    precision = 1 / (s2 + v)
    w = v * precision
    d = squared_step * precision - 1
    added_precision = jnp.maximum(0, kappa**2 * w * (w + (2 * w - 1) * d) / 2)
    next_s3 = predicted_s3 / (1 + predicted_s3 * added_precision)
    return Level(next_mu3, next_s3), {
        "volatility": v2,
        "volatility_mean": mu3,
        "volatility_uncertainty": jnp.sqrt(predicted_s3),
        "volatility_error": delta2,
        "volatility_learning_rate": rate,
        "weighted_volatility_error": next_s3 * predicted_precision2 * delta2,
    }


def _update_state(p: Values, levels: Levels, observed: Observed) -> tuple[Levels, Latents]:
    mu2, s2 = levels[0]
    has_level3 = len(levels) == 2
    belief = _predict_outcome(p, levels)
    predicted_s2 = s2 + _compute_volatility(p, levels[1].mean if has_level3 else 0.0)
    next_s2 = predicted_s2 / (1 + predicted_s2 * belief * (1 - belief))
    step = next_s2 * observed.error
    level2 = Level(jnp.clip(mu2 + step, -_MAX_LOG_ODDS, _MAX_LOG_ODDS), next_s2)
    latents = {
        "log_odds": mu2,
        "uncertainty": jnp.sqrt(predicted_s2),
        "learning_rate": next_s2,
        "weighted_error": step,
    }
    if not has_level3:
        return (level2,), latents
    level3, volatility_latents = _update_level3(p, levels, next_s2 + step**2)
    return (level2, level3), {**latents, **volatility_latents}


def build_learner(variants: Collection[str] = ()) -> BeliefLearner:
    parameters = [_OMEGA2]
    if variants:
        parameters.append(_OMEGA3)
    if "coupling" in variants:
        parameters.append(_COUPLING)
    return BeliefLearner(
        "hgf",
        tuple(parameters),
        _initialize_state,
        _predict_outcome,
        _update_state,
        "Mathys et al. (2011)",
        (
            "p = logistic(μ₂); μ₂ starts at 0, and its variance s₂ at 1",
            "s₂ ← 1/(1/(s₂ + v₂) + p·(1 − p)), and then μ₂ ← μ₂ + s₂·(u − p), within ±log(999)",
            VARIANTS["volatility"] if variants else "v₂ = exp(omega2)",
            *(VARIANTS[name] for name in variants if name == "coupling"),
        ),
    )


def build_hgf(variants: Collection[str] = ()) -> Agent:
    equation = "P(first option) = logistic(beta·μ₂)"
    return build_belief_agent(build_learner(variants), _compute_logits, (LOG_ODDS_BETA,), equation)
