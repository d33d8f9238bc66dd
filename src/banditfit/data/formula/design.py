"""Expanding each parameter's formula into the terms of a design matrix."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, product
from math import prod

import numpy as np
import pandas as pd

from banditfit.data.formula.encoding import Component, EncodedFactor, find_first_rows
from banditfit.data.formula.expressions import Factor
from banditfit.data.formula.levels import Groups, LevelFinder
from banditfit.data.formula.parsing import Formulas, Product, merge_formulas, needs_adjustment
from banditfit.data.predictors import DEFAULT_FORMULA, Predictors, Term
from banditfit.data.trials import Floats, Trials
from banditfit.support.errors import InputError

MAX_TERMS = 30  # of one parameter
MAX_WITHIN_COLUMNS = 5  # of one parameter; each subject has a coefficient for each
_MIN_RESIDUAL_VARIANCE = 1e-6  # of a standardised column, given the columns before it


def _find_collinear(
    column: Floats, earlier_columns: Mapping[str, Floats], intercepts: Floats
) -> list[str] | None:
    """Return the earlier columns that, with `intercepts`, determine `column`; None if none do."""
    basis = np.column_stack([intercepts, *earlier_columns.values()])
    weights = np.linalg.lstsq(basis, column)[0]
    if np.mean((column - basis @ weights) ** 2) >= _MIN_RESIDUAL_VARIANCE:
        return None
    pairs = zip(earlier_columns, weights[intercepts.shape[1] :], strict=True)
    return [name for name, weight in pairs if abs(weight) > 1e-3]


def _make_collinearity_error(name: str, other_names: Sequence[str]) -> InputError:
    others = " and ".join(f"'{other}'" for other in other_names) or "the groups"
    return InputError(
        f"The term '{name}' is collinear with {others}, so their effects are not identifiable. "
        "Remove one."
    )


class _DesignBuilder:
    def __init__(
        self, factors: Mapping[Factor, EncodedFactor], trials: Trials, groups: Groups
    ) -> None:
        self._factors = factors
        self._groups = groups
        self._first_rows = find_first_rows(trials)
        self._row_count = len(trials.subject)
        self.within_columns: dict[str, list[Component]] = {}

    def _is_group(self, factors: Product) -> bool:
        return [factor.name for factor in factors] == [self._groups.variable]

    def _validate_marginality(self, products: Sequence[Product]) -> None:
        for factors in (factors for factors in products if len(factors) > 1):
            for subset in combinations(factors, len(factors) - 1):
                if set(subset) not in map(set, products) and not self._is_group(subset):
                    names = [factor.name for factor in factors]
                    missing = ":".join(factor.name for factor in subset)
                    raise InputError(
                        f"'{':'.join(names)}' needs '{missing}' too; write '{'*'.join(names)}'."
                    )

    def _make_term(self, components: Sequence[Component]) -> Term:
        within = [component for component in components if component.is_within]
        within_key = ":".join(sorted(component.name for component in within)) or None
        if within_key:
            self.within_columns[within_key] = within
        between = np.ones(len(self._first_rows))
        for component in components:
            if not component.is_within:
                between *= component.values[self._first_rows]
        names = tuple(component.name for component in components)
        unit = 1 / prod(component.sd for component in components)
        versus = ":".join(component.versus for component in components if component.versus)
        has_subject_mean = any(component.source for component in components)
        return Term(":".join(names), names, between, within_key, unit, versus, has_subject_mean)

    def compute_within_column(self, key: str) -> Floats:
        return np.prod([component.values for component in self.within_columns[key]], axis=0)

    def _validate_within_columns(self, terms: Sequence[Term]) -> None:
        columns: dict[str, Floats] = {}
        for key in dict.fromkeys(term.within for term in terms if term.within):
            column = self.compute_within_column(key)
            others = _find_collinear(column, columns, np.ones((self._row_count, 1)))
            if others is not None:
                raise _make_collinearity_error(key, others)
            columns[key] = column

    def _drop_redundant_means(self, terms: Sequence[Term]) -> list[Term]:
        """Drop subject means that other terms determine. A collinear explicit term is an error."""
        indices = self._groups.indices
        kept: dict[str | None, dict[str, Floats]] = {}
        for term in sorted(terms, key=lambda term: term.has_subject_mean):
            intercepts = np.eye(indices.max() + 1)[indices]
            if term.within:
                intercepts = intercepts[:, :0]
            columns = kept.setdefault(term.within, {})
            others = _find_collinear(term.between, columns, intercepts)
            if others is None:
                columns[term.name] = term.between
            elif not term.has_subject_mean:
                raise _make_collinearity_error(term.name, others)
        return [term for term in terms if term.name in kept[term.within]]

    def expand_formula(self, products: Sequence[Product]) -> list[Term]:
        self._validate_marginality(products)
        terms = []
        for factors in (factors for factors in products if not self._is_group(factors)):
            encoded = [self._factors[factor] for factor in factors]
            for components in product(*(x.columns + x.subject_means for x in encoded)):
                terms.append(self._make_term(components))
                self._validate_size(terms)
        self._validate_within_columns(terms)
        return self._drop_redundant_means(terms)

    def _validate_size(self, terms: Sequence[Term]) -> None:
        explicit_count = sum(not term.has_subject_mean for term in terms)
        within_count = len({term.within for term in terms if term.within})
        for count, limit, kind in (
            (explicit_count, MAX_TERMS, "columns"),
            (within_count, MAX_WITHIN_COLUMNS, "within-subject columns"),
        ):
            if count > limit:
                raise InputError(
                    f"Term '{terms[-1].name}' expands the formula to {count} {kind}; "
                    f"the maximum is {limit}."
                )


def build_predictors(
    formulas: Formulas,
    parameters: Collection[str],
    factors: Mapping[Factor, EncodedFactor],
    frame: pd.DataFrame,
    trials: Trials,
    groups: Groups,
    session_variable: str | None,
) -> Predictors:
    """Build the design of `formulas`. `frame` has the variables, with a row for each trial.

    Any of `parameters` without a formula gets every term of the others. Parameters trade off, so
    an effect on one that is held constant would appear as an effect on another.
    """
    builder = _DesignBuilder(factors, trials, groups)
    expanded = {name: builder.expand_formula(products) for name, products in formulas.items()}
    if needs_adjustment(formulas, parameters):
        merged = merge_formulas(formulas)
        try:
            expanded[DEFAULT_FORMULA] = builder.expand_formula(merged)
        except InputError as error:
            names = ", ".join(name for name in parameters if name not in formulas)
            raise InputError(
                f"Parameters without a formula ({names}) get all the terms of the others, which "
                f"cannot be combined. Append their terms as '; ~ TERMS'. {error}"
            ) from None
        formulas = formulas | {DEFAULT_FORMULA: merged}

    terms = {}
    conditions = {}
    for name, products in formulas.items():
        used_factors = dict.fromkeys(factor for product in products for factor in product)
        finder = LevelFinder([factors[x] for x in used_factors], frame, trials, groups)
        terms[name] = tuple(
            term._replace(contrast=finder.find_contrast(term.component_names))
            for term in expanded[name]
        )
        conditions[name] = tuple(finder.list_conditions(builder.within_columns))
    within = {key: builder.compute_within_column(key) for key in builder.within_columns}
    return Predictors(terms, conditions, within, session_variable)
