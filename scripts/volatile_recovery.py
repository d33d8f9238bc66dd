"""Print the model and parameter recovery that docs/study/volatility.md reports."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import banditfit
from banditfit.evaluation.criteria import compute_win_fractions
from banditfit.models.priors import Prior

SUBJECT_COUNT = 100
BOOTSTRAP_COUNT = 200
COMPARED_MODELS = ["delta", "pearce_hall", "vkf", "hgf"]
VALUE_BETA = "lognormal(1, 0.5)"
LOG_ODDS_BETA = "lognormal(0.2, 0.5)"
POPULATIONS = {
    "delta": {"alpha": "beta(2, 2)", "beta": VALUE_BETA},
    "pearce_hall": {"alpha": "beta(3, 2)", "eta": "beta(2, 2)", "beta": VALUE_BETA},
    "vkf": {
        "volatility_rate": "beta(2, 2)",
        "initial_volatility": "lognormal(0, 1)",
        "noise": "lognormal(0, 1)",
        "beta": LOG_ODDS_BETA,
    },
    "hgf": {"omega2": "normal(-1, 1)", "beta": LOG_ODDS_BETA},
    "hgf+volatility": {"omega2": "normal(-2, 1)", "omega3": "normal(-3, 2)", "beta": LOG_ODDS_BETA},
    "hmm": {
        "stay_probability": "beta(9, 2)",
        "outcome_probability": "beta(12, 4)",
        "beta": VALUE_BETA,
    },
    "ewa": {"phi": "beta(2, 2)", "rho": "beta(2, 2)", "beta": VALUE_BETA},
}


def draw_parameters(model: str, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: Prior.parse(text).compute_quantile(rng.normal(size=SUBJECT_COUNT))
            for name, text in POPULATIONS[model].items()
        }
    )


def score_parameters(
    model: str, truth: pd.DataFrame, table: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the rank correlation of each MAP estimate with `truth`, and its bootstrap error."""
    estimates = banditfit.fit(table, "map", model, verbose=False).subjects
    resamples = rng.integers(SUBJECT_COUNT, size=(BOOTSTRAP_COUNT, SUBJECT_COUNT))
    records = []
    for name in truth:
        pairs = np.column_stack([truth[name], estimates[name]])
        error = np.std([spearmanr(pairs[rows]).statistic for rows in resamples])
        records.append((model, name, spearmanr(pairs).statistic, error))
    return pd.DataFrame(records, columns=["model", "parameter", "spearman", "mcse"])


def score_models(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the share of each model's subjects that each model fits best, by AIC and by BIC."""
    records = []
    for simulated_model in COMPARED_MODELS:
        fits = [
            banditfit.fit(tables[simulated_model], "mle", model, verbose=False).subjects
            for model in COMPARED_MODELS
        ]
        for criterion in ("aic", "bic"):
            scores = np.column_stack([subjects[criterion] for subjects in fits])
            shares = compute_win_fractions(scores)
            errors = np.sqrt(shares * (1 - shares) / SUBJECT_COUNT)
            cells = [
                f"{x:.1%} ± {100 * error:.1f}" for x, error in zip(shares, errors, strict=True)
            ]
            best_in_total = COMPARED_MODELS[scores.sum(axis=0).argmin()]
            records.append((criterion, simulated_model, *cells, best_in_total))
    columns = ["criterion", "simulated", *COMPARED_MODELS, "best in total"]
    return pd.DataFrame(records, columns=columns).sort_values("criterion", kind="stable")


def main() -> None:
    rng = np.random.default_rng(1)
    truths = {model: draw_parameters(model, rng) for model in POPULATIONS}
    tables = {
        model: banditfit.simulate(truth, model, seed, task="volatile")
        for seed, (model, truth) in enumerate(truths.items(), 1)
    }
    print(score_models(tables).to_string(index=False), flush=True)
    for model, truth in truths.items():
        scores = score_parameters(model, truth, tables[model], rng)
        print(scores.round(2).to_string(index=False), flush=True)


if __name__ == "__main__":
    main()
