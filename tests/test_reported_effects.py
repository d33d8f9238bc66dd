"""Fits of simulated studies report the effects that generated them, and no others."""

import numpy as np
import pytest
from simulated import constrain_rate, make_sessions, simulate_sessions

import banditfit

pytestmark = pytest.mark.slow

OPTIONS = {"initial_value": 0, "verbose": False}
MODELS = ["delta", "delta+two_rates"]


def assert_near_truth(effect, expected):
    assert abs(effect["mean"] - expected) < 3 * effect["sd"]


def index_effects(fit):
    assert fit.converged
    return fit.effects.query("parameter != 'guessing'").set_index(["parameter", "term"])


def test_a_drug_that_moves_only_beta_has_no_effect_on_alpha():
    rng = np.random.default_rng(0)
    sessions = make_sessions(40, 2)
    is_verum = (sessions["subject"] + sessions["session"]) % 2
    sessions["drug"] = np.where(is_verum, "verum", "placebo")
    sessions["alpha"] = constrain_rate(rng.normal(-0.4, 0.3, 40).repeat(2))
    sessions["beta"] = np.exp(rng.normal(1.6, 0.3, 40).repeat(2)) / (1 + is_verum)
    fit = banditfit.fit(simulate_sessions(sessions, 1), formula="alpha ~ drug", **OPTIONS)
    effects = index_effects(fit)
    assert_near_truth(effects.loc["alpha", "drug[verum]"], 0)
    assert_near_truth(effects.loc["beta", "drug[verum]"], -np.log(2))
    assert "alpha and beta depended on drug[verum] against placebo (within" in fit.methods
    assert "LKJ(2)" in fit.methods


def test_a_correlation_between_subjects_is_not_a_within_subject_effect():
    rng = np.random.default_rng(0)
    sessions = make_sessions(50, 2)
    sessions["mood"] = rng.normal(size=50).repeat(2) + rng.normal(0, 0.3, 100)
    means = sessions.groupby("subject")["mood"].transform("mean")
    sessions["alpha"] = constrain_rate(-0.3 + 0.4 * means + rng.normal(0, 0.2, 50).repeat(2))
    sessions["beta"] = 5.0
    fit = banditfit.fit(simulate_sessions(sessions, 1), formula="alpha ~ mood", **OPTIONS)
    effects = index_effects(fit)
    assert_near_truth(effects.loc["alpha", "mood"], 0)
    assert_near_truth(effects.loc["alpha", "mean(mood)"], 0.4)


def test_natural_effects_are_differences_between_a_factors_levels():
    rng = np.random.default_rng(0)
    sessions = make_sessions(90, 1)
    sessions["drug"] = np.repeat(["a_placebo", "b_low", "c_high"], 30)
    sessions["alpha"] = 0.3
    sessions["beta"] = np.repeat([2, 4, 12], 30) * np.exp(rng.normal(0, 0.1, 90))
    fit = banditfit.fit(simulate_sessions(sessions, 1), formula="beta ~ drug; ~ 1", **OPTIONS)
    effects = index_effects(fit)
    assert list(effects.index) == [("beta", "drug[b_low]"), ("beta", "drug[c_high]")]
    np.testing.assert_allclose(effects["natural_mean"], [2, 10], rtol=0.2)

    draws = fit.posterior.posterior
    slopes = draws["beta_effect"].to_numpy()
    placebo = draws["beta_mu"].to_numpy() - slopes.sum(axis=2, keepdims=True) / 3
    expected = (np.exp(placebo + slopes) - np.exp(placebo)).mean(axis=(0, 1))
    np.testing.assert_allclose(effects["natural_mean"], expected)
    levels = fit.effect_levels.set_index("level")["mean"]
    np.testing.assert_allclose(levels[["b_low", "c_high"]] - levels["a_placebo"], expected)
    assert "alpha depended on no predictor" in fit.methods and "LKJ" not in fit.methods


def test_each_dose_of_a_quadratic_has_its_own_estimate():
    sessions = make_sessions(30, 3)
    sessions["dose"] = sessions["session"] - 1
    sessions["alpha"] = np.where(sessions["dose"] == 1, 0.63, 0.27)
    sessions["beta"] = 5.0
    formula = "alpha ~ dose + I(dose**2)"
    fit = banditfit.fit(simulate_sessions(sessions, 1), formula=formula, **OPTIONS)
    estimates = fit.subjects[[f"alpha[dose={dose}]" for dose in range(3)]].median()
    np.testing.assert_allclose(estimates, [0.27, 0.63, 0.27], atol=0.05)
    levels = fit.effect_levels.query("parameter == 'alpha'")
    np.testing.assert_allclose(levels["mean"], [0.27, 0.63, 0.27], atol=0.05)
    assert index_effects(fit)["natural_mean"].isna().all()


