"""Formulas: design matrices against closed forms, and fits against true values and NUTS."""

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE
from scipy import special, stats

import banditfit
from banditfit import FitWarning, InputError
from banditfit.data.covariates import read_with_covariates
from banditfit.data.options import Reading
from banditfit.data.trials import Needs
from banditfit.inference.hierarchical.regression import build_regression
from banditfit.models.catalog import load_model
from banditfit.models.population import build_populations

SUBJECT_COUNT = 24


def read_with_formula(table, formula, covariates=None, **options):
    return read_with_covariates(table, Reading(**options), Needs(), (), formula, covariates)


def read_predictors(table, formula):
    return read_with_formula(table, formula).trials.predictors


def build_one_group_regression(model, predictors):
    """Return the population regression of `model` for a single group."""
    return build_regression(build_populations(model), np.zeros(SUBJECT_COUNT, int), predictors)[0]


@pytest.fixture
def table():
    """A crossover design: two sessions of 50 trials, one on the drug and one on placebo."""
    table = pd.read_csv(EXAMPLE)
    is_second_session = table["trial"] > 50
    drug = np.where(is_second_session ^ (table["subject"] % 2 == 0), "active", "placebo")
    return table.assign(
        session=1 + is_second_session, drug=drug, age=20 + table["subject"] * 7 % 31
    )


def test_terms_are_standardised_and_classified_as_between_or_within_subject(table):
    predictors = read_predictors(table, "alpha ~ age * drug; beta ~ group")
    terms = predictors.get_terms("alpha")
    age, drug, interaction = terms
    assert [term.name for term in terms] == ["age", "drug[placebo]", "age:drug[placebo]"]
    ages = table.groupby("subject")["age"].first()
    np.testing.assert_allclose(age.between, stats.zscore(ages))
    np.testing.assert_allclose(interaction.between, age.between)
    assert (age.within, drug.within, interaction.within) == (None, "drug[placebo]", "drug[placebo]")
    np.testing.assert_allclose(
        predictors.within[drug.within], np.where(table["drug"] == "placebo", 1, -1)
    )
    assert (age.unit, drug.unit, drug.versus) == (pytest.approx(1 / ages.std(ddof=0)), 2, "active")
    assert [term.name for term in predictors.get_terms("beta")] == ["group[slow]"]


def test_design_columns_are_invariant_to_affine_transforms_of_a_covariate(table):
    rescaled_table = table.assign(age=12 * table["age"] + 1000)
    terms = read_predictors(table, "~ age * drug").get_terms("alpha")
    rescaled_terms = read_predictors(rescaled_table, "~ age * drug").get_terms("alpha")
    for term, rescaled_term in zip(terms, rescaled_terms, strict=True):
        np.testing.assert_allclose(term.between, rescaled_term.between, atol=1e-12)
    assert terms[0].unit == pytest.approx(12 * rescaled_terms[0].unit)


def test_covariate_table_joins_on_subject_and_session_in_any_row_order(table, tmp_path):
    columns = ["age", "drug", "group"]
    covariates = table.groupby(["subject", "session"], as_index=False)[columns].first()
    covariates = covariates.astype({"subject": float})
    path = tmp_path / "covariates.csv"
    covariates.sample(frac=1, random_state=0).to_csv(path, index=False)
    joined = read_with_formula(table.drop(columns=columns), "~ age + drug", path, group="group")
    direct = read_with_formula(table, "~ age + drug", group="group")
    assert joined.groups == direct.groups and len(joined.origins) == 2
    actual = joined.trials.predictors
    expected = direct.trials.predictors
    np.testing.assert_allclose(actual.covariates, expected.covariates)
    np.testing.assert_allclose(
        actual.get_terms("beta")[0].between, expected.get_terms("beta")[0].between
    )


@pytest.mark.parametrize(
    ("modify_table", "formula", "message"),
    [
        (
            lambda t: t.assign(age=t["age"].where(t["subject"] != 3)),
            "~ age",
            "'age'.*subject '3' without",
        ),
        (
            lambda t: t.assign(age=t["age"].astype(str).where(t["subject"] != 3, "old")),
            "~ age",
            "'old' is not a number",
        ),
        (
            lambda t: t.assign(age=t["age"] + (t.index == 150)),
            "~ age",
            "changes within subject '2'",
        ),
        (lambda t: t.assign(days=365 * t["age"]), "~ age + days", "'days' is collinear with 'age'"),
        (
            lambda t: t.assign(visit=t["session"]),
            "~ session + visit",
            "'visit' is collinear with 'session",
        ),
        (
            lambda t: t.assign(site=np.where(t["subject"] == 5, "a", "b")),
            "~ site",
            "'5' is alone at the level 'a'",
        ),
        (lambda t: t.assign(age=1), "~ age", "same for everyone"),
        (lambda t: t, "~ log(age - 20)", "not a finite number|Cannot work out"),
        (lambda t: t, "~ agee", "did you mean 'age'"),
        (lambda t: t, "~ age:drug", r"write 'age\*drug'"),
        (lambda t: t, "alpha ~ drug + (drug | subject)", "formula"),
        (lambda t: t, "alpha age", "must look like"),
        (lambda t: t, "alpah ~ age", "did you mean 'alpha'"),
    ],
)
def test_invalid_formula_error_states_the_cause(table, modify_table, formula, message):
    # Subject 1's age becomes 20, for which log(age - 20) is not finite.
    table = table.assign(age=table["age"] - np.where(table["subject"] == 1, 7, 0))
    with pytest.raises(InputError, match=message):
        banditfit.fit(modify_table(table), formula=formula)


