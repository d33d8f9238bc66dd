"""Simulation-based calibration: under a correct sampler, the true value's rank is uniform."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom

from banditfit.data.trials import Floats
from banditfit.inference.estimator import Estimator
from banditfit.inference.options import Options
from banditfit.models.library.delta import build_delta
from banditfit.models.population import Populations
from banditfit.study.cell import create_rng, list_batch_replicates
from banditfit.study.frames import FilePath, concatenate_tables
from banditfit.tasks.testbed import Testbed

THINNED_DRAW_COUNT = 99  # so that ranks run from 0 to 99
BAND_LEVEL = 0.99
FRACTIONAL_RANKS = np.arange(1, THINNED_DRAW_COUNT + 1) / (THINNED_DRAW_COUNT + 1)


class CalibrationFit(NamedTuple):
    estimator: Estimator
    true_quantities: pd.DataFrame  # one row
    posterior_quantities: pd.DataFrame  # a row per thinned draw


def sample_prior(
    populations: Populations, draw_count: int, subject_count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return prior draws in the shape of one chain, computed independently of the sampler."""
    draws = {}
    for name in ("mu", "sigma"):
        columns = [
            getattr(population, name).compute_quantile(rng.normal(size=(draw_count, 1)))
            for population in populations
        ]
        draws[name] = np.stack(columns, axis=1)
    latent = rng.normal(draws["mu"], draws["sigma"], (draw_count, len(populations), subject_count))
    theta = [population.constrain(latent[:, index]) for index, population in enumerate(populations)]
    return draws | {"theta": np.stack(theta, axis=1)}


def compute_test_quantities(estimator: Estimator, draws: Mapping[str, Floats]) -> pd.DataFrame:
    """Return a row per draw, and a column per quantity whose rank is tested."""
    columns = {}
    for index, name in enumerate(estimator.model.names):
        for site, label in {"mu": "mu", "sigma": "sigma", "theta": "first_subject"}.items():
            columns[f"{name}_{label}"] = draws[site][:, index, 0]
    # Only this quantity depends on the data, so only it detects a sampler that ignores them.
    log_likelihood = estimator.likelihood.evaluate(draws["theta"].transpose(2, 0, 1)).sum(axis=0)
    return pd.DataFrame(columns | {"joint_log_likelihood": log_likelihood})


def thin_posterior(estimator: Estimator) -> dict[str, Floats]:
    """Return `THINNED_DRAW_COUNT` evenly spaced draws of each site, over all chains."""
    thinned_draws = {}
    for site, chains in estimator.hierarchy.chains.draws.items():
        draws = np.concatenate(chains)
        thinned_draws[site] = draws[:: len(draws) // THINNED_DRAW_COUNT][:THINNED_DRAW_COUNT]
    return thinned_draws


def compute_ranks(
    batch_start: int, seed: int, replicates: int, subjects: int, trials: int
) -> pd.DataFrame:
    """Return the ranks under our sampler and under the prior, for a batch of prior data sets."""
    model = build_delta()
    options = Options(population="normal")
    populations = options.build_populations(model)
    rows = []
    for replicate in list_batch_replicates(batch_start, replicates):
        rng = create_rng(seed, "calibration", replicate)
        truth = sample_prior(populations, 1, subjects, rng)
        simulated = Testbed(trials=trials).simulate(model, truth["theta"][0].T, rng)
        estimator = Estimator(model, simulated, options, rng=rng)
        chains = estimator.hierarchy.chains
        draws_by_sampler = {
            "hierarchical": thin_posterior(estimator),
            "prior": sample_prior(populations, THINNED_DRAW_COUNT, subjects, rng),
        }
        true_quantities = compute_test_quantities(estimator, truth).iloc[0]
        for sampler, draws in draws_by_sampler.items():
            ranks = (compute_test_quantities(estimator, draws) < true_quantities).sum()
            labels = {
                "replicate": replicate,
                "sampler": sampler,
                "converged": sampler == "prior" or chains.diagnostics.passed,
            }
            rows += [labels | {"quantity": name, "rank": rank} for name, rank in ranks.items()]
    return pd.DataFrame(rows)


def count_cumulative_ranks(ranks: np.ndarray) -> np.ndarray:
    """Return the number of `ranks` below each of `FRACTIONAL_RANKS`."""
    return np.cumsum(np.bincount(ranks, minlength=THINNED_DRAW_COUNT + 1))[:-1]


def _compute_min_tail_probability(counts: np.ndarray, rank_count: int) -> Floats:
    """Return the smallest binomial tail probability over the points of an ECDF."""
    lower_tail = binom.cdf(counts, rank_count, FRACTIONAL_RANKS)
    upper_tail = binom.sf(counts - 1, rank_count, FRACTIONAL_RANKS)
    return np.minimum(lower_tail, upper_tail).min(axis=-1)


@cache
def _simulate_null_distribution(rank_count: int) -> Floats:
    """Return samples of the minimum tail probability of `rank_count` uniform ranks."""
    probabilities = np.full(THINNED_DRAW_COUNT + 1, 1 / (THINNED_DRAW_COUNT + 1))
    counts = np.random.default_rng(0).multinomial(rank_count, probabilities, 10_000)
    return _compute_min_tail_probability(counts.cumsum(axis=1)[:, :-1], rank_count)


def compute_uniformity_p_value(ranks: np.ndarray) -> float:
    """Return the p-value of uniform `ranks`. Below 1 - `BAND_LEVEL`, the ECDF leaves the band."""
    statistic = _compute_min_tail_probability(count_cumulative_ranks(ranks), len(ranks))
    return float((_simulate_null_distribution(len(ranks)) <= statistic).mean())


def compute_ecdf_band(rank_count: int) -> Floats:
    """Return the simultaneous band that holds a uniform ECDF with probability `BAND_LEVEL`."""
    tail = np.quantile(_simulate_null_distribution(rank_count), 1 - BAND_LEVEL)
    return binom.ppf([[tail], [1 - tail]], rank_count, FRACTIONAL_RANKS) / rank_count


def tabulate_p_values(paths: Sequence[FilePath], key: str) -> pd.DataFrame:
    """Return the p-value of uniform ranks, indexed by the column `key` and the quantity."""
    groups = concatenate_tables(paths).groupby([key, "quantity"], sort=False)
    table = groups.agg(data_sets=("rank", "size"), converged=("converged", "sum"))
    p_values = groups["rank"].apply(lambda ranks: compute_uniformity_p_value(ranks.to_numpy()))
    return table.assign(p_value=p_values)


def tabulate_uniformity(paths: Sequence[FilePath]) -> pd.DataFrame:
    """Return the test of uniform ranks for each sampler and quantity."""
    table = tabulate_p_values(paths, "sampler")
    return table.assign(within_band=table["p_value"] > 1 - BAND_LEVEL).reset_index()
