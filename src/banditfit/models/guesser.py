"""A subject who ignores the outcomes: the alternative to the model in a robust population.

With equal prior probability, a guesser chooses uniformly or has fixed preferences with a flat
Dirichlet prior. A guesser has no memory: one with a mechanism that the model lacks, such as
repetition, would also absorb subjects who learn. So would a preference for options that pay more
throughout the task, and the prior therefore excludes it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from banditfit.data.trials import MISSED, Floats, Integers, Trials
from banditfit.models.observations.observation import Observation

_MIN_T_STATISTIC = 4.0  # over subjects, of the better options' advantage in reward
_SEGMENT_COUNT = 8  # of a subject's trials; the advantage must hold in each


def _compute_advantages(rewards: pd.DataFrame, key: str) -> pd.Series:
    """Return the better options' mean reward minus the others', for each value of `key`."""
    means = rewards.groupby([key, "is_better"])["reward"].mean().unstack()
    return (means[True] - means[False]).dropna()


def find_better_options(trials: Trials) -> np.ndarray:
    """Return the mask of the options that pay more than average for all subjects, at all times.

    There are some if choices are coded as correct or incorrect, and none in a reversal task.
    """
    segment = (
        _SEGMENT_COUNT * trials.compute_positions() // np.bincount(trials.subject)[trials.subject]
    )
    columns = {"subject": trials.subject, "choice": trials.choice, "reward": trials.reward}
    rewards = pd.DataFrame(columns | {"segment": segment})[trials.choice != MISSED].dropna()
    means = rewards.groupby("choice")["reward"].mean().reindex(range(trials.arms))
    mask = (means > means.mean()).to_numpy()
    rewards["is_better"] = mask[rewards["choice"]]
    if rewards["is_better"].nunique() < 2:
        return np.zeros_like(mask)
    by_subject = _compute_advantages(rewards, "subject")
    is_common = by_subject.mean() > _MIN_T_STATISTIC * by_subject.sem()
    return mask & is_common & (_compute_advantages(rewards, "segment") > 0).all()


@dataclass(frozen=True)
class _ChoiceColumn:
    """One column of choices.

    Preferences apply only where every option is on offer. Elsewhere an option is a stimulus, not
    a key, and a preference for it would imitate learning.
    """

    subject: Integers
    subject_count: int
    choice: Integers  # `MISSED` where it is not scored
    offered: np.ndarray  # (rows, options)
    is_better: np.ndarray  # (options,); their total preference is at most that of uniform choice

    @cached_property
    def _preference_mask(self) -> np.ndarray:
        return (self.choice != MISSED) & self.offered.all(axis=1)

    @cached_property
    def counts(self) -> Integers:
        """The (subjects, options) counts of the choices to which preferences apply."""
        counts = np.zeros((self.subject_count, self.offered.shape[1]), np.int64)
        mask = self._preference_mask
        np.add.at(counts, (self.subject[mask], self.choice[mask]), 1)
        return counts

    def _compute_beta_shapes(self, counts: Integers) -> tuple[Integers, Integers]:
        """Return the shapes of the beta distribution of the better options' total preference."""
        return (counts + 1) @ self.is_better, (counts + 1) @ ~self.is_better

    def _compute_allowed_mass(self, counts: Integers) -> Floats:
        """Return the Dirichlet mass, after `counts`, that does not favour the better options."""
        if not self.is_better.any():
            return np.ones(len(counts))
        return special.betainc(*self._compute_beta_shapes(counts), self.is_better.mean())

    def _draw_preferences(self, rng: np.random.Generator) -> Floats:
        """Return unnormalised (subjects, options) preferences, drawn from their posterior."""
        preferences = rng.standard_gamma(self.counts + 1)
        if self.is_better.any():
            levels = rng.random(self.subject_count) * self._compute_allowed_mass(self.counts)
            total = special.betaincinv(*self._compute_beta_shapes(self.counts), levels)
            for mask, share in ((self.is_better, total), (~self.is_better, 1 - total)):
                preferences[:, mask] *= (share / (preferences @ mask))[:, None]
        return preferences

    def compute_uniform_log_likelihood(self) -> Floats:
        is_scored = self.choice != MISSED
        log_counts = np.log(self.offered[is_scored].sum(axis=1))
        return -np.bincount(self.subject[is_scored], log_counts, self.subject_count)

    def compute_preference_log_odds(self) -> Floats:
        """Return the log Bayes factor of fixed preferences against uniform choice."""
        option_count = self.offered.shape[1]
        totals = self.counts.sum(axis=1)
        log_evidence = special.gammaln(self.counts + 1).sum(axis=1)
        log_evidence += special.gammaln(option_count) - special.gammaln(totals + option_count)
        prior_mass = self._compute_allowed_mass(np.zeros_like(self.counts))
        log_evidence += special.xlogy(1, self._compute_allowed_mass(self.counts) / prior_mass)
        return log_evidence + totals * np.log(option_count)

    def draw_choices(self, has_preferences: np.ndarray, rng: np.random.Generator) -> Integers:
        log_preferences = special.xlogy(1, self._draw_preferences(rng))[self.subject]
        uses_preferences = has_preferences[self.subject] & self._preference_mask
        logits = np.where(uses_preferences[:, None], log_preferences, 0.0)
        logits = np.where(self.offered, logits + rng.gumbel(size=logits.shape), -np.inf)
        return np.where(self.choice == MISSED, MISSED, logits.argmax(axis=1))


class Guesser:
    """The guessing model on each subject's scored choices. `is_better` masks the options."""

    def __init__(self, trials: Trials, observation: Observation, is_better: np.ndarray) -> None:
        self._subject = trials.subject
        subject_count = len(trials.ids)
        row_count = len(trials.choice)
        offered = trials.columns.get("offered", np.ones((row_count, trials.arms), bool))
        choice = np.where(trials.is_scored, trials.choice, MISSED)
        self._columns = {
            "choice": _ChoiceColumn(trials.subject, subject_count, choice, offered, is_better)
        }
        for name in observation.further_choice_columns:
            values = trials.columns[name].astype(np.int64)
            choice = np.where(trials.is_scored & (values >= 0), values, MISSED)
            offered = np.ones((row_count, max(int(values.max()) + 1, 1)), bool)
            is_better = np.zeros(offered.shape[1], bool)
            self._columns[name] = _ChoiceColumn(
                trials.subject, subject_count, choice, offered, is_better
            )

    @cached_property
    def _preference_log_odds(self) -> Floats:
        return np.sum([x.compute_preference_log_odds() for x in self._columns.values()], axis=0)

    def compute_uniform_log_likelihood(self) -> Floats:
        """Return each subject's log-likelihood under uniform choice among the offered options."""
        return np.sum([x.compute_uniform_log_likelihood() for x in self._columns.values()], axis=0)

    @cached_property
    def log_likelihood(self) -> Floats:
        """Each subject's marginal log-likelihood, in closed form."""
        uniform = self.compute_uniform_log_likelihood()
        return uniform + np.logaddexp(0, self._preference_log_odds) - np.log(2)

    def draw_choices(
        self, is_guessing: np.ndarray, rng: np.random.Generator
    ) -> dict[str, Integers]:
        """Return posterior predictive choices by column, and `MISSED` outside `is_guessing`."""
        has_preferences = rng.random(len(is_guessing)) < special.expit(self._preference_log_odds)
        row_mask = is_guessing[self._subject]
        return {
            name: np.where(row_mask, column.draw_choices(has_preferences, rng), MISSED)
            for name, column in self._columns.items()
        }
