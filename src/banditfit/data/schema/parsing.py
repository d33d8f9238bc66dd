"""Interpreting a table by its column roles. Lint, and not this, judges whether that is right."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.messages import quote_names
from banditfit.data.names import find_columns
from banditfit.data.options import Reading
from banditfit.data.roles import ROLES, RoleNames, select_role
from banditfit.data.schema.arms import Choices, read_labelled_choices
from banditfit.data.schema.assignment import (
    Roles,
    add_subject_column,
    assign_roles,
    list_subject_columns,
    sort_roles,
)
from banditfit.data.schema.covariate_join import CovariateJoin, join_covariates
from banditfit.data.schema.episodes import (
    Episodes,
    Timeline,
    find_trial_counter,
    read_episodes,
    read_timeline,
)
from banditfit.data.schema.groups import SubjectGroups, read_groups
from banditfit.data.schema.model_columns import locate_model_columns, read_model_columns
from banditfit.data.schema.offers import find_offer_columns, read_offered_choices
from banditfit.data.schema.option_sets import find_option_sets
from banditfit.data.schema.outcomes import TrialOutcomes, read_outcomes
from banditfit.data.schema.response_times import read_response_times
from banditfit.data.schema.responses import flag_choices, read_go_choices
from banditfit.data.schema.rows import select_trial_rows
from banditfit.data.table import BoolMask, Column, Table
from banditfit.data.trials import Integers, Needs
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name

MAX_ROWS_TIMES_ARMS = 50_000_000
# A column is a measurement, and not a label, if its first rows have more distinct values.
_LABEL_SAMPLE_SIZE = 1_000
_MAX_LABEL_COUNT = 400
_SPARSE_ROLES = ("forced", "forgone")  # some files may lack these columns


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """The interpretation of `table`. Arrays and columns are in the order of its rows."""

    table: Table  # the rows that are trials
    roles: Roles  # including the model's columns
    columns: dict[str, Column]  # by role
    unused_indices: list[int]
    label_columns: list[Column]  # the unused ones with few values, on `choice_rows` only
    choice_rows: Integers  # the rows with a choice, in time order
    choices: Choices
    outcomes: TrialOutcomes
    episodes: Episodes
    timeline: Timeline
    extra_columns: dict[str, np.ndarray]  # those of `Trials.columns` that are not amounts
    groups: SubjectGroups | None
    join: CovariateJoin | None
    notes: list[str]


def get_role_names(options: Reading) -> RoleNames:
    names = {role: getattr(options, role) for role in ROLES}
    return names | {"rt": options.rt or options.columns.get("rt")}


def _get_columns(table: Table, indices: Mapping[str, int]) -> dict[str, Column]:
    for role, index in indices.items():
        if index in table.absent_columns and role not in _SPARSE_ROLES:
            location = table.absent_columns[index]
            raise InputError(f"{location} has no column '{table.header[index]}'.")
    return {role: table.get_validated_column(index) for role, index in indices.items()}


def _select_label_columns(
    table: Table, used_indices: Collection[int], rows: Integers
) -> dict[int, Column]:
    sample = table.cells.iloc[rows[:_LABEL_SAMPLE_SIZE]]
    return {
        index: table.get_column(index).select_rows(rows)
        for index, name in enumerate(table.header)
        if name
        and index not in used_indices
        and sample.iloc[:, index].astype(str).nunique() <= _MAX_LABEL_COUNT
    }


def _infer_offer_columns(
    choice: Column, candidates: Mapping[int, Column], rows: Integers, episodes: Episodes
) -> list[int]:
    """Return the columns that list the options, unless each episode has just those anyway."""
    choice = choice.select_rows(rows)
    indices = find_offer_columns(choice, candidates)
    if not indices:
        return []
    label = pd.factorize(cells.normalise_labels(choice))[0][choice.codes]
    sets = find_option_sets(label, episodes.subject[rows], episodes.label_episodes()[rows])
    return [] if sets and sets.sizes.max() <= len(indices) else indices


def _read_choices(
    columns: Mapping[str, Column],
    has_choice: BoolMask,
    episodes: Episodes,
    options: Reading,
    needs: Needs,
) -> Choices:
    column = columns["choice"]
    if offers := select_role(columns, "offered"):
        choices = read_offered_choices(column, has_choice, offers, episodes.label_blocks(), options)
    elif options.positions:
        raise InputError(
            f"{format_option_name('positions')} needs {format_option_name('offered')}."
        )
    elif needs.go or options.go:
        choices = read_go_choices(column, has_choice, options.go)
    else:
        declared = options.arms or needs.arms
        choices = read_labelled_choices(column, has_choice, episodes, declared, options.missing)
    arm_count = len(choices.arms)
    if needs.arms not in (None, arm_count):
        raise InputError(f"The model needs {needs.arms} arms, but the table has {arm_count}.")
    if len(has_choice) * arm_count > MAX_ROWS_TIMES_ARMS:
        raise InputError(f"The limit is {MAX_ROWS_TIMES_ARMS:,} rows × arms.")
    return choices


def _read_response_columns(
    columns: Mapping[str, Column],
    choices: Choices,
    episodes: Episodes,
    options: Reading,
    is_go_task: bool,
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return whichever of `offered`, `forced`, `rt` and `deadline` apply, and summary lines."""
    has_choice = choices.choice >= 0
    arrays: dict[str, np.ndarray] = {}
    if choices.offered is not None:
        arrays["offered"] = choices.offered
    if "forced" in columns:
        arrays["forced"] = cells.parse_booleans(columns["forced"]) & has_choice
    if "rt" not in columns:
        return arrays, []
    is_timed = choices.choice == 0 if is_go_task else has_choice
    is_forced = arrays.get("forced", np.zeros_like(has_choice))
    times = read_response_times(columns["rt"], is_timed, is_forced, episodes.subject, options)
    arrays["rt"] = times.seconds
    if times.is_excluded.any():
        arrays["forced"] = is_forced | times.is_excluded
    if options.deadline:
        arrays["deadline"] = np.full(len(has_choice), options.deadline)
    return arrays, [times.summary_line]


