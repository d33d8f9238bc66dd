"""A user's own model: its errors are reported by line, and additions compose with it."""

from dataclasses import replace
from pathlib import Path

import pytest

import banditfit
from banditfit import InputError
from banditfit.models.catalog import load_model

EXAMPLES = Path(__file__).parents[1] / "examples"
PARAMETERS = {"alpha": 0.3, "beta": 2}
SOURCE = """\
import numpy as np
import jax.numpy as jnp
from banditfit import Model, Parameter
def logits(p, state):
    return p["beta"] * state["value"]
def learn(p, state, chosen, reward):
    value = state["value"] + chosen * p["alpha"] * (reward - state["value"])
    return {"value": value}
alpha = Parameter("alpha", (0, 1), (0, 1), "beta(1.1, 1.1)")
beta = Parameter("beta", (0, np.inf), (0, 100), "gamma(1.2, 5)", -1)
mine = Model("mine", (alpha, beta), logits, learn)
"""


@pytest.fixture(scope="module")
def table():
    return banditfit.simulate(PARAMETERS).assign(forgone=lambda table: 1 - table["reward"])


def write_model(directory, source, old="", new="", name="mine"):
    assert old in source
    (directory / "mine.py").write_text(source.replace(old, new), "utf-8")
    return f"{directory / 'mine.py'}:{name}"


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("state):", "state)", 4, "expected ':'"),
        ('p["alpha"]', 'p["alhpa"]', 7, "named 'alhpa'"),
        ("(reward -", "(rewad -", 7, "'rewad' is not defined"),
        ("(alpha, beta)", "(alpha, bta)", 11, "'bta' is not defined"),
        ('p["alpha"]', '(p["alpha"] if reward > 0 else 0)', 7, "use jnp.where"),
        ('p["beta"]', 'np.exp(p["beta"])', 5, "use jax.numpy"),
        ('return {"value"', '{"value"', 6, "learn returns nothing"),
        ('{"value": value}', "value", 6, "a dict of value"),
        ("value}", "value.sum(axis=0)}", 6, r"shape \(lanes,\), not \(2, lanes\)"),
        ('* state["value"]\n', '* state["value"][0]\n', 4, r"not an array of \(2, lanes\)"),
        ("chosen *", "jnp.ones(3) *", 7, "broadcasting"),
        ("chosen, reward", "chosen", 6, "must take 4 arguments"),
        ("beta(1.1, 1.1)", "normal(0, 1)", 9, "impossible for alpha"),
    ],
)
def test_model_errors_report_file_and_line(tmp_path, table, old, new, line, message):
    with pytest.raises(InputError, match=rf"^In .*mine\.py, line {line}: .*{message}.*\.$"):
        banditfit.log_likelihood(table, PARAMETERS, write_model(tmp_path, SOURCE, old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("}, latents", "}", "line 16: learn must return the state and a dict"),
        ("jnp.zeros(shape.lanes)", "jnp.zeros(2)", r"line 8: start returns the shape \(2,\)"),
        ('trial):\n    return p["beta"]', 'trial):\n    return trial["reward"]', "line 13: no "),
        ('* state["value"]', '* state["value"] / (1 + state["value"].max())', "axis=0"),
    ],
)
def test_agent_errors_are_reported(tmp_path, table, old, new, message):
    source = (EXAMPLES / "range_adaptation.py").read_text("utf-8")
    with pytest.raises(InputError, match=message):
        banditfit.fit(table, "map", write_model(tmp_path, source, old, new, "range_adaptation"))


def test_additions_apply_to_a_two_arm_model(tmp_path, table):
    name = write_model(
        tmp_path, SOURCE, '* state["value"]\n', '* state["value"] * jnp.ones((2, 1))\n'
    )
    suffixes = "+lapse+perseveration+bias+counterfactual"
    parameters = PARAMETERS | {"xi": 0.1, "kappa": 0.5, "bias": -0.3, "alpha_forgone": 0.2}
    custom, built_in = (
        banditfit.log_likelihood(table, parameters, x + suffixes, initial_value=0)
        for x in (name, "delta")
    )
    assert custom.item() == pytest.approx(built_in.item())


PROBABILITIES_SOURCE = """\
import jax.numpy as jnp
from banditfit import Agent, Parameter
def start(p, shape):
    return jnp.zeros((2, shape.lanes))
def policy(p, value, trial):
    first = 1 / (1 + jnp.exp(p["beta"] * (value[1] - value[0])))
    return jnp.stack([first, 1 - first])
def learn(p, value, trial):
    return value + trial["chosen"] * p["alpha"] * (trial["reward"] - value), {}
alpha = Parameter("alpha", (0, 1), (0, 1), "beta(1.1, 1.1)")
beta = Parameter("beta", (0, jnp.inf), (0, 100), "gamma(1.2, 5)", -1)
mine = Agent("mine", (alpha, beta), start, policy, learn, probabilities=True)
"""


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("0.9 * first, 0.9 * (1 - first)", "sum to 0.9 over the arms"),
        ("first, 1 - first + value[0]", "sum to 1.* over the arms"),
        ("first + 1, -first", "include the negative value"),
    ],
)
def test_invalid_probabilities_are_reported_at_the_policy(tmp_path, table, returned, message):
    name = write_model(tmp_path, PROBABILITIES_SOURCE, "first, 1 - first", returned)
    with pytest.raises(InputError, match=rf"mine\.py, line 5: policy returns .* that {message}"):
        banditfit.log_likelihood(table, PARAMETERS, name)


def test_valid_probabilities_match_their_logits(tmp_path, table):
    actual = banditfit.log_likelihood(
        table, PARAMETERS, write_model(tmp_path, PROBABILITIES_SOURCE)
    )
    expected = banditfit.log_likelihood(table, PARAMETERS, initial_value=0)
    assert actual.item() == pytest.approx(expected.item())


def test_false_independent_arms_is_rejected_on_a_built_in_model(table):
    model = replace(load_model("delta+forgetting"), independent_arms=True)
    with pytest.raises(InputError, match="independent_arms"):
        banditfit.log_likelihood(table, PARAMETERS | {"phi": 0.2}, model)
