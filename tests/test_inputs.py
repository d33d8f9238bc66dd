"""Small inputs with answers worked by hand, at α = 0.5 and β = 1."""

import gzip

import jax
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, make_trial_table

import banditfit
from banditfit import FitWarning, InputError
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model

WIN = ("A", 1)
NAN = np.nan


def compute_log_likelihood(table, beta=1, **options):
    values = banditfit.log_likelihood(table, {"alpha": 0.5, "beta": beta}, **options)
    return pytest.approx(values.item() if len(values) == 1 else list(values), abs=1e-6)


def fit_subjects(table, method="map", **options):
    return banditfit.fit(table, method, verbose=False, **options).subjects


@pytest.fixture(scope="module")
def example():
    return pd.read_csv(EXAMPLE).drop(columns="group")


@pytest.mark.parametrize("blank", ["", "NA", "NaN", None])
def test_missed_trials(blank):
    table = make_trial_table(WIN, (blank, blank), WIN)
    assert compute_log_likelihood(table) == -1.167224
    fit = banditfit.fit(table, "map")
    assert (fit.subjects["trials"].item(), len(fit.trials)) == (2, 3)
    assert fit.trials["prediction_error"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("code", [-1, 0, 99])
def test_missing_codes_apply_to_choices_only(code):
    assert (
        compute_log_likelihood(make_trial_table((1, 1), (code, 0), (1, 1)), missing=code)
        == -1.167224
    )
    assert (
        compute_log_likelihood(make_trial_table((1, -1), (code, code), (1, -1)), missing=code)
        == -1.667224
    )


def test_a_choice_with_no_outcome():
    assert compute_log_likelihood(make_trial_table(("A", NAN), WIN)) == -1.386294


def test_unequal_lengths():
    assert compute_log_likelihood(
        pd.concat(
            [make_trial_table(WIN, WIN, subject="a"), make_trial_table(WIN, WIN, WIN, subject="b")]
        )
    ) == [
        -1.167224,
        -1.554095,
    ]


@pytest.mark.parametrize(
    "labels", [(0, 1), (1.0, 2.0), ("1.0", "2"), ("A", "B"), ("right", "left")]
)
def test_choice_coding(example, labels):
    recoded = example.assign(choice=np.where(example["choice"] == 1, *labels))
    assert compute_log_likelihood(recoded) == compute_log_likelihood(example).expected


def test_reward_coding(capsys):
    assert compute_log_likelihood(make_trial_table(("A", 0), ("A", 0))) == -1.386294
    assert compute_log_likelihood(make_trial_table(("A", -1), ("A", -1))) == -1.667224
    banditfit.fit(make_trial_table(("A", -1), WIN), "map")
    output = capsys.readouterr().out
    assert "Rewards: -1, 1; reward scale: 1" in output
    assert "Initial value: 0," in output


def test_subject_ids(example, tmp_path):
    table = example[example["subject"] <= 4].drop(columns="trial")
    table["subject"] = table["subject"].map({1: "10", 2: "2", 3: "007", 4: "7"})
    table.iloc[np.arange(400).reshape(4, 100).T.ravel()].to_csv(tmp_path / "mixed.csv", index=False)
    fit = fit_subjects(tmp_path / "mixed.csv")
    assert sorted(fit["subject"]) == ["007", "10", "2", "7"]
    pd.testing.assert_frame_equal(fit, fit_subjects(table))


def test_blocks():
    assert compute_log_likelihood(make_trial_table(WIN, WIN).assign(block=[1, 2])) == -1.386294


def test_never_chosen_arm():
    table = make_trial_table((1, 1), (2, 1), (4, 1))
    assert compute_log_likelihood(table, arms=4) == -4.590111
    with pytest.raises(InputError, match=r"row 3: '4' leaves a gap(?s:.*)arms="):
        compute_log_likelihood(table)
    assert compute_log_likelihood(pd.concat([table, make_trial_table((3, 1), subject="t")])) == [
        -4.590111,
        -np.log(4),
    ]


def test_large_rewards():
    table = make_trial_table(("A", 100), ("B", 100))
    assert compute_log_likelihood(table, beta=20) == -1000.693147
    model = load_model("delta")
    batched_likelihood = Likelihood(
        model, read_dataset(table, Reading(reward_scale=1)).trials
    ).batch_subjects()
    gradient = jax.jit(jax.grad(lambda x: batched_likelihood(x).sum()))(np.array([[0.5], [20]]))
    np.testing.assert_allclose(gradient.ravel(), [-2000, -50])


@pytest.mark.parametrize("method", ["mle", "map", "posterior", "hierarchical"])
def test_reward_units(example, method):
    table = example[example["subject"] <= 8]
    table = table.assign(reward=table["reward"] * 0.7 + 0.1 * (table["trial"] % 3 + 1))
    plain, large = (
        fit_subjects(table, method),
        fit_subjects(table.assign(reward=100 * table["reward"]), method),
    )
    np.testing.assert_allclose(
        large[["alpha", "log_likelihood"]], plain[["alpha", "log_likelihood"]], rtol=1e-6
    )
    np.testing.assert_allclose(
        100 * large[["beta", "beta_sd"]], plain[["beta", "beta_sd"]], rtol=1e-6
    )


@pytest.mark.parametrize("method", ["mle", "map", "posterior"])
def test_subjects_with_no_information_or_no_choices(example, method):
    table = example.astype(float)
    table.loc[table["subject"] == 1, "reward"] = 0
    table.loc[table["subject"] == 2, "choice"] = NAN
    fit, usual = fit_subjects(table, method), fit_subjects(example, method)
    assert "not identified: alpha, beta" in fit["flag"][0]
    assert fit["flag"][1] == "not identified: no choices" and np.isnan(fit["alpha"][1])
    np.testing.assert_allclose(fit[["alpha", "beta"]][2:], usual[["alpha", "beta"]][2:])


def test_estimate_at_a_bound():
    fit = fit_subjects(make_trial_table(*[WIN] * 10), "mle")
    assert "stuck" in fit["flag"].item()
    assert fit["log_likelihood"].item() == pytest.approx(-np.log(2), abs=1e-6)


def test_repeated_ids(example):
    with pytest.raises(InputError, match=r"'trial', row 101: '1' repeats a trial of subject '1'"):
        compute_log_likelihood(example.replace({"subject": {2: 1}}))


def test_rows_out_of_order(example):
    shuffled = example.sample(frac=1, random_state=0)
    fit, usual = banditfit.fit(shuffled, "map"), banditfit.fit(example, "map")
    pd.testing.assert_frame_equal(fit.subjects, usual.subjects)
    np.testing.assert_array_equal(
        fit.trials["prediction_error"], usual.trials["prediction_error"][shuffled.index]
    )
    contexts = example.assign(context=example["trial"] % 3)
    recounted = contexts.assign(trial=contexts.groupby(["subject", "context"]).cumcount())
    assert (
        compute_log_likelihood(recounted.sample(frac=1, random_state=0))
        == compute_log_likelihood(contexts).expected
    )


def test_a_stray_reward(example):
    points = np.random.default_rng(0).integers(1, 50, len(example))
    table = example.assign(reward=49 * example["reward"] + points)
    clean = banditfit.fit(table, "map")
    table.loc[6, "reward"] = 950
    with pytest.warns(FitWarning, match="row 7: '950'"):
        stray = banditfit.fit(table, "map")
    assert stray.record["reward_scale"] == pytest.approx(clean.record["reward_scale"], rel=0.02)
    np.testing.assert_allclose(
        stray.subjects[["alpha", "beta"]][1:], clean.subjects[["alpha", "beta"]][1:], rtol=0.02
    )


@pytest.mark.slow
@pytest.mark.parametrize("loss", [0, -1])
def test_a_noisy_chooser(loss):
    rng, rows = np.random.default_rng(0), []
    for subject in range(20):
        q = np.zeros(2)
        for _ in range(400):
            arm = int(rng.random() < 1 / (1 + np.exp(q[0] - q[1])))
            reward = 1 if rng.random() < (0.3, 0.7)[arm] else loss
            q[arm] += 0.5 * (reward - q[arm])
            rows.append((subject, arm, reward))
    table = pd.DataFrame(rows, columns=["subject", "choice", "reward"])
    for method in ("map", "hierarchical"):
        fit = fit_subjects(table, method)
        assert fit["alpha"].median() == pytest.approx(0.5, abs=0.12)
        assert fit["beta"].median() == pytest.approx(1, abs=0.25)


CLEAN = (
    "subject,trial,choice,reward\ns1,1,left,0.5\ns1,2,right,-1.25\ns1,3,left,2\ns2,1,right,0.5\n"
)
SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("subject", "Subject ID")
    .replace("reward", "REWARD")
    .replace("left,2", "Left,2"),
    "padded cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Choice and reward data, by subject\nExported today\n\n" + CLEAN,
    "joined files": CLEAN.replace("s2", CLEAN.splitlines()[0] + "\ns2"),
    "full-width letters": CLEAN.replace("left,2", "ｌｅｆｔ,２"),
    "full-width ID": CLEAN.replace("s1,2", "s１,2"),
    "typographic minus": CLEAN.replace("-", "−"),
}


