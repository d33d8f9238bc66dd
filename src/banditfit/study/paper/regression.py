"""The paper's regression: N(0, 1) priors on the weights, and a residual sd fixed at 1."""

from typing import Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.diagnostics import hpdi
from numpyro.infer import SVI, Trace_ELBO

from banditfit.data.trials import Floats
from banditfit.inference.mcmc.nuts import (
    Target,
    lock_numpyro_handlers,
    make_uniform_initializer,
    run_nuts,
)
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.study.cell import create_rng
from banditfit.study.frames import FilePath
from banditfit.study.paper.design_matrix import build_design_matrix, compute_log_error
from banditfit.study.paper.published import TABLE_3
from banditfit.support.runtime import convert_to_numpy

_DRAW_COUNT = 20_000
_SVI_STEP_COUNT = 6000

type RegressionData = tuple[Floats, Floats]  # the design matrix and the response


def _regression_model(data: RegressionData) -> None:
    design, response = data
    weights = numpyro.sample("weights", dist.Normal().expand([design.shape[1]]).to_event())
    numpyro.sample("response", dist.Normal(design @ weights).to_event(), obs=response)


def _mean_field_guide(data: RegressionData) -> None:
    zeros = np.zeros(data[0].shape[1])
    mean = numpyro.param("mean", zeros)
    sd = numpyro.param("sd", zeros + 0.1, constraint=dist.constraints.positive)
    numpyro.sample("weights", dist.Normal(mean, sd).to_event())


def reduce_by_qr(design: Floats, response: Floats) -> RegressionData:
    """Return data with one row per term, and the same likelihood up to a constant.

    The residuals' N(0, I) distribution is invariant under the rotation by Q.
    """
    q, r = np.linalg.qr(design)
    return r, q.T @ response


@jax.jit
@lock_numpyro_handlers
def _optimise_mean_field(data: RegressionData, seed: Any) -> Any:
    adam = numpyro.optim.Adam(lambda step: 0.1 * 1e-4 ** (step / _SVI_STEP_COUNT), b2=0.99)
    svi = SVI(_regression_model, _mean_field_guide, adam, Trace_ELBO(num_particles=16))
    initial_state = svi.init(jax.random.key(seed), data)
    final_state = jax.lax.fori_loop(
        0, _SVI_STEP_COUNT, lambda _, state: svi.update(state, data)[0], initial_state
    )
    return svi.get_params(final_state)


def sample_mean_field(data: RegressionData, rng: np.random.Generator) -> Floats:
    """Return (draws, terms) weights from the mean-field approximation to the posterior."""
    guide = convert_to_numpy(_optimise_mean_field(data, rng.integers(2**62)))
    return rng.normal(guide["mean"], guide["sd"], (_DRAW_COUNT, len(guide["mean"])))


def sample_nuts(data: RegressionData, rng: np.random.Generator) -> Floats:
    """Return (draws, terms) weights from NUTS, or raise if its diagnostics fail."""
    target = Target(_regression_model, reported=("weights",), dense=("weights",))
    initializer = make_uniform_initializer(weights=data[0].shape[1])
    sampler = SamplerConfig(warmup=1000, draws=_DRAW_COUNT // 4)
    chains = run_nuts(target, data, initializer, sampler, rng)
    if not chains.diagnostics.passed:
        raise RuntimeError(f"The regression failed its diagnostics. {chains.diagnostics}")
    return np.concatenate(chains.draws["weights"])


def summarise_draws(draws: Floats) -> dict[str, Floats]:
    """Return the median and the 95% HDI of each column of `draws`."""
    low, high = hpdi(draws, 0.95)
    return {"median": np.median(draws, axis=0), "hdi_low": low, "hdi_high": high}


def regress_log_error(
    estimates_path: FilePath, inference: str, seed: int, show_published: bool
) -> pd.DataFrame:
    """Return Table 3, by the `inference` method "meanfield" or "nuts"."""
    estimates = pd.read_csv(estimates_path)
    design = build_design_matrix(estimates)
    data = reduce_by_qr(design.to_numpy(), compute_log_error(estimates))
    published = [TABLE_3[term][0] if show_published else np.nan for term in design]
    sample_posterior = {"meanfield": sample_mean_field, "nuts": sample_nuts}[inference]
    summary = summarise_draws(sample_posterior(data, create_rng(seed, "regression", inference)))
    return pd.DataFrame(
        {"term": design.columns, "inference": inference} | summary | {"published": published}
    )
