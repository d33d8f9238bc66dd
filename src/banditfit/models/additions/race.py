"""`+race`: the advantage racing diffusion model, for any number of options."""

from dataclasses import dataclass

from banditfit.models.additions.addition import Addition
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
from banditfit.models.observations.timed_choice import Offer, TimedChoice
from banditfit.models.observations.wald import WaldRace
from banditfit.models.parameter import Parameter
from banditfit.models.priors import POSITIVE, REAL
from banditfit.support.lanes import jax, jnp


@dataclass(frozen=True)
class Race(TimedChoice):
    """Each option is compared with the mean of the other options on offer."""

    def build_process(self, decision: Decision, offer: Offer) -> WaldRace:
        logits = offer.select_options(self.choice.compute_logits(decision))
        values = compute_weighted_values(decision, offer, "sum_weight")
        pairs = list(zip(logits, values, strict=True))
        terms = [value - logit for logit, value in pairs]  # in another option's drift
        total = sum(terms[1:], terms[0])
        weight = 1 / jnp.maximum(offer.count - 1, 1)
        drifts = [
            decision.p["urgency"] + logit + value + weight * (total - term)
            for (logit, value), term in zip(pairs, terms, strict=True)
        ]
        # Otherwise XLA repeats the selection of options in each consumer, at 4 times the cost.
        drifts = jax.lax.optimization_barrier(drifts)
        return WaldRace(decision.p["threshold"], drifts, offer.is_offered)


def _add_race(agent: Agent) -> Agent:
    return scale_value_weight(add_timed_choice(agent, "race", Race), "sum_weight")


RACE = Addition(
    "race",
    (
        THRESHOLD,
        Parameter("urgency", POSITIVE, (0, 15), "lognormal(0.6, 0.6)"),
        Parameter("sum_weight", REAL, (-10, 10), "normal(0, 1)"),
        NDT,
        OUTLIER_RATE,
    ),
    "In place of the softmax, each option i has an accumulator with unit noise and the drift "
    "urgency + (logit[i] − logit[j]) + sum_weight·(Q[i] + Q[j]), and the first to reach threshold "
    "responds (Miletić et al., 2021). Here j is the other option; with more than two, it is the "
    f"mean of the others, which is our extension. {TIME_EQUATION}",
    _add_race,
)
