"""Differentiating an elementwise probability through the partial derivatives of its logarithm.

Automatic differentiation of a series keeps every intermediate result, and XLA recomputes those for
each parameter. Here only one partial derivative for each argument leaves the function, which also
keeps the outputs of an enclosing `lax.cond` few.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING

from banditfit.models.observations.probability import MIN_FACTOR, ScaledProbability
from banditfit.support.lanes import jax, jnp

if TYPE_CHECKING:
    from jax import Array

type ProbabilityWithGradient = tuple[ScaledProbability, Sequence[Array]]
"""A probability, and the partial derivative of its logarithm with respect to each argument."""


def use_log_gradient(
    function: Callable[..., ProbabilityWithGradient],
) -> Callable[..., ScaledProbability]:
    """Return a function with only the first result, which JAX differentiates using the second.

    The whole tangent is assigned to `exponent`, and none to `factor`. So the derivatives of `log`
    and `value` are exact, but those of either field alone are meaningless.
    """

    # The barriers stop XLA from recomputing the results in each of their consumers.
    def compute_probability(*args: Array) -> ScaledProbability:
        return jax.lax.optimization_barrier(function(*args)[0])

    def compute_jvp(
        args: Sequence[Array], tangents: Sequence[Array]
    ) -> tuple[ScaledProbability, ScaledProbability]:
        probability, gradient = jax.lax.optimization_barrier(function(*args))
        terms = [
            derivative * tangent
            for derivative, tangent in zip(gradient, tangents, strict=True)
            if not isinstance(tangent, jax.custom_derivatives.SymbolicZero)
        ]
        zero = jax.custom_derivatives.zero_from_primal(probability.factor, symbolic_zeros=True)
        return probability, ScaledProbability(sum(terms[1:], terms[0]), zero)

    @wraps(function)
    def evaluate_probability(*args: Array) -> ScaledProbability:
        # This is built on each call, because a dry run must not import JAX.
        differentiable = jax.custom_jvp(compute_probability)
        differentiable.defjvp(compute_jvp, symbolic_zeros=True)
        return differentiable(*jnp.broadcast_arrays(*args))

    return evaluate_probability


def derive_log_gradient(
    function: Callable[..., ScaledProbability],
) -> Callable[..., ScaledProbability]:
    """As `use_log_gradient`, with the partial derivatives from automatic differentiation."""

    def compute_with_gradient(*args: Array) -> ProbabilityWithGradient:
        probability, pullback = jax.vjp(function, *args)
        inverse_factor = 1 / jnp.maximum(probability.factor, MIN_FACTOR)
        cotangent = ScaledProbability(jnp.ones_like(probability.exponent), inverse_factor)
        return probability, pullback(cotangent)

    return wraps(function)(use_log_gradient(compute_with_gradient))
