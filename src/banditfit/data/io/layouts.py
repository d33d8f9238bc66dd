"""Recognising tables that do not have a row for each trial."""

from banditfit.data.io.sheet import (
    MAX_HEADER_ROW,
    Sheet,
    is_headerless,
    list_stems,
    split_numbered_name,
)
from banditfit.data.messages import format_list
from banditfit.data.roles import RoleMatcher
from banditfit.data.table import format_cell
from banditfit.support.errors import InputError
from banditfit.support.option_style import format_option_name, format_options

_MIN_MATRIX_WIDTH = 30  # columns of a table without a header, from which it may be wide


def _is_wide(sheet: Sheet, matcher: RoleMatcher) -> bool:
    if is_headerless(sheet.header):
        return len(sheet.header) >= _MIN_MATRIX_WIDTH and "choice" not in matcher.explicit_names
    stems = list_stems(sheet.header)
    other_names = [x for x in sheet.header if (split_numbered_name(x) or ("",))[0] not in stems]
    if not stems or "choice" in matcher.find_roles(other_names):
        return False
    has_choice_stem = "choice" in matcher.find_roles([*stems, *sheet.header])
    return has_choice_stem or 2 * len(other_names) < len(sheet.header)


def _is_transposed(sheet: Sheet, matcher: RoleMatcher) -> bool:
    if matcher.has_trial_columns(sheet.header) or not sheet.header:
        return False
    first_column = map(format_cell, sheet.cells.iloc[:MAX_HEADER_ROW, 0])
    return matcher.has_trial_columns([sheet.header[0], *first_column])


def validate_layout(sheet: Sheet, location: str, matcher: RoleMatcher) -> None:
    """Raise `InputError` if `sheet` has a column, and not a row, for each trial."""
    if _is_transposed(sheet, matcher):
        raise InputError(
            f"{location} is transposed: it has a row for each variable, and a column for each "
            "trial. Save it with a row for each trial: in Excel, with Paste Special > Transpose; "
            "in pandas, with read_csv(FILE, header=None, index_col=0).T."
        )
    if _is_wide(sheet, matcher):
        stems = list_stems(sheet.header)
        description = f"numbered columns of {format_list(stems)}" if stems else "no header"
        raise InputError(
            f"{location} has {len(sheet.cells):,} rows of {len(sheet.header):,} cells, and "
            f"{description}, so its layout may be wide. If each row is a subject and each column a "
            f"trial, pass {format_options(wide=True)}; otherwise name the choices' column with "
            f"{format_option_name('choice')}."
        )
