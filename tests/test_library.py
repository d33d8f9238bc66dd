"""The built-in models and their additions, against plain NumPy replays of their equations."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import banditfit
from banditfit import InputError
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.additions import ADDITIONS
from banditfit.models.catalog import load_model
from banditfit.report.references import find_references
from banditfit.tasks.catalog import load_task

# Each replay is a generator. It is sent a trial, and yields that trial's choice probabilities.


def replay_delta(p, arm_count):
    values = np.zeros(arm_count)
    trace = np.zeros(arm_count)
    lapse_rate = p.get("xi", 0)
    trial = yield
    while True:
        offered = [trial.left, trial.right]
        logits = p["beta"] * values + p.get("kappa", 0) * trace
        logits[min(offered)] += p.get("bias", 0)
        probabilities = np.zeros(arm_count)
        probabilities[offered] = (1 - lapse_rate) * softmax(logits[offered]) + lapse_rate / 2
        chosen = trial.choice
        unchosen = sum(offered) - chosen
        trace += p.get("alpha_choice", 1) * ((np.arange(arm_count) == chosen) - trace)
        if not np.isnan(trial.reward):
            error = trial.reward - values[chosen]
            rate = p.get("alpha") or p["alpha_pos" if error > 0 else "alpha_neg"]
            values[chosen] += rate * error
            if "alpha_forgone" not in p:
                values[unchosen] += rate * (-trial.reward - values[unchosen])
            elif not np.isnan(trial.forgone):
                values[unchosen] += p["alpha_forgone"] * (trial.forgone - values[unchosen])
        trial = yield probabilities


def replay_kalman(p, arm_count, noise_sd=4):
    means = np.zeros(arm_count)
    variances = np.full(arm_count, (noise_sd * p["initial_sd"]) ** 2)
    trial = yield
    while True:
        probabilities = softmax(p["beta"] * means + p["ucb"] * np.sqrt(variances) / noise_sd)
        gain = variances[trial.choice] / (variances[trial.choice] + noise_sd**2)
        means[trial.choice] += gain * (trial.reward - means[trial.choice])
        variances[trial.choice] *= 1 - gain
        means = p["decay"] * means + (1 - p["decay"]) * p["centre"]
        variances = p["decay"] ** 2 * variances + (noise_sd * p["drift"]) ** 2
        trial = yield probabilities


def replay_gain_loss(p, arm_count):
    tables = {"gain": np.zeros(arm_count), "loss": np.zeros(arm_count)}
    trial = yield
    while True:
        probabilities = (1 - p["xi"]) * softmax(sum(tables.values())) + p["xi"] / arm_count
        for kind, outcome in {"gain": trial.gain, "loss": -abs(trial.loss)}.items():
            values = tables[kind]
            rate = p[f"alpha_{kind}"]
            error = p[f"rho_{kind}"] * outcome - values[trial.choice]
            chosen_value = values[trial.choice] + rate * error
            values *= 1 - p.get("phi", rate)
            values[trial.choice] = chosen_value
        trial = yield probabilities


def replay_gonogo(p, arm_count):
    action_values = np.zeros((4, arm_count))
    cue_values = np.zeros(4)
    trial = yield
    while True:
        cue = trial.context
        values = action_values[cue]
        go = expit(values[1] - values[0] + p["bias"] + p["pavlovian"] * cue_values[cue])
        go = (1 - p["xi"]) * go + p["xi"] / 2
        scaled_reward = p["rho_gain" if trial.reward >= 0 else "rho_loss"] * trial.reward
        cue_values[cue] += p["alpha"] * (scaled_reward - cue_values[cue])
        values[trial.choice] += p["alpha"] * (scaled_reward - values[trial.choice])
        trial = yield [1 - go, go]


def replay_prospect(p, arm_count, uses_decay=False):
    values = np.zeros(arm_count)
    perseverance = np.zeros(arm_count)
    weight = p.get("w", 1)
    trial = yield
    while True:
        mixture = weight * values + (1 - weight) * perseverance
        probabilities = softmax((3 ** p["cons"] - 1) * mixture)
        outcome = (trial.gain - abs(trial.loss)) / 100
        utility = abs(outcome) ** p["alpha"] * (1 if outcome >= 0 else -p["lambda"])
        if uses_decay:
            values *= p["A"]
            values[trial.choice] += utility
        else:
            values[trial.choice] += p["A"] * (utility - values[trial.choice])
        perseverance *= p.get("K", 0)
        perseverance[trial.choice] += p.get("epP" if outcome >= 0 else "epN", 0)
        trial = yield probabilities


def replay_orl(p, arm_count):
    values, frequency, perseverance = np.zeros((3, arm_count))
    trial = yield
    while True:
        probabilities = softmax(values + p["betaF"] * frequency + p["betaP"] * perseverance)
        chosen = trial.choice
        outcome = (trial.gain - abs(trial.loss)) / 100
        chosen_rate = p["Arew" if outcome >= 0 else "Apun"]
        unchosen_rate = p["Apun" if outcome >= 0 else "Arew"]
        values[chosen] += chosen_rate * (outcome - values[chosen])
        chosen_frequency = frequency[chosen] + chosen_rate * (np.sign(outcome) - frequency[chosen])
        frequency += unchosen_rate * (-np.sign(outcome) / 3 - frequency)
        frequency[chosen] = chosen_frequency
        perseverance[chosen] = 1
        perseverance /= 3 ** p["K"]
        trial = yield probabilities


def replay_rlwm(p):
    block = None
    trial = yield
    while True:
        if trial.block != block:
            block = trial.block
            values, memory = np.full((2, 7, 3), 1 / 3)
            previous = np.zeros(3)
        weight = p["rho"] * min(1, p["capacity"] / trial.set_size)
        learned_policy = softmax(25 * (values[trial.context] + p["kappa"] * previous))
        memory_policy = softmax(25 * (memory[trial.context] + p["kappa"] * previous))
        mixture = weight * memory_policy + (1 - weight) * learned_policy
        probabilities = p["xi"] / 3 + (1 - p["xi"]) * mixture
        if trial.choice >= 0:
            previous = np.eye(3)[trial.choice]
            if not np.isnan(trial.reward):
                gain = 1 if trial.reward else p["error_weight"]
                cell = (trial.context, trial.choice)
                memory += p["phi"] * (1 / 3 - memory)
                values[cell] += p["alpha"] * gain * (trial.reward - values[cell])
                memory[cell] += gain * (trial.reward - memory[cell])
        trial = yield probabilities


def replay_ewa(p, arm_count):
    values, experience = np.zeros((2, arm_count))
    trial = yield
    while True:
        probabilities = softmax(p["beta"] * values)
        chosen = trial.choice
        values[chosen] = p["phi"] * experience[chosen] * values[chosen] + trial.reward
        experience[chosen] = p["rho"] * experience[chosen] + 1
        values[chosen] /= experience[chosen]
        trial = yield probabilities


def replay_pearce_hall(p, arm_count):
    values = np.zeros(arm_count)
    associability = 1.0
    trial = yield
    while True:
        probabilities = softmax(p["beta"] * values)
        error = trial.reward - values[trial.choice]
        values[trial.choice] += p["alpha"] * associability * error
        associability = (1 - p["eta"]) * associability + p["eta"] * abs(error)
        trial = yield probabilities


def replay_hgf(p, arm_count):
    mean = 0.0
    variance = 1.0
    previous = 0
    trial = yield
    while True:
        first = expit(p["beta"] * mean + p["kappa"] * previous + p["bias"])
        first = (1 - p["xi"]) * first + p["xi"] / 2
        previous = 1 - 2 * trial.choice
        belief = expit(mean)
        variance = 1 / (1 / (variance + np.exp(p["omega2"])) + belief * (1 - belief))
        mean += variance * ((previous * trial.reward > 0) - belief)
        trial = yield [first, 1 - first]


def replay_hmm(p, arm_count):
    stay = p["stay_probability"]
    accuracy = p["outcome_probability"]
    belief = np.full(2, 0.5)
    trial = yield
    while True:
        probabilities = softmax(p["beta"] * belief)
        better_option = trial.choice if trial.reward > 0 else 1 - trial.choice
        belief *= np.where(np.arange(2) == better_option, accuracy, 1 - accuracy)
        belief = np.array([[stay, 1 - stay], [1 - stay, stay]]) @ belief / belief.sum()
        trial = yield probabilities


def make_table(kind, row_count=60):
    """Return random trials of one subject. `kind` is "cards", "two", "cues" or "pairs"."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"choice": rng.integers(4 if kind == "cards" else 2, size=row_count)})
    if kind == "cards":
        gain = rng.choice([50, 100], row_count)
        loss = rng.choice([0, 0, -50, -250], row_count)
        return table.assign(gain=gain, loss=loss, reward=gain + loss)
    table["reward"] = rng.choice([-1.0, 1.0], row_count)
    if kind == "two":
        return table
    if kind == "cues":
        return table.assign(context=rng.integers(4, size=row_count))
    left, right = rng.permuted(np.tile(np.arange(4), (row_count, 1)), axis=1).T[:2]
    table = table.assign(left=left, right=right, choice=np.where(table["choice"], left, right))
    table["forgone"] = rng.choice([-1, 1, np.nan], row_count)
    table.loc[row_count - 10 :, ["reward", "forgone"]] = np.nan  # a test phase, with no feedback
    return table


