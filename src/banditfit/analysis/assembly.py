"""Running a comparison or a recovery study, and assembling its tables and record."""

from collections.abc import Sequence

import pandas as pd

from banditfit.analysis.columns import compute_parameter_units
from banditfit.analysis.fit import Fit
from banditfit.analysis.omissions import list_omissions, mark_omissions
from banditfit.analysis.records import make_data_record, make_model_record
from banditfit.data.dataset import Dataset
from banditfit.evaluation.comparison import compare_models
from banditfit.evaluation.payoffs import Payoffs
from banditfit.evaluation.recovery import recover_models
from banditfit.inference.estimator import Estimator
from banditfit.report.comparison import Comparison
from banditfit.report.recovery import Recovery
from banditfit.results.records import ComparisonRecord, RecoveryRecord


def build_comparison(fits: Sequence[Fit], method: str, evidence: bool) -> Comparison:
    """`method` fits the training trials of cross-validation."""
    dataset = fits[0].dataset
    estimators = [fit.estimator for fit in fits]
    fits_by_name = {fit.model.name: fit for fit in fits}
    models, subjects = compare_models(estimators, dataset.subject_labels, method, evidence)
    failures = [f"{fit.model.name}: {fit.verdict}" for fit in fits if not fit.converged]
    if failed_count := models["unconverged"].sum():
        failures.append(f"NOT CONVERGED: {failed_count} cross-validated fits; see `unconverged`.")

    uses_formula = {"cross-validation": method == "hierarchical", "AIC": False, "BIC": False}
    score_omissions = list_omissions(dataset.trials, uses_formula)
    are_pooled = fits[0].method == "hierarchical"
    uses_formula = {"the subjects' estimates": are_pooled, "the predictive checks": are_pooled}
    record: ComparisonRecord = {
        "method": method,
        "evidence": bool(evidence),
        "failures": failures,
        "fits": [fit.model_record for fit in fits],
        "formula_omitted_from": score_omissions + list_omissions(dataset.trials, uses_formula),
        **make_data_record(dataset, estimators[0].options),
    }
    checks = pd.concat({name: fit.checks for name, fit in fits_by_name.items()}, names=["model"])
    return Comparison(
        record,
        mark_omissions(models, score_omissions),
        mark_omissions(subjects, score_omissions),
        checks.reset_index("model").reset_index(drop=True),
        fits_by_name,
    )


def build_recovery(
    dataset: Dataset, estimators: Sequence[Estimator], method: str, payoffs: Payoffs, repeats: int
) -> Recovery:
    units = [compute_parameter_units(estimator.model, dataset) for estimator in estimators]
    tables = recover_models(estimators, units, dataset.subject_labels, method, payoffs, repeats)
    is_pooled = method == "hierarchical"
    hierarchies = [estimator.hierarchy if is_pooled else None for estimator in estimators]
    failures = [
        f"{estimator.model.name}: {hierarchy.verdict}"
        for estimator, hierarchy in zip(estimators, hierarchies, strict=True)
        if hierarchy and not hierarchy.chains.diagnostics.passed
    ]
    for name in tables.subjects.query("unconverged")["model"].unique():
        failures.append(f"NOT CONVERGED: some simulations of {name}; see `unconverged`.")

    uses_formula = {"the simulations": is_pooled, "their fits": is_pooled}
    omissions = list_omissions(dataset.trials, uses_formula)
    criteria = list_omissions(dataset.trials, {"AIC": False, "BIC": False})
    record: RecoveryRecord = {
        "method": method,
        "repeats": repeats,
        "payoffs": payoffs.description,
        "fits": [
            make_model_record(estimator, method, hierarchy)
            for estimator, hierarchy in zip(estimators, hierarchies, strict=True)
        ],
        "failures": failures,
        "formula_omitted_from": omissions + criteria,
        **make_data_record(dataset, estimators[0].options),
    }
    return Recovery(
        record,
        mark_omissions(tables.confusion, omissions + criteria),
        mark_omissions(tables.parameters, omissions),
        mark_omissions(tables.subjects, omissions),
        mark_omissions(tables.tradeoffs, omissions),
    )