def parse_table(
    table: Table,
    options: Reading,
    needs: Needs,
    used_names: Sequence[str],
    covariates: Table | None,
) -> ParsedTable:
    """Interpret `table`, or raise an `InputError` that names the cell which prevents it."""
    role_names = dict(get_role_names(options))
    group_name = options.group or ""
    has_covariate_groups = bool(covariates and find_columns(covariates.header, group_name))
    if has_covariate_groups:
        role_names["group"] = None
    used_names = [*used_names, *list_subject_columns(table.header, options.subject)]
    table = add_subject_column(table, options.subject)
    model_indices = locate_model_columns(table.header, needs, options.columns)
    roles = assign_roles(table, role_names, needs, model_indices.values())
    table = select_trial_rows(table, roles, options.where, covariates)
    columns = _get_columns(table, roles)

    is_go_task = needs.go or bool(options.go)
    outcome_column = columns.get("reward") or columns["paying_option"]
    has_choice, notes = flag_choices(columns["choice"], outcome_column, options, is_go_task)
    episodes = read_episodes(columns, has_choice)
    used_indices = {*roles.values(), *model_indices.values()}
    if options.trial is None and "trial" not in roles:
        index = find_trial_counter(table, used_indices, episodes)
        if index is not None:
            roles["trial"] = index
            columns["trial"] = table.get_column(index)
            used_indices.add(index)
    timeline = read_timeline(table, columns, episodes, options)

    choice_rows = timeline.order[has_choice[timeline.order]]
    used_indices.update(index for x in used_names for index in find_columns(table.header, x))
    label_columns = _select_label_columns(table, used_indices, choice_rows)
    if options.offered is None and "offered" not in roles:
        indices = _infer_offer_columns(columns["choice"], label_columns, choice_rows, episodes)
        for number, index in enumerate(indices, 1):
            roles[f"offered_{number}"] = index
            columns[f"offered_{number}"] = table.get_column(index)
            used_indices.add(index)
            del label_columns[index]
        if indices:
            names = quote_names(table.header[index] for index in indices)
            notes.append(f"The choice is always one of {names}, so just those are on offer")

    choices = _read_choices(columns, has_choice, episodes, options, needs)
    outcomes = read_outcomes(table, columns, choices, episodes, timeline.order, options)
    extra_columns, lines = _read_response_columns(columns, choices, episodes, options, is_go_task)
    model_columns = _get_columns(table, model_indices)
    extra_columns |= read_model_columns(model_columns, needs, has_choice, options.missing)
    if outcomes.paying_option is not None:
        extra_columns["paying_option"] = outcomes.paying_option
    if episodes.sessions:
        extra_columns["session"] = episodes.session

    join = None
    group_column = columns.get("group")
    if covariates:
        join = join_covariates(table, roles, covariates)
        join.validate_coverage()
        if has_covariate_groups:
            group_column = join.get_column(group_name, table, format_option_name("group"))
    return ParsedTable(
        table=table,
        roles=sort_roles(roles) | model_indices,
        columns=columns,
        unused_indices=[i for i, name in enumerate(table.header) if name and i not in used_indices],
        label_columns=list(label_columns.values()),
        choice_rows=choice_rows,
        choices=choices,
        outcomes=outcomes,
        episodes=episodes,
        timeline=timeline,
        extra_columns=extra_columns,
        groups=read_groups(group_column, episodes.subject, episodes.ids) if group_column else None,
        join=join,
        notes=[*notes, *filter(None, [choices.note]), *outcomes.notes, *lines],
    )
