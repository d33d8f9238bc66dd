"""A delta-rule learner whose confidence rating rises with the probability of their choice."""

import jax.numpy as jnp
from numpyro import distributions

from banditfit import Parameter, add_measurement


def rate_confidence(p, trial):
    probability = jnp.where(trial["chosen"], trial["probability"], 0).sum(axis=0)
    mean = p["baseline"] + p["gain"] * (probability - 0.5)
    return distributions.Normal(mean, p["rating_sd"])


parameters = (
    Parameter("baseline", (-jnp.inf, jnp.inf), (0, 100), "normal(50, 20)"),
    Parameter("gain", (-jnp.inf, jnp.inf), (-200, 200), "normal(0, 50)"),
    Parameter("rating_sd", (0, jnp.inf), (1, 100), "lognormal(2.5, 0.7)"),
)
model = add_measurement("delta", "confidence", parameters, rate_confidence)
