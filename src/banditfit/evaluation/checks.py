"""Predictive checks: summaries of the recorded choices, against those of simulated ones."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from banditfit.data.dataset import Dataset
from banditfit.data.trials import MISSED, Integers, Trials
from banditfit.evaluation.check_statistics import Statistics, compute_statistics
from banditfit.evaluation.endogenous import EndogenousColumnError
from banditfit.evaluation.payoffs import Payoffs, find_payoffs, get_design
from banditfit.evaluation.replicates import Replicator
from banditfit.evaluation.resampling import estimate_drift
from banditfit.inference.estimates import INTERVAL_QUANTILES
from banditfit.inference.estimator import Estimator
from banditfit.models.checks.summary import EXCLUDED, CheckInputs, Summary
from banditfit.support.errors import InputError

_FAMILYWISE_ERROR_RATE = 0.01  # over all of a model's comparisons, by Bonferroni's bound
_MIN_MISS = 0.05  # in a proportion; resampling one subject's rewards can alone cause 0.02
_MIN_RELATIVE_MISS = 0.1  # in a quantile, as a fraction of the observed one
_MAX_SPLIT_COUNT = 24  # combinations of the `check_by` columns
_MIN_REPLICATE_COUNT = 10
_MAX_REPLICATE_COUNT = 200
_SIMULATION_BUDGET = 10_000_000  # rows × arms, over all replicates


class Checks(NamedTuple):
    table: pd.DataFrame
    description: str  # for the methods paragraph


def count_replicates(trials: Trials) -> int:
    """Return the number of simulations. A large table needs few, as its summaries vary little."""
    count = _SIMULATION_BUDGET // (len(trials.choice) * trials.arms)
    return int(np.clip(count, _MIN_REPLICATE_COUNT, _MAX_REPLICATE_COUNT))


def _get_context_labels(dataset: Dataset) -> list[str]:
    columns = dataset.original.filter(regex="^context").iloc[dataset.order]
    first_rows = np.unique(dataset.trials.context, return_index=True)[1]
    return ["/".join(map(str, labels)) for labels in columns.iloc[first_rows].to_numpy()]


def _split_rows(dataset: Dataset, check_by: Sequence[str]) -> tuple[Integers, list[str]]:
    """Return each row's index into the labels: its group and its value of each of `check_by`."""
    parts = [f"{name}=" + pd.Series(dataset.get_texts(name, "--check-by")) for name in check_by]
    if parts and (count := len(pd.concat(parts, axis=1).drop_duplicates())) > _MAX_SPLIT_COUNT:
        raise InputError(
            f"--check-by {','.join(check_by)} has {count:,} combinations of values; the maximum "
            f"is {_MAX_SPLIT_COUNT}."
        )
    if dataset.groups:
        parts.insert(0, pd.Series(np.array(dataset.groups)[dataset.trials.subject]))
    if not parts:
        return np.zeros_like(dataset.trials.subject), ["all"]
    indices, labels = pd.factorize(reduce(lambda left, right: left + ", " + right, parts))
    return indices, list(labels)


def _build_table(
    summary: Summary,
    group_labels: list[str],
    observed: Statistics,
    replicates: Sequence[Statistics],
) -> pd.DataFrame:
    simulated = pd.DataFrame(np.array([replicate.values.ravel() for replicate in replicates]))
    group, level, quantile = np.indices(observed.values.shape).reshape(3, -1)
    table = pd.DataFrame(
        {
            "check": summary.name,
            "measure": summary.measure,
            "level": np.array(summary.levels)[level],
            "trial": np.nan if summary.trial is None else summary.trial[level],
            "group": np.array([*group_labels, "all"])[group],
            "whole": group == len(group_labels),
            "choices": observed.counts[group, level],
            "observed": observed.values.ravel(),
            "predicted": simulated.mean(),
            "low": simulated.quantile(INTERVAL_QUANTILES[0]),
            "high": simulated.quantile(INTERVAL_QUANTILES[1]),
            "sd": simulated.std(),
            "quantile": np.array(summary.quantiles or [np.nan])[quantile],
        }
    )
    if len(group_labels) == 1:
        table = table[table["whole"]]
    return table.dropna(subset=["observed", "predicted"])


