"""Sampling efficiency on hBayesDM's RL-DDM posterior for `hddm_pst`: banditfit and NumPyro.

BANDITFIT_REFERENCE must be the directory that contains `data/`.
"""

import os
import runpy
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS

import banditfit
from banditfit.data.trials import Floats
from banditfit.inference.mcmc.diagnostics import compute_rhat_and_ess
from banditfit.support.runtime import configure_jax
from benchmarks.clock import measure_cpu_time

RUN_LENGTHS = {"chains": 2, "warmup": 200, "draws": 1000}
EXAMPLE_PATH = Path(__file__).parents[1] / "examples" / "bounded_ndt.py"
SITES = ("mu", "sigma", "theta")


def _flatten_sites(draws: dict[str, Floats]) -> Floats:
    return np.dstack([draws[name].reshape(*draws[name].shape[:2], -1) for name in SITES])


def _sample_with_banditfit(table: pd.DataFrame) -> tuple[float, Floats]:
    example = runpy.run_path(str(EXAMPLE_PATH))
    options = example["OPTIONS"] | RUN_LENGTHS | {"retries": 0, "threads": 1, "verbose": False}
    estimator = banditfit.fit(table, "map", example["model"], **options).estimator

    def sample_posterior() -> Floats:
        return _flatten_sites(estimator.with_trials(estimator.trials).hierarchy.chains.draws)

    sample_posterior()  # compiles
    return measure_cpu_time(sample_posterior)


def _compute_log_density(time: jax.Array, separation: jax.Array, drift: jax.Array) -> jax.Array:
    """The lower bound's density from a centred start, by the same short series as ours."""
    u = time / separation**2
    is_small = u < 1 / (2 * np.pi)
    q = jnp.exp(jnp.where(is_small, -1 / u, -4 * np.pi**2 * u))
    leading = jnp.where(
        is_small, -jnp.log(8 * np.pi * u**3) / 2 - 1 / (8 * u), np.log(np.pi) - np.pi**2 * u / 2
    )
    series = jnp.log((1 - 3 * q + 5 * q**3) / separation**2)
    return leading + series - drift * separation / 2 - drift**2 * time / 2


def _numpyro_model(columns: dict[str, Floats], fastest_rt: Floats) -> None:
    mu = numpyro.sample("mu", dist.Normal(jnp.zeros(4)))
    sigma = numpyro.sample("sigma", dist.HalfNormal(jnp.full(4, 0.2)))
    z = numpyro.sample("z", dist.Normal(jnp.zeros((4, len(fastest_rt)))))
    latent = mu[:, None] + sigma[:, None] * z
    unit = jax.nn.sigmoid(0.07056 * latent**3 + 1.5976 * latent)
    theta = jnp.stack([unit[0], latent[1], jnp.exp(latent[2]), unit[3]])
    alpha, beta, separation, ndt_fraction = numpyro.deterministic("theta", theta)
    ndt = 0.1 + ndt_fraction * (fastest_rt - 0.1)

    def step(values: jax.Array, trial: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
        is_chosen = jnp.arange(6)[:, None] == trial["option"]
        is_other = jnp.arange(6)[:, None] == trial["option"] ^ 1
        drift = beta * ((1.0 * is_other - is_chosen) * values).sum(axis=0)
        return values + is_chosen * alpha * (trial["reward"] - values), drift

    drifts = jax.lax.scan(step, jnp.full((6, len(fastest_rt)), 0.5), columns)[1]
    log_densities = _compute_log_density(columns["rt"] - ndt, separation, drifts)
    numpyro.factor("responses", jnp.where(columns["is_trial"], log_densities, 0).sum())


def _sample_with_numpyro(table: pd.DataFrame) -> tuple[float, Floats]:
    table = table.assign(
        trial=table.groupby("subject").cumcount(),
        option=2 * pd.factorize(table["context"])[0] + (table["choice"] == "worse"),
        is_trial=1,
    )
    padding = {"option": 0, "reward": 0.0, "rt": 5.0, "is_trial": 0}
    wide = table.pivot(index="trial", columns="subject")
    columns = {name: wide[name].fillna(x).to_numpy(type(x)) for name, x in padding.items()}

    def run_chain(key: jax.Array) -> dict[str, jax.Array]:
        lengths = {"num_warmup": RUN_LENGTHS["warmup"], "num_samples": RUN_LENGTHS["draws"]}
        mcmc = MCMC(NUTS(_numpyro_model), progress_bar=False, **lengths)
        mcmc.run(key, columns, wide["rt"].min().to_numpy(float))
        return mcmc.get_samples()

    keys = jax.random.split(jax.random.key(0), RUN_LENGTHS["chains"])
    compiled = jax.jit(run_chain).lower(keys[0]).compile()
    seconds, chains = measure_cpu_time(lambda: jax.block_until_ready(list(map(compiled, keys))))
    return seconds, _flatten_sites({name: np.stack([x[name] for x in chains]) for name in SITES})


def run_benchmark() -> Iterator[dict[str, str]]:
    table = pd.read_csv(Path(os.environ["BANDITFIT_REFERENCE"], "data", "hddm_pst.csv.gz"))
    with configure_jax(1):
        results = {
            "banditfit": _sample_with_banditfit(table),
            "Plain NumPyro": _sample_with_numpyro(table),
        }
    our_seconds, our_draws = results["banditfit"]
    our_means = our_draws.mean(axis=(0, 1))
    our_rate = compute_rhat_and_ess(our_draws)[1].min() / our_seconds
    for name, (seconds, draws) in results.items():
        min_ess = compute_rhat_and_ess(draws)[1].min()
        gaps = np.abs(draws.mean(axis=(0, 1)) - our_means) / draws.std(axis=(0, 1))
        yield {
            "Sampler": name,
            "Sampling (CPU s)": f"{seconds:.1f}",
            "Smallest ESS": f"{min_ess:,.0f}",
            "ESS/s": f"{min_ess / seconds:,.1f}",
            "Ours is": f"{our_rate * seconds / min_ess:.1f}×",
            "Largest gap in means (sd)": f"{gaps.max():.2f}",
        }
