"""Inference of a hidden state in a reversal task: the forward filter of a two-state Markov model.

The update is that of the HGF Toolbox's `hmm`, with symmetric transitions and outcomes.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from banditfit.models.agent import Latents, Shape, Trial, Values
from banditfit.models.library.belief import (
    BeliefLearner,
    Observed,
    build_belief_agent,
    split_logit,
)
from banditfit.models.parameter import Parameter
from banditfit.models.priors import POSITIVE, UNIT
from banditfit.support.lanes import jnp

if TYPE_CHECKING:
    from jax import Array

_PARAMETERS = (
    Parameter("stay_probability", UNIT, (0.5, 1), "beta(5, 1.5)"),
    Parameter("outcome_probability", UNIT, (0.5, 1), "uniform(0.5, 1)"),
)
_BETA = Parameter("beta", POSITIVE, (0, 100), "gamma(1.2, 5)")
_OFFSET = 1e-100  # makes an impossible outcome reset b to ½, where Bayes' rule gives 0/0


def _initialize_state(p: Values, shape: Shape) -> Array:
    return jnp.full(shape.lanes, 0.5)


def _mix_complements(weight: Array, probability: Array) -> Array:
    return weight * probability + (1 - weight) * (1 - probability)


def _predict_outcome(p: Values, b: Array) -> Array:
    return _mix_complements(p["outcome_probability"], b)


def _compute_logits(p: Values, b: Array, trial: Trial) -> Array:
    return split_logit(p["beta"] * (2 * b - 1))


def _update_state(p: Values, b: Array, observed: Observed) -> tuple[Array, Latents]:
    likelihood = _mix_complements(observed.u, p["outcome_probability"])
    posterior = (b * likelihood + _OFFSET) / (_mix_complements(likelihood, b) + 2 * _OFFSET)
    return _mix_complements(p["stay_probability"], posterior), {
        "state_belief": b,
        "uncertainty": jnp.sqrt(b * (1 - b)),
        "learning_rate": (posterior - b) / observed.error,
        "weighted_error": posterior - b,
    }


def build_learner(variants: Collection[str] = ()) -> BeliefLearner:
    return BeliefLearner(
        "hmm",
        _PARAMETERS,
        _initialize_state,
        _predict_outcome,
        _update_state,
        "the hidden Markov model of the HGF Toolbox (Frässle et al., 2021)",
        (
            "b, the belief that the first option is usually the better, starts at ½",
            "p = outcome_probability·b + (1 − outcome_probability)·(1 − b)",
            "b ← b·L/(b·L + (1 − b)·(1 − L)), where L is outcome_probability if u is 1, and "
            "otherwise 1 − outcome_probability",
            "Then b ← stay_probability·b + (1 − stay_probability)·(1 − b)",
        ),
    )


HMM = build_belief_agent(
    build_learner(), _compute_logits, (_BETA,), "P(first option) = logistic(beta·(2b − 1))"
)
