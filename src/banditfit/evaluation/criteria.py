"""Criteria from the maximised likelihood: AIC, BIC and a test against random choice."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from banditfit.data.trials import Floats, Trials
from banditfit.inference.estimator import Estimator
from banditfit.models.guesser import Guesser


def compute_information_criteria(estimator: Estimator) -> dict[str, Floats]:
    """Return each subject's maximised log-likelihood, AIC and BIC; NaN without scored trials."""
    max_log_likelihood = -estimator.mle.details["objective"]
    parameter_count = len(estimator.model.names)
    trial_counts = estimator.likelihood.sum_by_subject(np.ones(len(estimator.trials.choice)))
    trial_counts = np.where(estimator.trials.scored_counts > 0, trial_counts, np.nan)
    max_log_likelihood = np.where(np.isnan(trial_counts), np.nan, max_log_likelihood)
    return {
        "max_log_likelihood": max_log_likelihood,
        "aic": 2 * parameter_count - 2 * max_log_likelihood,
        "bic": parameter_count * np.log(trial_counts) - 2 * max_log_likelihood,
    }


def compute_win_fractions(scores: Floats) -> Floats:
    """Return the fraction of subjects for which each model has the lowest score.

    `scores` has shape (subjects, models). Tied models share a subject equally.
    """
    is_best = scores <= scores.min(axis=1, keepdims=True) + 1e-6
    return (is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0)


def _compute_choice_log_likelihood(estimator: Estimator) -> Floats:
    """Return the log-likelihood of the choices alone, without any times, at the ML estimates."""
    if not estimator.model.get_observation().measured_columns:
        return compute_information_criteria(estimator)["max_log_likelihood"]
    likelihood = estimator.likelihood
    log_probs = likelihood.replay(estimator.mle.value).select_choice_log_probs(likelihood.trials)
    return likelihood.sum_by_subject(np.where(likelihood.trials.is_scored, log_probs, 0.0))


def flag_chance_level_subjects(estimator: Estimator) -> np.ndarray:
    """Return a mask of the subjects for which a 5% likelihood-ratio test retains random choice."""
    trials = estimator.likelihood.trials
    guesser = Guesser(trials, estimator.model.get_observation(), np.zeros(trials.arms, bool))
    null_log_likelihood = guesser.compute_uniform_log_likelihood()
    log_ratio = _compute_choice_log_likelihood(estimator) - null_log_likelihood
    return 2 * log_ratio < chdtri(len(estimator.model.names), 0.05)


def flag_constant_choices(trials: Trials) -> np.ndarray:
    """Return a mask of the subjects who chose the same arm on every scored trial."""
    choices = pd.Series(trials.choice[trials.is_scored])
    distinct_counts = choices.groupby(trials.subject[trials.is_scored]).nunique()
    has_one_arm = (distinct_counts.reindex(range(len(trials.ids))) == 1).to_numpy()
    return has_one_arm & (trials.scored_counts > 1)
