"""The bounded optimisers, on test problems with known minima."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from banditfit.inference.optimizers.interior_point import InteriorPoint
from banditfit.inference.optimizers.loop import Box, minimize, minimize_with_restarts
from banditfit.inference.optimizers.pattern_search import PatternSearch
from banditfit.inference.point.restarts import OPTIMIZERS

INF = np.inf


def evaluate_rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def evaluate_hs5(x):
    return jnp.sin(x[0] + x[1]) + (x[0] - x[1]) ** 2 - 1.5 * x[0] + 2.5 * x[1] + 1


# objective, lower bounds, upper bounds, start, minimum. HS: Hock and Schittkowski's collection.
PROBLEMS = {
    "HS4": (lambda x: (x[0] + 1) ** 3 / 3 + x[1], [1, 0], [INF, INF], [1.125, 0.125], 8 / 3),
    "HS5": (evaluate_hs5, [-1.5, -3], [4, 3], [0, 0], -np.sqrt(3) / 2 - np.pi / 3),
    "HS45": (lambda x: 2 - x.prod(axis=0) / 120, [0] * 5, [1, 2, 3, 4, 5], [0.5, 1, 2, 2, 2], 1),
    "cut Rosenbrock": (evaluate_rosenbrock, [-2, -2], [0.5, 2], [0, 1], 0.25),
    "undefined below 0": (lambda x: x[0] - jnp.log(x[0]), [-INF], [INF], [30], 1),
}


def run_optimizer(optimizer, objective, lower, upper, start):
    box = Box(jnp.array(lower, float), jnp.array(upper, float))
    minimize_from = jax.jit(lambda x: minimize(optimizer, objective, x, box, record_trace=True))
    return minimize_from(np.array(start, float))


@pytest.mark.parametrize(
    "optimizer", [InteriorPoint(), PatternSearch(iterations_per_dimension=500)], ids=OPTIMIZERS
)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_optimizer_finds_the_known_minimum_within_bounds(optimizer, problem):
    objective, lower, upper, start, minimum = PROBLEMS[problem]
    evaluated_points = []

    def record_and_evaluate(x):
        jax.debug.callback(lambda x: evaluated_points.append(np.array(x)), x)
        return objective(x)

    result = run_optimizer(optimizer, record_and_evaluate, lower, upper, start)
    assert result.value == pytest.approx(minimum, abs=1e-8)
    assert result.converged
    points = np.hstack(evaluated_points).T
    min_slack = np.minimum(points - lower, upper - points).min()
    if isinstance(optimizer, InteriorPoint):
        assert min_slack > 0
    else:
        assert min_slack >= 0


def test_interior_point_without_bounds_solves_rosenbrock():
    result = run_optimizer(InteriorPoint(), evaluate_rosenbrock, [-INF] * 2, [INF] * 2, [-1.2, 1])
    np.testing.assert_allclose(result.x, 1, atol=1e-9)


def test_pattern_search_trace_and_evaluation_count_match_the_derivation():
    # x moves from 0 to 1 (mesh 2) and 3 (mesh 4). The mesh then halves 49 times, to below 1e-14.
    result = run_optimizer(PatternSearch(), lambda x: jnp.abs(x[0] - 3), [-INF], [INF], [0])
    np.testing.assert_array_equal(result.trace[:5], [[1, 1], [3, 2], [5, 4], [7, 2], [9, 1]])
    assert result.evaluation_count == 1 + 2 * (2 + 49)


@pytest.mark.parametrize(
    ("starts", "run_count", "minimizer"), [([1, 1.1, -1], 2, 1), ([1, -1, 1.1, -1], 3, -1)]
)
def test_restarts_stop_without_improvement_and_return_the_best_run(starts, run_count, minimizer):
    def evaluate_double_well(x):
        return 20 * (x[0] ** 2 - 1) ** 2 + 0.1 * x[0]

    box = Box(jnp.array([-1.2]), jnp.array([1.2]))
    optimizer = InteriorPoint(initial_barrier=1e-4)
    minimize_from = jax.jit(
        lambda x: minimize_with_restarts(optimizer, evaluate_double_well, x, box)
    )
    result = minimize_from(np.array(starts, float)[:, None])
    assert (result.start_count, round(float(result.x[0]))) == (run_count, minimizer)
