"""Writing simulated trials back into the input's own columns."""

import numpy as np
import pandas as pd

from banditfit.data.dataset import Dataset
from banditfit.data.trials import MISSED, Trials

_REWARD_COLUMNS = ("reward", "loss", "forgone")


def _decode_labels(
    codes: np.ndarray, recorded_codes: np.ndarray, recorded: pd.Series
) -> np.ndarray:
    """Return the input's value for each of `codes`, and NaN for one that was never recorded."""
    labels = pd.Series(recorded.to_numpy(), recorded_codes)
    labels = labels[(recorded_codes >= 0) & ~labels.index.duplicated()]
    return labels.reindex(codes).to_numpy()


def _decode_choices(choice: np.ndarray, dataset: Dataset, recorded: pd.Series) -> np.ndarray:
    """Return each arm as the input writes it or, if that is not unique, as its label."""
    spellings = recorded.groupby(dataset.trials.choice).unique()
    labels = pd.Series(dataset.arms, dtype=object)
    for arm, values in spellings.drop(MISSED, errors="ignore").items():
        if len(values) == 1 and pd.notna(values[0]):
            labels[arm] = values[0]
    return labels.reindex(choice).infer_objects().to_numpy()


def build_simulated_table(
    dataset: Dataset, simulated: Trials, simulated_names: set[str], has_outcomes: bool
) -> pd.DataFrame:
    """Return the input's trials, with the choice and `simulated_names` from `simulated`.

    Without `has_outcomes` the outcomes are NaN, because the recorded ones follow other choices.
    """
    frame = dataset.input_frame
    arrays = {name: simulated.columns[name] for name in simulated_names}
    arrays["reward"] = simulated.reward + arrays.get("loss", 0.0)
    if not has_outcomes:
        arrays |= dict.fromkeys(_REWARD_COLUMNS, np.full(len(frame), np.nan))
    replacements = {}
    for role, values in ({"choice": simulated.choice} | arrays).items():
        name = dataset.get_column_name(role)
        if name and role == "choice":
            values = _decode_choices(values, dataset, frame[name].iloc[dataset.order])
        elif role in _REWARD_COLUMNS:
            values = values * dataset.units.scale
        elif name and values.dtype.kind == "i":
            recorded = frame[name].iloc[dataset.order]
            values = _decode_labels(values, dataset.trials.columns[role], recorded)
        if name or role == "reward":
            replacements[name or role] = values[np.argsort(dataset.order)]
    return frame.assign(**replacements)
