"""The manual's options for hBayesDM's models, against NumPy replays of hBayesDM's equations."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy.special import log_expit

import banditfit

MANUAL = (ROOT / "docs" / "how-to" / "from-hbayesdm.md").read_text("utf-8")
RATES = {"alpha_pos": 0.4, "alpha_neg": 0.2, "beta": 2.0}


def parse_options(text):
    words = shlex.split(text)
    names = [word.removeprefix("--").replace("-", "_") for word in words[::2]]
    return dict(zip(names, words[1::2], strict=True))


def read_documented_options(model_name):
    """Return the options that the manual gives for reproducing a hBayesDM model."""
    text = re.search(rf"^\| `{model_name}` \| `(.*?)`", MANUAL, re.MULTILINE)[1]
    options = parse_options(text) | {"initial_value": 0, "reward_scale": 1}
    recoding = re.search(r"outcomes of ±25, pass `(.*?)`", MANUAL)
    if recoding and model_name.startswith("prl"):
        options |= parse_options(recoding[1])
    return options


def replay_prl(table, is_fictitious):
    total = 0.0
    for _, block in table.groupby(["subjID", "block"]):
        values = np.zeros(2)
        for choice, outcome in zip(block["choice"] - 1, np.sign(block["outcome"]), strict=True):
            total += log_expit(RATES["beta"] * (values[choice] - values[1 - choice]))
            rate = RATES["alpha_pos" if outcome > 0 else "alpha_neg"]
            values[choice] += rate * (outcome - values[choice])
            if is_fictitious:
                values[1 - choice] += rate * (-outcome - values[1 - choice])
    return total


def replay_pst(table):
    total = 0.0
    for _, rows in table.groupby("subjID"):
        values = np.zeros(7)
        for trial in rows.itertuples():
            first, second = divmod(trial.type, 10)
            chosen, other = (first, second) if trial.choice == 1 else (second, first)
            total += log_expit(RATES["beta"] * (values[chosen] - values[other]))
            error = trial.reward - values[chosen]
            values[chosen] += RATES["alpha_pos" if error >= 0 else "alpha_neg"] * error
    return total


def compute_log_likelihood(table, model_name):
    return banditfit.log_likelihood(table, RATES, **read_documented_options(model_name)).sum()


@pytest.mark.parametrize("model_name", ["prl_rp", "prl_fictitious_rp_woa"])
def test_prl_options_use_the_sign_of_the_outcome(model_name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subjID": np.repeat([1, 2], 100), "block": np.arange(200) // 50 % 2})
    table = table.assign(choice=rng.integers(1, 3, 200), outcome=rng.choice([-25, 25], 200))
    expected = replay_prl(table, "fictitious" in model_name)
    assert compute_log_likelihood(table, model_name) == pytest.approx(expected, rel=1e-10)


def test_prl_options_on_the_hbayesdm_example(reference_directory):
    path = reference_directory / "data" / "hbayesdm_prl_multipleB.txt"
    if not path.exists():
        pytest.skip(f"hBayesDM's prl_multipleB_exampleData.txt is not installed as {path.name}")
    assert compute_log_likelihood(path, "prl_rp") == pytest.approx(-744.1, abs=0.05)


def test_alt_delta_options_weigh_the_punishments():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 100, (80, 2)), columns=["bluePunish", "orangePunish"])
    table = table.assign(subjID=1, choice=rng.integers(1, 3, 80), outcome=rng.integers(2, size=80))
    p = {"alpha": 0.3, "beta": 0.05, "gamma": 2.0}
    belief = 0.5
    expected = 0.0
    for trial in table.itertuples():
        blue_weight = np.clip(p["gamma"] * (belief - 0.5) + 0.5, 0, 1)
        cost = blue_weight * trial.bluePunish - (1 - blue_weight) * trial.orangePunish
        expected += log_expit(p["beta"] * cost * (2 * trial.choice - 3))
        belief += p["alpha"] * (trial.outcome - belief)
    table["punished"] = 2 - table["outcome"]
    actual = banditfit.log_likelihood(table, p, **read_documented_options("alt_delta"))
    assert actual.item() == pytest.approx(expected, rel=1e-10)


def test_hgf_options_read_inputs_and_responses(reference_directory):
    table = pd.read_csv(reference_directory / "reference/volatility/hgf_binary.csv")
    table = table.query("update == 'ehgf' and kappa == 1.5")
    p = {"omega2": -4, "omega3": 1, "coupling": 1.5, "beta": 2}
    options = read_documented_options("hgf_ibrb")
    actual = banditfit.log_likelihood(table[["u", "y"]].assign(subjID=1), p, **options)
    assert actual.item() == pytest.approx(table["logp_unit_square"].sum(), abs=1e-8)


def assert_pst_options_match(table):
    table["option1"], table["option2"] = divmod(table["type"], 10)
    actual = compute_log_likelihood(table, "pst_gainloss_Q")
    assert actual == pytest.approx(replay_pst(table), rel=1e-10)


def test_pst_options_keep_a_value_for_each_stimulus():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subjID": 1, "type": rng.choice([12, 21, 34, 43, 56, 65, 13], 200)})
    choice, reward = rng.integers(2, size=(2, 200))
    assert_pst_options_match(table.assign(choice=choice, reward=reward))


def test_pst_options_on_the_hbayesdm_example(reference_directory):
    assert_pst_options_match(
        pd.read_csv(reference_directory / "data" / "hbayesdm_pst.txt", sep="\t")
    )