def test_unmatched_duplicate_and_collinear_covariates_are_reported(table):
    covariates = pd.DataFrame(
        {"subject": np.arange(1, SUBJECT_COUNT + 2), "score": np.arange(SUBJECT_COUNT + 1) % 7}
    )
    assert "no trials: 25" in read_with_formula(table, "~ score", covariates).warnings[-1]
    with pytest.raises(InputError, match="no row for subject '4'"):
        read_with_formula(table, "~ score", covariates.drop(3))
    with pytest.raises(InputError, match="twice"):
        read_with_formula(table, "~ score", pd.concat([covariates, covariates.head(1)]))
    with pytest.raises(InputError, match="collinear with the groups"):
        read_with_formula(table.assign(fast=table["group"] == "fast"), "~ fast", group="group")


def test_covariance_has_an_lkj_prior_and_a_consistent_cholesky_factor(table):
    import jax

    table["third"] = table["trial"] % 3
    predictors = read_predictors(table, "alpha ~ C(third)")
    regression = build_one_group_regression(load_model("delta"), predictors)

    def compute_correlations(unconstrained):
        covariance_parameters = jax.numpy.append(np.ones(4), unconstrained)[:, None]
        return regression.compute_covariances(covariance_parameters)[0][np.tril_indices(3, -1)]

    rng = np.random.default_rng(0)
    log_prior_offsets = []
    for _ in range(4):
        unconstrained = rng.normal(size=3)
        covariance_parameters = np.append(np.ones(4), unconstrained)[:, None]
        covariance = np.asarray(regression.compute_covariances(covariance_parameters)[0])
        np.testing.assert_allclose(np.diag(covariance), 1)

        jacobian = jax.jacfwd(compute_correlations)(unconstrained)
        lkj_log_density = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(jacobian)[1]
        log_prior = regression.compute_covariance_log_prior(covariance_parameters).sum()
        log_prior_offsets.append(log_prior - lkj_log_density)

        cholesky = regression.compute_group_cholesky(covariance_parameters)
        vector = rng.normal(size=(4, 1))
        np.testing.assert_allclose(cholesky.multiply(cholesky.solve(vector)), vector)
        np.testing.assert_allclose(
            cholesky.multiply(cholesky.multiply_transposed(vector)), covariance @ vector
        )
    assert np.ptp(log_prior_offsets) < 1e-9


def simulate_two_sessions(subject_count):
    """Simulate an effect of age on alpha and of session on beta, with correlated sessions."""
    rng = np.random.default_rng(0)
    age = np.repeat(rng.uniform(10, 60, subject_count), 2)
    session_index = np.tile([0, 1], subject_count)
    covariance = [[0.16, 0.13], [0.13, 0.16]]
    random_effects = rng.multivariate_normal([0, 0], covariance, subject_count).ravel()
    true_parameters = {
        "alpha": special.expit(1.702 * 0.03 * (age - 40)),
        "beta": np.exp(1.8 - 0.5 * session_index + random_effects),
    }
    table = banditfit.simulate(true_parameters, trials=150, volatility=1)
    run_index = table["subject"] - 1
    table = table.assign(
        subject=run_index // 2, session=session_index[run_index] + 1, age=age[run_index]
    )
    return table[run_index != 1]  # the first subject has no second session


