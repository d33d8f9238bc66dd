"""An agent with parameter values: the single trial step that every loop over trials calls."""

from collections.abc import Iterable, Mapping
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from banditfit.models.agent import Agent, Latents, Shape, State, Trial
from banditfit.models.observations.observation import Decision, Response
from banditfit.models.observations.probability import ScaledProbability
from banditfit.support.lanes import one_hot, select_tree

_OUTCOME_COLUMNS = ("reward", "has_reward", "loss", "forgone")

type Row = Mapping[str, Array]
"""One row of the layout's columns."""


class BoundAgent:
    """`theta` has a row of lanes for each free parameter. `row` supplies the initial value."""

    def __init__(self, agent: Agent, theta: Iterable[Array], row: Row, shape: Shape) -> None:
        self.agent = agent
        self.shape = shape
        self.observation = agent.get_observation()
        self.p = {"initial_value": row["initial_value"]}
        self.p.update(zip(agent.names, theta, strict=True))
        for name, value in agent.fixed:
            self.p[name] = self.p[value] if isinstance(value, str) else jnp.full(shape.lanes, value)
        self.initial_state = jax.tree.map(self._broadcast_to_lanes, agent.start(self.p, shape))

    def _broadcast_to_lanes(self, leaf: Array) -> Array:
        return jnp.broadcast_to(leaf, (*jnp.shape(leaf)[:-1], self.shape.lanes)).astype(float)

    def _build_trial_before_response(self, row: Row) -> dict[str, Array]:
        """Omit the response and its outcome, so that no policy can read what it predicts."""
        hidden = (*self.observation.columns, *_OUTCOME_COLUMNS)
        trial = {name: value for name, value in row.items() if name not in hidden}
        offered = row.get("offered", jnp.ones(self.shape.arms, bool))
        trial["offered"] = offered.reshape(len(offered), -1)
        if self.agent.sees_previous:
            trial["previous"] = one_hot(row["previous"], self.shape.arms)
        return trial

    def _build_trial_after_outcome(self, row: Row) -> Trial:
        trial = {**row, **self._build_trial_before_response(row)}
        trial.setdefault("loss", jnp.maximum(-row["reward"], 0))
        trial["chosen"] = one_hot(row["choice"], self.shape.arms)
        trial["unchosen"] = trial["offered"] & ~trial["chosen"]
        forgone = row.get("forgone", jnp.array(jnp.nan))
        trial["forgone"] = jnp.nan_to_num(forgone)
        trial["forgone_shown"] = ~jnp.isnan(forgone)
        return trial

    def _evaluate_latents_before_response(self, state: State, row: Row) -> Latents:
        """Call `learn` on a placeholder response. A NaN reward marks what depends on it."""
        hidden = row.keys() & {*self.observation.columns, *_OUTCOME_COLUMNS}
        placeholder = {name: jnp.zeros_like(row[name]) for name in hidden}
        placeholder["reward"] = jnp.full_like(row["reward"], jnp.nan)
        trial = self._build_trial_after_outcome({**row, **placeholder})
        return self.agent.learn(self.p, state, trial)[1]

    def reset_state(self, state: State, row: Row) -> State:
        """Return the initial state on the first row of an episode, and otherwise `state`."""
        return select_tree(row["is_reset"], self.initial_state, state)

    def build_decision(self, state: State, row: Row) -> Decision:
        trial = self._build_trial_before_response(row)
        offered = trial["offered"] if "offered" in row else None
        evaluate_latents = partial(self._evaluate_latents_before_response, state, row)
        return Decision(self.agent, self.p, state, trial, offered, evaluate_latents)

    def get_response(self, row: Row) -> Response:
        return {name: row[name] for name in self.observation.columns if name in row}

    def score_response(self, state: State, row: Row) -> ScaledProbability:
        """Return the probability of the row's response, or 1 if the row is not scored."""
        decision = self.build_decision(state, row)
        probability = self.observation.log_prob(decision, self.get_response(row))
        certain = ScaledProbability.from_log(jnp.zeros(self.shape.lanes))
        return select_tree(row["is_scored"], probability, certain)

    def update_state(self, state: State, row: Row) -> tuple[State, Latents]:
        """Return the state after the row's trial, which may lack a choice or an outcome."""
        trial = self._build_trial_after_outcome(row)
        learned_state, latents = self.agent.learn(self.p, state, trial)
        state = select_tree(row["has_reward"], learned_state, state)
        state = select_tree(row["choice"] >= 0, self.agent.remember(self.p, state, trial), state)
        return state, latents
