"""A Kalman filter for each arm, with every sd in units of the reward noise's sd.

Only those ratios are identifiable from choices, so the noise is not a parameter.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from banditfit.models.agent import Agent, Latents, Shape, Trial, Values
from banditfit.models.parameter import Parameter, make_sensitivity, make_weight
from banditfit.models.priors import POSITIVE, REAL, UNIT
from banditfit.support.lanes import jnp, sum_masked

if TYPE_CHECKING:
    from jax import Array

VARIANTS = {"ucb": "ucb·√v is added to each logit (Gershman, 2018)."}

_PARAMETERS = (
    Parameter("drift", POSITIVE, (0, 10), "lognormal(-0.5, 1)"),
    Parameter("initial_sd", POSITIVE, (0, 20), "lognormal(0.5, 1)"),
    Parameter("decay", UNIT, UNIT, "beta(5, 1.1)"),
    Parameter("centre", REAL, (-5, 5), "normal(0, 1.5)", reward_power=1),
    make_sensitivity("beta"),
)


class Belief(NamedTuple):
    mean: Array
    variance: Array


def _initialize_state(p: Values, shape: Shape) -> Belief:
    ones = jnp.ones((shape.arms, shape.lanes))
    return Belief(ones * p["initial_value"], ones * p["initial_sd"] ** 2)


def _compute_sd(belief: Belief) -> Array:
    return jnp.sqrt(belief.variance + 1e-200)  # the offset keeps the gradient finite at 0


def _compute_logits(p: Values, belief: Belief, trial: Trial) -> Array:
    logits = p["beta"] * belief.mean
    return logits + p["ucb"] * _compute_sd(belief) if "ucb" in p else logits


def _update_state(p: Values, belief: Belief, trial: Trial) -> tuple[Belief, Latents]:
    chosen = trial["chosen"]
    error = trial["reward"] - sum_masked(chosen, belief.mean)
    chosen_variance = sum_masked(chosen, belief.variance)
    gain = chosen_variance / (chosen_variance + 1)
    mean = jnp.where(chosen, belief.mean + gain * error, belief.mean)
    # With a noise variance of 1, (1 - gain) × variance equals the gain.
    variance = jnp.where(chosen, gain, belief.variance)
    decay = p["decay"]
    next_belief = Belief(
        decay * mean + (1 - decay) * p["centre"], decay**2 * variance + p["drift"] ** 2
    )
    return next_belief, {
        "value": belief.mean,
        "uncertainty": _compute_sd(belief),
        "prediction_error": error,
        "learning_rate": gain,
    }


def build_kalman(variants: Collection[str] = ()) -> Agent:
    parameters = (*_PARAMETERS, make_weight("ucb")) if "ucb" in variants else _PARAMETERS
    return Agent(
        "kalman",
        parameters,
        _initialize_state,
        _compute_logits,
        _update_state,
        initial_value=None,
        source="Daw et al. (2006)",
        equations=(
            "P(a) ∝ exp(beta·m[a]); each v starts at initial_sd², in units of the noise's variance",
            "For the choice: k = v/(v + 1), m ← m + k·(reward − m), and v ← (1 − k)·v",
            "Then for every arm: m ← decay·m + (1 − decay)·centre, and v ← decay²·v + drift²",
            *(VARIANTS[name] for name in variants),
        ),
    )
