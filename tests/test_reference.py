"""Comparisons with the authors' own code, a separate SciPy implementation, and CmdStan."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import banditfit
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading
from banditfit.inference.options import Options
from banditfit.inference.point.objective import compute_batched_prior_penalty
from banditfit.inference.point.restarts import CONSTRAINTS, OPTIMIZERS, fit_with_restarts
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.study.paper.fitting import draw_starts

UNSCALED = {"reward_scale": 1, "initial_value": 0}
MODEL = Options(priors="paper").configure_model(load_model("delta"))


@cache
def read_tables_by_arms(reference_directory, name):
    """Return a reference table for each number of arms, with subjects in the order of a fit."""
    directory = reference_directory / "reference" / "authors-likelihood"
    arms = pd.read_csv(directory / "truth.csv")[["case", "subject", "arms"]]
    table = pd.read_csv(directory / f"{name}.csv").merge(arms)
    return dict(list(table.assign(subject=100 * table["case"] + table["subject"]).groupby("arms")))


def build_likelihoods(reference_directory):
    for arms, table in read_tables_by_arms(reference_directory, "trials").items():
        yield arms, Likelihood(MODEL, read_dataset(table, Reading(arms=arms, **UNSCALED)).trials)


def test_likelihood_and_penalty_match_the_authors(reference_directory):
    for arms, likelihood in build_likelihoods(reference_directory):
        expected = read_tables_by_arms(reference_directory, "nll")[arms]
        theta = expected[["alpha", "beta"]].to_numpy().reshape(-1, 4, 2)
        nll = -likelihood.evaluate(theta).ravel()
        np.testing.assert_allclose(nll, expected["nll"], rtol=0, atol=1e-9)
        np.testing.assert_allclose(
            compute_batched_prior_penalty(MODEL, theta).ravel(),
            expected["penalty"],
            rtol=0,
            atol=1e-9,
        )


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("constraint", CONSTRAINTS)
def test_the_papers_methods_mostly_reach_the_global_optimum(
    reference_directory, optimizer, constraint
):
    # The starts are random, so the fraction is computed over 40 sets of them.
    rng = np.random.default_rng(0)
    is_optimal = []
    for arms, likelihood in list(build_likelihoods(reference_directory)) * 40:
        ranges = {"alpha": (0.1, 0.9), "beta": MODEL.bounds[:, 1]}
        fit = fit_with_restarts(
            likelihood, optimizer, constraint, draw_starts(MODEL, ranges, len(likelihood), rng)
        )
        is_optimal += list(
            np.abs(
                fit.value
                - read_tables_by_arms(reference_directory, "estimates")[arms][
                    f"{constraint}_objective"
                ]
            )
            < 1e-4
        )
    print(f"{optimizer}, {constraint}: {sum(is_optimal)} of {len(is_optimal)}")
    assert np.mean(is_optimal) >= {"bound": 0.93, "smooth": 0.97}[constraint]


def test_fits_of_users_data_reach_every_optimum_and_posterior(reference_directory):
    for arms, table in read_tables_by_arms(reference_directory, "trials").items():
        expected = read_tables_by_arms(reference_directory, "estimates")[arms].reset_index()
        fits = {
            method: banditfit.fit(
                table, method, arms=arms, priors="paper", verbose=False, **UNSCALED
            ).subjects
            for method in ("mle", "map", "posterior")
        }
        np.testing.assert_allclose(
            fits["mle"]["objective"], expected["bound_objective"], rtol=0, atol=1e-5
        )
        np.testing.assert_allclose(
            fits["map"]["objective"], expected["smooth_objective"], rtol=0, atol=1e-5
        )
        for name in ("alpha", "beta"):
            mean = expected[f"posterior_{name}_mean"]
            sd = expected[f"posterior_{name}_sd"]
            errors = (
                (fits["posterior"][name] - mean).abs() / sd,
                (fits["posterior"][f"{name}_sd"] / sd - 1).abs(),
            )
            print(f"{arms} arms, {name}: maximum error {np.max(errors):.5f} sd")
            assert np.max(errors) < 0.02


def assert_matches_stan(reference_directory, name, moments):
    """`moments` maps Stan's names to (means, sds)."""
    stan = pd.read_csv(reference_directory / "reference" / "stan-posteriors" / f"{name}.csv")
    assert set(stan["parameter"]) == set(moments)
    means, sds = (
        np.hstack([moments[key][i] for key in stan["parameter"].unique()]) for i in (0, 1)
    )
    stan = pd.concat(rows for _, rows in stan.groupby("parameter", sort=False))
    mean_error = (np.abs(means - stan["mean"]) / stan["sd"]).max()
    sd_error = np.abs(sds / stan["sd"] - 1).max()
    print(f"{name}: means within {mean_error:.3f} sd, sds within {sd_error:.1%}")
    assert mean_error < 0.15 and sd_error < 0.15