@pytest.mark.parametrize(
    ("name", "replay", "kind"),
    [
        ("delta+counterfactual+kernel+bias+lapse", replay_delta, "pairs"),
        ("delta+two_rates+fictitious+perseveration", replay_delta, "pairs"),
        ("kalman+ucb", replay_kalman, "cards"),
        ("gain_loss", replay_gain_loss, "cards"),
        ("gain_loss+forgetting", replay_gain_loss, "cards"),
        ("gonogo+valence", replay_gonogo, "cues"),
        ("igt_pvl_delta", replay_prospect, "cards"),
        ("igt_pvl_decay", partial(replay_prospect, uses_decay=True), "cards"),
        ("igt_vpp", replay_prospect, "cards"),
        ("igt_orl", replay_orl, "cards"),
        ("ewa", replay_ewa, "two"),
        ("pearce_hall", replay_pearce_hall, "two"),
        ("hgf+perseveration+bias+lapse", replay_hgf, "two"),
        ("hmm", replay_hmm, "two"),
    ],
)
def test_log_likelihood_matches_numpy_replay(name, replay, kind):
    rng = np.random.default_rng(1)
    table = make_table(kind)
    reward_scale = 100.0 if kind == "cards" else 1.0
    p = {
        parameter.name: float(parameter.prior.compute_quantile(rng.normal() / 2))
        * reward_scale**parameter.reward_power
        for parameter in load_model(name).parameters
    }
    generator = replay(p, 2 if kind in ("two", "cues") else 4)
    next(generator)
    expected = sum(np.log(generator.send(trial)[trial.choice]) for trial in table.itertuples())
    options = {"offered": "left,right"} if kind == "pairs" else {}
    options |= {"reward": "gain", "loss": "loss"} if kind == "cards" else {}
    actual = banditfit.log_likelihood(table.assign(subject=1), p, name, initial_value=0, **options)
    assert actual.item() == pytest.approx(expected, rel=1e-10)


