"""Models of response times against the likelihoods and posteriors of hBayesDM, HDDM and rlssm."""

import runpy
from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import banditfit
from banditfit.models.additions import apply_additions
from banditfit.models.additions.diffusion import Diffusion
from banditfit.models.catalog import load_model
from banditfit.models.observations.choice import Softmax
from banditfit.models.observations.probability import ScaledProbability

PURE_OPTIONS = {"fix": "outlier_rate=0", "reward_scale": 1}
OUR_NAMES = {
    **{"a": "threshold", "tau": "ndt", "t": "ndt", "v": "beta", "bp": "threshold_power"},
    **{"drift_scaling": "beta", "drift_asymptote": "drift_max"},
    "threshold_modulation": "threshold_slope",
}


@pytest.fixture
def pst(reference_directory):
    return pd.read_csv(reference_directory / "data/hddm_pst.csv.gz")


def read_reference(directory, name):
    return pd.read_csv(directory / f"reference/response-times/{name}.csv")


def assert_likelihoods_match(data, reference, model, column="log_likelihood", **options):
    parameters = reference.rename(columns=OUR_NAMES)
    actual = banditfit.log_likelihood(data, parameters, model, **PURE_OPTIONS, **options)
    assert len(actual) == len(reference)
    np.testing.assert_allclose(actual[reference["subject"]], reference[column], 0, 1e-6)


@pytest.mark.parametrize(
    ("name", "model"), [("rlddm1", "delta+ddm"), ("rlddm6", "delta+two_rates+ddm+threshold_trend")]
)
def test_likelihoods_match_hbayesdm(reference_directory, pst, name, model):
    reference = read_reference(reference_directory, f"hbayesdm_pstRT_{name}")
    assert_likelihoods_match(pst, reference, model, initial_value=0.5)


@dataclass(frozen=True)
class HddmDiffusion(Diffusion):
    """HDDM adds its outliers' density at every time, even beyond their range of 5 s."""

    def log_prob(self, decision, response):
        return ScaledProbability.from_log(
            jnp.log(0.95 * super().log_prob(decision, response).value + 0.005)
        )


def test_likelihoods_match_hddm(reference_directory, pst):
    reference = read_reference(reference_directory, "hddmrl_likelihood")
    reference["alpha"] = 1 / (1 + np.exp(-reference["alpha_logit"]))
    data = pst.assign(forced=pst.groupby(["subject", "context"]).cumcount() == 0)
    options = {"initial_value": 0.5, "forced": "forced"}
    model = load_model("delta+ddm")
    assert_likelihoods_match(data, reference, model, "log_likelihood_no_outliers", **options)
    model = replace(model, observation=HddmDiffusion(Softmax()))
    assert_likelihoods_match(data, reference, model, **options)


def get_block_values(state, trial):
    """A new block starts at the mean of the last values."""
    return jnp.where(trial["block"] == state["block"], state["value"], state["value"].mean(axis=0))


def learn_from_both_outcomes(p, state, trial):
    value = get_block_values(state, trial)
    error = jnp.where(trial["chosen"], trial["reward"], trial["forgone"]) - value
    rate = trial["offered"] * jnp.where(error >= 0, p["alpha_pos"], p["alpha_neg"])
    return {"value": value + rate * error, "block": trial["block"] + 0 * rate[0]}, {"value": value}


def test_likelihoods_match_rlssm(reference_directory):
    learner = banditfit.Agent(
        "rlssm",
        load_model("delta+two_rates").parameters,
        lambda p, shape: {"value": jnp.full((shape.arms, 1), 27.5), "block": jnp.zeros(1)},
        lambda p, state, trial: p["beta"] * get_block_values(state, trial),
        learn_from_both_outcomes,
        scope="subject",
        needs=banditfit.Needs(numbers=("forgone",)),
    )
    assert_likelihoods_match(
        reference_directory / "data/fontanesi2019_rt.csv.gz",
        read_reference(reference_directory, "rlssm_rlddm_nonlin_2lr_thrmod"),
        apply_additions(learner, ["ddm", "saturation", "threshold_value"]),
        offered="better,worse",
    )


@pytest.mark.slow
def test_posterior_matches_hbayesdm(reference_directory, pst):
    example = runpy.run_path(str(ROOT / "examples" / "bounded_ndt.py"))
    fit = banditfit.fit(pst, model=example["model"], verbose=False, **example["OPTIONS"])
    means = fit.posterior.posterior.mean(["chain", "draw"])
    fastest_rt = pst.groupby("subject")["rt"].min()[fit.subjects["subject"]].to_numpy()
    means["ndt"] = 0.1 + means["ndt_fraction"] * (fastest_rt - 0.1)
    stan = read_reference(reference_directory, "hbayesdm_pstRT_rlddm1_posterior")
    errors = {}
    for stan_name, rows in stan.groupby("parameter"):
        role, _, name = stan_name.rpartition("_")
        name = OUR_NAMES.get(name, name)
        if role:
            name = f"{name.replace('ndt', 'ndt_fraction')}_{role.removesuffix('_pr')}"
        else:
            rows = rows.set_index("subject").loc[fit.subjects["subject"]]
        errors[name] = ((means[name].to_numpy().ravel() - rows["mean"]) / rows["sd"]).abs().max()
    print(f"The largest gap is {max(errors.values()):.3f} sd. {fit.verdict}")
    assert max(errors.values()) < 0.3, errors
    assert fit.converged
