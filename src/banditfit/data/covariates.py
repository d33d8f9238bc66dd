"""Reading a formula's variables from the table of trials and from the table of `--covariates`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.conditions import is_filtered
from banditfit.data.dataset import Dataset, read_dataset
from banditfit.data.formula.extremes import find_extreme_value, is_missing_code
from banditfit.data.io.sources import Source, read_covariate_table
from banditfit.data.lint.findings import raise_findings
from banditfit.data.lint.subjects import find_mistyped_levels
from banditfit.data.messages import format_list
from banditfit.data.names import find_columns
from banditfit.data.options import Reading
from banditfit.data.predictors import Predictors
from banditfit.data.table import Column
from banditfit.data.trials import MISSED, Needs, Trials
from banditfit.support.errors import InputError, format_suggestion
from banditfit.support.option_style import format_option_name, format_options

if TYPE_CHECKING:
    from banditfit.data.formula.encoding import EncodedFactor
    from banditfit.data.formula.parsing import Formulas

_CATEGORICAL_ROLES = ("group", "session", "context")  # numbers in these columns are labels


class _SourceColumn(NamedTuple):
    column: Column  # a cell for each trial, in the order of `Dataset.trials`
    is_covariate: bool


def _find_column(name: str, dataset: Dataset) -> _SourceColumn:
    join = dataset.join
    option = format_option_name("formula")
    if join and join.has_column(name):
        column = join.get_column(name, dataset.table, option)
        return _SourceColumn(column.select_rows(dataset.order), True)
    if dataset.has_column(name):
        return _SourceColumn(dataset.get_column(name, option), False)
    if name in _CATEGORICAL_ROLES and name in dataset.column_indices:
        column = dataset.table.get_column(dataset.column_indices[name])
        return _SourceColumn(column.select_rows(dataset.order), False)
    known_names = filter(None, [*dataset.table.header, *(join.covariates.header if join else ())])
    raise InputError(
        f"There is no column '{name}' for {option}; {format_suggestion(name, known_names)}"
    )


def _parse_variable(source: _SourceColumn, is_categorical: bool) -> pd.Series:
    column = source.column
    is_blank = cells.flag_blanks(column)
    if is_blank.all():
        return pd.Series(np.full(len(is_blank), np.nan))
    # A number with spaces between its thousands is refused, and not taken for a label.
    unspaced = column._replace(texts=np.array(["".join(x.split()) for x in column.texts], object))
    if not is_categorical and np.isfinite(cells.coerce_numbers(unspaced))[~is_blank].mean() > 0.5:
        return pd.Series(cells.parse_numbers(column))
    codes, labels = cells.encode_labels(column, is_optional=True)
    categories = pd.Categorical.from_codes(np.where(is_blank, -1, codes), labels)
    return pd.Series(categories).cat.remove_unused_categories()


def _fill_variable(values: pd.Series, column: Column, trials: Trials) -> pd.Series:
    """Fill the blanks of missed trials, and of a subject's constant that only one row states."""
    by_subject = values.groupby(trials.subject)
    filled = by_subject.ffill().groupby(trials.subject).bfill()
    is_missing = filled.isna().to_numpy()
    if by_subject.nunique().max() > 1:
        is_missing = is_missing | (values.isna().to_numpy() & (trials.choice != MISSED))
    if is_missing.any():
        ids = [f"'{trials.ids[index]}'" for index in np.unique(trials.subject[is_missing])]
        problem = (
            f"leaves subject {format_list(ids)} without a value. "
            f"Fill it in, or exclude them with {format_option_name('where')}."
        )
        raise InputError(column.format_cell_error(int(is_missing.argmax()), problem))
    return filled


