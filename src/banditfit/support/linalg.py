"""Linear algebra for matrices of a few rows, unrolled so that it fuses into compiled loops.

A LAPACK call would cost more than the likelihood around it. Matrices are on the leading axes;
any further axes are lanes.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

type Triangle = list[list[Any]]


def cholesky(matrix: Array) -> Triangle:
    """Return the lower-triangular L with L Lᵀ = `matrix`, as rows of increasing length."""
    lower: Triangle = []
    for i in range(len(matrix)):
        row = solve_lower(lower, matrix[i, :i])
        lower.append([*row, jnp.sqrt(matrix[i, i] - sum(entry**2 for entry in row))])
    return lower


def solve_lower(lower: Triangle, right: Any) -> list[Any]:
    """Solve L x = `right` by forward substitution."""
    x: list[Any] = []
    for i, row in enumerate(lower):
        x.append((right[i] - sum(row[j] * x[j] for j in range(i))) / row[i])
    return x


def solve_transposed(lower: Triangle, right: Any) -> Array:
    """Solve Lᵀ x = `right` by back substitution."""
    x: dict[int, Any] = {}
    for i in reversed(range(len(lower))):
        x[i] = (right[i] - sum(lower[j][i] * x[j] for j in x)) / lower[i][i]
    return jnp.stack([x[i] for i in range(len(lower))])
