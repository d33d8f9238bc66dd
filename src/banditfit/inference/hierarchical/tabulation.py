"""A tabulated likelihood of one or two parameters, whose cost does not depend on the trial count.

Each subject's log-likelihood is interpolated by a quintic B-spline. That is an approximation, so
draws that were made under it are importance-resampled under the exact likelihood.
"""

from functools import partial, reduce
from math import comb, factorial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from banditfit.data.trials import Floats, Integers
from banditfit.inference.hierarchical.likelihoods import evaluate_draws, evaluate_in_batches
from banditfit.inference.hierarchical.proposals import Proposals
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.population import Populations, constrain
from banditfit.support.lanes import Tensor
from banditfit.support.runtime import convert_to_numpy

MAX_TABULATED_PARAMETERS = 2
KNOT_COUNT = 64  # on each axis
_DEGREE = 5
_MAX_PEAK_EXCESS = 10.0  # nats by which the interpolant may exceed the highest knot
_MIN_LOG_LIKELIHOOD = -1e12  # replaces -inf and NaN


class Mesh(NamedTuple):
    """Knots at centre + width × sinh(u), with u evenly spaced in [-extent, extent]."""

    centre: Tensor  # (parameters, subjects), on the latent scale
    width: Tensor
    extent: Tensor

    def compute_knots(self) -> Floats:
        """Return the (parameters, knots, subjects) latent values."""
        fractions = np.linspace(-1, 1, KNOT_COUNT)[:, None, None]
        return (self.centre + self.width * np.sinh(self.extent * fractions)).swapaxes(0, 1)

    def compute_fractional_indices(self, latent: Array) -> Array:
        fractions = jnp.arcsinh((latent - self.centre) / self.width) / self.extent
        return jnp.clip((fractions + 1) * (KNOT_COUNT - 1) / 2, 0, KNOT_COUNT - 1)


def _compute_basis(offsets: Array) -> list[Array]:
    """Return the B-splines that are nonzero at `offsets` in [0, 1) past a knot."""
    polynomials = [
        sum(
            (-1) ** k * comb(_DEGREE + 1, k) * np.poly([k - piece] * _DEGREE)
            for k in range(piece + 1)
        )
        for piece in range(_DEGREE, -1, -1)
    ]
    return [jnp.polyval(x, offsets) for x in np.divide(polynomials, factorial(_DEGREE))]


def _contract_patches(patches: Array, bases: list[list[Array]]) -> Array:
    for axis, basis in enumerate(bases):
        terms = (weight[axis] * patch for weight, patch in zip(basis, patches, strict=True))
        patches = reduce(jnp.add, terms)
    return patches


class TabulatedLikelihood(NamedTuple):
    """The spline interpolates log(shift - log-likelihood), which has no large gradients.

    It is constant beyond the outermost knots.
    """

    mesh: Mesh
    shift: Tensor  # (subjects,)
    ceiling: Tensor  # (subjects,): between sparse knots a spline can overshoot into a false peak
    coefficients: Tensor  # (subjects, knots + degree, ...)

    @property
    def lanes_per_subject(self) -> int:
        return 1

    def _locate_patches(self, latent: Array) -> tuple[Array, Array]:
        """Return each subject's offsets within their cell, and that cell's coefficients."""
        indices = self.mesh.compute_fractional_indices(latent)
        corners = jnp.floor(indices)

        def slice_patch(coefficients: Array, corner: Array) -> Array:
            return jax.lax.dynamic_slice(coefficients, tuple(corner), [_DEGREE + 1] * len(corner))

        patches = jax.vmap(slice_patch, (0, 1), -1)(self.coefficients, corners.astype(int))
        return indices - corners, patches

    def _invert_transform(self, interpolant: Array) -> Array:
        return jnp.minimum(self.shift - jnp.exp(interpolant), self.ceiling)

    def __call__(self, latent: Array) -> Array:
        offsets, patches = self._locate_patches(latent)
        bases = [_compute_basis(offsets)] * len(latent)
        return self._invert_transform(_contract_patches(patches, bases))

    def compute_values_and_gradients(self, latent: Array) -> tuple[Array, Array]:
        """The chain rule is written out, because XLA's reverse pass costs three times as much."""
        tangent = jnp.ones_like(latent)
        offsets, offset_derivatives, patches = jax.jvp(
            self._locate_patches, (latent,), (tangent,), has_aux=True
        )
        basis, basis_derivatives = jax.jvp(_compute_basis, (offsets,), (offset_derivatives,))
        axes = range(len(latent))
        partials = [
            _contract_patches(patches, [basis_derivatives if i == j else basis for j in axes])
            for i in axes
        ]
        interpolant = _contract_patches(patches, [basis for _ in axes])
        values, scale = jax.jvp(
            self._invert_transform, (interpolant,), (jnp.ones_like(interpolant),)
        )
        return values, scale * jnp.stack(partials)

    @property
    def compiled(self) -> Self:
        return self

    def evaluate_points(self, points: Floats) -> Floats:
        return evaluate_in_batches(self, points)

    def select_subjects(self, indices: Integers) -> TabulatedLikelihood:
        mesh, *arrays = convert_to_numpy(self)
        mesh = Mesh(*(array[:, indices] for array in mesh))
        return jax.device_put(TabulatedLikelihood(mesh, *(array[indices] for array in arrays)))


