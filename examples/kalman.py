"""A Kalman-filter learner: it learns fastest about the arms that it knows least."""

import jax.numpy as jnp

from banditfit import Model, Parameter


def start(p, value):
    return {"value": value, "variance": jnp.ones_like(value)}


def logits(p, state):
    return p["beta"] * state["value"]


def learn(p, state, chosen, reward):
    value, variance = state["value"], state["variance"]  # in units of the rewards' noise
    gain = jnp.where(chosen, variance / (variance + 1), 0)
    return {
        "value": value + gain * (reward - value),
        "variance": (1 - gain) * variance + p["drift"],
    }


drift = Parameter("drift", support=(0, jnp.inf), bounds=(0, 10), prior="lognormal(-1, 1.5)")
beta = Parameter("beta", (0, jnp.inf), (0, 100), "gamma(1.2, 5)", reward_power=-1)
kalman = Model("kalman", (drift, beta), logits=logits, learn=learn, start=start)