def test_individual_posteriors_match_stan(reference_directory):
    priors = {"alpha": "uniform(0, 1)", "beta": "uniform(0, 3)"}
    fit = banditfit.fit(
        reference_directory / "data" / "bayescog_rl_mp.csv", "posterior", priors=priors
    ).subjects
    assert_matches_stan(
        reference_directory,
        "bayescog_individual",
        {"lr": (fit.alpha, fit.alpha_sd), "tau": (fit.beta, fit.beta_sd)},
    )


@pytest.mark.parametrize(
    ("reference", "data", "max_beta", "sigma", "names"),
    [
        (
            "bayescog_noncentred",
            "bayescog_rl_mp.csv",
            3,
            "halfcauchy(3)",
            "lr lr_mu lr_mu_raw lr_sd_raw tau tau_mu tau_mu_raw tau_sd_raw",
        ),
        (
            "hbayesdm_bandit2arm_delta",
            "hbayesdm_bandit2arm.txt",
            5,
            "halfnormal(0.2)",
            "A mu_A mu_pr[1] sigma[1] tau mu_tau mu_pr[2] sigma[2]",
        ),
    ],
)
def test_hierarchical_posteriors_match_stan(
    reference_directory, reference, data, max_beta, sigma, names
):
    fit = banditfit.fit(
        reference_directory / "data" / data,
        "hierarchical",
        ranges={"alpha": (0, 1), "beta": (0, max_beta)},
        hyperpriors={"alpha_sigma": sigma, "beta_sigma": sigma},
        link="phi_approx",
        population="normal",
        draws=2000,
    )
    assert fit.converged
    sites = [
        fit.posterior.posterior[p + role]
        for p in ("alpha", "beta")
        for role in ("", "_group", "_mu", "_sigma")
    ]
    moments = [(x.mean(["chain", "draw"]), x.std(["chain", "draw"])) for x in sites]
    assert_matches_stan(
        reference_directory, reference, dict(zip(names.split(), moments, strict=True))
    )


@pytest.mark.parametrize("method", ["mle", "map", "posterior", "hierarchical"])
def test_defaults_agree_with_stan_on_the_hbayesdm_example(reference_directory, method):
    fit = banditfit.fit(reference_directory / "data" / "hbayesdm_bandit2arm.txt", method).subjects
    print(f"{method}: median α {fit.alpha.median():.3f}, β {fit.beta.median():.3f}")
    assert fit["alpha"].median() == pytest.approx(0.362, abs=0.1)
    assert fit["beta"].median() == pytest.approx(0.805, abs=0.3)


def test_public_data_sets_are_read_correctly(reference_directory):
    bahrami = read_dataset(reference_directory / "data" / "bahrami2020.csv", Reading())
    assert (len(bahrami.trials.ids), (bahrami.trials.choice < 0).sum(), bahrami.warnings) == (
        965,
        4934,
        [],
    )
    assert 50 < bahrami.units.scale < 70
    path = reference_directory / "data" / "dezfouli2019.csv.gz"
    dezfouli = read_dataset(path, Reading(choice="key", block="trial", group="diag"))
    assert (
        dezfouli.trials.scored_counts.sum(),
        dezfouli.trials.block.max(),
        dezfouli.units.scale,
    ) == (
        132_251,
        11,
        1,
    )
    with pytest.raises(banditfit.InputError, match="repeats a trial"):
        read_dataset(path, Reading())
