"""Simulation-based calibration of the robust population, with two groups and a formula."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit

from banditfit.data.trials import Floats
from banditfit.inference.estimator import Estimator
from banditfit.models.catalog import load_model
from banditfit.models.population import constrain
from banditfit.study.samplers import sessions
from banditfit.study.samplers.calibration import CalibrationFit, thin_posterior
from banditfit.tasks.testbed import Testbed

# Higher than the default prior's rate, so that most data sets have guessers.
_GUESSING_MEAN = -1.5
_GUESSING_SD = 1.0


def _compute_quantities(estimator: Estimator, draws: Mapping[str, Floats]) -> pd.DataFrame:
    columns = {}
    for index, name in enumerate(estimator.model.names):
        for site in ("mu", "sigma"):
            for group in range(2):
                columns[f"{name}_{site}_{group + 1}"] = draws[site][:, index, group]
        columns[f"{name}_age"] = draws["effects"][:, index]
        columns[f"{name}_first_subject"] = draws["theta"][:, index, 0]
    for index, name in enumerate(("mu_1", "mu_2", "age")):
        columns[f"guessing_{name}"] = draws["guessing_weights"][:, index]
    guessing = estimator.hierarchy.regression.guessing
    assert guessing
    log_likelihoods = estimator.likelihood.evaluate(draws["theta"].transpose(2, 0, 1)).T
    mixed = guessing.marginalise_membership(draws["guessing_weights"], log_likelihoods)
    return pd.DataFrame(columns | {"joint_log_likelihood": np.sum(mixed, axis=1)})


def fit_guessing_case(
    subject_count: int, trial_count: int, rng: np.random.Generator
) -> CalibrationFit:
    """Sample the prior as the manual states it, independently of the sampler's code, and fit."""
    age = sessions.draw_ages(subject_count, rng)
    group = np.arange(subject_count) % 2
    populations = sessions.POPULATIONS
    mu = np.array([prior.mu.compute_quantile(rng.normal(size=2)) for prior in populations])
    sigma = np.array([prior.sigma.compute_quantile(rng.normal(size=2)) for prior in populations])
    effects = rng.normal(0, [prior.mu.scale for prior in populations])
    latent = rng.normal(mu[:, group] + effects[:, None] * age, sigma[:, group])
    theta = np.asarray(constrain(populations, latent))

    guessing_weights = np.append(rng.normal(_GUESSING_MEAN, _GUESSING_SD, 2), rng.normal())
    rates = expit(guessing_weights[group] + guessing_weights[2] * age)
    is_guessing = rng.random(subject_count) < rates
    # With beta 0, a logistic bias gives a uniform probability of choosing the first arm.
    bias = rng.logistic(size=subject_count) * is_guessing * rng.integers(2, size=subject_count)
    values = np.column_stack([theta[0], theta[1] * ~is_guessing, bias])
    simulated = Testbed(trials=trial_count).simulate(load_model("delta+bias"), values, rng)

    estimator = sessions.make_joint_estimator(
        simulated,
        {"age": age[:, None], "group": group[:, None].astype(float)},
        "~ age",
        rng,
        group="group",
        hyperpriors=f"guessing_mu=normal({_GUESSING_MEAN}, {_GUESSING_SD})",
    )
    truth = {"mu": mu, "sigma": sigma, "effects": effects, "theta": theta}
    truth["guessing_weights"] = guessing_weights
    true_draw = {site: values[None] for site, values in truth.items()}
    return CalibrationFit(
        estimator,
        _compute_quantities(estimator, true_draw),
        _compute_quantities(estimator, thin_posterior(estimator)),
    )