def _validate_extremes(
    encoded: EncodedFactor, name: str, source: _SourceColumn, values: pd.Series, dataset: Dataset
) -> None:
    """Stop at an extreme value of the variable `name`, unless the factor's transform removes it."""
    if encoded.factor.is_unchecked or encoded.is_categorical or values.dtype == "category":
        return
    trials = dataset.trials
    rows = np.arange(len(values))
    if not any(component.is_within for component in encoded.columns):
        rows = np.unique(trials.subject, return_index=True)[1]
    extreme = find_extreme_value(values.to_numpy()[rows])
    if extreme is None:
        return
    persists = any(find_extreme_value(x.raw[rows]) is not None for x in encoded.columns)
    if not (persists or is_missing_code(extreme)):
        return

    is_extreme = cells.coerce_numbers(source.column) == extreme
    ids = [trials.ids[index] for index in np.unique(trials.subject[is_extreme])]
    subject_column = dataset.table.header[dataset.column_indices["subject"]]
    exclusion = format_options(where=f"{subject_column}!={','.join(ids)}")
    factor = encoded.factor.name
    if factor == name and not name.isidentifier():
        factor = f"`{name}`"
    quartiles = np.quantile(values.to_numpy()[rows], [0.25, 0.75])
    problem = (
        f"{'in the covariates ' if source.is_covariate else ''}is far from the other values "
        f"(quartiles {quartiles[0]:g} and {quartiles[1]:g}), so it would dominate the effect. If "
        f"it is a missing-value code or a typo, correct it, or exclude it with {exclusion}. If it "
        f"is real, transform the column, as with log(), or write unchecked({factor}) in --formula."
    )
    raise InputError(source.column.format_cell_error(int(is_extreme.argmax()), problem))


def _find_role_variable(
    role: str, variables: Sequence[str], dataset: Dataset, options: Reading
) -> str | None:
    """Return the formula's name for the column that has `role`, if it uses that column."""
    column_name = getattr(options, role)
    if role in dataset.column_indices:
        column_name = dataset.table.header[dataset.column_indices[role]]
    for name in variables if column_name else ():
        if find_columns([column_name], name) or (name == role and not dataset.has_column(name)):
            return name
    return None


def _read_predictors(
    formulas: Formulas,
    parameters: Collection[str],
    dataset: Dataset,
    options: Reading,
) -> Predictors:
    from banditfit.data.formula.design import build_predictors
    from banditfit.data.formula.encoding import encode_factor
    from banditfit.data.formula.levels import Groups
    from banditfit.data.formula.parsing import list_factors, list_variables

    trials = dataset.trials
    variables = list_variables(formulas)
    roles = {x: _find_role_variable(x, variables, dataset, options) for x in _CATEGORICAL_ROLES}
    sources = {name: _find_column(name, dataset) for name in variables}
    frame = pd.DataFrame(index=pd.RangeIndex(len(trials.subject)))
    for name, source in sources.items():
        values = _parse_variable(source, is_categorical=name in roles.values())
        frame[name] = _fill_variable(values, source.column, trials)
        if frame[name].dtype == "category":
            raise_findings(list(find_mistyped_levels(source.column, trials.subject, options)))

    factors = {}
    for factor in list_factors(formulas):
        is_session = factor.variables == (roles["session"],)
        factors[factor] = encode_factor(factor, frame, trials, is_session)
        for name in factor.variables:
            _validate_extremes(factors[factor], name, sources[name], frame[name], dataset)
    group_indices = pd.factorize(np.array(dataset.groups or [""] * len(trials.ids)))[0]
    groups = Groups(roles["group"], group_indices)
    return build_predictors(formulas, parameters, factors, frame, trials, groups, roles["session"])


def read_with_covariates(
    source: Source,
    options: Reading,
    needs: Needs,
    used_columns: Sequence[str],
    formula: str | None,
    covariate_source: Source | None,
    parameters: Collection[str] = (),
    should_compare_readings: bool = False,
) -> Dataset:
    """Return `read_dataset`'s result, with the predictors of `formula` for these `parameters`."""
    formulas: Formulas = {}
    if formula:
        from banditfit.data.formula import parsing  # Formulaic is slow to import

        formulas = parsing.parse_formulas(formula)
        used_columns = [*used_columns, *parsing.list_variables(formulas)]

    covariates = None
    if covariate_source is not None:
        covariates = read_covariate_table(covariate_source, options)
        has_groups = bool(find_columns(covariates.header, options.group or ""))
        has_filter = any(is_filtered(options.where, name) for name in covariates.header)
        if not (formulas or has_groups or has_filter):
            example = format_options(formula="~ age")
            raise InputError(f"Say what the covariates predict, as in {example}.")
    dataset = read_dataset(
        source, options, needs, used_columns, covariates, should_compare_readings
    )
    if not formulas:
        return dataset
    predictors = _read_predictors(formulas, parameters, dataset, options)
    return replace(dataset, trials=replace(dataset.trials, predictors=predictors))
