"""Effects and reliability from one joint model, against a second step on per-session estimates."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from banditfit.data.trials import Floats, Trials
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.hierarchical.summaries import summarise_effects, summarise_reliability
from banditfit.inference.options import Options
from banditfit.models.population import LOGISTIC_SLOPE
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.frames import FilePath, concatenate_tables, summarise_groups
from banditfit.study.samplers.sessions import (
    FORMULA,
    MODEL,
    draw_ages,
    make_joint_estimator,
    simulate_sessions,
)
from banditfit.study.scores import summarise_mean

# On the latent scale, for α and for β. Age affects only α, and the session only β.
LATENT_MEAN = np.array([-0.3, np.log(4)])
LATENT_SD = np.array([0.5, 0.4])
_AGE_EFFECT = np.array([0.25, 0.0])
_SESSION_EFFECT = np.array([0.0, -0.25])
STABILITY = 0.7  # the correlation between sessions, conditional on age
TRUE_VALUES = {
    "age": _AGE_EFFECT,
    "session": _SESSION_EFFECT,
    "reliability": (STABILITY * LATENT_SD**2 + _AGE_EFFECT**2) / (LATENT_SD**2 + _AGE_EFFECT**2),
}

type IntervalEstimate = tuple[str | float, ...]  # parameter, quantity, estimate, low, high


def summarise_parameter_effects(hierarchy: Hierarchy) -> pd.DataFrame:
    """Return the effects on the parameters of `MODEL`, without those on guessing."""
    effects = summarise_effects(hierarchy, np.ones(len(MODEL.names)))
    return effects[effects["parameter"].isin(MODEL.names)]


def _estimate_jointly(estimator: Estimator) -> Iterator[IntervalEstimate]:
    effects = summarise_parameter_effects(estimator.hierarchy)
    table = pd.concat([effects, summarise_reliability(estimator.hierarchy)])
    for row in table.fillna({"term": "reliability"}).itertuples():
        yield row.parameter, row.term.partition("[")[0], row.mean, row.low, row.high


def _estimate_in_second_step(sessions: Trials, age: Floats) -> Iterator[IntervalEstimate]:
    """Yield a regression, a paired t-test and Pearson's correlation of the MAP estimates."""
    alpha, beta = Estimator(MODEL, sessions, Options()).map.value.T
    latent = special.logit(alpha) / LOGISTIC_SLOPE, np.log(beta)
    for name, values in zip(MODEL.names, latent, strict=True):
        first, second = values.reshape(-1, 2).T
        regression = stats.linregress(age, (first + second) / 2)
        interval = stats.t.interval(0.95, len(age) - 2, regression.slope, regression.stderr)
        yield name, "age", regression.slope, *interval
        interval = stats.ttest_rel(second, first).confidence_interval()
        yield name, "session", np.mean(second - first), *interval
        retest = stats.pearsonr(first, second)
        yield name, "reliability", retest.statistic, *retest.confidence_interval()


def simulate_effect_studies(
    batch_start: int,
    seed: int,
    replicates: int,
    subjects: int,
    trials: int,
    sampler: Mapping[str, int],
) -> pd.DataFrame:
    """Return both methods' estimates in a batch of studies with two sessions of `trials` each."""
    rows = []
    for replicate in list_batch_replicates(batch_start, replicates):
        rng = create_rng(seed, "effects", replicate)
        age = draw_ages(subjects, rng)
        correlation = [[1, STABILITY], [STABILITY, 1]]
        deviations = rng.multivariate_normal([0, 0], correlation, (len(LATENT_MEAN), subjects))
        subject_means = (LATENT_MEAN + np.outer(age, _AGE_EFFECT)).T[..., None]
        session_means = subject_means + np.outer(_SESSION_EFFECT, [-0.5, 0.5])[:, None]
        latent = session_means + LATENT_SD[:, None, None] * deviations
        sessions = simulate_sessions(latent, trials, rng)
        estimator = make_joint_estimator(sessions, {"age": age[:, None]}, FORMULA, rng, **sampler)
        is_converged = estimator.hierarchy.chains.diagnostics.passed
        for estimate in _estimate_jointly(estimator):
            rows.append((replicate, "one model", is_converged, *estimate))
        for estimate in _estimate_in_second_step(sessions, age):
            rows.append((replicate, "second step", True, *estimate))
    columns = "replicate method converged parameter quantity estimate low high"
    return pd.DataFrame(rows, columns=columns.split())


def score_intervals(rows: pd.DataFrame, true: float) -> dict[str, float]:
    """Score the `estimate`, `low` and `high` of one quantity, with a row for each study."""
    is_positive = rows["low"] > 0
    is_negative = rows["high"] < 0
    is_detected = (is_positive & (true >= 0)) | (is_negative & (true <= 0))
    return (
        {"true": true}
        | summarise_mean("found", is_detected)
        | summarise_mean("coverage", (rows["low"] <= true) & (true <= rows["high"]))
        | summarise_mean("bias", rows["estimate"] - true)
        | {"studies": len(rows), "unconverged": (~rows["converged"]).sum()}
    )


def _score_quantity(rows: pd.DataFrame) -> dict[str, float]:
    parameter_index = MODEL.names.index(rows["parameter"].iloc[0])
    return score_intervals(rows, TRUE_VALUES[rows["quantity"].iloc[0]][parameter_index])


def tabulate_effects(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return each method's scores. `found` is the power, or the false-positive rate at true 0."""
    keys = ["quantity", "parameter", "method"]
    table = summarise_groups(concatenate_tables(paths), keys, _score_quantity)
    return table.sort_values(["quantity", "parameter"], kind="stable")
