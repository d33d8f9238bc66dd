"""A sampled hierarchical posterior, and the estimates that are derived from its draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from banditfit.data.messages import format_list
from banditfit.data.predictors import Condition, Term
from banditfit.data.trials import Floats, Integers, Trials
from banditfit.inference.estimates import MAX_GUESSING_PROBABILITY, Estimates, summarise_draws
from banditfit.inference.hierarchical.evidence import estimate_log_evidence
from banditfit.inference.hierarchical.guessing import GuessingClass, list_guessing_terms
from banditfit.inference.hierarchical.likelihoods import ExactLikelihood
from banditfit.inference.hierarchical.proposals import Proposals
from banditfit.inference.hierarchical.regression import Effect, Regression
from banditfit.inference.mcmc.chains import Chains
from banditfit.models.population import Population, Populations
from banditfit.support.progress import create_progress_bar

_MIN_EVIDENCE_DRAWS = 200
_MAX_EVIDENCE_DRAWS = 1000
_MAX_EVIDENCE_ENTRIES = 400_000  # draws × subjects


def _compute_point_estimate(population: Population, theta: Floats) -> Floats:
    """Return the posterior mean or, under an exponential link, the median: its tail is heavy."""
    return np.median(theta, axis=(0, 1)) if population.exponential else theta.mean(axis=(0, 1))


@dataclass(frozen=True)
class Hierarchy:
    """The draws are `theta` (parameters, subjects), and `mu` and `sigma` (parameters, groups).

    A formula adds `effects`, for one sd of each term. Within-subject terms add the subjects'
    `coefficients`, and each group's `effect_sigma` and `correlation`; `theta` is then at the
    average of the conditions. A robust population adds `guessing_weights`, and the statistic
    `is_guessing` (subjects,).
    """

    groups: list[str]
    effects: Sequence[Effect]
    guessing: GuessingClass | None
    likelihood: ExactLikelihood
    proposals: Proposals
    sampler_kind: str
    chains: Chains

    @property
    def regression(self) -> Regression:
        return self.proposals.regression

    @property
    def populations(self) -> Populations:
        return self.regression.layout.populations

    @property
    def trials(self) -> Trials:
        return self.likelihood.likelihood.trials

    @property
    def guessing_terms(self) -> list[Term]:
        return list_guessing_terms(self.populations, self.trials.predictors)

    @cached_property
    def is_guessing(self) -> np.ndarray:
        """The (chains, draws, subjects) membership of the guessing class."""
        shape = self.chains.draws["theta"][:, :, 0].shape
        return self.chains.stats.get("is_guessing", np.broadcast_to(False, shape))

    @cached_property
    def guessing_probability(self) -> Floats:
        return self.is_guessing.mean(axis=(0, 1))

    def _summarise_subjects(self, population: Population, theta: Floats) -> Floats:
        """Map (chains, draws, subjects) to each subject's estimate, sd and interval limits.

        They are conditional on following the model. A probable guesser has too few such draws, and
        gets the summary of all their draws, which is nearly the population's.
        """

        def summarise_selected(draws: Floats) -> Floats:
            _, *uncertainty = summarise_draws(draws)
            return np.array([_compute_point_estimate(population, draws), *uncertainty])

        statistics = summarise_selected(theta)
        probability = self.guessing_probability
        for index in np.flatnonzero((probability > 0) & (probability <= MAX_GUESSING_PROBABILITY)):
            following_draws = theta[..., index][~self.is_guessing[..., index]]
            statistics[:, index] = summarise_selected(following_draws[None])
        return statistics

    def compute_estimates(self) -> Estimates:
        draws = self.chains.draws
        diagnostics = self.chains.diagnostics
        statistics = [
            self._summarise_subjects(population, draws["theta"][:, :, index])
            for index, population in enumerate(self.populations)
        ]
        value, sd, low, high = np.stack(statistics, axis=2)
        by_trial = None
        if "coefficients" in draws:
            by_trial = self.compute_trial_parameters(draws["coefficients"].mean(axis=(0, 1)))
        unconverged = np.full(len(value), not diagnostics.passed)
        failures = None if diagnostics.interrupted else self._find_subject_failures()
        return Estimates(
            value,
            sd,
            low,
            high,
            unconverged,
            by_trial=by_trial,
            unconverged_parameters=failures,
            guessing_probability=self.guessing_probability if self.guessing else None,
        )

    def _find_subject_failures(self) -> np.ndarray:
        """Return the (subjects, parameters) mask of the values that fail R-hat or ESS."""
        masks = self.chains.failure_masks
        failures = masks["theta"].copy()
        if "coefficients" in masks:
            np.logical_or.at(
                failures, self.regression.layout.parameter_indices, masks["coefficients"]
            )
        return failures.T

    def _label_hyperparameters(self) -> dict[str, list[str]]:
        """Return, by key of the draws, a label for each entry of its first axis."""
        layout = self.regression.layout
        names = np.array([population.name for population in self.populations])
        coefficient_names = names[layout.parameter_indices]
        return {
            "mu": [f"{name}_mu" for name in names],
            "sigma": [f"{name}_sigma" for name in names],
            "effects": [
                f"the effect of {x.term.name} on {names[x.parameter_index]}" for x in self.effects
            ],
            "guessing_weights": [
                *("the rate of guessing" for _ in self.groups),
                *(f"the effect of {term.name} on guessing" for term in self.guessing_terms),
            ],
            "effect_sigma": [
                f"the sd of subjects' effects on {name}"
                for name in coefficient_names[layout.offsets > 0]
            ],
            "correlation": [
                f"a correlation of subjects' effects on {name}"
                for name in coefficient_names[layout.pair_indices[0]]
            ],
        }

    def list_failed_quantities(self) -> list[str]:
        """Return the names of the quantities that fail R-hat or ESS."""
        masks = self.chains.failure_masks
        failed = []
        for key, labels in self._label_hyperparameters().items():
            for row, *group in np.argwhere(masks.get(key, [])):
                is_grouped = group and len(self.groups) > 1
                suffix = f" in group {self.groups[group[0]]}" if is_grouped else ""
                failed.append(labels[row] + suffix)
        ids = np.array(self.trials.ids)
        for population, mask in zip(self.populations, self._find_subject_failures().T, strict=True):
            if mask.any():
                failed.append(f"{population.name} of subject {format_list(list(ids[mask]), 5)}")
        if masks.get("log_likelihood", False):
            failed.append("the joint log-likelihood")
        return list(dict.fromkeys(failed))

    @property
    def verdict(self) -> str:
        """The diagnostics in a sentence, and the quantities that failed them."""
        if failed := self.list_failed_quantities():
            return f"{self.chains.diagnostics} R-hat or ESS fails for: {'; '.join(failed)}."
        return str(self.chains.diagnostics)

    def compute_trial_parameters(self, coefficients: Floats) -> Floats:
        """Map (coefficients, subjects) to (rows, parameters)."""
        trials = self.trials
        assert trials.predictors
        theta = self.regression.layout(
            coefficients[:, trials.subject], trials.predictors.covariates.T
        )
        return np.asarray(theta).T

    def list_conditions(self, parameter_index: int) -> tuple[Condition, ...]:
        predictors = self.trials.predictors
        name = self.populations[parameter_index].name
        return predictors.get_conditions(name) if predictors else ()

    def make_coefficient_weights(self, parameter_index: int, within: Floats) -> Floats:
        """Return the weights that map a subject's coefficients to a parameter's latent value.

        `within` is (..., keys of `Predictors.within`), and the result is (..., coefficients).
        """
        layout = self.regression.layout
        weights = np.zeros((*within.shape[:-1], layout.coefficient_count))
        columns = list(layout.within_columns[parameter_index])
        baseline_index = layout.baseline_indices[parameter_index]
        weights[..., baseline_index] = 1
        weights[..., baseline_index + 1 + np.arange(len(columns))] = within[..., columns]
        return weights

    def estimate_subject_conditions(self, units: Floats) -> dict[str, Floats]:
        """Return each subject's estimates at each within-subject level, as `alpha[session=2]`."""
        columns = {}
        for index, population in enumerate(self.populations):
            if not self.regression.layout.within_columns[index]:
                continue
            for condition in self.list_conditions(index):
                if condition.subject_within is None:
                    continue
                weights = self.make_coefficient_weights(index, condition.subject_within)
                latent = np.einsum("sk,cdks->cds", weights, self.chains.draws["coefficients"])
                theta = np.asarray(population.constrain(latent))
                name = f"{population.name}[{condition.variable}={condition.level}]"
                columns[name] = units[index] * self._summarise_subjects(population, theta)[0]
        return columns

    @cached_property
    def weights(self) -> Floats:
        """(chains, draws, weights) of the regression."""
        mu = self.chains.draws["mu"]
        means = mu.reshape(*mu.shape[:2], -1)
        return np.concatenate([means, self.chains.draws.get("effects", means[..., :0])], axis=2)

    @cached_property
    def covariances(self) -> Floats:
        """(chains, draws, groups, coefficients, coefficients)."""
        draws = self.chains.draws
        layout = self.regression.layout
        sds = np.empty((*draws["sigma"].shape[:2], len(self.groups), layout.coefficient_count))
        sds[..., layout.baseline_indices] = draws["sigma"].mT
        correlations = np.tile(np.eye(layout.coefficient_count), (*sds.shape[:-1], 1, 1))
        if layout.correlated_pairs:
            rows, columns = layout.pair_indices
            sds[..., layout.offsets > 0] = draws["effect_sigma"].mT
            correlations[..., rows, columns] = draws["correlation"].mT
            correlations[..., columns, rows] = draws["correlation"].mT
        return correlations * sds[..., None] * sds[..., None, :]

    @cached_property
    def evidence_draws(self) -> Integers:
        """The evenly spaced indices of each chain's draws at which the evidence is computed."""
        chain_count, draw_count = self.weights.shape[:2]
        total = _MAX_EVIDENCE_ENTRIES // len(self.trials.ids)
        count = np.clip(total, _MIN_EVIDENCE_DRAWS, _MAX_EVIDENCE_DRAWS) // chain_count
        return np.linspace(0, draw_count - 1, min(count, draw_count)).astype(int)

    @cached_property
    def log_evidence(self) -> Floats:
        """(chains, `evidence_draws`, subjects) marginal log-likelihoods."""
        weights = np.concatenate(self.weights[:, self.evidence_draws])
        covariances = np.concatenate(self.covariances[:, self.evidence_draws])
        with create_progress_bar("Computing each subject's evidence"):
            values = estimate_log_evidence(self.likelihood, self.proposals, weights, covariances)
        values = values.reshape(len(self.weights), -1, len(self.trials.ids))
        if guessing := self.regression.guessing:
            guessing_weights = self.chains.draws["guessing_weights"][:, self.evidence_draws]
            return np.asarray(guessing.marginalise_membership(guessing_weights, values))
        return values


