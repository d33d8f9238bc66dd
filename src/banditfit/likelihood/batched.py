"""The likelihood of all subjects at once, each at their own parameters, as samplers need it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from banditfit.data.trials import Floats, Integers
from banditfit.likelihood.bound_agent import Row
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.likelihood.layout import Layout, Rows, prefers_adjoint
from banditfit.likelihood.packing import PACKED_COLUMN, PACKED_MISSED_TRIAL, pack_columns
from banditfit.likelihood.segments import Segments, list_whole_subjects, split_by_covariates
from banditfit.likelihood.trial_scan import Coefficients, TrialScan
from banditfit.models.agent import Agent
from banditfit.support.lanes import Tensor, compute_values_and_gradients

_LANE_COUNTS = (16, 24, 32)  # XLA vectorises only loops over 16 lanes or more

type Link = Callable[[Tensor, Array | None], Array]
"""Maps each lane's coefficients, and a trial's covariates if there are any, to its parameters."""


class SegmentBatches(NamedTuple):
    """Segments in batches of similar trial counts, with one lane each, to minimise padding."""

    columns: dict[str, Tensor]  # (rows, ..., lanes), with the batches concatenated
    spans: Tensor  # (batches, 2): the start and stop row
    segments: Tensor  # (batches, lanes)
    lane_indices: Tensor  # each segment's index in the flattened `segments`
    covariates: Tensor | None  # (covariates, segments), if they are constant in each segment


def apply_identity_link(theta: Array, covariates: Array | None) -> Array:
    return theta


def _evaluate_forward(
    function: Callable[[Array], Array], x: Array, with_gradient: bool
) -> tuple[Array, ...]:
    return compute_values_and_gradients(function, x) if with_gradient else (function(x),)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BatchedLikelihood:
    """Evaluates the subjects in parallel lanes if there are `batches`, or else sequentially."""

    model: Agent = field(metadata={"static": True})
    link: Link = field(metadata={"static": True})
    max_row_count: int = field(metadata={"static": True})  # of any segment in `batches`
    rows: Rows
    spans: Array  # (subjects, 2), in chunks
    batches: SegmentBatches | None

    def _evaluate_sequentially(self, x: Array, with_gradient: bool) -> tuple[Array, ...]:
        def evaluate_subject(inputs: tuple[Array, Array]) -> tuple[Array, ...]:
            coefficients, span = inputs
            subject = SubjectLikelihood(self.model, self.rows, span)
            return _evaluate_forward(
                lambda x: subject(self.link(x, None)), coefficients[:, None], with_gradient
            )

        return tuple(result[..., 0].T for result in lax.map(evaluate_subject, (x.T, self.spans)))

    def _evaluate_batches(
        self, batches: SegmentBatches, x: Array, with_gradient: bool
    ) -> tuple[Array, ...]:
        # Without trial-level covariates the link is applied once, outside the loop over trials.
        has_covariates = "covariates" in batches.columns
        subject_count = x.shape[1]
        shape = self.rows.get_shape(batches.segments.shape[1])

        def compute_parameters(coefficients: Coefficients, row: Row) -> Iterable[Array]:
            return self.link(coefficients, row["covariates"]) if has_covariates else coefficients

        def evaluate_batch(inputs: tuple[Array, Array]) -> tuple[Array, ...]:
            coefficients, span = inputs
            scan = TrialScan(self.model, compute_parameters, batches.columns, span, shape)
            if with_gradient and prefers_adjoint(len(coefficients), self.max_row_count, shape.arms):
                return scan.compute_adjoint_gradient(coefficients, self.max_row_count)
            return _evaluate_forward(scan.compute_log_likelihood, coefficients, with_gradient)

        def unbatch_result(result: Array) -> Array:
            flattened = jnp.moveaxis(result, 0, -2).reshape(*result.shape[1:-1], -1)
            return flattened[..., batches.lane_indices]

        def link_segments(x: Array) -> Array:
            tiled = jnp.tile(x, len(batches.lane_indices) // subject_count)
            return tiled if has_covariates else self.link(tiled, batches.covariates)

        linked, pullback = jax.vjp(link_segments, x)
        batched = linked[:, batches.segments].swapaxes(0, 1)
        values, *gradients = map(unbatch_result, lax.map(evaluate_batch, (batched, batches.spans)))
        values = values.reshape(-1, subject_count).sum(axis=0)
        return (values, *pullback(*gradients)) if with_gradient else (values,)

    def _evaluate_subjects(self, x: Array, with_gradient: bool) -> tuple[Array, ...]:
        """Return each subject's log-likelihood at their column of `x`, and any gradient."""
        if self.batches is None:
            return self._evaluate_sequentially(x, with_gradient)
        return self._evaluate_batches(self.batches, x, with_gradient)

    def compute_values_and_gradients(self, x: Array) -> tuple[Array, Array]:
        """Return the (subjects,) log-likelihoods and their gradients, which are shaped like `x`."""
        values, gradients = self._evaluate_subjects(x, with_gradient=True)
        return values, gradients

    def __call__(self, x: Array) -> Array:
        """Return each subject's log-likelihood. Its reverse-mode gradient needs no second pass."""
        return _compute_log_likelihoods(self, x)


@jax.custom_jvp
def _compute_log_likelihoods(batched_likelihood: BatchedLikelihood, x: Array) -> Array:
    return batched_likelihood._evaluate_subjects(x, with_gradient=False)[0]


