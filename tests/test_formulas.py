"""A formula's design matrix and evaluation points, against closed forms. Nothing is sampled."""

import re

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE
from scipy import stats

import banditfit
from banditfit import InputError
from banditfit.data.covariates import read_with_covariates
from banditfit.data.formula.extremes import find_extreme_value
from banditfit.data.options import Reading
from banditfit.data.trials import Needs

PARAMETERS = ["alpha", "beta", "kappa"]


def read_dataset(table, formula, covariates=None, **options):
    reading = Reading(**options)
    return read_with_covariates(table, reading, Needs(), (), formula, covariates, PARAMETERS)


def read_predictors(table, formula, **options):
    return read_dataset(table, formula, **options).trials.predictors


def list_term_names(table, formula, parameter="alpha", **options):
    return [term.name for term in read_predictors(table, formula, **options).get_terms(parameter)]


@pytest.fixture
def table():
    """24 subjects with two sessions of 50 trials."""
    table = pd.read_csv(EXAMPLE)
    rng = np.random.default_rng(0)
    subject = table["subject"] - 1
    session = 1 * (table["trial"] > 50)
    return table.assign(
        session=1 + session,
        drug=np.where((session + subject) % 2, "verum", "placebo"),
        age=rng.integers(18, 66, 24)[subject],
        dose=subject % 3,
        mood=(rng.normal(size=(24, 1)) + rng.normal(size=(24, 2)))[subject, session],
    )


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("alpha ~ drug", ["drug[verum]"]),
        ("alpha ~ drug; ~ 1", []),
        ("alpha ~ drug; ~ age", ["age"]),
        ("alpha ~ drug; kappa ~ 1", []),
        (
            "alpha ~ age * drug; beta ~ dose + age",
            ["age", "drug[verum]", "dose", "age:drug[verum]"],
        ),
    ],
)
def test_a_parameter_without_a_formula_gets_every_named_term(table, formula, expected):
    assert list_term_names(table, formula, "kappa") == expected


def test_terms_that_cannot_be_combined_name_the_explicit_default(table):
    formula = "alpha ~ dose; beta ~ C(dose)"
    with pytest.raises(InputError, match=r"without a formula \(kappa\).*'; ~ TERMS'.*collinear"):
        read_predictors(table, formula)
    assert list_term_names(table, f"{formula}; ~ dose", "kappa") == ["dose"]


def test_a_within_subject_covariate_is_split_at_each_subjects_mean(table):
    predictors = read_predictors(table, "~ mood")
    within, between = predictors.get_terms("alpha")
    assert (within.name, between.name, between.within) == ("mood", "mean(mood)", None)
    means = table.groupby("subject")["mood"].mean()
    deviations = table["mood"] - table["subject"].map(means)
    np.testing.assert_allclose(predictors.within["mood"] / within.unit, deviations)
    np.testing.assert_allclose(between.between / between.unit, means - means.mean())

    pooled = read_predictors(table, "~ pooled(mood)")
    assert [term.name for term in pooled.get_terms("alpha")] == ["mood"]
    np.testing.assert_allclose(pooled.within["mood"], stats.zscore(table["mood"]))


def test_only_a_variable_whose_subject_means_differ_gets_a_between_subject_term(table):
    table["load"] = table["trial"] % 4
    table["tired"] = np.where(table["trial"] > 4 * table["subject"], "yes", "no")
    table["trait"] = table.groupby("subject")["mood"].transform("mean")
    assert list_term_names(table, "~ load + drug") == ["load", "drug[verum]"]
    assert list_term_names(table, "~ tired") == ["tired[yes]", "mean(tired[yes])"]
    assert list_term_names(table, "~ mood + trait") == ["mood", "trait"]
    assert list_term_names(table, "~ mood * age")[-2:] == ["mood:age", "mean(mood):age"]
    dropouts = table.query("session == 1 or subject > 8")
    assert list_term_names(dropouts, "~ session") == ["session[2]"]


@pytest.mark.parametrize(
    ("formula", "compute_basis"),
    [
        ("scale(age)", lambda age: [age]),
        ("center(age)", lambda age: [age]),
        ("sqrt(age)", lambda age: [age**0.5]),
        ("np.log(age)", lambda age: [np.log(age)]),
        ("poly(age, 2)", lambda age: [age, age**2]),
        ("poly(age, 2, raw=TRUE)", lambda age: [age, age**2]),
        ("age + I(age^2 + 1)", lambda age: [age, age**2]),
        (
            "bs(age, df=4)",
            lambda age: [age, age**2, age**3, np.maximum(age - np.median(age), 0) ** 3],
        ),
        ("factor(age > 40)", lambda age: [age > 40]),
        ("bdi.total", lambda age: [age + 1]),
        ("`bdi.total`", lambda age: [age + 1]),
        ("log(bdi.total)", lambda age: [np.log(age + 1)]),
        ("scale(`bdi.total`)", lambda age: [age + 1]),
        ("log(`years of age`)", lambda age: [np.log(age)]),
        ("Q('years of age')", lambda age: [age]),
    ],
)
def test_a_standard_transform_spans_its_closed_form(table, formula, compute_basis):
    table["bdi.total"] = table["age"] + 1
    table["years of age"] = table["age"]
    terms = read_predictors(table, f"~ {formula}").get_terms("alpha")
    design = np.column_stack([term.between for term in terms])
    ages = table.groupby("subject")["age"].first().to_numpy(float)
    basis = stats.zscore(np.column_stack(compute_basis(ages)).astype(float))
    assert design.shape == basis.shape
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, basis)[0], basis, atol=1e-8)


