"""Simulation-based calibration of four parameters, a formula, guessing and response times."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.regression import LKJ_SHAPE
from banditfit.inference.options import Options
from banditfit.models.catalog import load_model
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.frames import FilePath
from banditfit.study.samplers import sessions
from banditfit.study.samplers.calibration import (
    CalibrationFit,
    compute_test_quantities,
    sample_prior,
    tabulate_p_values,
    thin_posterior,
)
from banditfit.study.samplers.guessing_calibration import fit_guessing_case
from banditfit.tasks.testbed import Testbed

FAMILY_WISE_ERROR = 0.05  # of each case, by Bonferroni's correction
_DEADLINE_SECONDS = 5.0


def _fit_model(
    model_name: str,
    deadline: float | None,
    subject_count: int,
    trial_count: int,
    rng: np.random.Generator,
) -> CalibrationFit:
    model = load_model(model_name)
    options = Options(population="normal")
    truth = sample_prior(options.build_populations(model), 1, subject_count, rng)
    task = Testbed(trials=trial_count, deadline=deadline)
    simulated = task.simulate(model, truth["theta"][0].T, rng)
    estimator = Estimator(model, simulated, options, rng=rng)
    return CalibrationFit(
        estimator,
        compute_test_quantities(estimator, truth),
        compute_test_quantities(estimator, thin_posterior(estimator)),
    )


def _compute_formula_quantities(estimator: Estimator, draws: Mapping[str, Floats]) -> pd.DataFrame:
    columns: dict[str, Floats] = {}
    for index, name in enumerate(estimator.model.names):
        for site in ("mu", "sigma", "effect_sigma", "correlation"):
            columns[f"{name}_{site}"] = draws[site][:, index, 0]
        columns[f"{name}_age"] = draws["effects"][:, 2 * index]
        columns[f"{name}_session"] = draws["effects"][:, 2 * index + 1]
        columns[f"{name}_first_subject"] = draws["coefficients"][:, 2 * index, 0]
        columns[f"{name}_first_subjects_effect"] = draws["coefficients"][:, 2 * index + 1, 0]
    replays = (
        estimator.likelihood.replay(estimator.hierarchy.compute_trial_parameters(coefficients))
        for coefficients in draws["coefficients"]
    )
    log_likelihoods = [replay.log_likelihood.sum() for replay in replays]
    return pd.DataFrame(columns | {"joint_log_likelihood": log_likelihoods})


def _fit_formula(subject_count: int, trial_count: int, rng: np.random.Generator) -> CalibrationFit:
    """Sample the prior as the manual states it, independently of the sampler's code, and fit."""
    age = sessions.draw_ages(subject_count, rng)
    populations = sessions.POPULATIONS
    mu = np.array([prior.mu.compute_quantile(rng.normal(size=1)) for prior in populations])
    sigma, effect_sigma = np.array(
        [prior.sigma.compute_quantile(rng.normal(size=(2, 1))) for prior in populations]
    ).swapaxes(0, 1)
    effects = np.array([rng.normal(0, prior.mu.scale, 2) for prior in populations])
    correlation = 2 * rng.beta(LKJ_SHAPE, LKJ_SHAPE, mu.shape) - 1
    z = rng.normal(size=(2, len(mu), subject_count))
    baseline = mu + effects[:, :1] * age + sigma * z[0]
    correlated_z = correlation * z[0] + np.sqrt(1 - correlation**2) * z[1]
    subject_effects = effects[:, 1:] + effect_sigma * correlated_z
    latent = np.stack([baseline - subject_effects, baseline + subject_effects], axis=2)
    simulated = sessions.simulate_sessions(latent, trial_count // 2, rng)
    variables = {"age": age[:, None]}
    estimator = sessions.make_joint_estimator(
        simulated, variables, sessions.FORMULA, rng, population="normal"
    )
    truth = {
        "mu": mu,
        "sigma": sigma,
        "effect_sigma": effect_sigma,
        "correlation": correlation,
        "effects": effects.ravel(),
        "coefficients": np.stack([baseline, subject_effects], 1).reshape(-1, subject_count),
    }
    true_draw = {site: values[None] for site, values in truth.items()}
    return CalibrationFit(
        estimator,
        _compute_formula_quantities(estimator, true_draw),
        _compute_formula_quantities(estimator, thin_posterior(estimator)),
    )


CASES: dict[str, Callable[[int, int, np.random.Generator], CalibrationFit]] = {
    "four_parameters": partial(_fit_model, "delta+two_rates+perseveration", None),
    "formula": _fit_formula,
    "guessing": fit_guessing_case,
    # With a deadline, the outliers' range does not depend on the data, as calibration requires.
    "ddm": partial(_fit_model, "delta+ddm", _DEADLINE_SECONDS),
    "race": partial(_fit_model, "delta+race", _DEADLINE_SECONDS),
}


def compute_rich_ranks(
    case: str, batch_start: int, seed: int, replicates: int, subjects: int, trials: int
) -> pd.DataFrame:
    """Return the true values' ranks among the thinned draws, for a batch of prior data sets."""
    rows = []
    for replicate in list_batch_replicates(batch_start, replicates):
        fit = CASES[case](subjects, trials, create_rng(seed, case, replicate))
        labels = {
            "case": case,
            "replicate": replicate,
            "converged": fit.estimator.hierarchy.chains.diagnostics.passed,
        }
        ranks = (fit.posterior_quantities < fit.true_quantities.iloc[0]).sum()
        rows += [labels | {"quantity": name, "rank": rank} for name, rank in ranks.items()]
    return pd.DataFrame(rows)


def tabulate_rich_uniformity(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the test of uniform ranks for each case and quantity."""
    table = tabulate_p_values(paths, "case")
    table["threshold"] = FAMILY_WISE_ERROR / table.groupby("case")["p_value"].transform("size")
    return table.assign(passed=table["p_value"] > table["threshold"]).reset_index()
