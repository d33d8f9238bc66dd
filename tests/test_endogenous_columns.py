"""A simulated agent never sees a column that depends on the recorded choices."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import banditfit
from banditfit import Agent, InputError, Needs, Parameter

OPTIONS = {"payoffs": "p1,p2", "verbose": False}
PARAMETERS = (
    Parameter("alpha", (0, 1), (0, 1), "beta(1.1, 1.1)"),
    Parameter("beta", (0, np.inf), (0, 100), "gamma(1.2, 5)"),
)
ARM_NUMBERS = np.array([[1], [2]])


def simulate_table(seed=0, subject_count=16, trial_count=120):
    """Simulate delta-rule learners on a reversal task, who also follow a hint and a magnitude."""
    rng = np.random.default_rng(seed)
    subjects = np.arange(subject_count)
    values = np.zeros((subject_count, 2))
    frames = []
    for trial in range(trial_count):
        best_arm = (trial // 30 + subjects) % 2
        probabilities = np.where(best_arm[:, None] == [0, 1], 0.8, 0.2)
        hint = np.where(rng.random(subject_count) < 0.75, best_arm, 1 - best_arm)
        magnitude = rng.normal(size=subject_count)
        logit = 4 * (values[:, 1] - values[:, 0]) + (hint - 0.5) + magnitude
        choice = (rng.random(subject_count) < expit(logit)).astype(int)
        reward = (rng.random(subject_count) < probabilities[subjects, choice]).astype(int)
        values[subjects, choice] += 0.4 * (reward - values[subjects, choice])
        columns = {"subject": subjects, "trial": trial, "choice": choice + 1, "reward": reward}
        columns |= {"p1": probabilities[:, 0], "p2": probabilities[:, 1]}
        frames.append(pd.DataFrame(columns | {"hint": hint, "magnitude": magnitude}))
    return pd.concat(frames).sort_values(["subject", "trial"], ignore_index=True)


TABLE = simulate_table()
NOISE = np.random.default_rng(1).random(len(TABLE))
BASE_TABLE = TABLE.drop(columns=["hint", "magnitude"])


def initialize_values(p, shape):
    return jnp.zeros((2, shape.lanes))


def compute_logits(p, value, trial):
    return p["beta"] * value


def compute_cued_logits(p, value, trial):
    return p["beta"] * value + (ARM_NUMBERS == 2) * trial["x"]


def update_chosen(p, value, trial):
    return value + trial["chosen"] * p["alpha"] * (trial["reward"] - value), {}


def update_arm_x(p, value, trial):
    return value + (trial["x"] == ARM_NUMBERS) * p["alpha"] * (trial["reward"] - value), {}


def update_toward_x(p, value, trial):
    return value + trial["chosen"] * p["alpha"] * (trial["x"] - value), {}


PLAIN = Agent("plain", PARAMETERS, initialize_values, compute_logits, update_chosen)
READS_ARM = replace(PLAIN, name="reads_arm", learn=update_arm_x, needs=Needs(numbers=("x",)))
READS_OUTCOME = replace(READS_ARM, name="reads_outcome", learn=update_toward_x)
READS_CUE = replace(READS_ARM, name="reads_cue", policy=compute_cued_logits, learn=update_chosen)


def fit_checks(table, model):
    fit = banditfit.fit(table, "map", model, **OPTIONS)
    return fit.checks, fit.record["checks"]


def shift_within_subject(name, lag=1):
    return TABLE.groupby("subject")[name].shift(lag)


def add_choice_column(trials):
    return replace(trials, columns={**trials.columns, "x": trials.choice + 1.0})


def add_previous_choice_column(trials):
    return replace(trials, columns={**trials.columns, "x": np.roll(trials.choice, 1) - 0.5})


def add_scaled_magnitude(trials):
    return replace(trials, columns={**trials.columns, "x": trials.columns["magnitude"] / 2})


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (READS_ARM, BASE_TABLE.assign(x=TABLE["choice"])),
        (READS_OUTCOME, BASE_TABLE.assign(x=TABLE["reward"])),
        (replace(READS_ARM, needs=Needs(), prepare=add_choice_column), BASE_TABLE),
    ],
    ids=["choice", "reward", "prepare"],
)
def test_a_derived_column_gives_the_checks_of_the_equivalent_model(model, table):
    checks, description = fit_checks(table, model)
    pd.testing.assert_frame_equal(checks, fit_checks(BASE_TABLE, PLAIN)[0])
    assert "The column 'x' was derived from each simulated choice" in description


def test_recovery_refits_every_model_to_the_derived_column():
    """The models have equal likelihoods, so they must tie on the simulations of either."""
    table = BASE_TABLE.assign(x=TABLE["choice"])
    recovery = banditfit.recover(table, [PLAIN, READS_ARM], **OPTIONS)
    np.testing.assert_allclose(recovery.confusion[["plain", "reads_arm"]], 0.5)
    expected = banditfit.recover(BASE_TABLE, [PLAIN, replace(PLAIN, name="copy")], **OPTIONS)
    np.testing.assert_allclose(recovery.subjects["estimate"], expected.subjects["estimate"], 1e-4)


def test_a_mapping_may_differ_between_subjects():
    is_swapped = TABLE["subject"] % 2 == 1
    table = BASE_TABLE.assign(x=TABLE["choice"].where(~is_swapped, 3 - TABLE["choice"]))
    assert "'x' was derived" in fit_checks(table, READS_ARM)[1]
    one_key = table.assign(
        choice=table["choice"].where(table["subject"] > 0, 1),
        x=table["x"].where(table["subject"] > 0, 1),
    )
    assert "does not show its value for every choice" in fit_checks(one_key, READS_ARM)[1]


IS_RARE = NOISE < 0.3
CURRENT = "the same trial's choice or reward"
EARLIER = "earlier choices or rewards"
UNDERIVABLE = {
    "transition": (READS_ARM, (TABLE["choice"] + IS_RARE) % 2 + 1, CURRENT),
    "counterbalanced": (READS_ARM, (TABLE["choice"] + IS_RARE + TABLE["subject"]) % 2 + 1, CURRENT),
    "rating": (READS_OUTCOME, TABLE["reward"] + 3 * NOISE, CURRENT),
    "previous choice": (READS_CUE, shift_within_subject("choice"), EARLIER),
    "second last choice": (READS_CUE, shift_within_subject("choice", 2), EARLIER),
    "previous reward": (READS_CUE, shift_within_subject("reward"), EARLIER),
    "noisy previous choice": (READS_CUE, (shift_within_subject("choice") + IS_RARE) % 2, EARLIER),
    "earnings": (
        READS_CUE,
        (TABLE.groupby("subject")["reward"].cumsum() - TABLE["reward"]) / 100,
        EARLIER,
    ),
}


@pytest.mark.parametrize("case", UNDERIVABLE)
def test_an_underivable_column_gives_one_step_checks_and_stops_recovery(case):
    model, values, reason = UNDERIVABLE[case]
    table = BASE_TABLE.assign(x=values)
    description = fit_checks(table, model)[1]
    assert "'x' depends on" in description and reason in description and "one-step" in description
    with pytest.raises(InputError, match=f"'x' depends on .*{reason}"):
        banditfit.recover(table, [PLAIN, model], **OPTIONS)


def test_a_prepared_history_column_stops_recovery():
    model = replace(READS_CUE, needs=Needs(), prepare=add_previous_choice_column)
    with pytest.raises(InputError, match="'x', which the model's prepare computes, depends"):
        banditfit.recover(BASE_TABLE, model, **OPTIONS)


def test_prepare_cannot_turn_a_consequence_of_the_choice_into_a_cue():
    def add_previous_state(trials):
        previous_state = np.roll(trials.columns["planet"], 1)
        return replace(trials, columns={**trials.columns, "x": previous_state})

    model = replace(READS_CUE, needs=Needs(numbers=("planet",)), prepare=add_previous_state)
    table = BASE_TABLE.assign(planet=(TABLE["choice"] + IS_RARE) % 2)
    with pytest.raises(InputError, match=EARLIER):
        banditfit.recover(table, model, **OPTIONS)


EXOGENOUS = {
    "hint": (READS_CUE, TABLE["hint"]),
    "magnitude": (READS_CUE, TABLE["magnitude"]),
    "trial number": (READS_CUE, TABLE["trial"] / 100),
    "schedule": (READS_OUTCOME, TABLE["p1"]),
    "noise": (READS_OUTCOME, NOISE),
}


@pytest.mark.parametrize("case", EXOGENOUS)
def test_an_exogenous_column_allows_whole_sessions(case):
    model, values = EXOGENOUS[case]
    description = fit_checks(BASE_TABLE.assign(x=values), model)[1]
    assert "played every subject's whole session" in description and "'x'" not in description


def test_a_cue_may_reach_the_policy_through_prepare():
    model = replace(READS_CUE, needs=Needs(numbers=("magnitude",)), prepare=add_scaled_magnitude)
    assert "played every" in fit_checks(TABLE.drop(columns="hint"), model)[1]


def test_a_column_can_be_declared_exogenous():
    table = BASE_TABLE.assign(x=TABLE["magnitude"])
    assert "one-step" in fit_checks(table, READS_OUTCOME)[1]
    declared = replace(READS_OUTCOME, needs=Needs(numbers=("x",), exogenous=("x",)))
    assert "played every" in fit_checks(table, declared)[1]


@pytest.mark.parametrize(
    "compute_column",
    [
        lambda table: 1 * (table["reward"] > 0),
        lambda table: np.where(table["choice"] == 1, "left", "right"),
        lambda table: table.groupby("subject")["reward"].shift(fill_value=0),
    ],
)
def test_a_formula_term_that_follows_from_the_responses_is_never_simulated(compute_column):
    table = simulate_table()[["subject", "trial", "choice", "reward", "p1", "p2"]]
    table["x"] = compute_column(table)
    with pytest.raises(InputError, match=r"formula's term 'x.*choices or rewards"):
        banditfit.recover(table, "delta", method="hierarchical", formula="~ x", **OPTIONS)
