"""Display tables of a fit: subjects' estimates, group summaries and effects."""

from collections.abc import Sequence

import pandas as pd

from banditfit.report.precision import (
    count_decimals,
    count_shared_decimals,
    format_bayes_factor,
    format_estimate,
    format_interval,
    format_number,
    format_probability,
)

_LABEL_HEADERS = {
    "parameter": "Parameter",
    "term": "Term",
    "variable": "Variable",
    "level": "Level",
    "group": "Group",
    "session": "Session",
    "versus": "Versus",
}


def _count_parameter_decimals(subjects: pd.DataFrame, name: str) -> int:
    return count_shared_decimals(subjects[f"{name}_high"] - subjects[f"{name}_low"])


def format_subjects(subjects: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return a row per subject, with the estimate and interval of each of `names` in one cell."""
    columns = [subjects["subject"].rename("Subject")]
    if "group" in subjects:
        columns.append(subjects["group"].rename("Group"))
    columns.append(subjects["trials"].rename("Trials"))
    if (subjects["flag"] != "").any():  # before the estimates, which may be wider than the page
        columns.append(subjects["flag"].rename("Flags"))
    for name in names:
        decimals = _count_parameter_decimals(subjects, name)
        rows = subjects[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)
        cells = [format_estimate(value, low, high, decimals) for value, low, high in rows]
        columns.append(pd.Series(cells, subjects.index, name=name))
        for condition in subjects.columns[subjects.columns.str.startswith(f"{name}[")]:
            columns.append(subjects[condition].map(format_number, decimals=decimals))
    if "guessing_probability" in subjects:
        probabilities = subjects["guessing_probability"].map(format_probability)
        columns.append(probabilities.rename("P(guessing)"))
    return pd.concat(columns, axis=1)


def format_quartiles(subjects: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the quartiles, over subjects, of the estimates of each of `names`."""
    rows = []
    for name in names:
        decimals = _count_parameter_decimals(subjects, name)
        quartiles = subjects[name].quantile([0.25, 0.5, 0.75])
        rows.append([name, *(format_number(value, decimals) for value in quartiles)])
    return pd.DataFrame(rows, columns=["Parameter", "25%", "Median", "75%"])


def _format_posterior_row(row: pd.Series, is_detailed: bool) -> dict[str, str]:
    decimals = count_decimals(row["high"] - row["low"])
    cells = {
        header: "" if pd.isna(row[column]) else str(row[column])
        for column, header in _LABEL_HEADERS.items()
        if column in row
    }
    cells["Mean"] = format_number(row["mean"], decimals)
    cells["SD"] = format_number(row["sd"], decimals)
    cells["95% interval"] = format_interval(row["low"], row["high"], decimals)
    if "population_sd" in row:
        population_sd = row["population_sd"]
        cells["Population SD"] = format_number(population_sd, count_decimals(population_sd))
    if "probability_above_0" in row:
        cells["P(>0)"] = format_probability(row["probability_above_0"])
    if "bayes_factor" in row:
        cells["Bayes factor"] = format_bayes_factor(row["bayes_factor"])
    if not is_detailed:
        return cells
    if "person_sd" in row:
        cells["SD over subjects"] = format_number(row["person_sd"], decimals)
    if "natural_mean" in row:
        mean, low, high = row[["natural_mean", "natural_low", "natural_high"]]
        cells["Natural scale"] = format_estimate(mean, low, high, count_decimals(high - low))
    if "prior" in row:
        caveat = "; drives the conclusion" if row.get("prior_driven") else ""
        cells["Prior"] = row["prior"] + caveat
    return cells


def format_posteriors(posteriors: pd.DataFrame, is_detailed: bool = False) -> pd.DataFrame:
    """Format a table of groups, differences, effects, effect levels or reliabilities.

    `is_detailed` adds the columns that are too wide for a terminal. Empty columns are dropped.
    """
    rows = [_format_posterior_row(row, is_detailed) for _, row in posteriors.iterrows()]
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]
