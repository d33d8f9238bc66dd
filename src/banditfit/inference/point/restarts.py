"""The paper's four methods: either optimiser, either constraint, restarted from random points."""

from jax import Array

from banditfit.data.trials import Floats
from banditfit.inference.optimizers.interior_point import InteriorPoint
from banditfit.inference.optimizers.loop import Optimizer, Solution, minimize_with_restarts
from banditfit.inference.optimizers.pattern_search import PatternSearch
from banditfit.inference.point.objective import (
    Constraint,
    build_objective,
    make_bound_constraint,
    make_prior_constraint,
)
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.likelihood.likelihood import Likelihood

OPTIMIZERS: dict[str, Optimizer] = {
    "interior_point": InteriorPoint(),
    "pattern_search": PatternSearch(),
}
CONSTRAINTS = {"bound": make_bound_constraint, "smooth": make_prior_constraint}
MAX_START_COUNT = 101  # the first, and 100 restarts


def _fit_subject(
    likelihood: SubjectLikelihood, optimizer: Optimizer, constraint: Constraint, starts: Array
) -> Solution:
    subject_objective = build_objective(likelihood, constraint.penalised)
    return minimize_with_restarts(
        optimizer, subject_objective, starts, constraint.box, record_trace=True
    )


def fit_with_restarts(
    likelihood: Likelihood, optimizer: str, constraint: str, starts: Floats
) -> Solution:
    """Return each subject's solution, with the named `optimizer` and `constraint`.

    `starts` has shape (subjects, starts, parameters), and must be strictly feasible.
    """
    shared_arguments = OPTIMIZERS[optimizer], CONSTRAINTS[constraint](likelihood.model)
    return likelihood.map_subjects(_fit_subject, shared_arguments, (starts,))