def _flag_misses(table: pd.DataFrame) -> pd.DataFrame:
    """Add the column `missed`: the error is significant, and not negligible."""
    error = (table["observed"] - table["predicted"]).abs()
    critical_z = -ndtri(_FAMILYWISE_ERROR_RATE / 2 / max(len(table), 1))
    is_quantile = table["quantile"].notna()
    tolerance = np.where(is_quantile, _MIN_RELATIVE_MISS * table["observed"].abs(), _MIN_MISS)
    return table.assign(missed=(error > critical_z * table["sd"]) & (error > tolerance))


class Checker:
    """Runs the checks of any model of one table. All share the same summaries and payoffs."""

    def __init__(
        self, dataset: Dataset, estimators: Sequence[Estimator], uses_formula: bool = False
    ) -> None:
        self.dataset = dataset
        self.uses_formula = uses_formula
        self.estimators = estimators
        self.trials = get_design(estimators[0])
        self._row_groups, self._group_labels = _split_rows(dataset, estimators[0].options.check_by)

    @cached_property
    def _payoffs_and_reason(self) -> tuple[Payoffs | None, str]:
        try:
            payoffs = find_payoffs(
                self.dataset, self.estimators, required=False, uses_formula=self.uses_formula
            )
        except EndogenousColumnError as error:
            return None, error.reason
        if payoffs is None:
            return None, "The table does not say what other choices would have paid."
        return payoffs, ""

    @property
    def payoffs(self) -> Payoffs | None:
        """The outcomes for simulating whole sessions, or None if that is not possible."""
        return self._payoffs_and_reason[0]

    @property
    def one_step_reason(self) -> str:
        """A sentence on why `payoffs` is None; otherwise empty."""
        return self._payoffs_and_reason[1]

    @cached_property
    def summaries(self) -> list[Summary]:
        """Every model's own checks, and then those of the observations, without duplicates."""
        agents = [estimator.model for estimator in self.estimators]
        checks = [check for agent in agents for check in agent.checks]
        checks += [check for agent in agents for check in agent.get_observation().checks]
        trials = self.trials
        expected = self.payoffs.expected if self.payoffs else None
        outcome_arm = np.where(np.isnan(trials.reward), MISSED, trials.choice)
        inputs = CheckInputs(
            trials,
            self.dataset.arms,
            _get_context_labels(self.dataset),
            expected,
            estimate_drift(trials, outcome_arm).is_detected,
        )
        return [check(inputs) for check in dict.fromkeys(checks)]

    def _describe_method(self, replicate_count: int, uses_posterior: bool) -> str:
        parameters = "a new draw of the posterior" if uses_posterior else "the subjects' estimates"
        repetition = f"{replicate_count} times, each time at {parameters}"
        if self.payoffs:
            return (
                f"The model played every subject's whole session {repetition}. "
                + self.payoffs.description
            )
        return (
            f"{self.one_step_reason.removesuffix('.')}, so these are one-step predictions, a "
            "weaker test than whole sessions: each choice was simulated from the subject's real "
            f"trials before it, {repetition}."
        )

    def run_checks(self, replicator: Replicator, rng: np.random.Generator) -> Checks:
        trials = self.trials
        labels = self._group_labels
        group = np.where(replicator.likelihood.is_scored, self._row_groups, EXCLUDED)
        recorded = [summary.classify(trials) for summary in self.summaries]

        def summarise_responses(responses: Trials) -> list[Statistics]:
            classified = recorded  # a one-step prediction follows the recorded history
            if replicator.payoffs and responses is not trials:
                classified = [summary.classify(responses) for summary in self.summaries]
            return [
                compute_statistics(summary, classes, responses, group, len(labels))
                for summary, classes in zip(self.summaries, classified, strict=True)
            ]

        replicate_count = count_replicates(trials)
        results = list(replicator.map_replicates(summarise_responses, replicate_count, rng))
        tables = [
            _build_table(summary, labels, observed, simulated)
            for summary, observed, *simulated in zip(
                self.summaries, summarise_responses(trials), *results, strict=True
            )
        ]
        table = _flag_misses(pd.concat(tables, ignore_index=True))
        return Checks(table, self._describe_method(replicate_count, len(replicator.draws) > 1))
