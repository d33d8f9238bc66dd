"""The memory layout of the trials, computed once in NumPy for the compiled loops.

Rows are sorted by episode, the span over which a state persists, and then by time. A loop
therefore holds one state at a time. Subjects are stored consecutively in whole chunks, so a
subject's cost does not depend on the others' lengths, and one compilation serves any trial count.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from banditfit.data.trials import MAX_ARMS, MISSED, Integers, Trials
from banditfit.models.agent import Agent, Shape
from banditfit.models.observations.choice import Softmax

CHUNK_LENGTH = 20
_MIN_CHUNK_COUNT = 512
_MIN_ADJOINT_BUFFER_LENGTH = 256
_PADDING_VALUES = {"choice": MISSED, "is_reset": False, "is_scored": False, "has_reward": False}


class Slots(NamedTuple):
    """Indices into the table of arm states that the independent-arms kernel keeps for a chunk.

    Slot 0 holds the initial state, slot 1 + a holds arm a at the start of the chunk, and slot
    1 + arms + t holds the chosen arm after the chunk's trial t.
    """

    current: Array  # (chunks, arms, CHUNK_LENGTH): each arm's slot before each trial
    chosen: Array  # (chunks, CHUNK_LENGTH + 1): the chosen arm's slot, and a padding column
    final: Array  # (chunks, arms): each arm's slot at the end of the chunk


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """All subjects' trials. Padding rows are missed trials.

    `columns` has the trials' own columns, and the flags `is_reset` (the first row of an episode),
    `is_scored` and `has_reward`.
    """

    columns: dict[str, Array]
    slots: Slots | None  # if the independent-arms kernel applies
    arms: int = field(metadata={"static": True})
    contexts: int = field(metadata={"static": True})
    adjoint_buffer_length: int = field(default=0, metadata={"static": True})
    """The adjoint buffer's length, which covers any subject; 0 if gradients use forward mode."""

    def get_shape(self, lane_count: int) -> Shape:
        return Shape(self.arms, self.contexts, lane_count)


class Layout(NamedTuple):
    rows: Rows
    spans: Integers  # (subjects, 2): each subject's start and stop chunk
    row_indices: Integers  # the index in `rows` of each of the trials
    time_order: Integers | None  # `rows` in chronological order, if the agent `sees_previous`

    def scatter_column(self, column: np.ndarray) -> np.ndarray:
        """Return a column of the trials in the order of `rows`."""
        return _scatter_rows(column, self.row_indices, len(self.rows.columns["choice"]))


def _scatter_rows(column: np.ndarray, row_indices: Integers, row_count: int) -> np.ndarray:
    """Padding repeats the first row, so that a model never sees a value outside its task."""
    scattered = np.repeat(column[:1], row_count, axis=0)
    scattered[row_indices] = column
    return scattered


def _assign_slots(choice: Integers, is_reset: np.ndarray, arm_count: int) -> Slots:
    """`choice` and `is_reset` are (chunks, CHUNK_LENGTH)."""
    row = np.arange(choice.size).reshape(choice.shape)
    episode_start = np.maximum.accumulate(np.where(is_reset, row, 0).ravel()).reshape(row.shape)
    current = np.zeros((len(row), arm_count, CHUNK_LENGTH), np.uint8)
    final = np.zeros((len(row), arm_count), np.uint8)
    for arm in range(arm_count):
        last_chosen_row = np.maximum.accumulate(np.where(choice == arm, row, -1).ravel())
        before_trial = np.append(-1, last_chosen_row[:-1]).reshape(row.shape)
        after_chunk = last_chosen_row[CHUNK_LENGTH - 1 :: CHUNK_LENGTH]
        source_row = np.column_stack([before_trial, after_chunk])
        is_in_chunk = source_row >= row[:, :1]
        slot = np.where(is_in_chunk, 1 + arm_count + source_row % CHUNK_LENGTH, 1 + arm)
        current[:, arm] = np.where(before_trial >= episode_start, slot[:, :-1], 0)
        final[:, arm] = slot[:, -1]
    chosen = np.take_along_axis(current, np.maximum(choice, 0)[:, None], axis=1)[:, 0]
    return Slots(*jax.device_put((current, np.pad(chosen, ((0, 0), (0, 1))), final)))


def _get_episode_keys(agent: Agent, trials: Trials) -> Integers:
    """Return the (keys, rows) labels, subject first, within which the agent's state persists."""
    session = trials.columns.get("session", np.zeros_like(trials.subject))
    keys_by_scope = {
        "subject": [],
        "session": [session],
        "block": [trials.block],
        "context": [trials.block, trials.context],
    }
    return np.stack([trials.subject, *keys_by_scope[agent.scope]])


def _sort_by_block(trials: Trials) -> Integers:
    """Return the row order by subject, block and time."""
    return np.lexsort([trials.block, trials.subject])


def _find_previous_choices(trials: Trials) -> Integers:
    """Return the last choice before each row in its block, or `MISSED` if there is none."""
    order = _sort_by_block(trials)
    has_choice = trials.choice[order] != MISSED
    last_position = np.maximum.accumulate(np.where(has_choice, np.arange(len(order)), 0))
    rows = order[1:]
    source_rows = order[last_position[:-1]]
    is_same_block = trials.subject[rows] == trials.subject[source_rows]
    is_same_block &= trials.block[rows] == trials.block[source_rows]
    previous = np.full_like(trials.choice, MISSED)
    previous[rows[is_same_block]] = trials.choice[source_rows[is_same_block]]
    return previous


