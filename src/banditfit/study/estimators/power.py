"""The power and the false-positive rate of each estimator's test of a group difference."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import ttest_ind

from banditfit.inference.hierarchical.summaries import summarise_differences
from banditfit.models.library.delta import build_delta
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.estimators.candidates import CandidateFit, fit_candidates
from banditfit.tasks.testbed import Testbed

# On the scales of probit α and log β. The first group has median α 0.38 and β 4.
_LATENT_MEAN = np.array([-0.3, np.log(4)])
_LATENT_SD = np.array([0.5, 0.35])
SCENARIO_SHIFTS = {"none": (0.0, 0.0), "alpha": (0.6, 0.0), "beta": (0.0, -np.log(2))}
SIGNIFICANCE_LEVEL = 0.05
WELCH_TEST = "Welch"
POSTERIOR_TEST = "posterior difference"
SHRUNK_WELCH_TEST = "HAZARD: Welch on shrunk estimates"


def run_group_tests(fit: CandidateFit) -> Iterator[dict[str, Any]]:
    """Yield two-sided tests of the second half of the subjects against the first."""
    names = fit.estimator.model.names
    is_hierarchical = fit.name.startswith("hierarchical")
    labels = {"method": fit.name, "unconverged": fit.estimates.unconverged.any()}
    if is_hierarchical:
        contrasts = summarise_differences(fit.estimator.hierarchy, np.ones(len(names)))
        for row in contrasts[contrasts["parameter"].isin(names)].itertuples():
            yield labels | {
                "test": POSTERIOR_TEST,
                "parameter": row.parameter,
                "difference": row.mean,
                "significant": row.low > 0 or row.high < 0,
            }
    first, second = np.split(fit.estimates.value, 2)
    differences = second.mean(axis=0) - first.mean(axis=0)
    p_values = ttest_ind(second, first, equal_var=False).pvalue
    for name, difference, p_value in zip(names, differences, p_values, strict=True):
        yield labels | {
            "test": SHRUNK_WELCH_TEST if is_hierarchical else WELCH_TEST,
            "parameter": name,
            "difference": difference,
            "significant": p_value < SIGNIFICANCE_LEVEL,
        }


def simulate_group_studies(
    scenario: str,
    batch_start: int,
    seed: int,
    replicates: int,
    subjects: int,
    trials: int,
    **candidate_settings: Any,
) -> pd.DataFrame:
    """Return every candidate's tests in a batch of studies with two groups of `subjects` each."""
    model = build_delta()
    shifts = SCENARIO_SHIFTS[scenario]
    groups = ["first"] * subjects + ["second"] * subjects
    rows = []
    for replicate in list_batch_replicates(batch_start, replicates):
        rng = create_rng(seed, "power", scenario, replicate)
        latent_means = _LATENT_MEAN + np.repeat([(0, 0), shifts], subjects, axis=0)
        latent = rng.normal(latent_means, _LATENT_SD)
        truth = np.column_stack([ndtr(latent[:, 0]), np.exp(latent[:, 1])])
        simulated = Testbed(trials=trials).simulate(model, truth, rng)
        for fit in fit_candidates(model, simulated, rng, groups=groups, **candidate_settings):
            for row in run_group_tests(fit):
                true_sign = np.sign(shifts[model.names.index(row["parameter"])])
                labels = {"scenario": scenario, "replicate": replicate, "planted": true_sign}
                rows.append(labels | row)
    return pd.DataFrame(rows)
