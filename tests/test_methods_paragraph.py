"""The methods paragraph and the verdict say what was done, and nothing else."""

import tomllib
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, ROOT

import banditfit
from banditfit import FitWarning
from banditfit.models.catalog import load_model
from banditfit.report.references import find_references

TABLE = pd.read_csv(EXAMPLE)


def test_exclusions_unscored_trials_resets_flags_and_failed_checks_are_stated():
    table = TABLE.assign(block=(TABLE["trial"] - 1) // 50, forced=1 * (TABLE["trial"] == 1))
    table["choice"] = table["choice"].where(table["subject"] > 10, 1 + table["trial"] % 2)
    table["choice"] = table["choice"].where(table["subject"] != 11, 1).where(table["trial"] != 7)
    table["reward"] = table["reward"].where(~table["trial"].isin([7, 9]))
    fit = banditfit.fit(table, "map", where="subject!=23,24", block="block", verbose=False)
    flagged_count = (fit.subjects["flag"] != "").sum()
    for expected in (
        "the 2,156 choices of 22 subjects",
        "excluded 200 of the 2,400 rows",
        "'subject!=23,24'; this excluded 2 subjects",
        "22 missed trials",
        "22 forced choices",
        "no outcome to learn from after 22 choices",
        "reset at the start of each block",
        f"flagged {flagged_count} subjects",
        "1 never switches",
        "failed these predictive checks: staying",
    ):
        assert expected in fit.methods


def test_a_plain_fit_claims_none_of_those_and_cites_this_version():
    methods = banditfit.fit(TABLE, "map", verbose=False).methods
    for absent in ("excluded", "missed", "forced", "reset", "failed", "formula", "latent"):
        assert absent not in methods
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f"banditfit {version}," in methods
    assert f"## {version}\n" in (ROOT / "CHANGELOG.md").read_text()
    assert f"version: {version}\n" in (ROOT / "CITATION.cff").read_text()


def test_no_initial_value_is_claimed_for_an_agent_that_sets_its_own():
    def learn(p, values, trial):
        return values + trial["chosen"] * p["alpha"] * (trial["reward"] - values), {}

    agent = banditfit.Agent(
        "half",
        load_model("delta").parameters,
        lambda p, shape: jnp.full((shape.arms, shape.lanes), 0.5),
        lambda p, values, trial: p["beta"] * values,
        learn,
    )
    methods = banditfit.fit(TABLE, "map", agent, verbose=False).methods
    assert "The initial value was set by the model itself" in methods

    def start(p, shape):
        return jnp.zeros((shape.arms, shape.lanes)) + p["initial_value"]

    fit = banditfit.fit(TABLE, "map", replace(agent, start=start), verbose=False)
    assert "The initial value was 0," in fit.methods


def test_collins_is_cited_as_published():
    (reference,) = (x for x in find_references(load_model("rlwm").source) if "habit" in x)
    assert "Nature Human Behaviour" in reference and "s41562-025-02340-0" in reference


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "Metropolis"), ({"form": "noncentred"}, "No-U-Turn sampler")],
)
def test_the_sampler_that_ran_is_named(options, expected):
    methods = banditfit.fit(TABLE, verbose=False, **options).methods
    assert expected in methods and ("noncentred" in methods) == bool(options)


@pytest.mark.slow
def test_a_failed_fit_names_its_quantities_and_marks_its_figures(monkeypatch):
    from banditfit.inference.mcmc import chains

    diagnose = chains.diagnose_chains

    def diagnose_with_one_stuck_chain(draws, stats):
        draws = {name: np.array(values) for name, values in draws.items()}
        draws["theta"][0, :, 0, 4] += 1
        draws["sigma"][0, :, 1, 1] += 1
        return diagnose(draws, stats)

    monkeypatch.setattr(chains, "diagnose_chains", diagnose_with_one_stuck_chain)
    group = TABLE["group"].unique()[1]
    expected = f"fails for: beta_sigma in group {group}; alpha of subject 5."
    with pytest.warns(FitWarning, match=expected):
        fit = banditfit.fit(TABLE, group="group", retries=0, verbose=False)
    assert expected in fit.methods and not fit.subjects["fit_converged"].any()
    is_flagged = fit.subjects["flag"].str.contains("not converged")
    assert list(fit.subjects.loc[is_flagged, "subject"]) == [5]
    for plot in (fit.plot_checks, fit.plot_estimates, fit.plot_groups, fit.plot_effects):
        assert "NOT CONVERGED" in [text.get_text() for text in plot().texts]