def _get_initial_values(agent: Agent, trials: Trials) -> np.ndarray:
    """Return each subject's initial value, on the agent's reward scale."""
    if trials.initial_value is not None:
        value = trials.initial_value * agent.compute_reward_factor(trials)
    else:
        value = 0.0 if agent.initial_value is None else agent.initial_value
    return np.broadcast_to(value, len(trials.ids)).astype(float)


def _build_columns(
    agent: Agent, trials: Trials, prepared_names: Collection[str]
) -> dict[str, np.ndarray]:
    """Return the columns that the agent can see, in the order of `trials`."""
    needs = agent.needs
    visible = {"offered", "forgone", "loss", *needs.numbers, *needs.labels, *prepared_names}
    columns = {name: column for name, column in trials.columns.items() if name in visible}
    for name in columns.keys() - {"forgone", "offered"}:
        columns[name] = np.nan_to_num(columns[name])  # a NaN would propagate to every gradient
    is_scored = agent.get_observation().find_scored_rows(trials)
    if "offered" in columns:  # a missed trial may list no options
        columns["offered"] = columns["offered"] | ((trials.choice == MISSED) & ~is_scored)[:, None]
    if agent.sees_previous:
        columns["previous"] = _find_previous_choices(trials)
    reward_factor = agent.compute_reward_factor(trials)
    for name in columns.keys() & {"forgone", "loss", "magnitudes"}:
        columns[name] = columns[name] * reward_factor
    has_reward = (trials.choice != MISSED) & ~np.isnan(trials.reward)
    columns |= {
        "context": trials.context,
        "block": trials.block,
        "choice": trials.choice,
        "reward": np.where(has_reward, trials.reward * reward_factor, 0.0),
        "has_reward": has_reward,
        "is_scored": is_scored,
        "initial_value": _get_initial_values(agent, trials)[trials.subject],
    }
    return {
        name: column.astype(np.int32) if column.dtype.kind == "i" else column
        for name, column in columns.items()
    }


def prefers_adjoint(parameter_count: int, trial_count: int, arm_count: int) -> bool:
    """Forward mode is faster for a few parameters, and stores no state for each trial."""
    return parameter_count > 3 and trial_count * arm_count <= 200_000


def _round_up_to_power_of_two(count: int) -> int:
    """Few distinct array sizes mean few compilations, and cache hits on other data sets."""
    return 1 << int(count - 1).bit_length()


def _assign_rows(
    subject: Integers, order: Integers, subject_count: int
) -> tuple[Integers, Integers]:
    """Return each subject's span of chunks, and the row index of each trial when in `order`."""
    trial_counts = np.bincount(subject, minlength=subject_count)
    chunk_counts = -(-trial_counts // CHUNK_LENGTH)
    stop_chunks = np.cumsum(chunk_counts)
    start_chunks = stop_chunks - chunk_counts
    offsets = start_chunks * CHUNK_LENGTH - (np.cumsum(trial_counts) - trial_counts)
    row_indices = np.empty_like(order)
    row_indices[order] = np.arange(len(order)) + offsets[subject[order]]
    return np.column_stack([start_chunks, stop_chunks]), row_indices


def _build_rows(
    agent: Agent, trials: Trials, columns: dict[str, np.ndarray], spans: Integers
) -> Rows:
    """Select the kernel and the gradient method, and move the padded `columns` to the device."""
    slots = None
    buffer_length = _round_up_to_power_of_two(
        max(int(np.diff(spans).max()) * CHUNK_LENGTH, _MIN_ADJOINT_BUFFER_LENGTH)
    )
    is_plain_softmax = agent.get_observation() == Softmax() and "offered" not in columns
    if agent.independent_arms and agent.scope == "context" and is_plain_softmax:
        choice = columns["choice"].reshape(-1, CHUNK_LENGTH)
        is_reset = columns["is_reset"].reshape(-1, CHUNK_LENGTH)
        slots = _assign_slots(choice, is_reset, trials.arms)
    if slots is not None or not prefers_adjoint(len(agent.names), buffer_length, trials.arms):
        buffer_length = 0
    context_count = 1 if agent.scope == "context" else int(trials.context.max()) + 1
    return Rows(jax.device_put(columns), slots, int(trials.arms), context_count, buffer_length)


def build_layout(agent: Agent, trials: Trials, prepared_names: Collection[str] = ()) -> Layout:
    """Sort, chunk and pad the trials. `prepared_names` are the columns that `prepare` wrote."""
    if not 2 <= trials.arms <= MAX_ARMS or trials.choice.max(initial=0) >= trials.arms:
        raise ValueError(f"Trials need 2 to {MAX_ARMS} arms, and choices counted from 0.")
    keys = _get_episode_keys(agent, trials)
    order = np.lexsort(keys[::-1])
    spans, row_indices = _assign_rows(trials.subject, order, len(trials.ids))
    is_reset = np.empty(len(order), bool)
    is_reset[order] = np.diff(keys[:, order], axis=1, prepend=-1).any(axis=0)

    row_count = CHUNK_LENGTH * max(_MIN_CHUNK_COUNT, _round_up_to_power_of_two(spans[-1, 1]))
    columns = _build_columns(agent, trials, prepared_names) | {"is_reset": is_reset}
    columns = {
        name: _scatter_rows(column, row_indices, row_count) for name, column in columns.items()
    }
    is_padding = np.ones(row_count, bool)
    is_padding[row_indices] = False
    for name, value in _PADDING_VALUES.items():
        columns[name][is_padding] = value

    time_order = None
    if agent.sees_previous:
        time_order = np.append(row_indices[_sort_by_block(trials)], np.flatnonzero(is_padding))
    return Layout(_build_rows(agent, trials, columns, spans), spans, row_indices, time_order)
