"""Range adaptation (Bavard, Rustichini & Palminteri, 2021): outcomes count by their context."""

import jax.numpy as jnp

from banditfit import Agent, Needs, Parameter


def start(p, shape):
    return {"value": jnp.zeros((2, shape.lanes)), "ceiling": jnp.zeros(shape.lanes)}


def policy(p, state, trial):
    return p["beta"] * state["value"]


def learn(p, state, trial):
    value, ceiling, shown = state["value"], state["ceiling"], trial["forgone_shown"]
    largest = jnp.where(shown, jnp.maximum(trial["reward"], trial["forgone"]), trial["reward"])
    ceiling += p["alpha_range"] * jnp.maximum(largest - ceiling, 0)
    error = jnp.where(trial["chosen"], trial["reward"], trial["forgone"]) / (1 + ceiling) - value
    rate = jnp.where(trial["chosen"], p["alpha"], shown * p["alpha_forgone"])
    latents = {**state, "prediction_error": jnp.where(trial["chosen"], error, 0).sum(axis=0)}
    return {"value": value + rate * error, "ceiling": ceiling}, latents


names = ("alpha", "alpha_forgone", "alpha_range")
rates = [Parameter(name, (0, 1), (0, 1), "beta(1.1, 1.1)") for name in names]
range_adaptation = Agent(
    "range_adaptation",
    (Parameter("beta", (0, jnp.inf), (0, 100), "gamma(1.2, 5)"), *rates),
    start,
    policy,
    learn,
    needs=Needs(numbers=("forgone",), arms=2),
    reward_scale=1,  # the table's own units
    source="Bavard, Rustichini & Palminteri (2021)",
)
