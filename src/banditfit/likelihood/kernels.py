"""One subject's likelihood at many parameter values, by the fastest kernel that applies."""

from dataclasses import dataclass, field
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from banditfit.likelihood.independent_arms import compute_independent_log_likelihood
from banditfit.likelihood.layout import CHUNK_LENGTH, Rows
from banditfit.likelihood.trial_scan import TrialScan
from banditfit.models.agent import Agent
from banditfit.support.lanes import compute_values_and_gradients


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SubjectLikelihood:
    """One subject's log-likelihood, at each column of a (parameters, lanes) array."""

    model: Agent = field(metadata={"static": True})
    rows: Rows
    span: Array  # the subject's start and stop chunk

    def _build_scan(self, lane_count: int) -> TrialScan:
        return TrialScan(
            self.model,
            lambda theta, row: theta,
            self.rows.columns,
            self.span * CHUNK_LENGTH,
            self.rows.get_shape(lane_count),
        )

    def compute_values_and_gradients(self, theta: Array) -> tuple[Array, Array]:
        """Return the (lanes,) log-likelihoods and their (parameters, lanes) gradients."""
        lane_count = theta.shape[1]
        if self.rows.adjoint_buffer_length and lane_count > 1:
            return self._build_scan(lane_count).compute_adjoint_gradient(
                theta, self.rows.adjoint_buffer_length
            )
        return compute_values_and_gradients(self, theta)

    def __call__(self, theta: Array) -> Array:
        compute_general = partial(self._build_scan(theta.shape[1]).compute_log_likelihood, theta)
        if self.rows.slots is None:
            return compute_general()
        values = compute_independent_log_likelihood(self.model, theta, self.rows, self.span)
        is_invalid = jnp.isnan(values)
        return lax.cond(
            is_invalid.any(),
            lambda: jnp.where(is_invalid, compute_general(), values),
            lambda: values,
        )
