"""Tables that would be misread stop, and the printed advice gives the right likelihood."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from advice import follow_advice, list_advice, read_and_lint, score_dataset, score_rows, score_table
from designs import (
    simulate_design,
    simulate_iowa,
    simulate_learners,
    simulate_moving_stimuli,
    simulate_valid_table,
)

from banditfit import InputError, Needs
from banditfit.support.option_style import use_option_style


@pytest.fixture(scope="module")
def table():
    return simulate_learners(0)


def recode_as_paying_option(table):
    return table.assign(reward=1 * ((table["choice"] == 1) == (table["reward"] == 1)))


def replace_with_running_total(table, rewards, start=0):
    return table.assign(reward=start + rewards.groupby(table["subject"]).cumsum())


RECODED_OUTCOMES = {
    "the paying option": recode_as_paying_option,
    "the other paying option": lambda x: recode_as_paying_option(x).eval("reward = 1 - reward"),
    "a punishment": lambda x: x.assign(reward=1 - x["reward"]),
    "1 win, 2 loss": lambda x: x.assign(reward=2 - x["reward"]),
    "a cost": lambda x: x.assign(reward=-x["reward"]),
    "a running total": lambda x: replace_with_running_total(x, x["reward"]),
    "a total with an endowment": lambda x: replace_with_running_total(x, x["reward"], 2000),
    "the previous trial's": lambda x: x.assign(reward=x.groupby("subject")["reward"].shift()),
    "the previous row's": lambda x: x.assign(reward=x["reward"].shift(fill_value=0)),
}


@pytest.mark.parametrize("coding", RECODED_OUTCOMES)
def test_recoded_outcomes(table, coding):
    expected = table
    if "endowment" in coding:  # the first outcome cannot be recovered
        expected = table.assign(reward=table["reward"].mask(table["trial"] == 1))
    assert score_dataset(follow_advice(RECODED_OUTCOMES[coding](table))) == score_table(expected)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_total_that_can_fall(table, noise):
    rewards = 2 * table["reward"] - 1 + np.random.default_rng(0).normal(0, noise, len(table))
    dataset = follow_advice(replace_with_running_total(table, rewards.round(1)), "running total")
    assert score_dataset(dataset) == score_table(table.assign(reward=rewards.round(1)))


@pytest.mark.parametrize("subject_count", [2, 40])
def test_a_shared_outcome_column_is_a_schedule(subject_count):
    table = simulate_learners(1, subject_count, shares_schedule=True)
    read_and_lint(table)
    dataset = follow_advice(recode_as_paying_option(table), "the task's schedule")
    assert score_dataset(dataset) == score_table(table)


@pytest.mark.parametrize("code", [-99, 999])
def test_a_missing_code_among_the_rewards(table, code):
    is_missing = table.index % 20 == 7
    dataset = follow_advice(table.assign(reward=table["reward"].mask(is_missing, code)), "row 8")
    assert score_dataset(dataset) == score_table(
        table.assign(reward=table["reward"].mask(is_missing))
    )


REORDERINGS = {
    "as text": lambda x: (
        x.assign(text=x["trial"].astype(str)).sort_values(["subject", "text"]).drop(columns="text")
    ),
    "reversed": lambda x: x[::-1],
    "shuffled": lambda x: x.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("order", REORDERINGS)
@pytest.mark.parametrize("name", ["trial_id", "trial_nr", "round", "Durchgang"])
def test_the_order_is_in_another_column(table, order, name):
    reordered = REORDERINGS[order](table).rename(columns={"trial": name})
    must_stop = name == "Durchgang" or (name, order) == ("trial_id", "shuffled")
    dataset = follow_advice(reordered, name) if must_stop else read_and_lint(reordered)
    assert score_dataset(dataset) == score_table(table)


def test_a_trial_column_that_identifies_items(table):
    items = table.assign(trial=np.random.default_rng(0).permutation(100)[table["trial"] - 1])
    assert score_dataset(follow_advice(items, "order of the rows")) == score_table(table)


@pytest.mark.parametrize("name", ["lose", "FeeAmount", "Verlust"])
def test_losses_under_other_names(name):
    table = simulate_iowa(0)
    saved = table.rename(columns={"loss": name})
    expected = score_table(table.eval("reward = gain - loss"), beta=0.01)
    for extra_columns in ({}, {"net": table["gain"] - table["loss"]}):
        dataset = follow_advice(saved.assign(**extra_columns), name, reward="gain")
        assert score_dataset(dataset, beta=0.01) == expected


def test_an_iowa_model_that_sees_no_loss_stops():
    table = simulate_iowa(0, 1).drop(columns="loss")
    advice = list_advice(table, "task with losses", reward="gain", needs=Needs(arms=4, losses=True))
    assert advice == [{"loss": "none"}]


@pytest.mark.parametrize(
    ("names", "sides"),
    [
        (("arm_left", "arm_right"), (0, 1)),
        (("arm_left", "arm_right"), (2, 1)),
        (("stimL", "stimR"), ("left", "right")),
        (("links", "rechts"), ("y", "m")),
    ],
)
def test_choices_that_are_positions(names, sides):
    table = simulate_moving_stimuli(0)
    offers = table[["left", "right"]].to_numpy()
    chosen = offers[np.arange(len(table)), table["side"]]
    expected = score_rows(zip(table["subject"], offers, chosen, table["reward"], strict=True))
    saved = table.assign(choice=np.array(sides)[table["side"]]).drop(columns="side")
    saved = saved.rename(columns=dict(zip(("left", "right"), names, strict=True)))
    advice = list_advice(saved, "position")
    assert score_dataset(read_and_lint(saved, **advice[0])) == expected
    assert advice[1:] == [{"offered": "none"}]


@pytest.mark.parametrize("subject_count", [2, 11, 250])
def test_a_tutorial_file_for_each_subject(tmp_path, subject_count):
    table = simulate_learners(2, subject_count, 8)
    for subject, rows in table.groupby("subject"):
        rows.iloc[:, 1:].to_csv(tmp_path / f"{subject}_game.csv", index=False)
        rows.iloc[:3, 1:].to_csv(tmp_path / f"{subject}_tutorial.csv", index=False)
    dataset = follow_advice(tmp_path, "look like practice", subject="file")
    assert len(dataset.trials.ids) == subject_count
    assert score_dataset(dataset) == score_table(table)


def test_excluding_another_label_does_not_hide_practice(table):
    phase = np.select([table["trial"] <= 5, table["trial"] > 90], ["practice", "transfer"], "main")
    dataset = follow_advice(table.assign(phase=phase), "practice", where="phase!=transfer")
    assert score_dataset(dataset) == score_table(table[phase == "main"])


def test_copies(table):
    twins = pd.concat([table, table[table["subject"] <= 2].eval("subject = subject + 100")])
    assert score_dataset(follow_advice(twins, "'101' as '1'")) == score_table(table)
    doubled = pd.concat([table, table]).drop(columns="trial")
    for saved, row in ((doubled, 1201), (doubled.sort_index(kind="stable"), 2)):
        assert list_advice(saved, f"row {row}: .* exact repetition") == [{"accept": "copies"}]


def test_ids_that_differ_in_case(table):
    ids = "P0" + table["subject"].astype(str)
    saved = table.assign(subject=ids.mask((ids == "P03") & (table["trial"] > 50), "p03"))
    assert len(follow_advice(saved, "'P03' and 'p03'").trials.ids) == 13


def test_an_id_on_one_row_gets_a_warning(table):
    saved = table.assign(subject=table["subject"].mask(table.index == 4, 111))
    (warning,) = read_and_lint(saved).warnings
    assert "row 5: '111' makes a subject of one row" in warning


def test_a_late_outcome_of_drifting_points():
    table = simulate_design(3, "points", 15)[["subject", "choice", "reward"]]
    dataset = follow_advice(table.assign(reward=table.groupby("subject")["reward"].shift()))
    assert score_dataset(dataset, 0.01) == score_table(table, beta=0.01)


def test_a_table_of_forced_choices_has_no_reading_to_compare(table):
    saved = table.assign(forced=1, block=table["trial"] // 50)
    assert not read_and_lint(saved).trials.is_scored.any()


@pytest.mark.parametrize("options", [{"group": "diagnosis"}, {"formula": "~ diagnosis"}])
@pytest.mark.parametrize("typo", ["patient.", "patinet"])
def test_a_mistyped_group(table, typo, options):
    labels = [typo, *["patient"] * 5, *["control"] * 6]
    people = pd.DataFrame({"subject": range(1, 13), "diagnosis": labels})
    advice = list_advice(table, f"row 1: '{typo}' makes a group of 1", covariates=people, **options)
    assert advice == [{"accept": "similar_groups"}]


def test_contexts_that_are_equal_as_numbers(table):
    saved = table.assign(context=[f"1.{index + 1}" for index in (table["trial"] - 1) // 10])
    dataset = read_and_lint(saved)
    assert score_dataset(dataset) == score_table(saved, ["subject", "context"])
    assert len(read_and_lint(saved, where="context=1.10").trials.choice) == 120


@pytest.mark.parametrize("levels", [range(0, 101, 5), range(20, 50), range(11)])
def test_ratings_are_not_arms(table, levels):
    ratings = np.random.default_rng(0).choice(levels, len(table))
    saved = table.rename(columns={"choice": "key"}).assign(response=ratings)
    list_advice(saved, "may be a rating")
    assert score_dataset(read_and_lint(saved, choice="key")) == score_table(table)


@pytest.mark.parametrize(
    "column",
    [
        lambda x: {"loss_aversion": x["subject"] * 0.4},
        lambda x: {"penalty": x["subject"] % 3 * 5},
        lambda x: {"occupation": np.where(x["subject"] % 2, "practitioner", "practice nurse")},
        lambda x: {"had_practice": x["subject"] % 2},
        lambda x: {"practice_reps": 1 * (x["trial"] <= 50)},
    ],
)
def test_columns_that_only_have_a_suspect_name(table, column):
    assert score_dataset(read_and_lint(table.assign(**column(table)))) == score_table(table)


def test_ids_that_restart_in_each_condition(table):
    saved = table.assign(subject=(table["subject"] - 1) % 6, cond=(table["subject"] - 1) // 6)
    assert {"subject": "subject,cond"} in list_advice(saved, "repeats a trial")
    dataset = read_and_lint(saved, subject=["subject", "cond"], group="cond")
    assert dataset.trials.ids[:2] == ("0_0", "0_1") and dataset.groups[:2] == ["0", "1"]
    assert score_dataset(dataset) == score_table(table)


def test_all_findings_are_reported_in_one_run(table):
    saved = table.assign(
        reward=1 - table["reward"],
        choice=table["choice"].mask(table.index % 30 == 0, 99),
        phase=np.where(table["trial"] <= 5, "practice", "main"),
    )
    advice = list_advice(saved, "3 findings")
    options = advice[0] | advice[2] | advice[4]
    assert set(options) == {"where", "missing", "reward_values"}
    expected = table[(saved["choice"] != 99) & (table["trial"] > 5)]
    assert score_dataset(read_and_lint(saved, **options)) == score_table(expected)


@pytest.mark.parametrize("style", ["flags", "keywords", "config"])
def test_advice_has_the_form_of_the_interface(table, style):
    saved = table.assign(**{"my phase": np.where(table["trial"] <= 5, "practice", "main")})
    with use_option_style(style), pytest.raises(InputError) as error:
        read_and_lint(saved)
    text = re.search("pass (.*)", str(error.value))[1]
    if style == "flags":
        assert shlex.split(text) == ["--where", "my phase!=practice"]
    elif style == "config":
        assert yaml.safe_load(text.strip("`")) == {"where": "my phase!=practice"}
    else:
        assert text == 'where="my phase!=practice"'


def test_unused_second_stage_columns_suggest_two_step(table):
    (warning,) = read_and_lint(table.assign(state=1, choice2=1)).warnings
    assert 'model="two_step"' in warning


@pytest.mark.parametrize("seed", range(12))
def test_valid_tables_keep_their_rewards_and_order(seed):
    table = simulate_valid_table(seed)
    np.testing.assert_array_equal(read_and_lint(table).trials.reward, table["reward"])


IOWA = -335.911963
# Options, whether the table stops, and its log-likelihood, or the table whose likelihood it has.
REFERENCE_TABLES = {
    "lint/practice_files": ({"subject": "file"}, True, -366.425650),
    "lint/iowa_lose.csv": (
        {"subject": "subNum", "choice": "chosendeck", "reward": "win", "reward_scale": 100},
        True,
        IOWA,
    ),
    "lint/iowa_fee.csv": ({"reward": "Prize", "reward_scale": 100}, True, IOWA),
    "lint/side_coded_0_1.csv": ({}, True, -441.897943),
    "lint/contingency_coded.csv": ({}, True, -504.300992),
    "lint/punishment_coded_1.csv": ({}, True, -504.300992),
    "lint/practice_setting.csv": ({}, False, -43.269499),
    "layouts/wide_matrices": ({"reward_scale": 100}, True, -164.817656),
    "layouts/wide_one_file.csv": ({}, True, -35.051740),
    "layouts/ids_restart_by_condition.csv": ({"subject": "subject,cond"}, False, -113.886098),
    "layouts/multiline_survey": ({"subject": "file"}, False, -17.835890),
    "layouts/aborted_run": ({"choice": "key_resp.keys"}, False, -18.115259),
    "layouts/bids_two_tasks": ({}, True, -18.143330),
}
for names, stops in [
    ("reward_codes_1win_2loss cumulative lagged duplicated_subjects_new_id", True),
    ("text_sorted_trial_id shuffled_round reversed_unrecognised_trial", False),
    ("valid_loss_aversion valid_occupation_practitioner", False),
]:
    REFERENCE_TABLES |= {f"lint/{name}.csv.gz": ({}, stops, "base") for name in names.split()}


@pytest.mark.parametrize("name", REFERENCE_TABLES)
def test_reference_tables(reference_directory, name):
    options, stops, expected = REFERENCE_TABLES[name]
    path = reference_directory / "inputs" / name
    if expected == "base":
        expected = score_table(pd.read_csv(path.with_name("base.csv.gz")))
    dataset = follow_advice(path, **options) if stops else read_and_lint(path, **options)
    assert score_dataset(dataset) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lint/side_stimL_stimR.csv.gz", 'offered="stimL,stimR"'),
        ("lint/reward_missing_code_minus99.csv.gz", "-99=NA"),
        ("lint/duplicated_table_no_trial.csv.gz", "exact repetition"),
        ("lint/mistyped_id_half.csv.gz", "'P03' and 'p03'"),
        ("layouts/transposed.csv", "is transposed"),
        ("layouts/medpc.txt", "MED-PC log"),
    ],
)
def test_reference_tables_that_stop(reference_directory, name, message):
    with pytest.raises(InputError, match=message):
        read_and_lint(reference_directory / "inputs" / name)


def test_reference_labels(reference_directory):
    directory = reference_directory / "inputs" / "lint"
    assert read_and_lint(directory / "context_1.1_and_1.10.csv.gz").trials.context.max() == 9
    people = directory / "people_group_typo.csv"
    list_advice(directory / "sample_trials.csv", "'patient.'", covariates=people, group="group")
