"""The reader's three stages, and their result: the trials, and how they were read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from banditfit.data import cells
from banditfit.data.io.sources import Source, read_trial_table
from banditfit.data.lint import lint_table
from banditfit.data.names import find_columns
from banditfit.data.options import Reading
from banditfit.data.rewards import RewardUnits, compute_midpoints, compute_reward_units
from banditfit.data.roles import FILE_COLUMN, RoleMatcher
from banditfit.data.schema.covariate_join import CovariateJoin
from banditfit.data.schema.parsing import ParsedTable, get_role_names, parse_table
from banditfit.data.summary import summarise_reading
from banditfit.data.table import Column, Origin, Table
from banditfit.data.trials import Floats, Integers, Needs, Trials

_NO_NEEDS = Needs()


@dataclass(frozen=True)
class Dataset:
    """`trials` holds scaled rewards in time order: its row i is the table's row `order[i]`."""

    trials: Trials
    order: Integers
    units: RewardUnits
    arms: list[str]
    groups: list[str] | None  # a label for each subject
    sessions: list[str] | None  # the labels that `trials.columns["session"]` indexes
    table: Table  # the rows that are trials
    column_indices: dict[str, int]  # by role; several are `block_1`, `block_2` and so on
    join: CovariateJoin | None
    summary_lines: list[str]
    warnings: list[str]

    @property
    def origins(self) -> tuple[Origin, ...]:
        """The files that were read, or the data frame, each with its SHA-256."""
        return (*self.table.origins, *(self.join.covariates.origins if self.join else ()))

    def has_column(self, name: str) -> bool:
        return bool(find_columns(self.table.header, name))

    def get_column(self, name: str, purpose: str = "the fit") -> Column:
        """Return a column of the table, in the order of `trials`. `purpose` is for errors."""
        return self.table.get_named_column(name, purpose).select_rows(self.order)

    def get_texts(self, name: str, purpose: str = "the fit") -> np.ndarray:
        """Return a column's cells, in the order of `trials`; '' where blank or NA."""
        return cells.get_texts(self.get_column(name, purpose))

    def get_numbers(self, name: str, purpose: str = "the fit") -> Floats:
        """Return a column's numbers, in the order of `trials`; NaN where blank or NA."""
        return cells.parse_numbers(self.get_column(name, purpose))

    @cached_property
    def original(self) -> pd.DataFrame:
        """The input's trials in its own order, index and types, with a column for each role."""
        table = self.table
        columns = {
            role: table.cells.iloc[:, index].array
            if table.is_typed
            else cells.infer_values(table.get_column(index), is_id=role == "subject")
            for role, index in self.column_indices.items()
        }
        if table.parts is not None:
            columns[FILE_COLUMN] = table.parts
        return pd.DataFrame(columns, table.index)

    def get_column_name(self, role: str) -> str | None:
        """Return the name of the column with `role`, or that the model needs under that name."""
        index = self.column_indices.get(role)
        return None if index is None else self.table.header[index]

    @cached_property
    def input_frame(self) -> pd.DataFrame:
        """The rows of `original`, with every named column of the input under its own name."""
        table = self.table
        subject_index = self.column_indices.get("subject")
        columns = {
            name: table.cells.iloc[:, index].array
            if table.is_typed
            else cells.infer_values(table.get_column(index), is_id=index == subject_index)
            for index, name in enumerate(table.header)
            if name and table.header.index(name) == index
        }
        return pd.DataFrame(columns, table.index)

    @cached_property
    def subject_labels(self) -> pd.Index:
        """Each subject's ID in the input's own type, in the order of `trials.ids`."""
        if "subject" not in self.column_indices:
            return pd.Index(self.trials.ids, name="subject")
        first_rows = self.order[np.unique(self.trials.subject, return_index=True)[1]]
        return pd.Index(self.original["subject"].iloc[first_rows])


def _build_trials(parsed: ParsedTable, units: RewardUnits, options: Reading) -> Trials:
    order = parsed.timeline.order
    episodes = parsed.episodes
    amounts = {
        name: units.rescale_values(values) for name, values in parsed.outcomes.amounts.items()
    }
    columns = {name: values[order] for name, values in (parsed.extra_columns | amounts).items()}
    initial_value = options.initial_value
    trials = Trials(
        subject=episodes.subject[order],
        block=episodes.number_blocks(order),
        context=episodes.context[order],
        choice=parsed.choices.choice[order],
        reward=columns.pop("reward"),
        arms=len(parsed.choices.arms),
        ids=tuple(episodes.ids),
        initial_value=None,
        columns=columns,
        reward_scale=units.scale,
    )
    if isinstance(initial_value, float):
        return replace(trials, initial_value=float(units.rescale_values(initial_value)))
    if initial_value == "midpoint":
        return replace(trials, initial_value=compute_midpoints(trials))
    return trials


def read_dataset(
    source: Source,
    options: Reading,
    needs: Needs = _NO_NEEDS,
    used_names: Sequence[str] = (),
    covariates: Table | None = None,
    should_compare_readings: bool = False,
) -> Dataset:
    """Read `source`, or raise an `InputError` with the cause and its location.

    `used_names` are columns that the caller uses, as in a formula, so lint does not take them for
    an overlooked part of the design. `--where` and `--group` also see the `covariates`. With
    `should_compare_readings`, lint also tests whether another reading predicts the choices better.
    """
    table = read_trial_table(source, RoleMatcher(get_role_names(options)), options)
    parsed = parse_table(table, options, needs, used_names, covariates)
    lint_warnings = lint_table(parsed, options, needs, should_compare_readings)

    units = compute_reward_units(parsed.outcomes.amounts["reward"], options.reward_scale)
    trials = _build_trials(parsed, units, options)
    warnings = [*parsed.table.warnings, *parsed.episodes.warnings, *lint_warnings]
    if parsed.join:
        warnings += parsed.join.describe_unused_rows(parsed.table)
    return Dataset(
        trials=trials,
        order=parsed.timeline.order,
        units=units,
        arms=parsed.choices.arms,
        groups=parsed.groups.labels if parsed.groups else None,
        sessions=parsed.episodes.sessions,
        table=parsed.table,
        column_indices=parsed.roles,
        join=parsed.join,
        summary_lines=summarise_reading(parsed, trials),
        warnings=warnings,
    )
