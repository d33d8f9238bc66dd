"""A common interface to the four estimation methods."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from banditfit.data.trials import Floats, Trials
from banditfit.inference.estimates import Estimates
from banditfit.inference.hierarchical.fit import fit_hierarchy
from banditfit.inference.hierarchical.guessing import GuessingClass
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.individual.sampling import sample_subject_posteriors
from banditfit.inference.initial_value import InitialValue, select_initial_value
from banditfit.inference.mcmc.chains import SamplingInterrupted
from banditfit.inference.options import METHODS, Options
from banditfit.inference.point.fit import compute_point_estimates, compute_standard_errors
from banditfit.inference.point.multistart import compile_search
from banditfit.inference.point.objective import make_bound_constraint, make_prior_constraint
from banditfit.likelihood.likelihood import Likelihood
from banditfit.likelihood.verify import verify_model
from banditfit.models.agent import Agent
from banditfit.models.guesser import Guesser, find_better_options
from banditfit.support.errors import InputError, format_suggestion


class Estimator:
    """Fits one model to one set of trials. Each method's result is computed lazily and cached."""

    def __init__(
        self,
        model: Agent,
        trials: Trials,
        options: Options,
        groups: list[str] | None = None,
        rng: np.random.Generator | None = None,
    ) -> None:
        self.model = options.configure_model(model, trials.reward_scale)
        self.trials = trials
        self.options = options
        self.groups = groups
        # The initial value may not be selected yet; `likelihood` has the selected one.
        self._base_likelihood = Likelihood(self.model, trials)
        verify_model(self._base_likelihood)
        self.rng = rng or np.random.default_rng(options.seed)
        self.sampled_hierarchy: Hierarchy | None = None

    @cached_property
    def guessing(self) -> GuessingClass | None:
        """The guessing class, if the population is robust."""
        priors = self.options.build_guessing_priors(self.model)
        if priors is None:
            return None
        trials = self._base_likelihood.trials
        guesser = Guesser(trials, self.model.get_observation(), find_better_options(trials))
        return GuessingClass(guesser, priors)

    @cached_property
    def selected_initial_value(self) -> InitialValue:
        guesser = self.guessing.guesser if self.guessing else None
        return select_initial_value(self.model, self.trials, self.groups, guesser)

    @cached_property
    def likelihood(self) -> Likelihood:
        if self.selected_initial_value.value is self.trials.initial_value:
            return self._base_likelihood
        return self.build_likelihood(self.trials)

    def with_trials(self, trials: Trials) -> Estimator:
        """Return an estimator with the same settings for `trials`, which has the same rows."""
        # An unspecified initial value is selected again, from the new trials.
        trials = replace(trials, initial_value=self.trials.initial_value)
        return Estimator(self.model, trials, self.options, self.groups)

    def build_likelihood(self, trials: Trials) -> Likelihood:
        """Return the likelihood of the same subjects' `trials`, with the selected initial value."""
        return Likelihood(
            self.model, replace(trials, initial_value=self.selected_initial_value.value)
        )

    @property
    def has_groups_or_predictors(self) -> bool:
        """Whether there are groups or predictors, which require the hierarchical model."""
        return bool(self.groups or self.trials.predictors)

    def get_estimates(self, method: str) -> Estimates:
        """Return the estimates of `method`, which must be in `METHODS`."""
        if method not in METHODS:
            raise InputError(f"There is no method '{method}'; {format_suggestion(method, METHODS)}")
        return getattr(self, method)

    @cached_property
    def mle(self) -> Estimates:
        return compute_point_estimates(self.likelihood, make_bound_constraint(self.model))

    @cached_property
    def map(self) -> Estimates:
        return compute_point_estimates(
            self.likelihood, make_prior_constraint(self.model, limit_to_support=True)
        )

    @cached_property
    def posterior(self) -> Estimates:
        if len(self.model.names) > 2:
            return sample_subject_posteriors(self.likelihood, self.options.sampler, self.rng)
        # Imported here because SciPy is slow to import.
        from banditfit.inference.individual.quadrature import integrate_subject_posteriors

        return integrate_subject_posteriors(self.likelihood)

    @property
    def hierarchy(self) -> Hierarchy:
        """The hierarchical posterior. After an interrupt, it has the draws made until then."""
        if self.sampled_hierarchy is None:
            options = self.options
            populations = options.build_populations(self.model)
            try:
                self.sampled_hierarchy = fit_hierarchy(
                    self.likelihood,
                    populations,
                    self.rng,
                    self.groups,
                    options.form,
                    options.sampler,
                    self.guessing,
                )
            except SamplingInterrupted as interrupt:
                self.sampled_hierarchy = interrupt.result
                raise
        return self.sampled_hierarchy

    @cached_property
    def hierarchical(self) -> Estimates:
        return self.hierarchy.compute_estimates()

    def warm_up(self) -> None:
        """JIT-compile the local search, the replay and the Fisher information."""
        compile_search(self._base_likelihood)
        theta = np.tile(self.model.bounds.mean(axis=0), (len(self.trials.ids), 1))
        self._base_likelihood.replay(theta)
        self._base_likelihood.compute_information(theta)

    def flag_unidentified_parameters(self, theta: Floats) -> np.ndarray:
        """Return a mask of where the standard error at `theta` exceeds half the bounds' width.

        The standard errors come from the likelihood alone.
        """
        information = self.likelihood.compute_information(theta)
        standard_errors = compute_standard_errors(self.model, information)
        return standard_errors > np.ptp(self.model.bounds, axis=0) / 2