ORL_PARAMETERS = {"Arew": 0.2, "Apun": 0.1, "K": 0.5, "betaF": 1, "betaP": -1}


def test_iowa_payoffs_may_already_be_divided_by_100():
    table = make_table("cards").drop(columns="reward").assign(subject=1)
    divided = table.assign(gain=table["gain"] / 100, loss=table["loss"] / 100)
    expected = banditfit.log_likelihood(table, ORL_PARAMETERS, "igt_orl").item()
    assert banditfit.log_likelihood(divided, ORL_PARAMETERS, "igt_orl").item() == pytest.approx(
        expected
    )
    assert banditfit.log_likelihood(table, ORL_PARAMETERS, "igt_orl", reward_scale=10).item() != (
        pytest.approx(expected)
    )


def test_fixed_values_use_table_units_and_ties_apply():
    table = make_table("cards").drop(columns="reward").assign(subject=1)
    free = banditfit.log_likelihood(table, {"alpha": 0.3, "beta": 0.02}, initial_value=0)
    fix = "beta=0.02; alpha_neg=alpha_pos"
    fixed = banditfit.log_likelihood(
        table, {"alpha_pos": 0.3}, "two_rates", fix=fix, initial_value=0
    )
    assert fixed.item() == pytest.approx(free.item())
    for fix, message in {
        "alpha=2": r"within \[0, 1\]",
        "alpha=beta": "ranges differ",
        "alpha=0.1; beta=1": "no parameter to fit",
        "alpa=0.1": "no parameter 'alpa'",
    }.items():
        with pytest.raises(InputError, match=message):
            banditfit.fit(table, "map", fix=fix)


def test_names_and_columns_keep_their_order():
    model = load_model("lapse+forgetting+delta+perseveration+two_rates")
    assert model.name == "delta+two_rates+perseveration+forgetting+lapse"
    assert model.names == ["alpha_pos", "alpha_neg", "beta", "kappa", "phi", "xi"]
    for name in ("gonogo+lapse", "two_step+lapse", "igt_orl+counterfactual", "kalman+two_rates"):
        with pytest.raises(InputError):
            load_model(name)


