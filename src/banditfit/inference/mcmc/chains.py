"""Running any sampler's chains, on threads, until their diagnostics pass."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from operator import itemgetter

import jax
import numpy as np

from banditfit.data.trials import Floats, Integers
from banditfit.inference.mcmc.diagnostics import (
    MAX_SATURATED,
    Diagnostics,
    compute_rhat_and_ess,
    diagnose_chains,
)
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.support.progress import create_progress_bar
from banditfit.support.runtime import map_in_parallel

_MIN_SAVED_DRAWS = 10
_CHECKPOINT_GROWTH = 1.25  # of the draw count, between two checks of the diagnostics
_PROGRESS_INTERVAL_SECONDS = 5
_PROGRESS_COLUMN_COUNT = 64  # of each array, for the diagnostics in the progress bar

type Columns = dict[str, Floats]
type Block = tuple[Columns, Columns]
"""The draws and the statistics of some consecutive iterations."""
type Resampler = Callable[[Columns, Columns], tuple[Integers, Integers]]
"""Maps draws and statistics to an index into (chains, draws)."""


class Chain:
    """Accumulates the blocks that `sample_block` returns, without the first `warmup` iterations."""

    def __init__(
        self, sample_block: Callable[[], Block], warmup: int = 0, gradient_count: int = 0
    ) -> None:
        self._sample_block = sample_block
        self._warmup = warmup
        self._blocks: list[Block] = []
        self.gradient_count = gradient_count
        self.draws = -warmup

    def sample_until(self, draw_count: int, timeout: float = np.inf) -> None:
        """Sample until there are `draw_count` draws, or `timeout` seconds have passed."""
        deadline = time.monotonic() + timeout
        while self.draws < draw_count and time.monotonic() < deadline:
            draws, stats = self._sample_block()
            self._blocks.append((draws, stats))
            self.draws += len(stats["n_steps"])
            self.gradient_count += int(stats["n_steps"].sum())

    def collect_draws(self, draw_count: int, transform: Callable[[Floats], Floats]) -> Block:
        """Return the first `draw_count` draws, with `transform` applied to each block's arrays."""
        rows = slice(self._warmup, self._warmup + draw_count)
        return jax.tree.map(
            lambda *arrays: np.concatenate([transform(x) for x in arrays])[rows], *self._blocks
        )


@dataclass(frozen=True)
class Chains:
    """Arrays are (chains, draws, ...). `gradients` includes warm-up and abandoned attempts."""

    draws: Columns
    stats: Columns
    diagnostics: Diagnostics
    failure_masks: dict[str, np.ndarray]  # the entries of `draws` that fail R-hat or ESS
    sampler: SamplerConfig
    gradients: int
    attempts: int


class SamplingInterrupted[Result](KeyboardInterrupt):
    """An interrupt during sampling. `result` has the draws that were made before it."""

    def __init__(self, result: Result) -> None:
        self.result = result


def _stack_chains(
    chains: Sequence[Chain], draw_count: int, transform: Callable[[Floats], Floats] = np.asarray
) -> Block:
    blocks = (chain.collect_draws(draw_count, transform) for chain in chains)
    return jax.tree.map(lambda *arrays: np.stack(arrays), *blocks)


