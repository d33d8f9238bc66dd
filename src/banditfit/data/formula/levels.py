"""The observed levels at which a fitted formula is evaluated on a parameter's own scale.

Columns that share a variable, such as a factor's dummies or `dose` and `I(dose**2)`, cannot change
independently. Every point here therefore takes their joint values from rows of the data.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfit.data.formula.encoding import (
    Component,
    EncodedFactor,
    find_first_rows,
    find_varying_subjects,
)
from banditfit.data.predictors import Condition, Contrast, DesignPoint
from banditfit.data.trials import Floats, Integers, Trials

MAX_DISCRETE_LEVELS = 6  # of a variable that gets per-subject estimates at each level
_MAX_SEARCHED_LEVELS = 64
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_TOLERANCE = 1e-9  # in sds


class Groups(NamedTuple):
    """`--group`, which gives each group its own mean in place of a main effect."""

    variable: str | None
    indices: Integers  # (subjects,)


class _Step(NamedTuple):
    """Two points that differ in one component only, by `size` of its unstandardised units."""

    start: DesignPoint
    end: DesignPoint
    size: float


class LevelFinder:
    """Finds the contrasts and the conditions of one formula, which has these `factors`."""

    def __init__(
        self, factors: Sequence[EncodedFactor], frame: pd.DataFrame, trials: Trials, groups: Groups
    ) -> None:
        self._factors = factors
        self._frame = frame
        self._trials = trials
        self._groups = groups
        self._steps: dict[str, _Step | None] = {}
        for encoded in factors:
            for component in encoded.columns:
                self._steps[component.name] = self._find_step(component, encoded.factor.variables)
            for component in encoded.subject_means:
                is_free = self._steps[str(component.source)] is not None
                self._steps[component.name] = _make_central_step(component) if is_free else None

    def _list_columns(self, variables: Sequence[str]) -> list[Component]:
        """Return the columns that depend on any of `variables`."""
        return [
            component
            for encoded in self._factors
            if not set(variables).isdisjoint(encoded.factor.variables)
            for component in encoded.columns
        ]

    def _make_point(
        self, columns: Sequence[Component], row: int, variables: Sequence[str]
    ) -> DesignPoint:
        values = {column.name: column.standardise_value(column.raw[row]) for column in columns}
        if self._groups.variable not in variables:
            return DesignPoint(values)
        return DesignPoint(values, int(self._groups.indices[self._trials.subject[row]]))

    def _find_step(self, component: Component, variables: Sequence[str]) -> _Step | None:
        columns = self._list_columns(variables)
        levels = pd.DataFrame({x.name: x.raw / x.sd for x in columns}).drop_duplicates()
        if len(columns) == 1 and len(levels) > 2:
            return _make_central_step(component)
        if len(levels) > _MAX_SEARCHED_LEVELS:
            return None
        levels = levels.sort_values(component.name, kind="stable")
        is_component = levels.columns == component.name
        values = dict(zip(levels.index, levels.to_numpy(), strict=True))
        for start_row, end_row in combinations(values, 2):
            changes = np.abs(values[end_row] - values[start_row]) > _TOLERANCE
            if np.array_equal(changes, is_component):
                return _Step(
                    self._make_point(columns, start_row, variables),
                    self._make_point(columns, end_row, variables),
                    component.raw[end_row] - component.raw[start_row],
                )
        return None

    def find_contrast(self, component_names: Sequence[str]) -> Contrast:
        """Return a main effect's difference, or an interaction's difference of differences."""
        steps = [step for name in component_names if (step := self._steps[name])]
        if len(steps) < len(component_names):
            return ()
        size = prod(step.size for step in steps)
        contrast = []
        for corner in product(*(((-1, step.start), (1, step.end)) for step in steps)):
            signs, points = zip(*corner, strict=True)
            values = {name: x for point in points for name, x in point.components.items()}
            group_indices = [x.group_index for x in points if x.group_index is not None]
            point = DesignPoint(values, group_indices[0] if group_indices else None)
            contrast.append((prod(signs) / size, point))
        return tuple(contrast)

    def list_conditions(self, within_columns: Mapping[str, Sequence[Component]]) -> list[Condition]:
        """Return each variable's levels or, if a numeric one has many, some observed quantiles.

        `within_columns` has the components whose product is each column of `Predictors.within`.
        """
        conditions = []
        for variable in dict.fromkeys(x for y in self._factors for x in y.factor.variables):
            values = self._frame[variable]
            is_within = len(find_varying_subjects(values.to_frame(), self._trials)) > 0
            levels = values.drop_duplicates().sort_values()
            is_discrete = len(levels) <= MAX_DISCRETE_LEVELS
            if not is_discrete and values.dtype != "category":
                sample = values if is_within else values.iloc[find_first_rows(self._trials)]
                levels = sample.quantile(_QUANTILES, interpolation="nearest").drop_duplicates()
            conditions += [
                self._make_condition(variable, level, within_columns, is_within and is_discrete)
                for level in levels
            ]
        return conditions

    def _make_condition(
        self,
        variable: str,
        level: object,
        within_columns: Mapping[str, Sequence[Component]],
        per_subject: bool,
    ) -> Condition:
        rows = np.flatnonzero(self._frame[variable] == level)
        columns = self._list_columns([variable])
        point = self._make_point(columns, int(rows[0]), [variable])
        # A column such as I(dose / weight) has no single value at a level of one variable.
        undefined = {x.name: np.nan for x in columns if np.ptp(x.raw[rows]) > _TOLERANCE * x.sd}
        point = point._replace(components={**point.components, **undefined})
        products = [tuple(x.name for x in parts) for parts in within_columns.values()]
        within = np.array([point.evaluate_product(names) for names in products])
        subject_within = None
        if per_subject:
            values = {
                x.name: self._get_subject_values(x, rows, x.name in undefined) for x in columns
            }
            subject_within = np.zeros((len(self._trials.ids), len(products)))
            for index, names in enumerate(products):
                subject_within[:, index] = prod(values.get(name, 0.0) for name in names)
        label = f"{level:g}" if isinstance(level, float) else str(level)
        return Condition(variable, label, point, within, subject_within)

    def _get_subject_values(self, column: Component, rows: Integers, is_varying: bool) -> Floats:
        """Return each subject's standardised value of `column` at the level of these `rows`."""
        if not is_varying:
            return (column.raw[rows[0]] - column.centres) / column.sd
        means = pd.Series(column.values[rows]).groupby(self._trials.subject[rows]).mean()
        return means.reindex(range(len(self._trials.ids))).to_numpy()


def _make_central_step(component: Component) -> _Step:
    """Return the step of one sd around the mean of a continuous component."""
    start = DesignPoint({component.name: -0.5})
    return _Step(start, DesignPoint({component.name: 0.5}), component.sd)
