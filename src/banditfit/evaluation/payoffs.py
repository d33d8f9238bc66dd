"""What each option would have paid on each trial, for simulating whole sessions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.dataset import Dataset
from banditfit.data.trials import MISSED, Floats, Integers, Outcomes, Trials
from banditfit.evaluation.endogenous import (
    ColumnLookup,
    find_column_lookups,
    require_exogenous_predictors,
)
from banditfit.evaluation.resampling import Resampler, estimate_drift, resample_states
from banditfit.inference.estimator import Estimator
from banditfit.models.observations.observation import get_reward_indices
from banditfit.support.errors import InputError

# The limits for resampling that was not requested. Beyond them, true models fail their checks.
_MAX_UNOBSERVED_FRACTION = 0.1  # of the options on offer
_MIN_REWARDS_PER_OPTION = 35  # on average

type DrawOutcomes = Callable[[np.random.Generator], Outcomes]


class Payoffs(NamedTuple):
    draw_outcomes: DrawOutcomes  # not a closure, because results are pickled with their payoffs
    description: str  # for the methods paragraph
    expected: Floats | None = None  # (rows, arms) means, unless only one subject's draws give them
    warnings: Sequence[str] = ()
    schedule: Floats | None = None  # (rows, options): the recorded payoffs or their probabilities


class _Options(NamedTuple):
    """The options that can pay: the arms or, after a transition, each state's second choices."""

    trials: Trials
    shape: tuple[int, ...]  # of one row of `Outcomes.reward`
    chosen: Integers  # the flat index of each row's option; `MISSED` if it had no outcome
    offered: np.ndarray  # (rows, options)

    @property
    def size(self) -> int:
        return int(self.offered.shape[1])

    @property
    def are_arms(self) -> bool:
        return len(self.shape) == 1


def get_design(estimator: Estimator) -> Trials:
    """Return the trials as all models share them, with any second stage in its prepared coding."""
    has_only_choice = estimator.model.get_observation().columns == ("choice",)
    return estimator.trials if has_only_choice else estimator.likelihood.trials


def _find_options(estimator: Estimator) -> _Options:
    trials = get_design(estimator)
    indices = get_reward_indices(trials, estimator.model.get_observation())
    if len(indices) == 1:
        shape: tuple[int, ...] = (trials.arms,)
        offered = trials.columns.get("offered", True)
    else:
        shape = tuple(int(index.max()) + 1 for index in indices)
        offered = True
    has_outcome = (np.min(indices, axis=0) >= 0) & ~np.isnan(trials.reward)
    chosen = np.where(has_outcome, np.ravel_multi_index(indices, shape, mode="clip"), MISSED)
    offered = np.ones((len(chosen), np.prod(shape)), bool) & offered & has_outcome[:, None]
    return _Options(trials, shape, chosen, offered)


def _build_outcomes(
    options: _Options, reward: Floats, loss: Floats | None, rng: np.random.Generator
) -> Outcomes:
    """Reshape (rows, options) outcomes, and draw any transitions."""
    shape = (-1, *options.shape)
    columns = {} if options.are_arms else {"state": resample_states(options.trials, rng)}
    return Outcomes(reward.reshape(shape), None if loss is None else loss.reshape(shape), columns)


def _use_known_rewards(options: _Options, rewards: Floats, source: str) -> Payoffs:
    """`rewards` is (rows, options). `source` completes the description."""
    trials = options.trials
    expected = rewards
    if not estimate_drift(trials, options.chosen).is_detected:
        on_offer = pd.DataFrame(np.where(options.offered, rewards, np.nan))
        expected = on_offer.groupby(trials.label_episodes()).transform("mean").to_numpy()
    return Payoffs(
        partial(_build_outcomes, options, np.nan_to_num(rewards), None),
        f"Each option paid what {source} for it on that trial.",
        expected if options.are_arms else None,
        schedule=np.where(options.offered, rewards, 0.0),
    )