def test_lapse_is_applied_after_every_other_addition():
    """A later addition that sets the observation would discard the lapse, and leave `xi` unused."""
    assert list(ADDITIONS)[-1] == "lapse"


TWO_STEP_PARAMETERS = dict(alpha=0.5, alpha2=0.4, beta=5, beta2=4, w=0.7, trace=0.6, kappa=0.5)


def test_two_step_reads_its_transitions_from_each_subjects_data():
    table = banditfit.simulate(TWO_STEP_PARAMETERS | {"w": [0.7] * 3}, "two_step")

    def compute_log_likelihood(table):
        return banditfit.log_likelihood(table, TWO_STEP_PARAMETERS, "two_step")

    expected = compute_log_likelihood(table)
    swapped = table["state"].where(table["subject"] != 2, 3 - table["state"])
    np.testing.assert_allclose(compute_log_likelihood(table.assign(state=swapped)), expected)
    four_labels = table.assign(choice2=2 * table["state"] + table["choice2"] - 2).drop(
        columns="state"
    )
    np.testing.assert_allclose(compute_log_likelihood(four_labels), expected)
    with pytest.raises(InputError, match="not its side of the screen"):
        compute_log_likelihood(
            table.assign(choice=np.random.default_rng(0).integers(1, 3, len(table)))
        )


def test_rlwm_simulates_and_scores_in_chronological_order():
    """The previous action must carry across missed trials and trials with no outcome."""
    p = dict(alpha=0.1, rho=0.8, capacity=3, phi=0.2, error_weight=0.5, kappa=0.1, xi=0.05)
    model = load_model("rlwm")
    rng = np.random.default_rng(0)
    design, payoffs = load_task("rlwm", trials=120, repeats=4).draw_trials(2, rng)
    design.choice[rng.random(240) < 0.1] = -1
    design.reward[rng.random(240) < 0.1] = np.nan
    theta = np.tile([p[name] for name in model.names], (2, 1))
    design = replace(design, initial_value=None)
    simulated = Likelihood(model, design).simulate(theta, payoffs, np.random.default_rng(1))

    columns = {name: getattr(simulated, name) for name in ("context", "choice", "reward")}
    table = pd.DataFrame(
        columns | simulated.columns | {"block": 100 * simulated.subject + simulated.block}
    )
    generator = replay_rlwm(p)
    next(generator)
    probabilities = np.array([*map(generator.send, table.itertuples())])
    has_choice = simulated.choice >= 0
    noise = np.random.default_rng(1).gumbel(size=(240, 3))
    assert (
        simulated.choice == np.where(has_choice, np.argmax(np.log(probabilities) + noise, 1), -1)
    ).all()
    actual = Likelihood(model, simulated).replay(theta).log_probabilities
    np.testing.assert_allclose(np.exp(actual), probabilities, rtol=1e-9)


def test_rlwm_counts_each_blocks_stimuli_whatever_their_labels():
    p = dict(alpha=0.1, rho=0.9, capacity=3, phi=0.1, error_weight=0.5, kappa=0.02, xi=0.05)
    table = banditfit.simulate(p, "rlwm")
    renamed = table.assign(context=10 * table["block"] + table["context"]).drop(columns="set_size")
    expected = banditfit.log_likelihood(table, p, "rlwm").item()
    assert banditfit.log_likelihood(renamed, p, "rlwm").item() == pytest.approx(expected)
    with pytest.raises(InputError, match="--block"):
        banditfit.log_likelihood(renamed.drop(columns="block"), p, "rlwm")


@pytest.mark.parametrize(
    "name",
    [
        "delta+fictitious+counterfactual+kernel",
        "kalman+ucb",
        "gain_loss",
        "gonogo",
        "igt_pvl_delta",
        "igt_pvl_decay",
        "igt_vpp",
        "igt_orl",
        "two_step",
        "rlwm",
        "hgf+volatility+multiplicative",
        "vkf+additive",
        "hmm",
        "pearce_hall",
        "ewa",
    ],
)
def test_every_citation_has_a_reference(name):
    model = load_model(name)
    text = " ".join([model.source, *model.equations])
    cited_years, listed_years = (
        re.findall(r"\b((?:19|20)\d\d)\)", x) for x in (text, "".join(find_references(text)))
    )
    assert cited_years and sorted(cited_years) == sorted(listed_years)