class ReplayDraws(Sequence[Floats]):
    """Evenly spaced draws of the parameters: by subject or, if they vary within one, by trial."""

    def __init__(self, hierarchy: Hierarchy, count: int) -> None:
        self._hierarchy = hierarchy
        shape = hierarchy.chains.draws["theta"].shape[:2]
        flat_indices = np.linspace(0, np.prod(shape) - 1, count).astype(int)
        self._indices = list(zip(*np.unravel_index(flat_indices, shape), strict=True))

    def __len__(self) -> int:
        return len(self._indices)

    def get_subject_parameters(self, index: int) -> Floats:
        """Return (subjects, parameters), at the average of any conditions."""
        return self._hierarchy.chains.draws["theta"][self._indices[index]].T

    def get_guessing_mask(self, index: int) -> np.ndarray:
        """Return the subjects who guess in this draw. Their parameters affect no choice."""
        return self._hierarchy.is_guessing[self._indices[index]]

    def draw_guesses(self, index: int, rng: np.random.Generator) -> dict[str, Integers]:
        """Return the choices of this draw's guessers by column, with `MISSED` on other rows."""
        guessing = self._hierarchy.guessing
        return guessing.guesser.draw_choices(self.get_guessing_mask(index), rng) if guessing else {}

    def __getitem__(self, index: int) -> Floats:  # type: ignore[override]
        coefficients = self._hierarchy.chains.draws.get("coefficients")
        if coefficients is None:
            return self.get_subject_parameters(index)
        return self._hierarchy.compute_trial_parameters(coefficients[self._indices[index]])
