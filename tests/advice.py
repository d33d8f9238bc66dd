"""Reading tables as `fit` does, following the printed advice, and scoring the result."""

import ast
import re
from collections import defaultdict

import numpy as np
import pytest
from helpers import compute_reference_log_likelihood
from scipy.special import log_softmax

from banditfit import InputError, Needs
from banditfit.data.covariates import read_with_covariates
from banditfit.data.options import Reading


def read_and_lint(source, needs=None, used=(), formula=None, covariates=None, **options):
    options = Reading(**{"reward_scale": 1, "initial_value": 0} | options)
    return read_with_covariates(
        source, options, needs or Needs(), used, formula, covariates, ["alpha", "beta"], True
    )


def parse_keywords(text):
    call = ast.parse(f"dict({text})", mode="eval").body
    return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


def list_advice(source, match=None, **options):
    """Return each set of options that the error for `source` prints."""
    with pytest.raises(InputError, match=match) as error:
        read_and_lint(source, **options)
    texts = re.findall(r'pass ((?:\w+=(?:True|"[^"]*")(?:, (?=\w+=))?)+)', str(error.value))
    return [parse_keywords(text) for text in texts]


def follow_advice(source, match=None, **options):
    """Return the dataset under the first advice, after asserting that the others settle it too."""
    datasets = [
        read_and_lint(source, **options | advice)
        for advice in list_advice(source, match, **options)
    ]
    return datasets[0]


def score_dataset(dataset, beta=1):
    """Return the delta rule's log-likelihood of `dataset` at α = 0.5, for comparison with ==."""
    trials = dataset.trials
    if "offered" not in trials.columns:
        parameters = {"alpha": 0.5, "beta": beta}
        subjects = range(len(trials.ids))
        total = sum(compute_reference_log_likelihood(parameters, trials, i) for i in subjects)
    else:
        offers = [np.flatnonzero(row) for row in trials.columns["offered"]]
        rows = zip(trials.label_episodes(), offers, trials.choice, trials.reward, strict=True)
        total = score_rows(rows, beta)
    return pytest.approx(total, abs=1e-6)


def score_rows(rows, beta=1):
    """Return that log-likelihood of (episode, options on offer, choice, reward) `rows`."""
    values = defaultdict(float)
    total = 0.0
    for episode, offer, choice, reward in rows:
        logits = [beta * values[episode, option] for option in offer]
        total += log_softmax(logits)[list(offer).index(choice)]
        if not np.isnan(reward):
            values[episode, choice] += 0.5 * (reward - values[episode, choice])
    return total


def score_table(table, episode_columns=("subject",), beta=1):
    """Return that log-likelihood of a tidy `table` in time order, without using the reader."""
    episodes = table[list(episode_columns)].itertuples(index=False)
    offers = [sorted(set(table["choice"]))] * len(table)
    return score_rows(zip(episodes, offers, table["choice"], table["reward"], strict=True), beta)
