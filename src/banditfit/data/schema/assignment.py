"""Resolving each role to a column: the one that the user named, or one with a usual name."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.io.sheet import is_headerless
from banditfit.data.keys import combine_keys, is_function_of
from banditfit.data.messages import format_list
from banditfit.data.names import find_columns, locate_column, normalise_name
from banditfit.data.roles import (
    FALLBACK_NAMES,
    FILE_COLUMN,
    FILE_ID_COLUMN,
    GAIN_NAMES,
    ROLES,
    USUAL_NAMES,
    RoleNames,
    is_disabled,
    select_role,
)
from banditfit.data.table import Table
from banditfit.data.trials import Needs
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

type Roles = dict[str, int]
"""Each role's column index. Several columns have the keys `block_1`, `block_2` and so on."""

_MULTI_COLUMN_ROLES = ("context", "block", "offered", "magnitudes")
# A column that is constant within subjects is not given these roles by its name.
_TRIAL_LEVEL_ROLES = ("loss", "forgone", "trial", "paying_option", "rt")
_MIN_ROWS_PER_SUBJECT = 10  # on average, to establish that a column is constant within subjects


def list_subject_columns(header: Sequence[str], name: str | None) -> list[str]:
    """Return the names in `name` if it lists several columns, and otherwise none."""
    if not name or "," not in name or name in header:
        return []
    return [part.strip() for part in name.split(",")]


def add_subject_column(table: Table, name: str | None) -> Table:
    """If `name` lists several columns, append a column called `name` that joins their cells."""
    names = list_subject_columns(table.header, name)
    if not name or not names:
        return table
    columns = [table.get_named_column(x, format_option_name("subject")) for x in names]
    codes = combine_keys(*(column.codes for column in columns))
    first_rows = np.unique(codes, return_index=True)[1]
    texts = [cells.get_texts(column)[first_rows] for column in columns]
    keys = list(zip(*texts, strict=True))
    ids = ["_".join(key) if all(key) else "" for key in keys]
    if len(set(ids) - {""}) < len({key for key in keys if all(key)}):
        raise InputError(f"Joining {format_list(names)} with _ gives two subjects the same ID.")
    return table.append_column(name, np.array(ids, object)[codes])


def _locate_explicit_role(header: Sequence[str], role: str, name: str) -> Roles:
    option = format_option_name(role)
    if is_disabled(name):
        return {}
    if role not in _MULTI_COLUMN_ROLES or "," not in name or name in header:
        return {role: locate_column(header, name, option)}
    return {
        f"{role}_{number}": locate_column(header, part.strip(), option)
        for number, part in enumerate(name.split(","), 1)
    }


def _is_subject_level(table: Table, index: int, role: str, roles: Roles) -> bool:
    """Return whether a column is constant within subjects, and is not just blank, or no loss."""
    subject = np.zeros(len(table.cells), np.int64)
    if "subject" in roles:
        subject = table.get_column(roles["subject"]).codes
    if len(subject) < _MIN_ROWS_PER_SUBJECT * (subject.max() + 1):
        return False
    codes = pd.factorize(table.cells.iloc[:, index], use_na_sentinel=False)[0]
    if not is_function_of(codes, subject):
        return False
    empty_labels = {"", "0"} if role == "loss" else {""}
    return not set(cells.normalise_labels(table.get_column(index))) <= empty_labels


def _find_by_name(table: Table, role: str, roles: Roles, free_indices: Sequence[int]) -> int | None:
    name_tiers = [
        (normalise_name(role),) if USUAL_NAMES[role] else (),
        GAIN_NAMES if role == "reward" and "loss" in roles else (),
        USUAL_NAMES[role],
    ]
    for names in name_tiers:
        indices = [i for i in free_indices if normalise_name(table.header[i]) in names]
        if role in _TRIAL_LEVEL_ROLES or (len(indices) > 1 and role in ("choice", "reward")):
            varying = [i for i in indices if not _is_subject_level(table, i, role, roles)]
            indices = varying if role in _TRIAL_LEVEL_ROLES else varying or indices
        candidates = list(dict.fromkeys(table.header[index] for index in indices))
        if len(candidates) > 1:
            raise InputError(
                f"Both '{candidates[0]}' and '{candidates[1]}' could be the {role} column; "
                f"name one with {format_option_name(role)}."
            )
        if candidates:
            return locate_column(table.header, candidates[0], f"the {role}")
    return None


