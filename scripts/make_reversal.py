"""Write reversal.csv: 40 simulated subjects. Patients perseverate more; age slows learning."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.support.runtime import configure_jax
from banditfit.tasks.bandits import Reversal

rng = np.random.default_rng(1)
is_patient = np.arange(40) >= 20
age = rng.integers(18, 66, 40)
alpha = expit(rng.normal(-0.03 * (age - 40), 0.3))
beta = rng.lognormal(0.3, 0.25, 40)
kappa = rng.normal(0.5 + is_patient, 0.3)
theta = np.column_stack([alpha, beta, kappa])
design, payoffs = Reversal(trials=120).draw_trials(40, rng)
with configure_jax():
    trials = Likelihood(load_model("delta+perseveration"), design).simulate(theta, payoffs, rng)
table = {
    "participant": [f"P{index + 1:02}" for index in trials.subject],
    "diagnosis": np.where(is_patient, "patient", "control")[trials.subject],
    "age": age[trials.subject],
    "trial": trials.compute_positions() + 1,
    "response": np.array(["left", "right"])[trials.choice],
    "outcome": trials.reward.astype(int),
    "outcome_left": payoffs[:, 0].astype(int),
    "outcome_right": payoffs[:, 1].astype(int),
}
pd.DataFrame(table).to_csv(Path(__file__).parents[1] / "examples" / "reversal.csv", index=False)
