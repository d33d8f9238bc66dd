"""The retest reliability of each estimator, on a data set with several sessions."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from banditfit import api
from banditfit.analysis.fit import Fit
from banditfit.data.io.sources import Source
from banditfit.data.trials import Floats
from banditfit.inference.options import Method
from banditfit.study.scores import TIE_DECIMALS, compute_spearman
from banditfit.study.workflow.dataset_config import WITHOUT_EFFECTS
from banditfit.support.errors import InputError

_MIN_SUBJECT_COUNT = 4
_RESAMPLE_COUNT = 2000


def compute_correlations(
    first: Floats, second: Floats, rng: np.random.Generator
) -> dict[str, float]:
    """Return Pearson's correlation with a 95% bootstrap interval, and Spearman's."""
    indices = rng.integers(len(first), size=(_RESAMPLE_COUNT, len(first)))
    resampled = pd.DataFrame(first[indices]).corrwith(pd.DataFrame(second[indices]), axis=1)
    series = pd.Series(first), pd.Series(second)
    return {
        "correlation": series[0].corr(series[1]),
        "low": resampled.quantile(0.025),
        "high": resampled.quantile(0.975),
        "spearman": compute_spearman(*(values.round(TIE_DECIMALS) for values in series)),
    }


def _correlate_separate_fits(fit: Fit, method: Method) -> Iterator[dict[str, object]]:
    """Fit each session of `fit` alone, and correlate the estimates for each pair of sessions."""
    estimator = fit.estimator
    labels = fit.dataset.sessions or []
    if len(labels) < 2:
        raise InputError("retest needs two sessions; name their column with `session`.")
    session = estimator.trials.columns["session"]
    rng = np.random.default_rng(estimator.options.seed)
    estimators = {
        label: estimator.with_trials(estimator.trials.mask_trials(session != index))
        for index, label in enumerate(labels)
    }
    for first, second in combinations(labels, 2):
        has_first = estimators[first].trials.scored_counts > 0
        has_both = has_first & (estimators[second].trials.scored_counts > 0)
        if has_both.sum() < _MIN_SUBJECT_COUNT:
            raise InputError(
                f"retest needs {_MIN_SUBJECT_COUNT} subjects with both sessions {first} and "
                f"{second}, but there are {has_both.sum()}."
            )
        first_estimates = estimators[first].get_estimates(method)
        second_estimates = estimators[second].get_estimates(method)
        is_unconverged = first_estimates.unconverged | second_estimates.unconverged
        for index, name in enumerate(estimator.model.names):
            values = first_estimates.value[has_both, index], second_estimates.value[has_both, index]
            yield (
                {"method": method, "parameter": name, "first": first, "second": second}
                | compute_correlations(*values, rng)
                | {"subjects": has_both.sum(), "unconverged": is_unconverged[has_both].sum()}
            )


def _list_joint_correlations(fit: Fit) -> Iterator[dict[str, object]]:
    """Yield the model's latent correlations, which measurement error does not attenuate."""
    assert fit.reliability is not None
    for row in fit.reliability.itertuples():
        yield (
            {"method": "joint", "parameter": row.parameter}
            | {"first": row.versus, "second": row.session}
            | {"correlation": row.mean, "low": row.low, "high": row.high}
            | {"subjects": len(fit.estimates.value), "unconverged": fit.estimates.unconverged.sum()}
        )


def estimate_retest_reliability(
    method: Method, data: Source, model: str, options: Mapping[str, Any]
) -> pd.DataFrame:
    """Return the correlation between sessions of each parameter.

    Groups and effects are omitted, because shrinkage toward them would correlate the sessions.
    """
    fit_options: dict[str, Any] = {**options, **WITHOUT_EFFECTS, "verbose": False}
    map_fit = api.fit(data, "map", model, **fit_options)
    rows = list(_correlate_separate_fits(map_fit, method))
    if method == "hierarchical":
        column = map_fit.dataset.table.header[map_fit.dataset.column_indices["session"]]
        fit_options["formula"] = f"~ `{column}`"
        rows += _list_joint_correlations(api.fit(data, method, model, **fit_options))
    table = pd.DataFrame({"model": model} | row for row in rows)
    return table.astype({"first": str, "second": str})