def _subsample_columns(array: Floats) -> Floats:
    return array.reshape(len(array), -1)[:, :: 1 + array[0].size // _PROGRESS_COLUMN_COUNT]


def _format_progress(chains: Sequence[Chain], draw_count: int) -> str:
    draws, _ = _stack_chains(chains, draw_count, _subsample_columns)
    rhat, *effective_sizes = compute_rhat_and_ess(np.concatenate(list(draws.values()), axis=2))
    return f"R-hat {rhat.max():.3f}, ESS {np.min(effective_sizes):.0f}"


def _run_chains(chains: Sequence[Chain], draw_count: int, label: str | None) -> None:
    """Chains run for a second at a time, so an interrupt is prompt and finds them equally long."""
    completed = min(chain.draws for chain in chains)
    next_report_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
    with create_progress_bar(label, draw_count - completed) as bar:
        while completed < draw_count:
            shortest_first = sorted(chains, key=lambda chain: chain.draws)
            list(map_in_parallel(lambda chain: chain.sample_until(draw_count, 1), shortest_first))
            previous = completed
            completed = min(draw_count, *(chain.draws for chain in chains))
            bar.update(completed - previous)
            now = time.monotonic()
            if not bar.disable and completed > _MIN_SAVED_DRAWS and now > next_report_time:
                import_module("arviz_stats.base")  # not part of `duration`
                start_cpu_time = time.thread_time()
                bar.set_postfix_str(_format_progress(chains, completed))
                duration = time.thread_time() - start_cpu_time
                next_report_time = now + max(_PROGRESS_INTERVAL_SECONDS, 50 * duration)


def _list_checkpoints(completed: int, draw_count: int) -> list[int]:
    """Return the draw counts at which to diagnose. A continuation may pass before `draw_count`."""
    if completed <= 0:
        return [draw_count]
    step_count = int(np.log(draw_count / completed) / np.log(_CHECKPOINT_GROWTH))
    counts = [round(completed * _CHECKPOINT_GROWTH**step) for step in range(1, step_count)]
    return [*counts, draw_count]


def _still_lacks_draws(
    chains: Sequence[Chain], draw_count: int, masks: dict[str, np.ndarray]
) -> bool:
    """Diagnose only the quantities in `masks`, which failed before. That is far cheaper."""
    draws, stats = _stack_chains(chains, draw_count)
    failed_draws = {name: x[:, :, masks[name]] for name, x in draws.items() if masks[name].any()}
    if not failed_draws:
        return False
    diagnostics, _ = diagnose_chains(failed_draws, stats)
    return not (diagnostics.passed or diagnostics.needs_restart)


def sample_until_converged(
    start_chains: Callable[[SamplerConfig], Sequence[Chain]],
    config: SamplerConfig,
    label: str | None = None,
    resampler: Resampler | None = None,
    retune: Callable[[], None] | None = None,
) -> Chains:
    """Continue chains that only need more draws, and restart those that more draws cannot fix.

    `resampler` corrects the draws if the chains' target only approximates the posterior. `retune`
    is called before chains are continued.
    """
    chains: Sequence[Chain] = []
    failure_masks: dict[str, np.ndarray] = {}
    abandoned_gradient_count = 0

    def collect_result(draw_count: int) -> Chains:
        draws, stats = _stack_chains(chains, draw_count)
        index = resampler(draws, stats) if resampler else slice(None)
        draws, resampled_stats = jax.tree.map(itemgetter(index), (draws, stats))
        with create_progress_bar(label and "Checking convergence"):
            diagnostics, failure_masks = diagnose_chains(draws, stats)
        gradient_count = abandoned_gradient_count + sum(chain.gradient_count for chain in chains)
        actual_config = replace(config, draws=draw_count)
        return Chains(
            draws,
            resampled_stats,
            diagnostics,
            failure_masks,
            actual_config,
            gradient_count,
            attempt,
        )

    for attempt in range(1, config.retries + 2):
        attempt_label = f"{label}, attempt {attempt}" if label and attempt > 1 else label
        try:
            if not chains:
                chains = start_chains(config)
            elif retune:
                retune()
            for draw_count in _list_checkpoints(max(x.draws for x in chains), config.draws):
                _run_chains(chains, draw_count, attempt_label)
                if draw_count < config.draws and _still_lacks_draws(
                    chains, draw_count, failure_masks
                ):
                    continue
                result = collect_result(draw_count)
                failure_masks = result.failure_masks
                if result.diagnostics.passed or result.diagnostics.needs_restart:
                    break
        except KeyboardInterrupt:
            draw_count = min((chain.draws for chain in chains), default=0)
            if draw_count >= _MIN_SAVED_DRAWS:
                result = collect_result(draw_count)
            elif attempt == 1:
                raise
            diagnostics = replace(result.diagnostics, interrupted=True)
            raise SamplingInterrupted(replace(result, diagnostics=diagnostics)) from None

        diagnostics = result.diagnostics
        if diagnostics.passed:
            break
        if diagnostics.needs_restart:
            config = config.increase_target_accept(diagnostics.saturated > MAX_SATURATED)
            chains = []
            abandoned_gradient_count = result.gradients
        # Smaller steps cost more and mix better, so restarted chains get only a few more draws.
        config = config.increase_draws(diagnostics.draw_multiplier, max_factor=4 if chains else 1.3)
    return result
