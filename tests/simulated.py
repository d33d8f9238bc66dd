"""Simulating tables of trials in plain NumPy, independently of the library's own simulator."""

import numpy as np
import pandas as pd
from scipy.special import expit


def simulate_sessions(sessions, seed, trial_count=100):
    """Let a delta-rule learner play a reversal task once for each row of `sessions`.

    `alpha` and `beta` are columns of `sessions`, or (sessions, trials) arrays in its `attrs`. Its
    other columns are copied to each trial.
    """
    rng = np.random.default_rng(seed)
    shape = len(sessions), trial_count
    alpha, beta = (
        np.broadcast_to(sessions.attrs.get(name, sessions.get([name])), shape)
        for name in ("alpha", "beta")
    )
    rows = np.arange(len(sessions))
    values = np.zeros((len(sessions), 2))
    choices = np.zeros(shape, int)
    payoffs = np.zeros((*shape, 2), int)
    for trial in range(trial_count):
        probabilities = [0.8, 0.2] if trial // 25 % 2 else [0.2, 0.8]
        payoffs[:, trial] = rng.random(values.shape) < probabilities
        choice = 1 * (rng.random(len(rows)) < expit(beta[:, trial] * np.diff(values)[:, 0]))
        error = payoffs[rows, trial, choice] - values[rows, choice]
        values[rows, choice] += alpha[:, trial] * error
        choices[:, trial] = choice

    table = pd.DataFrame(sessions.drop(columns=["alpha", "beta"], errors="ignore").to_dict("list"))
    payoffs = payoffs.reshape(-1, 2)
    return (
        table.iloc[rows.repeat(trial_count)]
        .assign(
            trial=np.tile(np.arange(trial_count) + 1, len(rows)),
            choice=choices.ravel() + 1,
            reward=payoffs[np.arange(len(payoffs)), choices.ravel()],
            reward_1=payoffs[:, 0],
            reward_2=payoffs[:, 1],
        )
        .reset_index(drop=True)
    )


def make_sessions(subject_count, session_count):
    index = pd.MultiIndex.from_product([range(1, subject_count + 1), range(1, session_count + 1)])
    return index.to_frame(index=False, name=["subject", "session"])


def constrain_rate(latent):
    return expit(1.702 * latent)
