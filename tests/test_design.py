"""A table whose blocks, contexts or arms were misread raises an error, and a valid one does not."""

import numpy as np
import pandas as pd
import pytest
from advice import follow_advice, list_advice, read_and_lint, score_dataset, score_table
from designs import simulate_design

import banditfit
from banditfit import InputError, Needs
from banditfit.data.lint.readings.regression import compute_running_values


def apply_advice(source, **options):
    """Return the trials that result from each set of options that the error suggests."""
    advice = list_advice(source, **options)
    return [read_and_lint(source, **options | suggested).trials for suggested in advice]


@pytest.fixture(scope="module")
def basic_table():
    return simulate_design(0, "stable", 15)[["subject", "trial", "choice", "reward"]].assign(
        choice=lambda table: table["choice"] % 2 + 1
    )


def test_running_values_follow_the_delta_rule():
    rng = np.random.default_rng(0)
    episode = rng.integers(4, size=300)
    choice = rng.integers(3, size=300)
    reward = np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300))
    actual = compute_running_values(episode, choice, reward, 3, np.array([0.3]))[0]
    values = np.zeros((4, 3))
    for row, (index, arm) in enumerate(zip(episode, choice, strict=True)):
        np.testing.assert_allclose(actual[:, row], values[index], atol=1e-12)
        values[index, arm] += 0.3 * np.nan_to_num(reward[row] - values[index, arm])


@pytest.mark.parametrize("name", ["stimulus", "cue", "condition", "my room"])
def test_ignored_context_is_detected(name):
    table = simulate_design(1, "contexts", 15).rename(columns={"context": name})
    assert list_advice(table) == [{"context": name}, {"context": "none"}]
    assert score_dataset(follow_advice(table)) == score_table(table, ["subject", name])
    read_and_lint(table, used=[name])


def test_fit_checks_the_design_first():
    with pytest.raises(InputError, match='context="cue"'):
        banditfit.fit(simulate_design(1, "contexts", 15).rename(columns={"context": "cue"}), "map")


def test_blocks_without_resets_are_detected():
    table = simulate_design(1, "blocks", 15, resets=False)
    table["trial"] = table.groupby(["subject", "block"]).cumcount()
    assert list_advice(table) == [{"block": "none"}, {"block": "block"}]
    assert score_dataset(follow_advice(table)) == score_table(table)


def test_ignored_blocks_and_sessions():
    table = simulate_design(1, "blocks", 15)
    expected = score_table(table, ["subject", "block"])
    games = table.rename(columns={"block": "game"})
    assert list_advice(games) == [{"block": "game"}, {"block": "none"}]
    assert score_dataset(follow_advice(games)) == expected
    assert score_dataset(read_and_lint(table.rename(columns={"block": "session"}))) == expected
    restarted = games.assign(trial=games.groupby(["subject", "game"]).cumcount())
    assert score_dataset(read_and_lint(restarted, **list_advice(restarted)[0])) == expected


def test_shuffled_rows_of_blocks_are_ordered_by_their_counter():
    table = simulate_design(1, "blocks", 15)
    shuffled = table.rename(columns={"trial": "step"}).sample(frac=1, random_state=0)
    dataset = read_and_lint(shuffled, **list_advice(shuffled, "returns to an earlier block")[0])
    assert score_dataset(dataset) == score_table(table, ["subject", "block"])


@pytest.mark.parametrize(("code", "reward"), [(0, -5), (3, 0), (3, np.nan), (99, 1), (-1, 1)])
def test_timeout_codes_are_detected(basic_table, code, reward):
    table = basic_table.assign(reward=basic_table["reward"].clip(0).astype(float))
    table.loc[::33, ["choice", "reward"]] = code, reward
    assert [trials.arms for trials in apply_advice(table)] == [2, 3]
    assert score_dataset(follow_advice(table)) == score_table(table[table["choice"] != code])


def test_pairs_of_options_are_detected():
    table = simulate_design(11, "contexts", 15)[["subject", "context", "choice", "reward"]]
    table["choice"] = table["choice"] % 2 + 1
    expected = score_table(table, ["subject", "context"])
    pair = table.pop("context")
    table["choice"] += 2 * pair
    assert score_dataset(follow_advice(table.assign(pair=pair))) == expected
    flip = np.random.default_rng(0).integers(2, size=len(table))
    table = table.assign(stim_left=2 * pair + flip + 1, stim_right=2 * pair + 2 - flip)
    assert score_dataset(read_and_lint(table)) == expected
    for sides in (("left", "right"), ("f", "j")):
        pressed = table.assign(choice=np.where(table["choice"] == table["stim_left"], *sides))
        assert score_dataset(follow_advice(pressed, context="none")) == expected


