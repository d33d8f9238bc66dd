"""Recognising the files of format 1, which has no manifest and keeps a record of fits only."""

import re
from pathlib import Path

TEXT_COLUMNS = [
    *("subject", "group", "versus", "flag", "choice", "context", "block"),
    *("model", "simulated", "parameter"),
]

# Each pattern matches the start of a file, after its double quotes are removed.
_SIGNATURES = {
    "subjects.csv": rb"subject,.+,log_likelihood,trials,flag(,group)?(,[^,]+_(sd|low|high))+"
    rb",max_log_likelihood,aic,bic(,objective|,divergences,.+,saturated)?\r?\n",
    "trial_values.csv": rb"row(,(subject|choice|reward|context|block|trial|group))+,chosen_value"
    rb",prediction_error,choice_probability(,value_.+),probability_[^,\n]+\r?\n",
    "groups.csv": rb"parameter,group,mean,sd,low,high\r?\n",
    "differences.csv": rb"parameter,group,versus,mean,sd,low,high,probability_above_0\r?\n",
    "comparison.csv": rb"model,parameters,trials,max_log_likelihood,.+,best_by_bic\r?\n",
    "comparison_by_subject.csv": rb"model,subject,trials,max_log_likelihood,.+,unconverged\r?\n",
    "confusion.csv": rb"criterion,simulated,simulations,.+\r?\naic,",
    "fit.json": rb"\{\s+model: .+,\s+method: \w+,\s+converged: \w+,\s+verdict: ",
    "report.html": rb"(?s)<!doctype html>.+, fitted by \w+</title>.+<h2>How the table was read",
    "posterior.nc": rb"(?s)\x89HDF.+(Converged: no divergences|NOT CONVERGED, do not use these)",
    "comparison.html": rb"(?s)<!doctype html>.+<title>comparison</title>.+<th>best_by_bic</th>",
}
_PREFIX_BYTES = 100_000


def has_format_1_signature(path: Path) -> bool:
    if path.name not in _SIGNATURES or not path.is_file():
        return False
    with path.open("rb") as file:
        prefix = file.read(_PREFIX_BYTES).replace(b'"', b"")
    return bool(re.match(_SIGNATURES[path.name], prefix))
