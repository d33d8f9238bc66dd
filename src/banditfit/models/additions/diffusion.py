"""`+ddm`: a diffusion decision between two options, and its variants."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from banditfit.data.trials import Needs, Trials
from banditfit.models.additions.addition import Addition, add_preparation
from banditfit.models.additions.response_times import (
    NDT,
    OUTLIER_RATE,
    THRESHOLD,
    TIME_EQUATION,
    add_timed_choice,
    compute_weighted_values,
    scale_value_weight,
)
from banditfit.models.agent import Agent
from banditfit.models.observations.observation import Decision
from banditfit.models.observations.softplus import compute_softplus
from banditfit.models.observations.time_columns import count_options, reject_rows
from banditfit.models.observations.timed_choice import Offer, TimedChoice
from banditfit.models.observations.wiener import WienerProcess
from banditfit.models.parameter import Parameter
from banditfit.models.priors import POSITIVE, REAL, UNIT
from banditfit.support.errors import InputError
from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array

_TREND_COLUMN = "log trial in context"
_TREND_REFERENCE_TRIAL = 10  # the trial on which the separation equals `threshold`
_MIN_DISTANCE = 1e-6  # to a bound, which keeps the series finite at the edge of a support


@dataclass(frozen=True)
class Diffusion(TimedChoice):
    """The drift is the first option's logit minus the second's."""

    variants: frozenset[str] = frozenset()

    def _compute_drift(self, decision: Decision, offer: Offer) -> Array:
        first, second = offer.select_options(self.choice.compute_logits(decision))
        if "saturation" in self.variants:
            return decision.p["drift_max"] * (jax.nn.sigmoid(first - second) - 0.5)
        return first - second

    def _compute_separation(self, decision: Decision, offer: Offer) -> Array:
        separation = decision.p["threshold"]
        if "threshold_value" in self.variants:
            first, second = compute_weighted_values(decision, offer, "threshold_slope")
            separation = jax.lax.optimization_barrier(separation + (first + second) / 2)
            separation = compute_softplus(separation)
        if "threshold_trend" in self.variants:
            separation *= jnp.exp(decision.p["threshold_power"] * decision.trial[_TREND_COLUMN])
        return jnp.maximum(separation, _MIN_DISTANCE)

    def build_process(self, decision: Decision, offer: Offer) -> WienerProcess:
        start = None
        if "start_bias" in self.variants:
            start = jnp.clip(decision.p["start"], _MIN_DISTANCE, 1 - _MIN_DISTANCE)
        separation = self._compute_separation(decision, offer)
        drift = self._compute_drift(decision, offer)
        # A barrier stops XLA from recomputing a value in each consumer, but also from hoisting it
        # out of the loop over trials.
        if self.variants & {"threshold_trend", "threshold_value"}:
            separation = jax.lax.optimization_barrier(separation)
        return WienerProcess(separation, jax.lax.optimization_barrier(drift), start)


def _require_two_options(trials: Trials) -> Trials:
    reject_rows(
        trials,
        trials.is_scored & (count_options(trials) > 2),
        "has more than two options on offer, but +ddm decides between two. Use +race, or name "
        "each trial's pair with --offered.",
    )
    return trials


def _add_diffusion(agent: Agent) -> Agent:
    return add_preparation(add_timed_choice(agent, "ddm", Diffusion), _require_two_options)


def _add_variant(name: str, agent: Agent) -> Agent:
    observation = agent.get_observation()
    if not isinstance(observation, Diffusion):
        raise InputError(f"+{name} is a variant of +ddm, which {agent.name} does not have.")
    return replace(agent, observation=replace(observation, variants=observation.variants | {name}))


def _add_trend_column(trials: Trials) -> Trials:
    """Take the table's own count if it has one, because that allows for rows that were removed."""
    row_count = replace(trials, subject=trials.label_episodes()).compute_positions() + 1
    trial_number = trials.columns.get("context_trial", row_count)
    is_valid = trial_number >= 1
    reject_rows(trials, trials.is_scored & ~is_valid, "needs a 'context_trial' of 1 or more.")
    log_trial = np.log(np.where(is_valid, trial_number, row_count) / _TREND_REFERENCE_TRIAL)
    return replace(trials, columns={**trials.columns, _TREND_COLUMN: log_trial})


def _add_threshold_trend(agent: Agent) -> Agent:
    names = ("context_trial",)
    agent = replace(agent, needs=agent.needs | Needs(names, optional=names, exogenous=names))
    return add_preparation(_add_variant("threshold_trend", agent), _add_trend_column)


def _add_threshold_value(agent: Agent) -> Agent:
    agent = scale_value_weight(_add_variant("threshold_value", agent), "threshold_slope")
    intercept = Parameter("threshold", REAL, (-5, 10), "normal(1.5, 1)")  # inside the softplus
    parameters = [intercept if x.name == "threshold" else x for x in agent.parameters]
    return replace(agent, parameters=tuple(parameters))


DIFFUSION = Addition(
    "ddm",
    (THRESHOLD, NDT, OUTLIER_RATE),
    "In place of the softmax, evidence diffuses with unit noise from midway between two bounds "
    "that are threshold apart, and its drift is the first option's logit minus the second's "
    f"(Ratcliff, 1978; Pedersen, Frank & Biele, 2017). {TIME_EQUATION}",
    _add_diffusion,
)
DIFFUSION_VARIANTS = (
    Addition(
        "start_bias",
        (Parameter("start", UNIT, (0.05, 0.95), "beta(10, 10)"),),
        "With +ddm, evidence starts at the fraction start of the way from the second option's "
        "bound to the first's.",
        partial(_add_variant, "start_bias"),
    ),
    Addition(
        "threshold_trend",
        (Parameter("threshold_power", REAL, (-1, 1), "normal(0, 0.2)"),),
        "With +ddm, the bounds' separation is multiplied by (n/10)^threshold_power on a context's "
        "trial n (Pedersen, Frank & Biele, 2017).",
        _add_threshold_trend,
    ),
    Addition(
        "saturation",
        (Parameter("drift_max", POSITIVE, (0.1, 20), "lognormal(1.3, 0.5)"),),
        "With +ddm, the drift v becomes drift_max·(logistic(v) − ½) (Fontanesi et al., 2019).",
        partial(_add_variant, "saturation"),
    ),
    Addition(
        "threshold_value",
        (Parameter("threshold_slope", REAL, (-5, 5), "normal(0, 1)"),),
        "With +ddm, the bounds' separation is softplus(threshold + threshold_slope·the mean value "
        "on offer) (Fontanesi et al., 2019).",
        _add_threshold_value,
    ),
)