@pytest.fixture
def clean(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    return tmp_path / "clean.csv"


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(clean, how):
    clean.with_name("saved.csv").write_bytes(SAVED[how].encode())
    assert (
        compute_log_likelihood(clean.with_name("saved.csv"))
        == compute_log_likelihood(clean).expected
    )


def test_a_context_of_one_row_gets_a_warning():
    with pytest.warns(FitWarning, match="row 11: 'y' makes a context of one row"):
        compute_log_likelihood(make_trial_table(*[WIN] * 11).assign(context=["x"] * 10 + ["y"]))


def test_other_formats(clean):
    table = pd.read_csv(clean)
    clean.with_suffix(".csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    table.to_parquet(clean.with_suffix(".parquet"))
    with pd.ExcelWriter(clean.with_suffix(".xlsx")) as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Trials", startrow=2, index=False)
    for suffix in (".csv.gz", ".parquet", ".xlsx"):
        assert (
            compute_log_likelihood(clean.with_suffix(suffix))
            == compute_log_likelihood(clean).expected
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "Title\n\n" + CLEAN.replace("-1.25", "oops"),
            r"Column 'reward', row 5: 'oops' is not a number",
        ),
        (CLEAN.replace("-1.25", "inf"), "row 3: 'inf' is not a number"),
        (CLEAN.replace("s2", ""), "Column 'subject', row 5: an empty cell"),
        (CLEAN.replace("-1.25", "-1,25"), "Expected 4 fields in line 3"),
        (CLEAN.replace("-1.25", '"-1,25"'), "row 3.*one decimal mark"),
        ('subject,choice,reward\n1,1,"1,000"\n1,2,5\n', "row 2.*thousands"),
        (CLEAN.replace("reward", "money"), "no reward column.*reward="),
        (CLEAN.replace("subject", "who"), 'subject="none"'),
        (CLEAN.replace("trial", "choice"), "both named 'choice'"),
        (
            CLEAN.replace("trial,choice,reward", "outcome,choice,feedback"),
            "Both 'outcome' and 'feedback'",
        ),
        (
            "subject,choice,reward\n" + "1,1,1\n1,2,1\n1,0,0\n" * 6,
            "row 4: '0' is never rewarded.*\n.*missing=.0",
        ),
        (
            "subject,choice,reward\n1,1,1\n1,2,1\n1,-1,0\n",
            "row 4: '-1' leaves a gap.*\n.*missing=.-1",
        ),
        ("subject,choice,reward\n1,left.,1\n" + "1,left,1\n1,right,1\n" * 6, "row 2.*a typo"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a table of text"),
    ],
)
def test_ambiguous_or_broken_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        compute_log_likelihood(tmp_path / "bad.csv")
