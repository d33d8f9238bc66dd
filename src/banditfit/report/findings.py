"""The statements that open the summary and the report of a fit."""

from itertools import chain

import pandas as pd

from banditfit.report.base import Finding
from banditfit.report.flags import group_flags_by_kind
from banditfit.report.wording import describe_check_gaps, join_with_and
from banditfit.results.records import FitRecord, FittedModelRecord

_MAX_LISTED_QUANTITIES = 6
_MAX_GUESSING_FRACTION = 0.2
_MAX_CHANCE_FRACTION = 0.5
_MAX_GROUP_SENSITIVITY = 0.1  # twice ArviZ's threshold; the prior then rivals the data


def summarise_checks(model_name: str, checks: pd.DataFrame) -> Finding:
    if checks.empty:
        return Finding(f"There are too few choices for predictive checks of {model_name}.")
    misses, largest_gap = describe_check_gaps(checks)
    if misses:
        return Finding(f"{model_name} misses the {'; the '.join(misses)}.", is_alarm=True)
    return Finding(
        f"{model_name} passes every predictive check. Its largest gap is in the {largest_gap}."
    )


def summarise_flags(flags: pd.Series) -> Finding:
    """Count the subjects with each kind of flag, and name the parameters that it concerns."""
    reasons = []
    for kind, names_by_subject in group_flags_by_kind(flags).items():
        names = dict.fromkeys(chain.from_iterable(names_by_subject))
        details = f" ({', '.join(names)})" if names else ""
        reasons.append(f"{len(names_by_subject)} {kind}{details}")
    if not reasons:
        return Finding("No subject is flagged.")
    flagged_count = (flags != "").sum()
    return Finding(f"{flagged_count} of {len(flags)} subjects are flagged: {'; '.join(reasons)}.")


def list_sample_alarms(fit: FittedModelRecord, subject_count: int) -> list[Finding]:
    """Return an alarm if most subjects are at chance, and one if over a fifth guess."""
    texts = []
    chance_count = fit.get("flag_counts", {}).get("no better than chance", 0)
    if chance_count > _MAX_CHANCE_FRACTION * subject_count:
        texts.append(
            f"For {chance_count} of {subject_count} subjects, {fit['model']} is no better than "
            "chance. A likely cause is the table: check its choice and reward columns, the order "
            "of its rows, and its contexts. Very short sessions also cause this."
        )
    guessing = fit.get("guessing")
    if guessing and guessing["subject_count"] > _MAX_GUESSING_FRACTION * subject_count:
        texts.append(
            f"Over a fifth of the subjects ({guessing['subject_count']} of {subject_count}) are "
            f"classed as guessing under {fit['model']}. They may have guessed, but a wrong model "
            "or a wrong reading of the table has the same effect."
        )
    return [Finding(text, is_alarm=True) for text in texts]


def summarise_guessing(record: FitRecord) -> list[Finding]:
    if not (guessing := record.get("guessing")):
        return []
    if not guessing["subject_count"]:
        return [Finding("No subject is classed as guessing.")]
    text = (
        f"Classed as guessing: {guessing['subject_count']} of {record['subjects']} subjects. Group "
        "estimates and effects describe those who follow the model."
    )
    return [Finding(text)]


def _join_quantities(labels: list[str]) -> str:
    if len(labels) > _MAX_LISTED_QUANTITIES:
        labels = [*labels[:_MAX_LISTED_QUANTITIES], f"{len(labels) - _MAX_LISTED_QUANTITIES} more"]
    return join_with_and(labels)


def list_prior_findings(
    groups: pd.DataFrame | None, differences: pd.DataFrame | None, effects: pd.DataFrame | None
) -> list[Finding]:
    """Name the conclusions that the prior drives, and the group estimates that it moves."""
    conclusions = []
    if differences is not None and "prior_driven" in differences:
        conclusions += [
            f"the difference in {row.parameter} between {row.group} and {row.versus}"
            for row in differences[differences["prior_driven"]].itertuples()
        ]
    if effects is not None and "prior_driven" in effects:
        conclusions += [
            f"the effect of {row.term} on {row.parameter}"
            for row in effects[effects["prior_driven"]].itertuples()
        ]
    findings = []
    if conclusions:
        text = (
            f"The prior drives the conclusion about {_join_quantities(conclusions)}: with a prior "
            "half or twice as strong, whether the 95% interval excludes 0 changes."
        )
        findings.append(Finding(text, is_alarm=True))
    if groups is not None and "prior_sensitivity" in groups:
        # A rate of guessing near 0 is always bounded from below by its prior alone.
        is_parameter = groups["population_sd"].notna()
        is_sensitive = is_parameter & (groups["prior_sensitivity"] > _MAX_GROUP_SENSITIVITY)
        if names := list(groups.loc[is_sensitive, "parameter"].unique()):
            text = f"The group estimates of {_join_quantities(names)} are sensitive to the prior."
            findings.append(Finding(text))
    return findings
