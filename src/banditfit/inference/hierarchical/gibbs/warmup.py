"""The Gibbs sampler's warm-up. The chains adapt one shared tuning, and then run independently."""

from functools import partial

import jax
import numpy as np

from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.gibbs.chain import (
    BLOCK_LENGTH,
    GibbsChain,
    concatenate_traces,
)
from banditfit.inference.hierarchical.gibbs.iteration import GibbsState, GibbsTrace, GibbsTuning
from banditfit.inference.hierarchical.gibbs.noncentred_update import TransportMap
from banditfit.inference.hierarchical.gibbs.schedule import build_schedule
from banditfit.inference.hierarchical.gibbs.subject_hmc import (
    compute_max_step_size,
    make_subject_hmc_parameters,
)
from banditfit.inference.hierarchical.gibbs.subject_updates import SubjectStates
from banditfit.inference.hierarchical.gibbs.surrogates import GaussianSurrogate, fit_to_gradients
from banditfit.inference.hierarchical.gibbs.tail_proposal import TailProposal
from banditfit.inference.hierarchical.likelihoods import LatentLikelihood
from banditfit.inference.hierarchical.proposals import Proposals
from banditfit.inference.hierarchical.regression import Hyperparameters
from banditfit.inference.mcmc.chains import Block, Chain
from banditfit.inference.mcmc.hamiltonian import (
    GAUSSIAN_TRAJECTORY_LENGTH,
    HMCInfo,
    HMCParameters,
    adapt_step_size,
    estimate_metric,
    overrelax_metric,
)
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.support.progress import create_progress_bar
from banditfit.support.runtime import map_in_parallel

# Fractions of the warm-up: burn-in, refitting the proposals, the final metric, the step size.
_WINDOW_FRACTIONS = (0.15, 0.25, 0.35, 0.25)
_BURN_IN, _PROPOSAL_WINDOW, _METRIC_WINDOW, _STEP_SIZE_WINDOW = range(4)
_EARLY_MAX_STEPS = 8  # of a trajectory, until the metric is final
_WARMUP_LAG = 4  # of the autocorrelation by which slow subjects are selected
_MIN_LAG_COUNT = 10  # the draws that an autocorrelation needs, in lags
_MIN_FOLLOWING_FRACTION = 0.25  # of a subject's draws, to refit their surrogate


def _get_unsigned_positions(trace: GibbsTrace) -> Floats:
    """Return the HMC positions without the arbitrary signs of the sds."""
    weight_count = trace.hyperparameters.weights.shape[1]
    weights, covariance_parameters = np.hsplit(trace.hmc_position, [weight_count])
    return np.hstack([weights, np.abs(covariance_parameters)])