def _draw_binary_rewards(
    options: _Options, probabilities: Floats, levels: Floats, rng: np.random.Generator
) -> Outcomes:
    is_win = rng.random(probabilities.shape) < probabilities
    return _build_outcomes(options, levels[is_win.astype(int)], None, rng)


def _are_probabilities(dataset: Dataset, values: Floats, reward_levels: Floats) -> bool:
    """Return whether payoff `values` are probabilities of the higher of two `reward_levels`."""
    is_fractional = ((values >= 0) & (values <= 1)).all() and (values % 1).any()
    are_rewards = np.isin(dataset.units.rescale_values(values), reward_levels).all()
    return bool(len(reward_levels) == 2 and is_fractional and not are_rewards)


def _read_payoff_columns(dataset: Dataset, options: _Options, names: Sequence[str]) -> Payoffs:
    """Each named column holds an option's reward, or its probability of the higher of two."""
    trials = options.trials
    values = np.column_stack([dataset.get_numbers(name, "--payoffs") for name in names])
    levels = np.unique(trials.reward[options.chosen >= 0])
    if _are_probabilities(dataset, values[options.offered], levels):
        return Payoffs(
            partial(_draw_binary_rewards, options, values, levels),
            "Each option paid with the probability that the table records for that trial.",
            values if options.are_arms else None,
            schedule=values,
        )
    rewards = dataset.units.rescale_values(values)
    for option, name in enumerate(names):
        is_invalid = (options.chosen == option) & ~np.isclose(rewards[:, option], trials.reward)
        is_invalid |= options.offered[:, option] & np.isnan(rewards[:, option])
        if is_invalid.any():
            problem = "is not what this option paid, or would have paid, on this trial."
            raise InputError(
                dataset.get_column(name).format_cell_error(int(is_invalid.argmax()), problem)
            )
    return _use_known_rewards(options, rewards, "the table records")


def _use_forgone_rewards(options: _Options) -> Payoffs | None:
    """Return None unless two options are on offer, and both outcomes are always shown."""
    forgone = options.trials.columns.get("forgone")
    if forgone is None or np.isnan(forgone[options.chosen != MISSED]).any():
        return None
    if options.offered.sum(axis=1).max() > 2:
        return None
    is_chosen = options.chosen[:, None] == np.arange(options.size)
    rewards = np.where(is_chosen, options.trials.reward[:, None], forgone[:, None])
    return _use_known_rewards(options, rewards, "the subject was shown")


def _draw_resampled(options: _Options, resampler: Resampler, rng: np.random.Generator) -> Outcomes:
    rows = resampler.draw_rows(rng)
    loss = options.trials.columns.get("loss")
    if loss is not None:
        loss = np.nan_to_num(loss[rows])
    return _build_outcomes(options, options.trials.reward[rows], loss, rng)


def _use_resampling(options: _Options, is_requested: bool) -> Payoffs | None:
    """Return None if resampling was not requested and would be unreliable."""
    drift = estimate_drift(options.trials, options.chosen)
    # A two-stage task distinguishes models by its drift, so even a weak one must be preserved.
    if is_requested and (drift.is_strong or (drift.is_detected and not options.are_arms)):
        raise InputError(
            "--payoffs resample needs rewards that do not drift, and these do: an option's last "
            f"few rewards predict its next (weight {drift.weight:.2f} ± "
            f"{drift.standard_error:.2f}). Name a column of each option's rewards, or of their "
            "probabilities, with --payoffs."
        )
    if drift.is_detected and not is_requested:
        return None
    resampler = Resampler(options.trials, options.chosen, options.size)
    unobserved_fraction = resampler.is_unobserved[options.offered].mean()
    has_enough_data = (
        unobserved_fraction <= _MAX_UNOBSERVED_FRACTION
        and resampler.rewards_per_option >= _MIN_REWARDS_PER_OPTION
    )
    if not (is_requested or has_enough_data or resampler.is_deterministic):
        return None

    sentences = [f"Each option's rewards were resampled from what it paid {resampler.description}."]
    if unobserved_fraction >= 0.005:
        sentences.append(
            f"Options that were never tried there ({unobserved_fraction:.0%}) paid as the worse "
            "ones did."
        )
    warnings = []
    if drift.is_detected:
        warnings.append("The rewards drift slightly, which resampling leaves out.")
    has_reliable_means = options.are_arms and (resampler.is_pooled or resampler.is_deterministic)
    return Payoffs(
        partial(_draw_resampled, options, resampler),
        " ".join(sentences + warnings),
        resampler.means if has_reliable_means else None,
        warnings,
    )


