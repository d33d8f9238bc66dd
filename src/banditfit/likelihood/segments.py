"""Splitting subjects into segments: sets of whole episodes that share their covariates.

A segment's parameters are constant, so the link is applied once and not on every trial. That makes
a formula such as `~ session` two to three times faster to evaluate.
"""

from typing import NamedTuple

import numpy as np

from banditfit.data.trials import Floats, Integers
from banditfit.likelihood.layout import CHUNK_LENGTH, Layout

_MAX_SEGMENTS_PER_SUBJECT = 12


class Segments(NamedTuple):
    """Every subject has equally many, and some may be empty. They cycle through the subjects."""

    rows: Integers  # the layout's row indices, ordered by segment
    row_counts: Integers  # (segments,)
    covariates: Floats | None  # (covariates, segments); None if a segment is a whole subject


def list_whole_subjects(layout: Layout) -> Segments:
    """Return one segment for each subject."""
    spans = layout.spans * CHUNK_LENGTH
    rows = np.concatenate([np.arange(start, stop) for start, stop in spans])
    return Segments(rows, spans[:, 1] - spans[:, 0], None)


def split_by_covariates(layout: Layout, covariates: Floats) -> Segments:
    """`covariates` has a row for each trial.

    Subjects stay whole if the covariates change within an episode, or take too many values.
    """
    whole_subjects = list_whole_subjects(layout)
    is_reset = np.asarray(layout.rows.columns["is_reset"])
    episode_starts = np.maximum.accumulate(np.where(is_reset, np.arange(len(is_reset)), 0))
    episode_covariates = layout.scatter_column(covariates)[episode_starts]
    if not np.array_equal(episode_covariates[layout.row_indices], covariates):
        return whole_subjects

    subject_count = len(layout.spans)
    subject = np.repeat(np.arange(subject_count), whole_subjects.row_counts)
    row_keys = np.column_stack([subject, episode_covariates[whole_subjects.rows]])
    keys, key_indices = np.unique(row_keys, axis=0, return_inverse=True)
    key_subjects = keys[:, 0].astype(int)
    ranks = np.arange(len(keys)) - np.searchsorted(key_subjects, key_subjects)
    if ranks.max() >= _MAX_SEGMENTS_PER_SUBJECT:
        return whole_subjects

    segment_count = (ranks.max() + 1) * subject_count
    key_segments = ranks * subject_count + key_subjects
    segment_covariates = np.zeros((covariates.shape[1], segment_count))
    segment_covariates[:, key_segments] = keys[:, 1:].T
    row_segments = key_segments[key_indices]
    return Segments(
        whole_subjects.rows[np.argsort(row_segments, kind="stable")],
        np.bincount(row_segments, minlength=segment_count),
        segment_covariates,
    )