def test_a_natural_interaction_is_a_difference_of_differences_between_groups():
    sessions = make_sessions(40, 2)
    is_patient = sessions["subject"] > 20
    is_verum = sessions["session"] == 2
    sessions["diagnosis"] = np.where(is_patient, "patient", "control")
    sessions["drug"] = np.where(is_verum, "verum", "placebo")
    sessions["alpha"] = 0.3
    sessions["beta"] = np.where(is_patient, 2.0, 5.0) * np.where(is_verum, 2, 1)
    table = simulate_sessions(sessions, 1)
    fit = banditfit.fit(table, formula="beta ~ diagnosis * drug; ~ 1", group="diagnosis", **OPTIONS)
    draws = fit.posterior.posterior
    main, interaction = np.moveaxis(draws["beta_effect"].to_numpy(), 2, 0)

    def compute_change(group, code):
        mean = draws["beta_mu"].sel(group=group).to_numpy()
        half = (main + code * interaction) / 2
        return np.exp(mean + half) - np.exp(mean - half)

    expected = np.mean(compute_change("patient", 0.5) - compute_change("control", -0.5))
    assert fit.effects["natural_mean"].iloc[1] == pytest.approx(expected)
    assert expected == pytest.approx(2 - 5, abs=1.2)


@pytest.fixture(scope="module")
def two_conditions():
    sessions = make_sessions(20, 1).assign(beta=5.0)
    is_high = np.arange(100) % 2
    sessions.attrs["alpha"] = np.where(is_high, 0.7, 0.15)
    table = simulate_sessions(sessions, 1)
    return table.assign(cond=np.where(np.tile(is_high, 20), "high", "low"))


def test_every_compared_model_gets_the_terms(two_conditions):
    comparison = banditfit.compare(two_conditions, MODELS, formula="alpha ~ cond", **OPTIONS)
    assert comparison.models["elpd_difference"].abs().max() < 15
    effects = comparison.fits["delta+two_rates"].effects
    assert list(effects["parameter"]) == ["alpha_pos", "alpha_neg", "beta"]
    assert set(comparison.models["formula_omitted_from"]) == {"cross-validation, AIC, BIC"}

    comparison = banditfit.compare(two_conditions, MODELS, formula="alpha ~ cond; ~ 1", **OPTIONS)
    assert "delta+two_rates has no effect of cond[low]" in repr(comparison)
    paragraphs = {x.split()[2].strip(","): x for x in comparison.methods.split("\n\n")[1:3]}
    assert "cond" in paragraphs["delta"] and "cond" not in paragraphs["delta+two_rates"]


@pytest.mark.parametrize(
    ("command", "options", "table_name", "omissions"),
    [
        ("compare", {"evidence": False}, "models", "cross-validation, AIC, BIC"),
        ("recover", {}, "parameters", "the simulations, their fits"),
    ],
)
def test_results_without_the_formula_say_so_and_claim_no_term(
    two_conditions, tmp_path, capsys, command, options, table_name, omissions
):
    run = getattr(banditfit, command)
    results = run(two_conditions, MODELS, formula="alpha ~ cond", out=tmp_path, **options)
    assert set(getattr(results, table_name)["formula_omitted_from"]) == {omissions}
    page = next(tmp_path.glob("*.html")).read_text()
    for text in (repr(results), results.methods, page):
        assert "The formula is left out of" in text
    for text in (capsys.readouterr().out, results.methods, page):
        assert "cond[low]" not in text and "Population of" not in text


def test_checks_simulate_whole_sessions_unless_a_term_follows_from_the_rewards(two_conditions):
    table = two_conditions.assign(won=two_conditions["reward"].shift(fill_value=0))
    options = {"chains": 2, "draws": 20, "retries": 0, **OPTIONS}
    with pytest.warns(banditfit.FitWarning):
        exogenous, endogenous = (
            banditfit.fit(table, formula=f"alpha ~ {name}; ~ 1", **options)
            for name in ("cond", "won")
        )
    assert "one-step" not in exogenous.methods
    assert (
        "'won' depends on the subject's choices or rewards, so these are one-step"
        in endogenous.methods
    )
