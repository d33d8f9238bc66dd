"""What the learners that hold one belief about two options share.

They assume that on each trial one option has the better outcome and the other the worse. Their
input u is 1 if that was the first option, and their belief is the probability that u will be 1.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from banditfit.data.trials import Needs, Trials
from banditfit.models.agent import Agent, Latents, Shape, State, Trial, Values
from banditfit.models.checks.reversal import summarise_reversals
from banditfit.models.outcome_levels import compute_outcome_thresholds
from banditfit.models.parameter import Parameter
from banditfit.models.priors import POSITIVE
from banditfit.models.rules import Rule, WrappedRule, list_wrappers
from banditfit.support.lanes import jnp, one_hot

if TYPE_CHECKING:
    from jax import Array

LOG_ODDS_BETA = Parameter("beta", POSITIVE, (0, 100), "lognormal(0.5, 1)")
"""The inverse temperature of a belief that is held as log odds."""


class Observed(NamedTuple):
    """One trial's outcome, as a belief's `update` receives it."""

    u: Array
    error: Array  # u minus the belief
    is_win: Array  # whether the chosen option had the better outcome


class BeliefLearner(NamedTuple):
    """The learning half of a model. `build_belief_agent` joins it to a policy."""

    name: str
    parameters: tuple[Parameter, ...]
    start: Callable[[Values, Shape], State]
    predict: Callable[[Values, State], Array]  # returns the belief
    update: Callable[[Values, State, Observed], tuple[State, Latents]]
    source: str
    equations: tuple[str, ...]


def split_logit(logit: Array) -> Array:
    """Return (2, lanes) logits that differ by `logit`, and sum to 0."""
    return jnp.where(one_hot(0, 2), logit / 2, -logit / 2)


def expand_belief(belief: Array) -> Array:
    """Return each option's (2, lanes) probability of having the better outcome."""
    return jnp.where(one_hot(0, 2), belief, 1 - belief)


@dataclass(frozen=True)
class _LearnFromOutcome:
    """Wraps a belief's `update` as an agent's `learn`, and adds the shared latent variables."""

    predict: Rule

    def __call__(
        self, update: Rule, p: Values, state: State, trial: Trial
    ) -> tuple[State, Latents]:
        chose_first = trial["chosen"][0]
        thresholds = trial["outcome_thresholds"]
        is_win = trial["reward"] > jnp.where(chose_first, thresholds[0], thresholds[1])
        # A replay marks a missing outcome with NaN, which the latent variables must inherit.
        u = jnp.where(jnp.isnan(trial["reward"]), jnp.nan, 1.0 * (is_win == chose_first))
        belief = self.predict(p, state)
        error = u - belief
        next_state, latents = update(p, state, Observed(u, error, is_win))
        return next_state, {
            "value": expand_belief(belief),
            "prediction_error": jnp.where(chose_first, error, -error),
            "belief": belief,
            "belief_error": error,
            "surprise": -jnp.log1p(-jnp.abs(error)),
            **latents,
        }


def _add_threshold_column(trials: Trials) -> Trials:
    thresholds = compute_outcome_thresholds(trials)
    return replace(trials, columns={**trials.columns, "outcome_thresholds": thresholds})


def build_belief_agent(
    learner: BeliefLearner, policy: Rule, parameters: tuple[Parameter, ...], equation: str
) -> Agent:
    """Return `learner` with `policy`, which has these further `parameters` and this `equation`."""
    return Agent(
        learner.name,
        learner.parameters + parameters,
        learner.start,
        policy,
        WrappedRule(_LearnFromOutcome(learner.predict), learner.update),
        needs=Needs(arms=2, exogenous=("outcome_thresholds",)),
        prepare=_add_threshold_column,
        in_reward_units=(),
        checks=(summarise_reversals,),
        default_task="volatile",
        source=learner.source,
        equations=(
            "u is 1 if the first option had the better outcome, and otherwise 0",
            *learner.equations,
            equation,
        ),
    )


def holds_one_belief(agent: Agent) -> bool:
    """Return whether `agent` was built by `build_belief_agent`."""
    return any(isinstance(wrapper, _LearnFromOutcome) for wrapper in list_wrappers(agent.learn))
