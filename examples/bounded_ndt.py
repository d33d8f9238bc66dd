"""hBayesDM's pstRT_rlddm1: no outliers, and ndt between 0.1 s and a subject's fastest response."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from banditfit import Parameter
from banditfit.models.additions.addition import add_preparation
from banditfit.models.additions.diffusion import Diffusion
from banditfit.models.catalog import load_model

MIN_NDT = 0.1
PARAMETERS = (
    Parameter("alpha", (0, 1), (0, 1), "uniform(0, 1)"),
    Parameter("beta", (-np.inf, np.inf), (-20, 20), "normal(0, 1)", reward_power=-1),
    Parameter("threshold", (0, np.inf), (0.1, 10), "lognormal(0, 1)"),
    Parameter("ndt_fraction", (0, 1), (0, 1), "uniform(0, 1)"),
)
# The options of `fit` that give hBayesDM's priors.
OPTIONS = {
    "reward_scale": 1,
    "initial_value": 0.5,
    "link": "phi_approx",
    "hyperpriors": {f"{parameter.name}_sigma": "halfnormal(0.2)" for parameter in PARAMETERS},
}


@dataclass(frozen=True)
class BoundedDiffusion(Diffusion):
    def get_non_decision_time(self, decision):
        return MIN_NDT + decision.p["ndt_fraction"] * (decision.trial["fastest_rt"] - MIN_NDT)


def add_fastest_rt(trials):
    fastest_rt = pd.Series(trials.columns["rt"]).groupby(trials.subject).transform("min")
    return replace(trials, columns={**trials.columns, "fastest_rt": fastest_rt.to_numpy()})


standard = load_model("delta+ddm").fix_parameters({"outlier_rate": 0})
model = replace(
    add_preparation(standard, add_fastest_rt),
    name="bounded_ndt",
    parameters=PARAMETERS,
    observation=BoundedDiffusion(standard.observation.choice),
    equations=(*standard.equations, "ndt = 0.1 + ndt_fraction·(the subject's fastest time − 0.1)"),
)
