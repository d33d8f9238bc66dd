"""Write choices.csv: 24 simulated subjects in two groups, of which the second learns faster."""

from pathlib import Path

import numpy as np

import banditfit

rng = np.random.default_rng(1)
alpha = np.concatenate([rng.uniform(0.1, 0.4, 12), rng.uniform(0.4, 0.8, 12)])
beta = rng.uniform(2, 6, 24)
table = banditfit.simulate({"alpha": alpha, "beta": beta}, trials=100, volatility=1)
table["group"] = np.where(table["subject"] <= 12, "slow", "fast")
table = table.drop(columns="context").astype({"reward": int})
table.to_csv(Path(__file__).parents[1] / "examples" / "choices.csv", index=False)