def _read_default_columns(dataset: Dataset, options: _Options, required: bool) -> Payoffs | None:
    """Read `reward_<arm>` for each arm, if the table has those columns."""
    if "reward" not in dataset.column_indices:
        return None
    stem = dataset.table.header[dataset.column_indices["reward"]]
    names = [f"{stem}_{arm}" for arm in dataset.arms]
    if not options.are_arms or not all(map(dataset.has_column, names)):
        return None
    try:
        return _read_payoff_columns(dataset, options, names)
    except InputError:
        if required:
            raise
        return None  # the columns may only resemble payoffs, which must not stop a fit


def _find_rewards(dataset: Dataset, estimator: Estimator, required: bool) -> Payoffs | None:
    """Try the named columns, the default columns, the forgone rewards and then resampling.

    Rewards that are `required` are resampled only on request.
    """
    options = _find_options(estimator)
    names = estimator.options.payoffs
    if names == ["resample"]:
        return _use_resampling(options, is_requested=True)
    if len(names) == options.size:
        return _read_payoff_columns(dataset, options, names)
    if names == ["none"] and not required:
        return None
    if not names:
        payoffs = _read_default_columns(dataset, options, required) or _use_forgone_rewards(options)
        if payoffs is not None:
            return payoffs
        if not required:
            return _use_resampling(options, is_requested=False)
    arms = f"arms {', '.join(dataset.arms)}"
    order = arms if options.are_arms else "each state's choices in turn"
    raise InputError(
        f"Simulation needs what every arm would have paid. Name {options.size} columns with "
        f"--payoffs (for {order}), or pass --payoffs resample if each arm's rewards do not drift."
    )


def _draw_with_columns(
    draw: DrawOutcomes, lookups: Mapping[str, ColumnLookup], rng: np.random.Generator
) -> Outcomes:
    outcomes = draw(rng)
    derived = {name: lookup.derive_values(outcomes.reward) for name, lookup in lookups.items()}
    return outcomes._replace(columns={**outcomes.columns, **derived})


def find_payoffs(
    dataset: Dataset, estimators: Sequence[Estimator], required: bool, uses_formula: bool = False
) -> Payoffs | None:
    """Return the outcome of every possible choice, with the columns that the choice determines.

    If the table does not give the rewards, this raises `InputError` when they are `required`, and
    otherwise returns None. It raises `EndogenousColumnError` if any estimator's model reads a
    column that depends on the recorded choices and cannot be derived from the simulated ones. With
    `uses_formula`, the formula's columns count too.
    """
    payoffs = _find_rewards(dataset, estimators[0], required)
    if payoffs is None:
        return None
    likelihoods = [estimator.likelihood for estimator in estimators]
    if uses_formula:
        require_exogenous_predictors(likelihoods[0], payoffs.schedule)
    lookups = find_column_lookups(likelihoods, estimators[0].trials, payoffs.schedule)
    sentences = [payoffs.description]
    for name, lookup in lookups.items():
        keys = "choice" if lookup.reward_levels is None else "choice and reward"
        sentences.append(f"The column '{name}' was derived from each simulated {keys}.")
    draw = partial(_draw_with_columns, payoffs.draw_outcomes, lookups)
    return payoffs._replace(draw_outcomes=draw, description=" ".join(sentences))
