"""A model on a table of trials: the interface that every estimator uses."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import reduce
from typing import Self

import jax
import numpy as np
from jax import Array

from banditfit.data.trials import MISSED, Floats, Integers, Outcomes, Trials
from banditfit.likelihood.batched import (
    BatchedLikelihood,
    Link,
    apply_identity_link,
    build_batched_likelihood,
)
from banditfit.likelihood.batches import map_subjects
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.likelihood.layout import Rows, build_layout
from banditfit.likelihood.replay import Replay, differentiate_fisher_coordinates, replay_rows
from banditfit.likelihood.simulation import simulate_responses, simulate_rows
from banditfit.models.agent import Agent
from banditfit.support.runtime import convert_to_numpy, require_float64

_LANE_COUNT = 64  # the number of points that `Likelihood.evaluate` evaluates in parallel
_MAX_POINTS_IN_MEMORY = 2_000_000


def split_subjects(subjects: Integers, point_count: int) -> list[Integers]:
    """Split `subjects` into groups that fit in memory, if each has `point_count` points."""
    group_size = max(_MAX_POINTS_IN_MEMORY // point_count, 1)
    return [subjects[start : start + group_size] for start in range(0, len(subjects), group_size)]


def sum_on_grid(terms: Floats) -> Floats:
    """Return the outer sum of (subjects, parameters, nodes) `terms`, on a Cartesian grid."""
    subject_count, parameter_count, node_count = terms.shape
    shapes = np.where(np.eye(parameter_count), node_count, 1)
    axes = (terms[:, i].reshape(subject_count, *shapes[i]) for i in range(parameter_count))
    return reduce(np.add, axes)


def _call_with_subject[Result](
    function: Callable[..., Result],
    agent: Agent,
    rows: Rows,
    shared_args: tuple[object, ...],
    span: Array,
    *subject_args: Array,
) -> Result:
    return function(SubjectLikelihood(agent, rows, span), *shared_args, *subject_args)


class Likelihood:
    """Each subject's log-likelihood, as a function of their parameters for scaled rewards."""

    def __init__(self, model: Agent, trials: Trials) -> None:
        require_float64()
        self.model = model
        self.trials = self.model.prepare(trials)
        prepared_names = [
            name
            for name, column in self.trials.columns.items()
            if column is not trials.columns.get(name)
        ]
        self.layout = build_layout(self.model, self.trials, prepared_names)
        self._reward_factor = self.model.compute_reward_factor(self.trials)

    def __len__(self) -> int:
        return len(self.layout.spans)

    @property
    def is_scored(self) -> np.ndarray:
        """The rows that enter the likelihood: the free choices, and any timeouts that it scores."""
        return self.model.get_observation().find_scored_rows(self.trials)

    def sum_by_subject(self, values: Floats) -> Floats:
        """Return each subject's sum of `values`, which has a row a trial, over the scored rows."""
        scored_values = np.where(self.is_scored, values, 0.0)
        return np.asarray(np.bincount(self.trials.subject, scored_values, len(self.trials.ids)))

    def select_subjects(self, subjects: Integers) -> Self:
        """Return a view of `subjects` for `evaluate`, `map_subjects` or `batch_subjects`."""
        subset = copy(self)
        subset.layout = self.layout._replace(spans=self.layout.spans[subjects])
        return subset

    def map_subjects[Result](
        self,
        function: Callable[..., Result],
        shared_args: tuple[object, ...] = (),
        subject_args: tuple[np.ndarray, ...] = (),
        label: str | None = None,
        batch_size: int = 32,
    ) -> Result:
        """Compile `function`, call it for each subject, and stack the results.

        It receives a `SubjectLikelihood`, `shared_args`, and that subject's row of each of
        `subject_args`.

        Register a shared value that is not an array with `jax.tree_util.register_static`.
        """
        return map_subjects(
            _call_with_subject,
            (function, self.model),
            (self.layout.rows, shared_args),
            (self.layout.spans, *subject_args),
            label,
            batch_size,
        )

    def evaluate(self, theta: Floats) -> Floats:
        """Evaluate (subjects, points, parameters) `theta`. One compilation serves all sizes."""
        subject_count, point_count, parameter_count = theta.shape
        padded = np.pad(theta, ((0, 0), (0, -point_count % _LANE_COUNT), (0, 0)), "edge")
        tiles = padded.reshape(-1, _LANE_COUNT, parameter_count).transpose(0, 2, 1)
        tiled = self.select_subjects(
            np.repeat(np.arange(subject_count), len(tiles) // subject_count)
        )
        values = tiled.map_subjects(
            SubjectLikelihood.__call__, subject_args=(tiles,), batch_size=256
        )
        return np.asarray(values).reshape(subject_count, -1)[:, :point_count]

    def evaluate_grid(self, axes: Floats) -> Floats:
        """Evaluate the Cartesian product of each subject's (parameters, nodes) `axes`."""
        subject_count, parameter_count, node_count = axes.shape
        grid_shape = [node_count] * parameter_count
        node_indices = np.indices(grid_shape).reshape(parameter_count, -1).T
        values = [
            self.select_subjects(subjects).evaluate(
                axes[subjects][:, np.arange(parameter_count), node_indices]
            )
            for subjects in split_subjects(np.arange(subject_count), len(node_indices))
        ]
        return np.concatenate(values).reshape(subject_count, *grid_shape)

    def batch_subjects(
        self, link: Link = apply_identity_link, covariates: Floats | None = None
    ) -> BatchedLikelihood:
        """Return the likelihood for compiled code that evaluates each subject at one point."""
        return build_batched_likelihood(self.model, self.layout, link, covariates)

    def _expand_to_rows(self, theta: Floats) -> Floats:
        """Return `theta`, which has a row for each subject or for each trial, in layout order."""
        # With one trial for each subject the two shapes coincide, and so do their orders.
        is_per_subject = len(theta) == len(self.trials.ids)
        return self.layout.scatter_column(theta[self.trials.subject] if is_per_subject else theta)

    def _gather_trials[Tree](self, columns: Tree) -> Tree:
        """Return layout `columns` as NumPy arrays in the order of the trials."""
        return jax.tree.map(
            lambda column: column[self.layout.row_indices], convert_to_numpy(columns)
        )

    def replay(self, theta: Floats) -> Replay:
        """Return the trial-level values. `theta` has a row for each subject, or for each trial."""
        replay = replay_rows(self.model, self._expand_to_rows(theta), self.layout.rows)
        replay = self._gather_trials(replay)
        for name in replay.latents.keys() & set(self.model.in_reward_units):
            replay.latents[name] /= self._reward_factor
        return replay

    def compute_information(self, theta: Floats) -> Floats:
        """Return each subject's Fisher information, conditional on their recorded history.

        Unlike the observed Hessian it is never indefinite, which matters for estimates at a bound.
        """
        row_theta = self._expand_to_rows(theta)
        parameter_count = theta.shape[1]
        jacobian = [
            np.asarray(differentiate_fisher_coordinates(self.model, row_theta, self.layout.rows, x))
            for x in np.eye(parameter_count)
        ]
        matrices = np.empty((len(self), parameter_count, parameter_count))
        for i, j in zip(*np.triu_indices(parameter_count), strict=True):
            products = np.einsum("ra,ra->r", jacobian[i], jacobian[j])[self.layout.row_indices]
            matrices[:, i, j] = np.bincount(self.trials.subject, products, len(self))
            matrices[:, j, i] = matrices[:, i, j]
        return matrices

    def _draw_noise(self, rng: np.random.Generator) -> Floats:
        observation = self.model.get_observation()
        noise = observation.draw_noise(rng, len(self.trials.choice), self.trials.arms)
        return self.layout.scatter_column(noise)

    def _gather_simulated(self, simulated: Mapping[str, Array]) -> dict[str, np.ndarray]:
        return {
            name: np.asarray(column, np.int64 if column.dtype.kind == "i" else column.dtype)
            for name, column in self._gather_trials(simulated).items()
        }

    def simulate_one_step(self, theta: Floats, rng: np.random.Generator) -> Trials:
        """Return the trials with each response simulated from the recorded trials before it.

        The response must be one choice, with any measurements. The rewards are the recorded ones.
        """
        columns = self._gather_simulated(
            simulate_responses(
                self.model, self._expand_to_rows(theta), self.layout.rows, self._draw_noise(rng)
            )
        )
        choice = columns.pop("choice")
        return replace(self.trials, choice=choice, columns={**self.trials.columns, **columns})

    def _simulate_columns(
        self,
        theta: Floats,
        outcomes: Outcomes,
        rng: np.random.Generator,
        imposed_choices: Mapping[str, Integers],
    ) -> dict[str, np.ndarray]:
        """Return the simulated response and outcome columns, on the trials' reward scale."""
        layout = self.layout
        loss = None if outcomes.loss is None else outcomes.loss * self._reward_factor
        outcomes = outcomes._replace(reward=outcomes.reward * self._reward_factor, loss=loss)
        simulated = simulate_rows(
            self.model,
            1 if layout.time_order is None else int(self.trials.context.max()) + 1,
            self._expand_to_rows(theta),
            layout.rows,
            jax.tree.map(layout.scatter_column, outcomes),
            self._draw_noise(rng),
            {
                name: layout.scatter_column(choice.astype(np.int32))
                for name, choice in imposed_choices.items()
            },
            layout.time_order,
        )
        columns = self._gather_simulated(simulated)
        for name in columns.keys() & {"reward", "loss", "forgone"}:
            columns[name] = columns[name] / self._reward_factor
        return columns

    def simulate(
        self,
        theta: Floats,
        outcomes: Floats | Outcomes,
        rng: np.random.Generator,
        imposed_choices: Mapping[str, Integers] | None = None,
    ) -> Trials:
        """Return the trials with responses simulated at `theta`, and rewards from `outcomes`.

        An array of `outcomes` holds the (rows, arms) rewards. A trial that was missed or forced,
        or that had no outcome, remains so; but any trial with a deadline may end in a response or
        in a timeout.

        `imposed_choices` maps the choice columns of a discrete response to (rows,) arrays. Where
        they are not `MISSED`, they replace the model's own choices.
        """
        design = self.trials
        outcomes = outcomes if isinstance(outcomes, Outcomes) else Outcomes(outcomes)
        columns = self._simulate_columns(theta, outcomes, rng, imposed_choices or {})
        choice = columns.pop("choice")
        has_reward = (choice != MISSED) & ~np.isnan(design.reward)
        reward = np.where(has_reward, columns.pop("reward"), np.nan)
        for name, values in outcomes.columns.items():
            columns[name] = values[np.arange(len(choice)), choice]
        return replace(
            design,
            choice=choice,
            reward=reward,
            columns={**design.columns, **columns},
            simulated_columns=frozenset(columns),
        )
