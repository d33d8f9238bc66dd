"""Simulating replicates of a table from a fitted model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from banditfit.data.trials import MISSED, Floats, Trials
from banditfit.evaluation.payoffs import Payoffs
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.hierarchy import ReplayDraws
from banditfit.likelihood.likelihood import Likelihood
from banditfit.support.progress import track_progress
from banditfit.support.runtime import map_in_parallel


@dataclass(frozen=True)
class Replicator:
    """`draws` has the parameters of each replicate, or one set for them all.

    With `payoffs` the model simulates whole sessions. Without, it simulates each response from
    the recorded history.
    """

    likelihood: Likelihood
    draws: Sequence[Floats]
    payoffs: Payoffs | None

    @cached_property
    def _shared_log_probs(self) -> Floats:
        return self.likelihood.replay(self.draws[0]).log_probabilities

    def _simulate_one_step(self, theta: Floats, rng: np.random.Generator) -> Trials:
        likelihood = self.likelihood
        if likelihood.model.get_observation().measured_columns:
            return likelihood.simulate_one_step(theta, rng)
        if len(self.draws) == 1:
            log_probs = self._shared_log_probs
        else:
            log_probs = likelihood.replay(theta).log_probabilities
        choice = np.argmax(log_probs + rng.gumbel(size=log_probs.shape), axis=1)
        trials = likelihood.trials
        return replace(trials, choice=np.where(trials.is_scored, choice, trials.choice))

    def simulate_replicate(self, index: int, rng: np.random.Generator) -> Trials:
        index %= len(self.draws)
        theta = self.draws[index]
        guesses = self.draws.draw_guesses(index, rng) if isinstance(self.draws, ReplayDraws) else {}
        if self.payoffs:
            return self.likelihood.simulate(theta, self.payoffs.draw_outcomes(rng), rng, guesses)
        simulated = self._simulate_one_step(theta, rng)
        guess = guesses.get("choice", MISSED)
        return replace(simulated, choice=np.where(guess == MISSED, simulated.choice, guess))

    def map_replicates[Result](
        self, function: Callable[[Trials], Result], count: int, rng: np.random.Generator
    ) -> Iterator[Result]:
        """Yield `function` of each of `count` replicates."""

        def run_job(job: tuple[int, np.random.Generator]) -> Result:
            return function(self.simulate_replicate(*job))

        first_job, *other_jobs = enumerate(rng.spawn(count))
        yield run_job(first_job)  # alone, because it compiles
        yield from track_progress(map_in_parallel(run_job, other_jobs), "Simulating", count - 1)


def build_replicator(
    estimator: Estimator, method: str, payoffs: Payoffs | None, count: int
) -> Replicator:
    """Use `count` posterior draws if `method` is hierarchical, and otherwise its one estimate."""
    if method == "hierarchical":
        return Replicator(estimator.likelihood, ReplayDraws(estimator.hierarchy, count), payoffs)
    return Replicator(estimator.likelihood, [estimator.get_estimates(method).value], payoffs)