def test_a_factors_contrasts_are_between_its_real_levels(table):
    terms = read_predictors(table, "~ factor(dose)").get_terms("alpha")
    design = np.column_stack([term.between for term in terms])  # subject i has the dose i % 3
    for dose, term in enumerate(terms, 1):
        weights, points = zip(*term.contrast, strict=True)
        rows = [[point.evaluate_product(x.component_names) for x in terms] for point in points]
        np.testing.assert_allclose(weights, [-1, 1])
        np.testing.assert_allclose(rows, design[[0, dose]])


@pytest.mark.parametrize("formula", ["dose + I(dose**2)", "poly(age, 2)", "C(dose, contr.sum)"])
def test_a_column_that_cannot_change_alone_has_no_contrast(table, formula):
    terms = read_predictors(table, f"~ {formula} + drug").get_terms("alpha")
    assert [bool(term.contrast) for term in terms] == [False, False, True]


@pytest.mark.parametrize("in_second_table", [False, True])
@pytest.mark.parametrize("formula", ["age", "log(age)", "bs(age, df=4)", "I(age > 40)"])
def test_a_missing_value_code_stops_with_its_row_and_advice_that_works(
    table, tmp_path, formula, in_second_table
):
    table.loc[table["subject"] == 3, "age"] = 999
    covariates = None
    if in_second_table:
        covariates = tmp_path / "people.csv"
        table.groupby("subject")["age"].first().to_csv(covariates)
        table = table.drop(columns="age")
    row = 4 if in_second_table else 201
    with pytest.raises(InputError, match=f"Column 'age', row {row}: '999'") as error:
        banditfit.fit(table, formula=f"alpha ~ {formula}", covariates=covariates)

    condition = re.search('where="(.*?)"', str(error.value))[1]
    dataset = read_dataset(table, f"~ {formula}", covariates, where=condition)
    assert len(dataset.trials.ids) == 23 and not dataset.warnings
    if formula == "age":
        accepted = re.search(r"write (\S+) in --formula", str(error.value))[1]
        assert list_term_names(table, f"~ {accepted}", covariates=covariates) == ["age"]


def test_a_transform_can_settle_a_real_extreme_value(table):
    table["income"] = np.where(table["subject"] == 3, 6000, 1.3 ** table["subject"])
    with pytest.raises(InputError, match="'6000' is far from the other values"):
        read_predictors(table, "~ income")
    assert list_term_names(table, "~ log(income)") == ["log(income)"]


def test_ordinary_samples_have_no_extreme_value_and_codes_are_detected():
    rng = np.random.default_rng(0)
    samples = [
        sample
        for _ in range(200)
        for sample in (rng.normal(size=40), rng.exponential(size=60), rng.poisson(0.7, 80))
    ]
    assert np.mean([find_extreme_value(sample) is not None for sample in samples]) < 0.02
    assert find_extreme_value(np.repeat([0.0, 1, 10], 10)) is None
    ages = rng.integers(18, 36, 40).astype(float)
    for codes in ([99], [-99], [999] * 20, [999, -999], [350]):
        assert find_extreme_value(np.append(ages, codes)) == codes[0]


def test_where_filters_by_the_covariates(table):
    subject_table = (
        table.groupby("subject", as_index=False)["age"].first().assign(failed=0.0, score=1.0)
    )
    subject_table.loc[[1, 4], "failed"] = 1
    subject_table.loc[7, "score"] = np.nan
    trials = table.drop(columns="age")
    dataset = read_dataset(trials, "~ age", subject_table, where="failed=0; score!=; trial>1")
    assert set(map(str, range(1, 25))) - set(dataset.trials.ids) == {"2", "5", "8"}
    assert "Subjects excluded by --where: 2, 5, 8" in dataset.summary_lines and not dataset.warnings
    parameters = {"alpha": 0.3, "beta": 2}
    assert (
        len(
            banditfit.log_likelihood(trials, parameters, covariates=subject_table, where="failed=0")
        )
        == 22
    )
    with pytest.raises(InputError, match="no row for subject '1'"):
        read_dataset(trials, "~ age", subject_table.iloc[1:], where="failed=0")
    with pytest.raises(InputError, match="did you mean 'failed'"):
        read_dataset(trials, "~ age", subject_table, where="faild=0")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ poly(``, 2)", "Cannot parse"),
        ("~ C(age, 3)", "Cannot evaluate"),
        ("~ (age + session)**99", "too many interactions"),
        ("~ " + "*".join(f"x{index}" for index in range(40)), "too many interactions"),
    ],
)
def test_malformed_and_explosive_formulas_are_refused(table, formula, message):
    with pytest.raises(InputError, match=message):
        read_dataset(table, formula)
