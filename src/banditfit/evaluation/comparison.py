"""Model comparison by cross-validation, information criteria and marginal likelihood."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from banditfit.data.trials import Floats, Trials
from banditfit.evaluation.criteria import compute_information_criteria, compute_win_fractions
from banditfit.evaluation.elpd import MAX_PARETO_K, compute_loo_elpd
from banditfit.evaluation.selection import select_models
from banditfit.inference.estimator import Estimator
from banditfit.models.guesser import Guesser, find_better_options
from banditfit.support.progress import track_progress

FOLD_COUNT = 4


def generate_folds(
    trials: Trials, is_scored: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each fold a mask of the rows excluded from training, and a mask of the test rows.

    A subject with several blocks has whole blocks held out. For a subject with one block, each
    eighth of the second half is predicted from only the trials before it. `is_scored`
    defaults to the free choices.
    """
    is_scored = trials.is_scored if is_scored is None else is_scored
    blocks = pd.Series(trials.block).where(is_scored).groupby(trials.subject)
    block_rank = blocks.rank(method="dense").to_numpy()
    has_several_blocks = blocks.transform("nunique").to_numpy() > 1
    subject_trial_count = np.bincount(trials.subject)[trials.subject]
    segment_index = trials.compute_positions() * 2 * FOLD_COUNT // subject_trial_count
    for fold in range(FOLD_COUNT):
        is_fold_block = block_rank % FOLD_COUNT == fold
        test_segment = FOLD_COUNT + fold
        excluded_mask = np.where(has_several_blocks, is_fold_block, segment_index >= test_segment)
        test_mask = np.where(has_several_blocks, is_fold_block, segment_index == test_segment)
        yield excluded_mask, is_scored & test_mask


def _score_guesser(
    estimator: Estimator, excluded_mask: np.ndarray, test_mask: np.ndarray
) -> Floats:
    """Return a guesser's log-likelihood of each subject's test rows, given their training rows."""
    trials = estimator.likelihood.trials
    observation = estimator.model.get_observation()
    is_better = find_better_options(trials.mask_trials(excluded_mask))
    with_test = Guesser(trials.mask_trials(excluded_mask & ~test_mask), observation, is_better)
    without_test = Guesser(trials.mask_trials(excluded_mask), observation, is_better)
    return with_test.log_likelihood - without_test.log_likelihood


def cross_validate(estimator: Estimator, method: str) -> dict[str, Floats]:
    """Return per-subject columns: held-out log-likelihood, test trial count and non-convergence.

    `method` fits the training trials of each fold.
    """
    trials = estimator.trials
    subject_count = len(trials.ids)
    totals = np.zeros(subject_count)
    test_counts = np.zeros(subject_count, int)
    unconverged = np.zeros(subject_count, bool)
    label = f"Cross-validating {estimator.model.name}"
    folds = generate_folds(trials, estimator.likelihood.is_scored)
    for excluded_mask, test_mask in track_progress(folds, label, FOLD_COUNT):
        if not test_mask.any():
            continue
        fold_estimator = estimator.with_trials(trials.mask_trials(excluded_mask))
        estimates = fold_estimator.get_estimates(method)
        replay = fold_estimator.build_likelihood(trials).replay(estimates.replay_parameters)
        test_subjects = trials.subject[test_mask]
        scores = np.bincount(test_subjects, replay.log_likelihood[test_mask], subject_count)
        if estimates.guessing_probability is not None:
            guesser_scores = _score_guesser(estimator, excluded_mask, test_mask)
            weights = [1 - estimates.guessing_probability, estimates.guessing_probability]
            scores = logsumexp([scores, guesser_scores], axis=0, b=weights)
        totals += scores
        test_counts += np.bincount(test_subjects, minlength=subject_count)
        unconverged |= estimates.unconverged
    return {"cv_log_likelihood": totals, "cv_trials": test_counts, "unconverged": unconverged}


def _compute_differences_from_best(scores: Floats) -> tuple[Floats, Floats]:
    """Return each model's total of `scores` (subjects, models) minus the highest, and its SE."""
    best_index = scores.sum(axis=0).argmax()
    differences = pd.DataFrame(scores - scores[:, [best_index]])
    return differences.sum().to_numpy(), differences.std().to_numpy() * len(differences) ** 0.5


def _score_subjects(
    estimator: Estimator, subject_labels: pd.Index, method: str, include_evidence: bool
) -> pd.DataFrame:
    """Return one model's scores, with a row for each subject that has scored trials."""
    trial_counts = estimator.trials.scored_counts
    has_trials = trial_counts > 0
    columns = {"model": estimator.model.name, "subject": subject_labels, "trials": trial_counts}
    columns |= compute_information_criteria(estimator) | cross_validate(estimator, method)
    table = pd.DataFrame(columns)[has_trials]
    if not include_evidence:
        return table
    return table.assign(**compute_loo_elpd(estimator.hierarchy.log_evidence[..., has_trials]))


def _stack_column(tables: Sequence[pd.DataFrame], column: str) -> Floats:
    """Return `column` of each model's table, as a (subjects, models) array."""
    return np.column_stack([table[column] for table in tables])


def _add_evidence_columns(
    summary: pd.DataFrame, subjects: pd.DataFrame, tables: Sequence[pd.DataFrame]
) -> None:
    """Add elpd and random-effects selection to `summary` and `subjects`, in place."""
    elpd = _stack_column(tables, "elpd_loo")
    pareto_k = _stack_column(tables, "pareto_k")
    selection = select_models(elpd)
    summary["elpd_loo"] = summary.pop("elpd_loo")  # moves it after the unconditional columns
    summary["elpd_difference"], summary["elpd_difference_se"] = _compute_differences_from_best(elpd)
    summary["frequency"] = selection.frequency
    summary["pxp"] = selection.pxp
    summary["elpd_loo_se"] = pd.DataFrame(elpd).std() * len(elpd) ** 0.5
    summary["max_pareto_k"] = pareto_k.max(axis=0)
    summary["high_pareto_k"] = (pareto_k > MAX_PARETO_K).sum(axis=0)
    subjects["probability"] = selection.membership.ravel(order="F")


def compare_models(
    estimators: Sequence[Estimator], subject_labels: pd.Index, method: str, include_evidence: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table with a row per model, best first, and one with a row per model and subject.

    `include_evidence` adds elpd and random-effects selection, which need hierarchical fits.
    """
    tables = [
        _score_subjects(estimator, subject_labels, method, include_evidence)
        for estimator in estimators
    ]
    subjects = pd.concat(tables, ignore_index=True)
    additive_columns = subjects.drop(columns=["subject", "elpd_mcse", "pareto_k"], errors="ignore")
    summary = additive_columns.groupby("model", sort=False).sum().reset_index()
    summary.insert(1, "parameters", [len(estimator.model.names) for estimator in estimators])
    cv_scores = _stack_column(tables, "cv_log_likelihood")
    summary["cv_difference"], summary["cv_difference_se"] = _compute_differences_from_best(
        cv_scores
    )
    summary["best_by_cv"] = compute_win_fractions(-cv_scores)
    for criterion in ("aic", "bic"):
        summary[f"best_by_{criterion}"] = compute_win_fractions(_stack_column(tables, criterion))
    if include_evidence:
        _add_evidence_columns(summary, subjects, tables)
    sort_column = "elpd_loo" if include_evidence else "cv_difference"
    return summary.sort_values(sort_column, ascending=False, ignore_index=True), subjects
