"""Simulated studies with a between-subject term, age, and a within-subject term, the session."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from banditfit.data.covariates import read_with_covariates
from banditfit.data.trials import Floats, Needs, Trials
from banditfit.inference.estimator import Estimator
from banditfit.inference.options import Options
from banditfit.models.library.delta import build_delta
from banditfit.models.population import constrain
from banditfit.tasks.testbed import Testbed

MODEL = build_delta()
POPULATIONS = Options().build_populations(MODEL)
FORMULA = "~ age + session"


def draw_ages(subject_count: int, rng: np.random.Generator) -> Floats:
    """Return standardised ages."""
    age = rng.normal(size=subject_count)
    return (age - age.mean()) / age.std()


def simulate_sessions(latent: Floats, trial_count: int, rng: np.random.Generator) -> Trials:
    """Return trials with each session as a subject. `latent` is (parameters, subjects, 2)."""
    theta = np.asarray(constrain(POPULATIONS, latent.reshape(len(latent), -1))).T
    return Testbed(trials=trial_count, volatility=1).simulate(MODEL, theta, rng)


def make_joint_estimator(
    sessions: Trials,
    variables: Mapping[str, Floats],
    formula: str,
    rng: np.random.Generator,
    **raw_options: object,
) -> Estimator:
    """Read `sessions` as a user's table. Each of `variables` is (subjects, sessions or 1)."""
    subject_count = len(next(iter(variables.values())))
    session_count = len(sessions.ids) // subject_count
    subject, session = np.divmod(sessions.subject, session_count)
    table = pd.DataFrame(sessions.as_table()).assign(subject=subject, session=session)
    for name, values in variables.items():
        table[name] = np.broadcast_to(values, (subject_count, session_count))[subject, session]
    options = Options.model_validate(
        {"initial_value": 0, "reward_scale": 1, "arms": "1,2", **raw_options}
    )
    dataset = read_with_covariates(table, options, Needs(), (), formula, None, MODEL.names)
    return Estimator(MODEL, dataset.trials, options, dataset.groups, rng)