@partial(_compute_log_likelihoods.defjvp, symbolic_zeros=True)
def _compute_jvp(
    primals: tuple[BatchedLikelihood, Array], tangents: tuple[BatchedLikelihood, Array]
) -> tuple[Array, Array]:
    batched_likelihood, x = primals
    values, gradients = batched_likelihood.compute_values_and_gradients(x)
    return values, (gradients * tangents[1]).sum(axis=0)


def _mask_padding(columns: dict[str, Tensor], is_valid: np.ndarray) -> dict[str, Tensor]:
    """Turn the entries outside the (rows, lanes) mask `is_valid` into missed trials."""
    return columns | {
        PACKED_COLUMN: np.where(is_valid, columns[PACKED_COLUMN], PACKED_MISSED_TRIAL)
    }


def select_batched_subjects(
    batched_likelihood: BatchedLikelihood, subjects: Integers
) -> BatchedLikelihood:
    """Return the likelihood of `subjects` as one batch, whose shapes depend on their count."""
    subject_spans = jax.device_put(np.asarray(batched_likelihood.spans)[subjects])
    if batched_likelihood.batches is None:
        return replace(batched_likelihood, spans=subject_spans)
    batches = jax.device_get(batched_likelihood.batches)
    segment_indices = np.arange(len(batches.lane_indices))
    segments = segment_indices.reshape(-1, len(batched_likelihood.spans))[:, subjects].ravel()
    padded = np.pad(segments, (0, max(min(_LANE_COUNTS) - len(segments), 0)), "edge")
    batch, lane = np.divmod(batches.lane_indices[padded], batches.segments.shape[1])
    start, stop = batches.spans[batch].T
    row = start + np.arange(batched_likelihood.max_row_count)[:, None]
    columns = {
        name: np.moveaxis(column[np.minimum(row, stop - 1), ..., lane], 1, -1)
        for name, column in batches.columns.items()
    }
    order = np.arange(len(segments))
    selected = SegmentBatches(
        _mask_padding(columns, row < stop),
        np.array([[0, (stop - start).max()]]),
        np.minimum(np.arange(len(padded)), order[-1])[None],
        order,
        None if batches.covariates is None else batches.covariates[:, segments],
    )
    return replace(batched_likelihood, spans=subject_spans, batches=jax.device_put(selected))


def _group_segments(row_counts: Integers, lane_count: int) -> Integers:
    """Return (batches, lanes) segments, longest first. The last segment fills any spare lanes."""
    order = np.argsort(-row_counts, kind="stable")
    return np.pad(order, (0, -len(order) % lane_count), "edge").reshape(-1, lane_count)


def _estimate_batched_cost(row_counts: Integers, arm_count: int, lane_count: int) -> int:
    """Return the nanoseconds for one gradient, from a fit to measurements."""
    longest_segments = _group_segments(row_counts, lane_count)[:, 0]
    return int(4 * arm_count * (lane_count + 4) * row_counts[longest_segments].sum())


def _estimate_sequential_cost(row_counts: Integers, rows: Rows) -> int:
    """Return the nanoseconds for one gradient, from a fit to measurements."""
    cost_per_row = 17 + 2 * rows.arms if rows.slots else 18 * rows.arms
    return int(cost_per_row * row_counts.sum())


def _build_batches(
    layout: Layout, segments: Segments, lane_count: int, covariates: Floats | None
) -> SegmentBatches:
    row_counts = segments.row_counts
    grouped = _group_segments(row_counts, lane_count)
    batch_lengths = row_counts[grouped[:, 0]]
    offset = np.concatenate([np.arange(length) for length in batch_lengths])[:, None]
    segment = np.repeat(grouped, batch_lengths, axis=0)
    is_valid = offset < row_counts[segment]
    starts = np.cumsum(row_counts) - row_counts
    row = segments.rows[np.where(is_valid, starts[segment] + offset, 0)]

    source = pack_columns(jax.device_get(layout.rows.columns))
    if covariates is not None and segments.covariates is None:
        source["covariates"] = layout.scatter_column(covariates)
    columns = {name: np.moveaxis(column[row], 1, -1) for name, column in source.items()}
    batch_stops = np.cumsum(batch_lengths)
    spans = np.column_stack([batch_stops - batch_lengths, batch_stops])
    lane_indices = np.unique(grouped, return_index=True)[1]
    columns = _mask_padding(columns, is_valid)
    batches = SegmentBatches(columns, spans, grouped, lane_indices, segments.covariates)
    return jax.device_put(batches)


def build_batched_likelihood(
    agent: Agent, layout: Layout, link: Link, covariates: Floats | None
) -> BatchedLikelihood:
    """Select the faster of batched and sequential evaluation. `covariates` has a row a trial."""
    rows = layout.rows
    if covariates is None:
        segments = list_whole_subjects(layout)
    else:
        segments = split_by_covariates(layout, covariates)
    row_counts = segments.row_counts
    # With more lanes, XLA does not compile a loop that has a survival function to one kernel.
    lane_counts = _LANE_COUNTS[:1] if "deadline" in rows.columns else _LANE_COUNTS
    costs = {count: _estimate_batched_cost(row_counts, rows.arms, count) for count in lane_counts}
    lane_count = min(costs, key=costs.__getitem__)
    spans = jax.device_put(layout.spans)
    if covariates is None and _estimate_sequential_cost(row_counts, rows) < costs[lane_count]:
        return BatchedLikelihood(agent, link, 0, rows, spans, None)
    batches = _build_batches(layout, segments, lane_count, covariates)
    empty_rows = Rows({}, None, rows.arms, rows.contexts)
    return BatchedLikelihood(agent, link, int(row_counts.max()), empty_rows, spans, batches)