@pytest.mark.slow
def test_between_and_within_subject_effects_are_recovered(tmp_path):
    subject_count = 30
    table = simulate_two_sessions(subject_count)
    fit = banditfit.fit(table, formula="alpha ~ age; beta ~ session", out=tmp_path)

    assert fit.converged and len(fit.subjects) == subject_count
    effects = (
        pd.read_csv(tmp_path / "effects.csv").query("parameter != 'guessing'").set_index("term")
    )
    assert " ".join(list(fit.effects)[:7]) == "parameter term mean sd low high probability_above_0"
    for term, true_effect in {"age": 0.03, "session[2]": -0.5}.items():
        error = abs(effects.loc[term, "mean"] - true_effect)
        assert error < 3 * effects.loc[term, "sd"] < abs(true_effect)
    assert effects.loc["session[2]", "natural_mean"] == pytest.approx(
        np.exp(1.3) - np.exp(1.8), rel=0.35
    )
    assert (tmp_path / "figures" / "reliability.png").exists()
    (retest,) = pd.read_csv(tmp_path / "reliability.csv").itertuples()
    assert retest.parameter == "beta" and 0.2 < retest.low < 0.13 / 0.16 < retest.high
    log_ratios = np.log(fit.subjects["beta[session=2]"] / fit.subjects["beta[session=1]"])
    assert log_ratios.mean() == pytest.approx(effects.loc["session[2]", "mean"], abs=0.03)


def compute_two_condition_log_likelihood(coefficients, rows):
    """Return one subject's log likelihood, with latent alpha and beta linear in `threat`."""
    alpha_intercept, alpha_slope, beta_intercept, beta_slope = coefficients
    contrasts = 2 * rows["threat"] - 1
    values = np.zeros(2)
    total = 0.0
    for choice, reward, contrast in zip(rows["choice"] - 1, rows["reward"], contrasts, strict=True):
        alpha = special.expit(1.702 * (alpha_intercept + contrast * alpha_slope))
        beta = np.exp(beta_intercept + contrast * beta_slope)
        total += special.log_softmax(beta * values)[choice]
        values[choice] += alpha * (reward - values[choice])
    return total


def test_parameters_vary_by_trial_condition_while_the_state_persists(table):
    from banditfit.inference.hierarchical.likelihoods import make_exact_likelihood
    from banditfit.likelihood.likelihood import Likelihood

    table = table.drop(columns=["session", "drug"]).assign(threat=table["trial"] % 2)
    trials = read_with_formula(table, "~ threat", initial_value=0).trials
    model = load_model("delta")
    regression = build_one_group_regression(model, trials.predictors)
    likelihood = make_exact_likelihood(Likelihood(model, trials), regression.layout)
    coefficients = np.random.default_rng(1).normal(0, 0.5, (4, SUBJECT_COUNT))

    values, gradients = likelihood.compiled.compute_values_and_gradients(coefficients)
    for index in (0, 17):
        rows = table[table["subject"] == index + 1]
        point = coefficients[:, index]
        expected = compute_two_condition_log_likelihood(point, rows)
        assert values[index] == pytest.approx(expected, abs=1e-9)
        finite_differences = []
        for step in 1e-6 * np.eye(4):
            forward = compute_two_condition_log_likelihood(point + step, rows)
            backward = compute_two_condition_log_likelihood(point - step, rows)
            finite_differences.append((forward - backward) / 2e-6)
        np.testing.assert_allclose(gradients[:, index], finite_differences, atol=1e-5)


@pytest.mark.slow
def test_three_parameter_posterior_matches_reference_nuts():
    table = pd.read_csv(EXAMPLE)
    table = pd.concat(
        [
            table.query("trial <= 50"),
            table.query("trial > 50 and subject <= 12").eval("subject = subject + 24"),
        ]
    )
    model = "delta+perseveration"
    fit = banditfit.fit(table, model=model, form="adaptive", target_accept=0.8)
    reference = banditfit.fit(table, model=model, form="noncentred", target_accept=0.9)
    assert fit.converged and reference.converged
    for name in ("mu", "sigma", "theta"):
        draws = np.concatenate(fit.hierarchy.chains.draws[name])
        reference_draws = np.concatenate(reference.hierarchy.chains.draws[name])
        for level in (0.1, 0.5, 0.9):
            fraction_below = (draws < np.quantile(reference_draws, level, axis=0)).mean(axis=0)
            np.testing.assert_allclose(fraction_below, level, atol=0.07 if level == 0.5 else 0.045)


@pytest.mark.slow
def test_keyboard_interrupt_saves_partial_draws_as_not_converged(tmp_path, monkeypatch):
    from banditfit.inference.mcmc.chains import Chain

    original_run = Chain.sample_until

    def run_until_interrupt(chain, draws, seconds):
        if chain.draws >= 100:
            raise KeyboardInterrupt
        original_run(chain, 100)

    monkeypatch.setattr(Chain, "sample_until", run_until_interrupt)
    with pytest.warns(FitWarning, match="NOT CONVERGED.*interrupted"):
        banditfit.fit(EXAMPLE, group="group", out=tmp_path)
    saved = banditfit.load(tmp_path)
    assert saved.posterior.posterior.sizes["draw"] == 100 and not saved.record["converged"]
    assert saved.subjects["flag"].str.contains("not converged").all()
