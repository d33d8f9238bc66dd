"""The design and the results of Nunes & Rudiuk (2018). The results are used only for display."""

from collections.abc import Mapping
from typing import Any

# Table 3: median, and the limits of the 95% HDI.
TABLE_3 = {
    "intercept": (-0.636, -0.646, -0.626),
    "trials": (-0.439, -0.451, -0.429),
    "contexts": (0.072, 0.051, 0.089),
    "arms": (-0.163, -0.175, -0.153),
    "noise_free": (0.074, 0.065, 0.084),
    "volatility": (-0.034, -0.043, -0.022),
    "pattern_search": (-0.004, -0.019, 0.017),
    "bound": (0.063, 0.045, 0.078),
    "bound_x_pattern_search": (-0.007, -0.023, 0.009),
}
CONVERGENCE_CLAIM = "smooth constraints converge faster than bounds, with either optimiser"

_LEVELS = {
    "arms": [2, 4, 10],
    "contexts": [1, 2, 5, 10],
    "trials": [20, 100, 200],
    "volatility": [0.01, 0.1, 0.5, 1],
    "reward": ["noisefree", "noisy"],
}
_BETA_RANGE = (1.28, 11.6)  # the 1st and 99th percentiles of Gamma(5, 1), as the paper rounds them
# True α and reward paths, in the authors' code and in their text.
_VARIANTS = [((0.1, 0.9), "per_subject"), ((0.2, 0.8), "shared")]


def is_papers_design(config: Mapping[str, Any]) -> bool:
    """Return whether `config` has the published design. Only the seed may differ."""
    if config["model"] != "delta":
        return False
    bounds = config["bounds"]
    true_ranges = config["true_ranges"]
    return (
        all(sorted(config[factor]) == levels for factor, levels in _LEVELS.items())
        and config["subjects"] == 30
        and config["priors"].get("alpha") == "beta(1.1, 1.1)"
        and config["priors"].get("beta") == "gamma(5, 1)"
        and tuple(bounds["alpha"]) == (0, 1)
        and all(
            tuple(round(x, 2) for x in ranges["beta"]) == _BETA_RANGE
            for ranges in (bounds, true_ranges)
        )
        and (tuple(true_ranges["alpha"]), config["reward_paths"]) in _VARIANTS
    )
