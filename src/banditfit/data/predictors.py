"""A formula's design matrix, and the points at which the fitted formula is evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DEFAULT_FORMULA = ""
"""The key of the formula of every parameter that has none of its own."""


class DesignPoint(NamedTuple):
    """Values of the standardised components, by name. An absent component is at its mean, 0."""

    components: Mapping[str, float]
    group_index: int | None = None  # None averages the groups' means

    def evaluate_product(self, names: tuple[str, ...]) -> float:
        return prod(self.components.get(name, 0.0) for name in names)


type Contrast = tuple[tuple[float, DesignPoint], ...]
"""Weights and points. The weighted sum of a function's values is a finite difference."""


class Term(NamedTuple):
    """One design column: a between-subject vector, times a within-subject one if it has any.

    Components are standardised before they are multiplied. A main effect is therefore the average
    over the variables that it interacts with, and no prior depends on a variable's units.
    """

    name: str
    component_names: tuple[str, ...]
    between: NDArray[np.float64]  # (subjects,)
    within: str | None  # a key of `Predictors.within`
    unit: float  # the column's change for one unit of each unstandardised component
    versus: str  # the reference level of a categorical factor
    has_subject_mean: bool  # one of its components is a within-subject column's subject means
    contrast: Contrast = ()  # for one unit of this term; empty if it cannot change alone


class Condition(NamedTuple):
    """One observed level of one variable, with all other variables at their averages."""

    variable: str
    level: str
    point: DesignPoint  # for the average subject
    within: NDArray[np.float64]  # (keys of `Predictors.within`,), for the average subject
    subject_within: NDArray[np.float64] | None
    """(subjects, keys of `Predictors.within`), if the variable has few within-subject levels."""


@dataclass(frozen=True, eq=False)
class Predictors:
    terms: Mapping[str, tuple[Term, ...]]  # by parameter, or under `DEFAULT_FORMULA`
    conditions: Mapping[str, tuple[Condition, ...]]  # with the same keys
    within: Mapping[str, NDArray[np.float64]]  # (rows,) each
    session_variable: str | None

    @property
    def covariates(self) -> NDArray[np.float64]:
        """(rows, keys of `within`)."""
        return np.column_stack(list(self.within.values()))

    def get_terms(self, parameter: str) -> tuple[Term, ...]:
        return self.terms.get(parameter, self.terms.get(DEFAULT_FORMULA, ()))

    def get_conditions(self, parameter: str) -> tuple[Condition, ...]:
        return self.conditions.get(parameter, self.conditions.get(DEFAULT_FORMULA, ()))
