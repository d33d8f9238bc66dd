"""The types of the JSON records: everything that is needed to report or repeat an analysis.

They describe the current format. A record of an earlier one lacks some keys, so code that also
runs on loaded results reads those with `get`.
"""

from collections.abc import Mapping
from typing import Literal, TypedDict

FORMAT_VERSION = 3  # a record of format 1 does not state its version


class SourceRecord(TypedDict):
    name: str
    sha256: str


class ExclusionRecord(TypedDict):
    condition: str
    row_count: int
    total_row_count: int
    subject_ids: list[str]


class UnscoredRecord(TypedDict):
    missed_trials: int
    are_timeouts_scored: bool  # whether missed trials enter the likelihood after all
    forced_choices: int
    subjects_without_choices: int


class SoftwareRecord(TypedDict):
    commit: str | None
    python: str
    platform: str
    packages: dict[str, str]


class DataRecord(TypedDict):
    """The part that every command records."""

    format: int
    sources: list[SourceRecord]
    subjects: int
    choices: int
    exclusions: ExclusionRecord | None
    unscored: UnscoredRecord
    choices_without_outcome: int
    data: list[str]  # the summary of how the table was read
    warnings: list[str]
    options: dict[str, object]
    software: SoftwareRecord


class ParameterRecord(TypedDict):
    bounds: list[float]
    prior: str


class PopulationRecord(TypedDict):
    link: str
    mu: str
    sigma: str
    effect: str
    estimate: Literal["mean", "median"]  # of a subject's posterior


class TermRecord(TypedDict):
    name: str
    versus: str
    is_within: bool
    is_subject_mean: bool


class GuessingRecord(TypedDict):
    mu: str  # the prior on each group's log odds
    effect: str
    terms: list[TermRecord]
    subject_count: int  # of those who are classed as guessing


class SamplerRecord(TypedDict):
    kind: str
    form: str
    chains: int
    warmup: int
    draws: int
    target_accept: float
    step_size: float
    max_tree_depth: int
    retries: int
    attempts: int


class ModelRecord(TypedDict):
    """A model as it was fitted. `populations`, `groups` and `terms` need a hierarchical fit."""

    model: str
    method: str
    source: str
    equations: list[str]
    reward_scale: float
    own_units: bool
    initial_value: float | str
    initial_value_reason: str
    initial_value_margin: float | None
    resets: list[str]  # "session" and "block", where each reinitialises the state
    separate_contexts: bool
    parameters: dict[str, ParameterRecord]
    populations: dict[str, PopulationRecord]
    guessing: GuessingRecord | None
    groups: list[str]
    assumptions: list[str]
    formula: str | None
    terms: dict[str, list[TermRecord]]  # by parameter
    sampler: SamplerRecord | None
    diagnostics: dict[str, float] | None


class FittedModelRecord(ModelRecord):
    converged: bool
    verdict: str
    checks: str  # how the predictive checks were simulated
    check_count: int
    failed_checks: list[str]
    flagged_subjects: int
    flag_counts: dict[str, int]


class CommandRecord(DataRecord):
    formula_omitted_from: list[str]  # the results that were computed without the formula


class FitRecord(CommandRecord, FittedModelRecord):
    pass


class ComparisonRecord(CommandRecord):
    method: str
    evidence: bool
    failures: list[str]
    fits: list[FittedModelRecord]


class RecoveryRecord(CommandRecord):
    method: str
    repeats: int
    payoffs: str
    failures: list[str]
    fits: list[ModelRecord]


def has_converged(record: Mapping[str, object]) -> bool:
    return bool(record.get("converged", not record.get("failures")))
