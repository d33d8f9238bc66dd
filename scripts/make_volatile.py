"""Write volatile.csv: 20 simulated subjects, who learn faster in the volatile half of the task."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.support.runtime import configure_jax
from banditfit.tasks.volatile import Volatile

rng = np.random.default_rng(1)
task = Volatile(magnitudes=True)
design, payoffs = task.draw_trials(20, rng)
subject = design.subject
adaptation = rng.normal(0.8, 0.3, 20)[subject] * design.columns["is_volatile"]
alpha = expit(rng.normal(-1.5, 0.5, 20)[subject] + adaptation)
beta = rng.lognormal(2, 0.3, 20)[subject]
gamma = rng.lognormal(0.2, 0.3, 20)[subject]
with configure_jax():
    likelihood = Likelihood(load_model("delta+multiplicative"), design)
    trials = likelihood.simulate(np.column_stack([alpha, beta, gamma]), payoffs, rng)
points = (100 * design.columns["magnitudes"]).round().astype(int)
labels = np.array(["blue", "green"])
table = {
    "subject": subject + 1,
    "trial": trials.compute_positions() + 1,
    "schedule": task.build_table(trials)["schedule"],
    "blue": points[:, 0],
    "green": points[:, 1],
    "choice": labels[trials.choice],
    "winner": labels[payoffs.argmax(axis=1)],
}
pd.DataFrame(table).to_csv(Path(__file__).parents[1] / "examples" / "volatile.csv", index=False)
