"""The field's models against their authors' own numbers, and against hBayesDM's posteriors."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditfit

RANGE_ADAPTATION_FILE = Path(__file__).parents[1] / "examples" / "range_adaptation.py"


@pytest.mark.parametrize(
    ("model", "reference", "data"),
    [
        ("gonogo", "gonogo", "guitartmasip2012"),
        ("two_step", "two_step", "nussenbaum2020"),
        ("rlwm", "rlwm", "collins_rlwm"),
        (f"{RANGE_ADAPTATION_FILE}:range_adaptation", "range_adaptation", "bavard2021"),
    ],
    ids=lambda text: text.rpartition(":")[2],
)
def test_log_likelihoods_match_the_authors(reference_directory, model, reference, data):
    expected = pd.read_csv(reference_directory / f"reference/task-likelihoods/{reference}.csv")
    actual = banditfit.log_likelihood(reference_directory / f"data/{data}.csv.gz", expected, model)
    assert len(actual) == len(expected)
    np.testing.assert_allclose(actual[expected["subject"]], expected["log_likelihood"], 0, 1e-8)


def test_range_adaptation_is_short():
    assert len(RANGE_ADAPTATION_FILE.read_text().splitlines()) < 40


def test_go_no_go_optima_are_as_good_as_the_stored_ones(reference_directory):
    expected = pd.read_csv(
        reference_directory / "reference/task-likelihoods/gonogo.csv", index_col="subject"
    )
    bounds = f"rho=0,50; pavlovian=0,{max(expected['pavlovian'].max(), 5)}; bias=-5,5; xi=0,0.2"
    fit = banditfit.fit(
        reference_directory / "data/guitartmasip2012.csv.gz", "mle", "gonogo", bounds=bounds
    )
    improvement = fit.subjects.set_index("subject")["log_likelihood"] - expected["log_likelihood"]
    assert (improvement > -1e-3).all()


def build_hbayesdm_options(unit="", ranges=None, unbounded="", wide=""):
    """Return hBayesDM's priors. `unit` names rates, and `wide` the unbounded means of sd 10."""
    ranges = dict.fromkeys(unit.split(), (0, 1)) | (ranges or {})
    hyperpriors = {f"{name}_sigma": "halfnormal(0.2)" for name in ranges}
    for name in unbounded.split():
        hyperpriors[f"{name}_mu"] = f"normal(0, {10 if name in wide.split() else 1})"
        hyperpriors[f"{name}_sigma"] = "halfcauchy(1)"
    options = {"link": "phi_approx", "initial_value": 0, "population": "normal"}
    return {"ranges": ranges, "hyperpriors": hyperpriors, **options}


GNG = build_hbayesdm_options("xi alpha", None, "bias pavlovian", "bias pavlovian")
GNG["hyperpriors"] |= {"rho_mu": "normal(0, 1)", "rho_sigma": "halfnormal(0.2)"}
# Their model: ours, its options, and each parameter in their order, as ours or `ours=theirs`.
POSTERIORS = {
    "gng_m3": (
        "gonogo",
        GNG | {"choice": "keyPressed", "context": "cue"},
        "xi alpha=ep bias=b pavlovian=pi rho",
    ),
    "igt_orl": (
        "igt_orl",
        build_hbayesdm_options("Arew Apun", {"K": (0, 5)}, "betaF betaP"),
        "Arew Apun K betaF betaP",
    ),
    "igt_vpp": (
        "igt_vpp",
        build_hbayesdm_options(
            "A K w", {"alpha": (0, 2), "cons": (0, 5), "lambda": (0, 10)}, "epP epN"
        ),
        "A alpha cons lambda epP epN K w",
    ),
    "pst_gainloss_Q": (
        "delta+two_rates",
        build_hbayesdm_options("alpha_pos alpha_neg", {"beta": (0, 10)})
        | {"offered": "option1,option2", "arms": "1,0"},
        "alpha_pos alpha_neg beta",
    ),
    "prl_fictitious_woa": (
        "delta+fictitious",
        build_hbayesdm_options("alpha", {"beta": (0, 10)}),
        "alpha=eta beta",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", POSTERIORS)
def test_hierarchical_posteriors_match_hbayesdm(reference_directory, name):
    model, options, names = POSTERIORS[name]
    data = pd.read_csv(
        reference_directory / "data" / f"hbayesdm_{name.partition('_')[0]}.txt", sep="\t"
    )
    if name.startswith("pst"):
        data["option1"], data["option2"] = divmod(data["type"], 10)
    fit = banditfit.fit(data, "hierarchical", model, verbose=False, **options)
    stan = pd.read_csv(reference_directory / f"reference/stan-posteriors/hbayesdm_{name}.csv")
    means = fit.posterior.posterior.mean(["chain", "draw"])
    errors = {}
    for i, pair in enumerate(names.split(), 1):
        our_name = pair.partition("=")[0]
        stan_name = pair.rpartition("=")[2]
        sites = {
            our_name: stan_name,
            f"{our_name}_mu": f"mu_pr[{i}]",
            f"{our_name}_sigma": f"sigma[{i}]",
        }
        for site, reference in sites.items():
            rows = stan[stan["parameter"] == reference].sort_values("subject")
            errors[site] = (
                ((means[site].to_numpy().ravel() - rows["mean"]) / rows["sd"]).abs().max()
            )
    print(f"{name}: the largest gap is {max(errors.values()):.3f} sd. {fit.verdict}")
    assert max(errors.values()) < 0.15, errors
    assert fit.converged
