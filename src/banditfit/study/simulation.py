"""Simulating the subjects of a cell, and reading their trials back."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats, Trials
from banditfit.models.agent import Agent
from banditfit.models.catalog import load_model
from banditfit.study.cell import Cell, create_rng
from banditfit.study.frames import FilePath
from banditfit.tasks.testbed import Testbed

type Ranges = Mapping[str, Sequence[float]]


def build_testbed(cell: Cell, reward_paths: str = "per_subject") -> Testbed:
    """Return the bandit task with the levels of `cell`."""
    return Testbed(*cell[:4], noisy=cell.reward == "noisy", shared_paths=reward_paths == "shared")


def stack_ranges(model: Agent, ranges: Ranges) -> Floats:
    """Return the lower and upper limits of the parameters of `model`, as (2, parameters)."""
    return np.array([ranges[name] for name in model.names]).T


def simulate_cell(
    cell_name: str, seed: int, model: str, subjects: int, true_ranges: Ranges, reward_paths: str
) -> pd.DataFrame:
    """Return a row per trial, with 1-based indices and a `NAME_true` column per parameter."""
    cell = Cell.parse(cell_name)
    agent = load_model(model)
    rng = create_rng(seed, cell, "simulate")
    low, high = stack_ranges(agent, true_ranges)
    truth = rng.uniform(low, high, (subjects, len(low)))
    trials = build_testbed(cell, reward_paths).simulate(agent, truth, rng)
    true_columns = {
        f"{name}_true": truth[trials.subject, index] for index, name in enumerate(agent.names)
    }
    return pd.DataFrame(trials.as_table() | true_columns)


def read_cell(source: FilePath | pd.DataFrame, cell: Cell) -> tuple[Trials, dict[str, np.ndarray]]:
    """Return the trials in `source`, and its `NAME_true` columns with one entry per subject."""
    is_table = isinstance(source, pd.DataFrame)
    table: pd.DataFrame = source if is_table else pd.read_parquet(source, use_threads=False)
    subject = table["subject"].to_numpy() - 1
    subject_numbers, first_rows = np.unique(subject + 1, return_index=True)
    trials = Trials(
        subject=subject,
        block=np.zeros_like(subject),
        context=table["context"].to_numpy() - 1,
        choice=table["choice"].to_numpy() - 1,
        reward=table["reward"].to_numpy(),
        arms=cell.arms,
        ids=tuple(map(str, subject_numbers)),
    )
    true_names = [name for name in table if name.endswith("_true")]
    return trials, {name: table[name].to_numpy()[first_rows] for name in true_names}
