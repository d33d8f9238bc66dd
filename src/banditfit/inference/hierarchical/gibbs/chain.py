"""One chain of the Gibbs sampler: its random numbers, and the draws that it records."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import jax
import numpy as np

from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.gibbs.centred_update import (
    draw_centred_noise,
)
from banditfit.inference.hierarchical.gibbs.guessing_update import (
    draw_guessing_noise,
)
from banditfit.inference.hierarchical.gibbs.iteration import (
    GibbsState,
    GibbsTrace,
    GibbsTuning,
    IterationNoise,
    run_iterations,
)
from banditfit.inference.hierarchical.gibbs.schedule import Schedule
from banditfit.inference.hierarchical.gibbs.subject_updates import (
    draw_subject_noise,
)
from banditfit.inference.hierarchical.likelihoods import SubjectLogLikelihoods
from banditfit.inference.hierarchical.regression import Regression
from banditfit.inference.mcmc.chains import Block
from banditfit.inference.mcmc.hamiltonian import draw_hmc_noise
from banditfit.support.runtime import convert_to_numpy

BLOCK_LENGTH = 10  # iterations in one compiled call


def concatenate_traces(traces: Sequence[GibbsTrace]) -> GibbsTrace:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *traces)


def _extract_draws(trace: GibbsTrace, regression: Regression) -> dict[str, Floats]:
    """Return the quantities that `Hierarchy` documents, without those that the model lacks."""
    layout = regression.layout
    weights = trace.hyperparameters.weights
    group_count = len(regression.membership)
    mean_count = len(layout.populations) * group_count
    is_within = layout.offsets > 0
    sds = np.sqrt(np.diagonal(trace.covariances, 0, 2, 3)).mT
    rows, columns = layout.pair_indices
    draws = {
        "theta": trace.theta,
        "mu": weights[:, :mean_count].reshape(len(weights), -1, group_count),
        "sigma": sds[:, ~is_within],
        "effects": weights[:, mean_count:],
        "effect_sigma": sds[:, is_within],
        "correlation": trace.covariances[..., rows, columns].mT / (sds[:, rows] * sds[:, columns]),
    }
    if regression.guessing:
        draws["guessing_weights"] = trace.guessing_weights
    if is_within.any():
        draws["coefficients"] = trace.subjects.coefficients
    return {name: np.array(values) for name, values in draws.items() if values.size}


@dataclass
class GibbsChain:
    likelihood: SubjectLogLikelihoods
    regression: Regression
    schedule: Schedule
    state: GibbsState
    rng: np.random.Generator
    block_end_coefficients: list[Floats] = field(default_factory=list)  # after the warm-up

    def _draw_noise(self) -> IterationNoise:
        hyperparameters = self.state.hyperparameters
        coefficient_count, subject_count = self.state.subjects.coefficients.shape
        schedule = self.schedule
        kinds = np.tile(schedule.sweeps, (BLOCK_LENGTH, 1, 1))
        subject_noise = draw_subject_noise(kinds, coefficient_count, subject_count, self.rng)
        is_last_sweep = np.zeros(kinds.shape[:2], bool)
        is_last_sweep[:, -1] = True
        centred_noise = draw_centred_noise(
            is_last_sweep, self.regression, hyperparameters, self.rng
        )

        slow_count = schedule.slow_subject_count
        kinds = np.tile(schedule.slow_updates, (BLOCK_LENGTH, 1))
        slow_noise = draw_subject_noise(kinds, coefficient_count, slow_count, self.rng)

        def draw_trajectory_noise(length: float, lane_count: int) -> Floats | None:
            if not length:
                return None
            return draw_hmc_noise((BLOCK_LENGTH, lane_count), coefficient_count, self.rng).mT

        subject_hmc_noise = draw_trajectory_noise(schedule.subject_trajectory_length, subject_count)
        slow_hmc_noise = draw_trajectory_noise(schedule.slow_trajectory_length, slow_count)
        dimension = sum(array.size for array in hyperparameters)
        hmc_noise = draw_hmc_noise((BLOCK_LENGTH,), dimension, self.rng)
        guessing = self.regression.guessing
        guessing_noise = draw_guessing_noise(BLOCK_LENGTH, guessing, self.rng) if guessing else None
        return IterationNoise(
            (subject_noise, centred_noise),
            slow_noise,
            guessing_noise,
            subject_hmc_noise,
            slow_hmc_noise,
            hmc_noise,
        )

    def run_block(self, tuning: GibbsTuning) -> GibbsTrace:
        """Advance the chain by `BLOCK_LENGTH` iterations."""
        arguments = self.likelihood, self.regression, tuning, self.state, self._draw_noise()
        self.state, trace = convert_to_numpy(run_iterations(*arguments))
        return trace

    def sample_block(self, tuning: GibbsTuning) -> Block:
        trace = self.run_block(tuning)
        self.block_end_coefficients.append(self.state.subjects.coefficients)
        log_likelihood = np.where(trace.is_guessing, 0.0, trace.subjects.log_likelihood).sum(axis=1)
        stats = trace.hmc_info._asdict() | {"sampler_log_likelihood": log_likelihood}
        if self.regression.guessing:  # among the statistics, because R-hat does not apply to it
            stats["is_guessing"] = trace.is_guessing
        return _extract_draws(trace, self.regression), stats
