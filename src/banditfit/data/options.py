"""How to read a table: the same names on the command line, in Python and in the config."""

import contextlib
import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from banditfit.data.trials import MAX_ARMS
from banditfit.support.errors import InputError
from banditfit.support.schema import Number, Section, as_list, declare_option


def split_commas(value: object) -> list[object]:
    """Return `value` as a list. The command line writes one as `a,b`."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else as_list(value)


def parse_assignments(value: object) -> object:
    """Return `value` as a mapping. The command line writes one as `a=x; b=y`."""
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in value.split(";") if part.strip()]
    if not all(sign for _, sign, _ in pairs):
        raise InputError(f"'{value}' must look like NAME=VALUE; NAME=VALUE.")
    return {name.strip(): text.strip() for name, _, text in pairs}


def _parse_arms(value: object) -> int | list[str] | None:
    if value is None:
        return None
    labels = [str(label) for label in split_commas(value)]
    count = int(labels[0]) if len(labels) == 1 and labels[0].isdecimal() else len(set(labels))
    if not 2 <= count <= MAX_ARMS or len(set(labels)) < len(labels):
        raise InputError(f"it must be a count from 2 to {MAX_ARMS}, or that many different labels.")
    return count if len(labels) == 1 else labels


def _parse_initial_value(value: object) -> float | str | None:
    if value is None or value in ("midpoint", "fit"):
        return value and str(value)
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(str(value))):
            return number
    raise InputError(f"it must be a finite number, midpoint or fit, but is {value!r}.")


def _join_names(value: object) -> object:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


RewardCoding = Literal["outcome", "negated", "cumulative", "previous"]
AcceptedFinding = Literal["copies", "similar_ids", "similar_groups"]
ColumnNames = Annotated[str | None, BeforeValidator(_join_names)]


class Reading(Section):
    """How to read the table. Columns are found by their usual names; 'none' turns one off."""

    subject: ColumnNames = declare_option(
        None,
        "COLUMNS",
        "who chose, as in id or id,condition; 'file' for each file's or sheet's name",
    )
    choice: str | None = declare_option(None, "COLUMN", "the arm chosen")
    reward: str | None = declare_option(None, "COLUMN", "the outcome")
    context: ColumnNames = declare_option(None, "COLUMNS", "each context has values of its own")
    block: ColumnNames = declare_option(
        None, "COLUMNS", "values start afresh in each block, as in day,run"
    )
    session: str | None = declare_option(None, "COLUMN", "values start afresh in each session")
    trial: str | None = declare_option(
        None, "COLUMN", "the order of the trials (default: the rows')"
    )
    group: str | None = declare_option(
        None, "COLUMN", "compare these groups in one hierarchical model"
    )
    offered: ColumnNames = declare_option(None, "COLUMNS", "the options on offer, as in left,right")
    positions: Annotated[list[str], BeforeValidator(split_commas)] = declare_option(
        [], "A,B,..", "the choice that selects each column of offered, as in f,j"
    )
    forced: str | None = declare_option(
        None, "COLUMN", "1 where a choice teaches but is not scored"
    )
    forgone: str | None = declare_option(
        None, "COLUMN", "the other option's outcome, where it was shown"
    )
    loss: str | None = declare_option(
        None, "COLUMN", "a loss, with either sign, to take from the reward"
    )
    paying_option: str | None = declare_option(
        None, "COLUMN", "the option that carried the outcome; the others carried nothing"
    )
    magnitudes: ColumnNames = declare_option(
        None, "COLUMNS", "the amount shown on each arm before the choice, in the arms' order"
    )
    rt: str | None = declare_option(None, "COLUMN", "response times, for a model that has them")
    rt_unit: Literal["s", "ms"] | None = declare_option(
        None, "UNIT", "s or ms (default: inferred from the times, if they leave no doubt)"
    )
    deadline: Annotated[Number, Field(gt=0)] | None = declare_option(
        None, "SECONDS", "the time after which a trial counted as missed"
    )
    rt_range: Annotated[list[Number], BeforeValidator(split_commas)] = declare_option(
        [], "LOW,HIGH", "in seconds; a choice with another time, or none, teaches but is not scored"
    )
    columns: Annotated[dict[str, str], BeforeValidator(parse_assignments)] = declare_option(
        {}, "TEXT", "the columns that a model needs, as in 'state=planet; choice2=alien'"
    )
    where: str | None = declare_option(
        None, "TEXT", "keep these rows, as in 'phase=test; block!=0,9; file!=*tutorial*'"
    )
    wide: bool = declare_option(
        False, "", "a row for each subject; choice, reward and loss name stems, as in Choice_1"
    )
    go: str | None = declare_option(
        None, "LABEL", "the response in a go/no-go task (default: go, or 1)"
    )
    arms: Annotated[int | list[str] | None, BeforeValidator(_parse_arms)] = declare_option(
        None, "N|A,B,..", "the number of arms, or their labels (default: those chosen)"
    )
    missing: Annotated[list[str], BeforeValidator(split_commas)] = declare_option(
        [], "CODES", "choices that mark a missed trial, as in --missing=-1,99"
    )
    reward_values: Annotated[dict[str, str], BeforeValidator(parse_assignments)] = declare_option(
        {}, "TEXT", "what words or codes among the rewards mean, as in 'win=1; nothing=0; 999=NA'"
    )
    reward_coding: Annotated[list[RewardCoding], BeforeValidator(split_commas)] = declare_option(
        [],
        "CODING",
        "the reward column is the trial's own outcome, is negated (higher is worse), is "
        "cumulative, or is that of the previous trial",
    )
    accept: Annotated[list[AcceptedFinding], BeforeValidator(split_commas)] = declare_option(
        [], "FINDINGS", "fit despite these findings: copies, similar_ids or similar_groups"
    )
    initial_value: Annotated[float | str | None, PlainValidator(_parse_initial_value)] = (
        declare_option(
            None,
            "X",
            "in the table's units; or midpoint, of each subject's rewards; or fit "
            "(default: whichever of 0 and midpoint fits the choices better)",
        )
    )
    reward_scale: Annotated[Number, Field(gt=0)] | None = declare_option(
        None, "X", "in the table's units (default: the mean size of the nonzero rewards)"
    )

    @model_validator(mode="after")
    def _validate_rt_range(self) -> Self:
        limits = self.rt_range
        if limits and not (len(limits) == 2 and 0 <= limits[0] < limits[1]):
            raise InputError("rt_range must be two increasing times in seconds, as in 0.15,5.")
        if limits and self.deadline and limits[1] > self.deadline:
            raise InputError(f"rt_range must end by the deadline of {self.deadline:g} s.")
        return self
