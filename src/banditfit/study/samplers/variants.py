"""The variants by which each of the chapter's problems is sampled."""

VARIANT_TITLES = {
    "direct": "Direct",
    "tuned": "Direct, δ = 0.999, depth 20",
    "noncentred": "Non-centred",
    "individual": "Individual",
    "centred": "Centred, with bounds",
}
_VARIANTS_BY_PROBLEM = {
    "funnel": ["direct", "tuned", "noncentred"],
    "learning": ["individual", "centred", "noncentred"],
}


def list_run_files(problem: str, table: str = "draws") -> list[str]:
    """Return the path of `table` for each variant of `problem`."""
    return [
        f"results/samplers/runs/{problem}-{variant}/{table}.parquet"
        for variant in _VARIANTS_BY_PROBLEM[problem]
    ]