def add_leading_rows(table, **columns):
    """Return `table` with four rows before each subject's trials, which have these `columns`."""
    leading = table[table["trial"] <= 4].eval("trial = trial - 4").assign(**columns)
    return pd.concat([leading, table]).fillna(dict.fromkeys(columns.keys() - {"reward"}, "main"))


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        (
            lambda x: x.assign(reward=x["reward"].mask(x.index == 0, -1), loss=x["trial"] % 4),
            {"loss": "none"},
        ),
        (lambda x: x.assign(loss=1 - x["reward"]), {"loss": "none"}),
        (lambda x: add_leading_rows(x, phase="practice"), {"where": "phase!=practice"}),
        (lambda x: add_leading_rows(x, task="welcome", reward=np.nan), {"where": "task!=welcome"}),
        (lambda x: x.assign(block=x["trial"]), {"block": "none"}),
        (
            lambda x: (
                pd.concat([x.assign(reward=np.nan), x])
                .sort_index(kind="stable")
                .drop(columns="trial")
            ),
            {"where": "reward!="},
        ),
    ],
)
def test_ambiguous_tables_suggest_both_readings(basic_table, change, advice):
    table = basic_table.assign(reward=basic_table["reward"].clip(0))
    saved = change(table)
    first, _ = list_advice(saved)
    assert first == advice
    assert score_dataset(follow_advice(saved)) == score_table(saved if "loss" in saved else table)


def test_a_single_response_may_be_go(basic_table):
    table = basic_table.assign(choice=np.where(basic_table["choice"] == 1, "space", "None"))
    assert list_advice(table) == [{"go": "space"}, {"arms": "2"}]
    assert score_dataset(follow_advice(table)) == score_table(basic_table)


def test_a_phase_without_feedback_passes_the_design_check(basic_table):
    is_test_phase = basic_table["trial"] > 60
    table = basic_table.assign(
        task=np.where(is_test_phase, "test", "learn"),
        reward=basic_table["reward"].mask(is_test_phase),
    )
    assert score_dataset(read_and_lint(table)) == score_table(table)


@pytest.mark.parametrize(
    ("name", "advice", "counts"),
    [
        ("inputs/reading/timeouts_0.csv", {"missing": "0"}, (2, 1, 1)),
        ("inputs/reading/timeouts_3.csv", {"missing": "3"}, (2, 1, 1)),
        ("inputs/reading/rest_breaks.csv", {"block": "none"}, (2, 1, 1)),
        ("inputs/reading/ignored_condition.csv", {"context": "condition"}, (2, 1, 2)),
        ("data/hbayesdm_pst.txt", {"context": "type"}, (2, 1, 3)),
    ],
)
def test_reference_files_of_another_design(reference_directory, name, advice, counts):
    assert list_advice(reference_directory / name)[0] == advice
    trials = follow_advice(reference_directory / name).trials
    assert (trials.arms, trials.block.max() + 1, trials.context.max() + 1) == counts


GO = Needs(go=True)
TWO_STEP = Needs(labels=("state", "choice2"))
TIMED = Needs(numbers=("rt",))
PUBLIC_DATASETS = {
    "ahn2014.csv.gz": {"group": "group", "needs": Needs(arms=4, losses=True)},
    "bahrami2020.csv": {},
    "bavard2021.csv.gz": {},
    "bayescog_rl_mp.csv": {},
    "cavanagh2013.csv.gz": {"needs": GO},
    "collins_rlwm.csv.gz": {},
    "collins_rlwm3.csv.gz": {},
    "dezfouli2019.csv.gz": {"choice": "key", "block": "trial", "group": "diag"},
    "fontanesi2019.csv.gz": {},
    "fontanesi2019_rt.csv.gz": {"needs": TIMED},
    "gagne2020_exp1.csv.gz": {
        "session": "task",
        "paying_option": "outcome_option",
        "magnitudes": "magnitude_0,magnitude_1",
    },
    "guitartmasip2012.csv.gz": {"needs": GO},
    "hbayesdm_bandit2arm.txt": {},
    "hbayesdm_gng.txt": {"choice": "keyPressed", "context": "cue", "needs": GO},
    "hbayesdm_igt.txt": {"needs": Needs(arms=4, losses=True)},
    "hbayesdm_prl.txt": {},
    "hbayesdm_pst.txt": {"context": "type"},
    "hddm_pst.csv.gz": {"needs": TIMED},
    "kool2016_daw.csv.gz": {"needs": TWO_STEP},
    "kool2016_novel.csv.gz": {
        "choice": "choice1",
        "offered": "stim_left,stim_right",
        "used": ["state2"],
    },
    "nussenbaum2020.csv.gz": {"needs": TWO_STEP},
    "piray2019_volatile.csv.gz": {"needs": GO},
    "vrizzi2025.csv.gz": {},
    "zorowitz2023.csv.gz": {},
    "zorowitz_gonogo.csv.gz": {"reward": "better", "context": "stimulus", "needs": GO},
}


@pytest.mark.parametrize("name", PUBLIC_DATASETS)
def test_public_data_pass_lint(reference_directory, name):
    path = reference_directory / "data" / name
    row_count = len(pd.read_csv(path, sep="\t" if path.suffix == ".txt" else ","))
    assert len(read_and_lint(path, **PUBLIC_DATASETS[name]).trials.choice) == row_count


def test_public_pairs_and_losses_need_no_option(reference_directory):
    pairs = read_and_lint(reference_directory / "data" / "fontanesi2019.csv.gz").trials
    assert (pairs.columns["offered"].sum(axis=1) == 2).all()
    path = reference_directory / "data" / "hbayesdm_igt.txt"
    table = pd.read_csv(path, sep="\t")
    net = read_and_lint(path, reward_scale=1).trials.reward
    np.testing.assert_array_equal(net, table["gain"] - table["loss"].abs())
