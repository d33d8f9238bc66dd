"""Simulated data with the course's design, and a posterior predictive check against them."""

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats, Trials
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.library.delta import build_delta
from banditfit.study.cell import create_rng
from banditfit.study.frames import FilePath
from banditfit.tasks.testbed import Testbed

SUBJECT_COUNT = 10
TRIAL_COUNT = 100
RANGES = {"alpha": (0.0, 1.0), "beta": (0.0, 3.0)}
MODEL = build_delta().override({name: f"uniform{limits}" for name, limits in RANGES.items()})
_REWARD_PROBABILITIES = (0.3, 0.7)
_REPLICATE_COUNT = 400
_TRIALS_PER_BIN = 5


def _simulate_trials(theta: Floats, rng: np.random.Generator) -> Trials:
    design, payoffs = Testbed(trials=TRIAL_COUNT).draw_trials(len(theta), rng)
    payoffs = np.where(rng.random(payoffs.shape) < _REWARD_PROBABILITIES, 1.0, -1.0)
    return Likelihood(MODEL, design).simulate(theta, payoffs, rng)


def simulate_course_data(seed: int) -> tuple[Trials, Floats]:
    """Return the trials, and the true values as (subjects, parameters)."""
    rng = create_rng(seed, "course")
    low, high = np.transpose([*RANGES.values()])
    truth = np.clip(rng.normal([0.6, 1.5], [0.1, 0.2], (SUBJECT_COUNT, 2)), low, high)
    return _simulate_trials(truth, rng), truth


def tabulate_true_values(seed: int) -> pd.DataFrame:
    table = pd.DataFrame(simulate_course_data(seed)[1], columns=list(RANGES))
    return table.assign(subject=np.arange(SUBJECT_COUNT) + 1)


def get_subject_draws(draws: pd.DataFrame, name: str) -> Floats:
    """Return the parameter `name` as (draws, subjects)."""
    return draws[[f"{name}[{index + 1}]" for index in range(SUBJECT_COUNT)]].to_numpy()


def _compute_learning_curves(trials: Trials) -> Floats:
    """Return the fraction of choices of the better arm, as (replicates, bins)."""
    shape = (-1, SUBJECT_COUNT, TRIAL_COUNT // _TRIALS_PER_BIN, _TRIALS_PER_BIN)
    return trials.choice.reshape(shape).mean(axis=(1, 3))


def run_predictive_check(draws_path: FilePath, seed: int) -> pd.DataFrame:
    """Return the observed learning curve, and quantiles of its posterior predictive replicates."""
    rng = create_rng(seed, "predictive")
    draws = pd.read_parquet(draws_path).sample(_REPLICATE_COUNT, random_state=rng)
    theta = np.column_stack([get_subject_draws(draws, name).ravel() for name in RANGES])
    replicates = _compute_learning_curves(_simulate_trials(theta, rng))
    low, median, high = np.quantile(replicates, [0.025, 0.5, 0.975], axis=0)
    return pd.DataFrame(
        {
            "trial": np.arange(0, TRIAL_COUNT, _TRIALS_PER_BIN) + (_TRIALS_PER_BIN + 1) / 2,
            "observed": _compute_learning_curves(simulate_course_data(seed)[0])[0],
            "predicted": median,
            "low": low,
            "high": high,
        }
    )