def _find_by_fallback_name(table: Table, role: str, free_indices: Sequence[int]) -> int | None:
    """Trial numbers are left to `find_trial_counter`, which validates them first."""
    names = FALLBACK_NAMES.get(role, ()) if role != "trial" else ()
    indices = [i for i in free_indices if normalise_name(table.header[i]) in names]
    return indices[0] if len(indices) == 1 else None


def _find_response_time(header: Sequence[str], choice_name: str) -> int | None:
    """PsychoPy and E-Prime name the time after the response: `pick.keys` and `pick.rt`."""
    component, dot, _ = choice_name.rpartition(".")
    indices = find_columns(header, f"{component}.rt") if dot else []
    return indices[0] if indices else None


def _describe_absent_role(header: Sequence[str], role: str) -> str:
    advice = f"name it with {format_option_name(role)}"
    if is_headerless(header):
        advice = f"there is no header, so give its number, as in {format_options(**{role: '1'})}"
    if role == "subject" and FILE_COLUMN in header:
        advice += f", or pass {format_options(subject='file')} if each file or sheet is one subject"
    elif role == "subject":
        advice += f", or pass {format_options(subject='none')} if this is one subject"
    elif role == "reward":
        loss_option = format_option_name("loss")
        advice += (
            f". If gains and losses are in two columns, also name the losses with {loss_option}"
        )
    names = format_list([name for name in header if name], 60)
    return f"There is no {role} column among {names}; {advice}."


def _complete_explicit_names(
    header: Sequence[str], role_names: RoleNames, needs: Needs
) -> dict[str, str]:
    names = {role: name for role, name in role_names.items() if name is not None}
    if names.get("subject") == FILE_COLUMN and FILE_ID_COLUMN in header:
        names["subject"] = FILE_ID_COLUMN
    if "rt" not in needs.numbers:
        names["rt"] = "none"
    if "magnitudes" in needs.numbers and "magnitudes" not in names:
        matches = [name for name in header if re.fullmatch(r"magnitudes?_\w+", name)]
        names["magnitudes"] = ",".join(matches) or "none"
    return names


def _validate_roles(header: Sequence[str], roles: Roles, is_single: bool, needs: Needs) -> None:
    required_roles = ["choice"]
    if "paying_option" not in roles:
        required_roles.append("reward")
    if not is_single:
        required_roles.append("subject")
    model_columns = {*needs.numbers, *needs.labels} - set(needs.optional)
    if "paying_option" in roles:
        model_columns.discard("forgone")
    required_roles += [role for role in ROLES if role in model_columns]
    for role in required_roles:
        if not select_role(roles, role):
            raise InputError(_describe_absent_role(header, role))


def assign_roles(
    table: Table, role_names: RoleNames, needs: Needs, reserved_indices: Collection[int]
) -> Roles:
    """A column that the user gave a role, or that is in `reserved_indices`, gets no other."""
    header = table.header
    explicit_names = _complete_explicit_names(header, role_names, needs)
    roles: Roles = {}
    for role, name in explicit_names.items():
        roles |= _locate_explicit_role(header, role, name)
    exclusive = pd.Series({key: i for key, i in roles.items() if not key.startswith("offered")})
    if exclusive.duplicated().any():
        index = exclusive[exclusive.duplicated()].iloc[0]
        keys = " and ".join(exclusive.index[exclusive == index])
        raise InputError(f"Column '{header[index]}' cannot have two roles: {keys}.")

    # The subject is needed to test other columns, and a loss changes the reward's usual names.
    for role in dict.fromkeys(["subject", "loss", *ROLES]):
        if role in explicit_names:
            continue
        used_indices = {*roles.values(), *reserved_indices}
        free_indices = [index for index in range(len(header)) if index not in used_indices]
        index = None
        if role == "rt" and "choice" in roles:
            index = _find_response_time(header, header[roles["choice"]])
        if index is None:
            index = _find_by_name(table, role, roles, free_indices)
        if index is None:
            index = _find_by_fallback_name(table, role, free_indices)
        if index is not None:
            roles[role] = index
    _validate_roles(header, roles, is_disabled(explicit_names.get("subject")), needs)
    return sort_roles(roles)


def sort_roles(roles: Roles) -> Roles:
    return dict(sorted(roles.items(), key=lambda item: ROLES.index(item[0].rstrip("_0123456789"))))
