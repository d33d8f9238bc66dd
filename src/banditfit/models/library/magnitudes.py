"""Policies that combine a belief with the amounts that two options show before the choice."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from banditfit.data.trials import Floats, Needs
from banditfit.models.agent import Agent, State, Trial, Values
from banditfit.models.library.belief import (
    BeliefLearner,
    build_belief_agent,
    expand_belief,
    split_logit,
)
from banditfit.models.parameter import Parameter, make_rate, make_sensitivity
from banditfit.models.priors import POSITIVE
from banditfit.models.rules import Rule, WrappedRule
from banditfit.support.lanes import jnp

if TYPE_CHECKING:
    from jax import Array


class MagnitudeRule(NamedTuple):
    policy: Rule  # receives the learner's `predict`, and then a policy's arguments
    parameters: tuple[Parameter, ...]
    equation: str
    reward_scale: Callable[[Floats], float] | None = None


def _compute_multiplicative_logits(predict: Rule, p: Values, state: State, trial: Trial) -> Array:
    amounts = trial["magnitudes"].reshape(2, -1)
    weight = expand_belief(jnp.clip(p["gamma"] * (predict(p, state) - 0.5) + 0.5, 0, 1))
    # An option carries its loss when it has the worse outcome.
    return p["beta"] * jnp.where(amounts < 0, 1 - weight, weight) * amounts


def _compute_additive_logits(predict: Rule, p: Values, state: State, trial: Trial) -> Array:
    difference = trial["magnitudes"][0] - trial["magnitudes"][1]
    size = jnp.where(difference == 0, 1.0, jnp.abs(difference))  # log(0) has no gradient
    amount_term = jnp.sign(difference) * jnp.exp(p["magnitude_power"] * jnp.log(size))
    belief_term = 2 * predict(p, state) - 1
    weight = p["probability_weight"]
    return split_logit(p["beta"] * (weight * belief_term + (1 - weight) * amount_term))


def _compute_decimal_scale(rewards: Floats) -> float:
    """Return the smallest power of ten that no reward exceeds in size: 100 for 1 to 99 points."""
    largest = np.abs(rewards).max(initial=0)
    return float(10 ** np.ceil(np.log10(largest) - 1e-9)) if largest else 1.0


RULES = {
    "multiplicative": MagnitudeRule(
        _compute_multiplicative_logits,
        (make_sensitivity("beta"), Parameter("gamma", POSITIVE, (0, 10), "lognormal(0, 0.5)")),
        "P(a) ∝ exp(beta·F·M[a]), where M[a] is the amount shown, F is gamma·(q − ½) + ½ within "
        "[0, 1], and q is the believed probability that a carries its amount, after "
        "Behrens et al. (2007) and Browning et al. (2015).",
    ),
    "additive": MagnitudeRule(
        _compute_additive_logits,
        (
            make_sensitivity("beta"),
            make_rate("probability_weight"),
            Parameter("magnitude_power", POSITIVE, (0.1, 10), "lognormal(0, 0.5)"),
        ),
        "P(first option) = logistic(beta·(λ·(2p − 1) + (1 − λ)·sign(ΔM)·|ΔM|^magnitude_power)), "
        "where λ is probability_weight, and ΔM is the first amount shown less the second "
        "(Gagne et al., 2020).",
        _compute_decimal_scale,
    ),
}
DEFAULT_RULE = "multiplicative"


def build_magnitude_agent(learner: BeliefLearner, rule_name: str) -> Agent:
    """Return `learner` with the named one of `RULES` as its policy."""
    rule = RULES[rule_name]
    policy = WrappedRule(rule.policy, learner.predict)
    agent = build_belief_agent(learner, policy, rule.parameters, rule.equation)
    needs = agent.needs | Needs(numbers=("magnitudes",), exogenous=("magnitudes",))
    return replace(agent, needs=needs, reward_scale=rule.reward_scale)
