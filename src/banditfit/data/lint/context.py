"""What a lint check sees: the parsed table, and its trials with a choice in time order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from banditfit.data.conditions import parse_conditions
from banditfit.data.keys import is_function_of
from banditfit.data.lint.sequence import ChoiceSequence
from banditfit.data.names import find_columns
from banditfit.data.options import Reading
from banditfit.data.roles import select_role
from banditfit.data.schema.parsing import ParsedTable
from banditfit.data.table import Column
from banditfit.data.trials import Needs


@dataclass(frozen=True, eq=False)
class LintContext:
    parsed: ParsedTable
    options: Reading
    needs: Needs

    @cached_property
    def sequence(self) -> ChoiceSequence:
        parsed = self.parsed
        rows = parsed.choice_rows
        offered = parsed.choices.offered
        is_forced = parsed.extra_columns.get("forced")
        return ChoiceSequence(
            rows=np.arange(len(rows)),
            subject=parsed.episodes.subject[rows],
            session=parsed.episodes.label_sessions()[rows],
            block=parsed.episodes.label_blocks()[rows],
            context=parsed.episodes.context[rows],
            choice=parsed.choices.choice[rows],
            reward=parsed.outcomes.amounts["reward"][rows],
            arm_count=len(parsed.choices.arms),
            offered=None if offered is None else offered[rows],
            is_scored=np.ones(len(rows), bool) if is_forced is None else ~is_forced[rows],
        )

    @cached_property
    def trial_level_columns(self) -> list[Column]:
        """The unused columns of labels that vary within subjects, on the rows of `sequence`."""
        subject = self.sequence.subject
        return [x for x in self.parsed.label_columns if not is_function_of(x.codes, subject)]

    @property
    def has_plain_reward(self) -> bool:
        """Whether the reward is one column's value, and the user has not confirmed its meaning."""
        columns = self.parsed.columns
        is_derived = "paying_option" in columns or self.parsed.outcomes.gross_reward is not None
        return not is_derived and "outcome" not in self.options.reward_coding

    def get_column(self, role: str) -> Column:
        """Return the column with `role`, on the rows of `sequence`."""
        return self.parsed.columns[role].select_rows(self.parsed.choice_rows)

    def is_selected(self, column_name: str) -> bool:
        """Return whether `--where` says which values of a column to keep, and not just to drop."""
        return any(
            condition.operator != "!=" and bool(find_columns([column_name], condition.column_name))
            for condition in parse_conditions(self.options.where)
        )

    def extend_role(self, role: str, *names: str) -> dict[str, str]:
        """Return the option that adds the columns `names` to those that have `role`."""
        current_names = [column.name for column in select_role(self.parsed.columns, role)]
        return {role: ",".join([*current_names, *names]) or "none"}

    def extend_where(self, condition: str) -> dict[str, str]:
        return {"where": "; ".join(filter(None, [self.options.where, condition]))}

    def extend_coding(self, coding: str) -> dict[str, str]:
        return {"reward_coding": ",".join([*self.options.reward_coding, coding])}

    def extend_reward_values(self, values: dict[str, str]) -> dict[str, str]:
        pairs = (self.options.reward_values | values).items()
        return {"reward_values": "; ".join(f"{label}={value}" for label, value in pairs)}


def accept_finding(options: Reading, name: str) -> dict[str, str]:
    """Return the option that accepts the finding `name`, as well as those already accepted."""
    return {"accept": ",".join([*options.accept, name])}