def make_mesh(proposals: Proposals) -> Mesh:
    """Return a mesh that is dense between each subject and their group, and covers the priors."""
    populations = proposals.regression.layout.populations
    subject_means = proposals.mixture.compute_mixture_moments().mean.T
    group_means = proposals.prior.mean.T
    group_sds = np.sqrt(np.diagonal(proposals.prior.covariance, 0, 1, 2)).T
    # A mode that the proposals missed would imply a larger sd.
    max_sds = np.hypot(group_sds, np.array([x.sigma.compute_quantile([0.0]) for x in populations]))
    mean_limits = np.array([x.mu.compute_quantile([-3.0, 3.0]) for x in populations]).T[..., None]
    centre = (subject_means + group_means) / 2
    half_distance = np.abs(subject_means - group_means) / 2
    width = 0.7 * np.hypot(group_sds, half_distance)
    radius = np.abs(mean_limits - centre).max(axis=0) + half_distance + 6 * max_sds
    return Mesh(centre, width, np.arcsinh(radius / width))


@partial(jax.jit, static_argnums=0)
def _constrain_knots(populations: Populations, knots: Array) -> Array:
    return constrain(populations, knots).transpose(2, 0, 1)


def interpolate_table(mesh: Mesh, table: Floats) -> TabulatedLikelihood:
    """`table` has the log-likelihoods at (subjects, knots, ...)."""
    from scipy.ndimage import spline_filter1d

    peaks = table.reshape(len(table), -1).max(axis=1)
    shift = 1 + 2 * np.maximum(peaks, 0)  # a density's logarithm can be positive
    coefficients = np.log(shift - table.T).T.copy()
    for axis in range(1, table.ndim):
        spline_filter1d(coefficients, _DEGREE, axis, coefficients, mode="mirror")
    padding = [(0, 0), *[(_DEGREE // 2, _DEGREE // 2 + 1)] * (table.ndim - 1)]
    coefficients = np.pad(coefficients, padding, "reflect")
    return jax.device_put(TabulatedLikelihood(mesh, shift, peaks + _MAX_PEAK_EXCESS, coefficients))


def tabulate_likelihood(
    likelihood: Likelihood, populations: Populations, mesh: Mesh
) -> TabulatedLikelihood:
    axes = convert_to_numpy(_constrain_knots(populations, mesh.compute_knots()))
    return interpolate_table(mesh, np.fmax(likelihood.evaluate_grid(axes), _MIN_LOG_LIKELIHOOD))


def compute_log_weights(
    likelihood: Likelihood, draws: dict[str, Floats], stats: dict[str, Floats]
) -> Floats:
    """Return the exact minus the tabulated log-likelihood, for each of (chains, draws)."""
    exact = np.where(
        stats.get("is_guessing", False), 0.0, evaluate_draws(likelihood, draws["theta"])
    )
    return exact.sum(axis=2) - stats["sampler_log_likelihood"]