class GibbsSampler:
    """Samples the posterior under `likelihood`, and keeps adapting `proposals` to it."""

    def __init__(self, proposals: Proposals, likelihood: LatentLikelihood) -> None:
        self._proposals = proposals
        self._regression = proposals.regression
        self._likelihood = likelihood
        subject_count, coefficient_count = proposals.prior.mean.shape
        self._schedule = build_schedule(
            coefficient_count, subject_count, likelihood.lanes_per_subject
        )
        self._chains: list[GibbsChain] = []
        self._tuning = self._make_initial_tuning(step_size=1.0)

    def compile_kernel(self) -> None:
        """JIT-compile an iteration. Only shapes matter, so the proposals need not be fitted yet."""
        self._create_chain(np.random.default_rng(0)).run_block(self._tuning)

    def _create_chain(self, rng: np.random.Generator) -> GibbsChain:
        """Create a chain with overdispersed initial hyperparameters, as R-hat requires."""
        regression = self._regression
        weights, sds = self._proposals.population_estimate
        weights = weights + regression.prior.scale * rng.uniform(-0.3, 0.3, len(weights))
        sds = sds * np.exp(rng.uniform(-0.5, 0.5, sds.shape))
        correlations = np.zeros((len(regression.layout.correlated_pairs), sds.shape[1]))
        hyperparameters = Hyperparameters(weights, np.vstack([sds, correlations]))
        coefficients = self._proposals.mixture.compute_mixture_moments().mean.T
        # A log-likelihood of -inf makes each subject accept the first proposal.
        subjects = SubjectStates(coefficients, np.full(coefficients.shape[1], -np.inf))
        guessing_weights = None
        if regression.guessing:
            mean, scale, _ = regression.guessing.prior
            guessing_weights = mean + scale * rng.uniform(-1, 1, len(mean))
        state = GibbsState(hyperparameters, subjects, guessing_weights)
        return GibbsChain(self._likelihood.compiled, regression, self._schedule, state, rng)

    def _make_initial_tuning(self, step_size: float) -> GibbsTuning:
        proposals = self._proposals
        hyperparameters = self._create_chain(np.random.default_rng(0)).state.hyperparameters
        dimension = sum(array.size for array in hyperparameters)
        subject_count, coefficient_count = proposals.prior.mean.shape
        schedule = self._schedule
        indices = np.arange(schedule.slow_subject_count)
        trajectory_length = schedule.population_trajectory_factor * GAUSSIAN_TRAJECTORY_LENGTH
        surrogate = fit_to_gradients(*proposals.make_sigma_points(), proposals.prior)
        return GibbsTuning(
            proposals.build_surrogates(),
            self._make_tail_proposal(),
            self._make_transport(surrogate),
            # With no leapfrog steps, the HMC update only records gradients for the metric.
            HMCParameters(np.eye(dimension), np.float64(step_size), np.int64(0), trajectory_length),
            make_subject_hmc_parameters(
                coefficient_count, subject_count, schedule.subject_trajectory_length
            ),
            indices,
            self._likelihood.select_subjects(indices).compiled,
            np.float64(schedule.slow_trajectory_length),
        )

    def _make_tail_proposal(self) -> TailProposal | None:
        if not self._schedule.has_tail_updates:
            return None
        means, covariances = self._proposals.mixture.compute_mixture_moments()
        return TailProposal(means.T, np.sqrt(np.diagonal(covariances, 0, 1, 2)).T)

    def _make_transport(self, surrogate: GaussianSurrogate) -> TransportMap:
        targets = self._regression.weight_targets
        precision = np.median(np.diagonal(surrogate.precision), axis=0)
        prior_sd = targets @ self._regression.prior.scale / targets.sum(axis=1)
        return TransportMap(surrogate, (precision + prior_sd**-2)[:, None] ** -0.5)

    def _select_slow_subjects(self, draws: Floats, lag: int) -> None:
        """Give the additional updates and refined proposals to the most autocorrelated subjects.

        `draws` is (chains, draws, coefficients, subjects).
        """
        if draws.shape[1] < _MIN_LAG_COUNT * lag:
            return
        deviations = draws - draws.mean(axis=(0, 1))
        autocovariance = (deviations[:, lag:] * deviations[:, :-lag]).mean(axis=(0, 1))
        with np.errstate(invalid="ignore"):
            autocorrelation = np.nan_to_num(autocovariance / draws.var(axis=(0, 1)), nan=1.0)
        indices = np.argsort(-autocorrelation.max(axis=0))[: self._schedule.slow_subject_count]
        likelihood = self._likelihood.select_subjects(indices)
        self._proposals.refine_subjects(likelihood, indices)
        self._tuning = self._tuning._replace(
            surrogates=self._proposals.build_surrogates(),
            slow_subject_indices=indices,
            slow_subject_likelihood=likelihood.compiled,
        )

    def _refit_proposals(self, trace: GibbsTrace) -> None:
        proposals = self._proposals
        proposals.fit_to_draws(self._likelihood, trace.hyperparameters.weights, trace.covariances)
        self._tuning = self._tuning._replace(
            surrogates=proposals.build_surrogates(), tail_proposal=self._make_tail_proposal()
        )
        self._refit_transport(trace)

    def _refit_transport(self, trace: GibbsTrace) -> None:
        """Refit each subject's surrogate to the draws in which they follow the model."""
        points = np.moveaxis(trace.subjects.coefficients, 2, 0)
        gradients = np.moveaxis(trace.likelihood_gradients, 2, 0)
        follows_model = ~trace.is_guessing.T
        has_draws = follows_model.mean(axis=1) >= _MIN_FOLLOWING_FRACTION
        mask = follows_model | ~has_draws[:, None]
        refitted = fit_to_gradients(points, gradients, self._proposals.prior, mask)
        previous = self._tuning.transport.surrogate
        surrogate = jax.tree.map(partial(np.where, has_draws), refitted, previous)
        # `sd_scale` is kept, because the metric was estimated in its coordinates.
        transport = self._tuning.transport._replace(surrogate=surrogate)
        self._tuning = self._tuning._replace(transport=transport)

    def _set_hmc_parameters(self, **changes: Floats | np.number) -> None:
        hmc_parameters = self._tuning.hmc_parameters._replace(**changes)
        self._tuning = self._tuning._replace(hmc_parameters=hmc_parameters)

    def _adapt_subject_steps(self, info: HMCInfo, target_accept: float, count: int) -> None:
        max_step_size = compute_max_step_size(self._regression.layout.coefficient_count)
        step_sizes = np.minimum(adapt_step_size(info, target_accept, count), max_step_size)
        parameters = self._tuning.subject_hmc_parameters._replace(step_size=step_sizes)
        self._tuning = self._tuning._replace(subject_hmc_parameters=parameters)

    def _finish_window(self, window: int, trace: GibbsTrace, config: SamplerConfig) -> None:
        if window == _PROPOSAL_WINDOW:
            self._refit_proposals(trace)
        metric = estimate_metric(trace.hmc_gradient)
        max_steps = 2**config.max_tree_depth - 1
        if window == _METRIC_WINDOW:
            metric = overrelax_metric(metric, _get_unsigned_positions(trace))
        else:
            max_steps = min(max_steps, _EARLY_MAX_STEPS)
        self._set_hmc_parameters(inverse_mass_sqrt=metric, max_steps=np.int64(max_steps))

    def warm_up(self, config: SamplerConfig) -> list[Chain]:
        """Start new chains, and return them when they are ready to sample."""
        self._chains = [self._create_chain(rng) for rng in self._proposals.rng.spawn(config.chains)]
        self._tuning = self._make_initial_tuning(config.step_size)
        block_counts = [max(round(x * config.warmup / BLOCK_LENGTH), 1) for x in _WINDOW_FRACTIONS]
        gradient_count = 0
        adaptation_count = 0
        coefficients = []  # each block's draws under the refitted proposals, by chain
        with create_progress_bar("Warming up", sum(block_counts)) as bar:
            for window, block_count in enumerate(block_counts):
                traces = []
                for _ in range(block_count):
                    run_block = partial(GibbsChain.run_block, tuning=self._tuning)
                    chain_traces = list(map_in_parallel(run_block, self._chains))
                    traces.append(concatenate_traces(chain_traces))
                    if self._schedule.has_slow_updates and window > _PROPOSAL_WINDOW:
                        coefficients.append([x.subjects.coefficients for x in chain_traces])
                    info = traces[-1].hmc_info
                    gradient_count += int(info.n_steps.sum())
                    if window != _BURN_IN:
                        adaptation_count += 1
                        step_size = adapt_step_size(info, config.target_accept, adaptation_count)
                        self._set_hmc_parameters(step_size=step_size)
                    if subject_info := traces[-1].subject_hmc_info:
                        count = max(adaptation_count, 1)
                        self._adapt_subject_steps(subject_info, config.target_accept, count)
                    bar.update()
                if window != _STEP_SIZE_WINDOW:
                    self._finish_window(
                        window, concatenate_traces(traces[block_count // 3 :]), config
                    )
                    adaptation_count = min(adaptation_count, 2)
        if coefficients:
            self._select_slow_subjects(np.concatenate(coefficients, axis=1), _WARMUP_LAG)
        return [
            Chain(
                partial(self._sample_block, chain), gradient_count=gradient_count // config.chains
            )
            for chain in self._chains
        ]

    def _sample_block(self, chain: GibbsChain) -> Block:
        return chain.sample_block(self._tuning)

    def reselect_slow_subjects(self) -> None:
        """Select the slow subjects again, by the autocorrelation of their draws so far."""
        block_count = min(len(chain.block_end_coefficients) for chain in self._chains)
        draws = np.array([chain.block_end_coefficients[:block_count] for chain in self._chains])
        self._select_slow_subjects(draws, lag=1)
