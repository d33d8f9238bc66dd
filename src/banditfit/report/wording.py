"""Phrases that the summaries and the methods paragraphs share."""

from collections.abc import Sequence

import pandas as pd

from banditfit.results.records import CommandRecord, TermRecord


def join_with_and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_term(term: TermRecord) -> str:
    reference = f" against {term['versus']}" if term["versus"] else ""
    return f"{term['name']}{reference} ({'within' if term['is_within'] else 'between'} subjects)"


def describe_formula_omissions(record: CommandRecord) -> str:
    """Return a sentence that names the results computed without the formula, or ''."""
    if not (names := record.get("formula_omitted_from")):
        return ""
    return f"The formula is left out of {join_with_and(names)}."


def get_check_quantiles(checks: pd.DataFrame) -> pd.Series:
    """Return each row's quantile, or NaN for a proportion. Older results lack the column."""
    return checks.reindex(columns=["quantile"])["quantile"].astype(float)


def compute_check_gaps(checks: pd.DataFrame) -> pd.Series:
    """Return the absolute error of each proportion, and the relative error of each quantile."""
    scale = checks[["observed", "predicted"]].abs().max(axis=1)
    is_relative = get_check_quantiles(checks).notna() & (scale > 0)
    return (checks["observed"] - checks["predicted"]).abs() / scale.where(is_relative, 1.0)


def _format_check_values(predicted: float, observed: float, quantile: float) -> str:
    if pd.isna(quantile):
        return f"predicted {predicted:.0%}, observed {observed:.0%}"
    return f"{quantile:.0%} quantile: predicted {predicted:.3g}, observed {observed:.3g}"


def describe_check_gaps(checks: pd.DataFrame) -> tuple[list[str], str]:
    """Return the worst miss of each failed predictive check, and the largest gap of any check."""
    checks = checks.assign(quantile=get_check_quantiles(checks), gap=compute_check_gaps(checks))
    # A check is described for the whole sample, unless only a group misses it.
    checks = checks.sort_values(["missed", "whole", "gap"], ascending=False)
    checks["description"] = [
        f"{row.check}, {row.level}{'' if row.whole else f', in group {row.group}'} "
        f"({_format_check_values(row.predicted, row.observed, row.quantile)})"
        for row in checks.itertuples()
    ]
    misses = checks[checks["missed"]].drop_duplicates("check").sort_values("gap", ascending=False)
    return list(misses["description"]), next(iter(checks["description"]), "")


def count_flags(flags: pd.Series) -> dict[str, int]:
    """Return the number of subjects with each flag, most frequent first."""
    counts = flags[flags != ""].str.split("; ").explode().value_counts()
    return {str(flag): int(count) for flag, count in counts.items()}
