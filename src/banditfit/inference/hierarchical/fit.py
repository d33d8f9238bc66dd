"""Fitting the hierarchical model: all subjects and their groups in one posterior."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from banditfit.inference.hierarchical import tabulation
from banditfit.inference.hierarchical.gibbs.warmup import GibbsSampler
from banditfit.inference.hierarchical.guessing import GuessingClass
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.hierarchical.likelihoods import ExactLikelihood, make_exact_likelihood
from banditfit.inference.hierarchical.proposals import Proposals
from banditfit.inference.hierarchical.reference_nuts import NUTS_FORMS, sample_by_nuts
from banditfit.inference.hierarchical.regression import build_regression
from banditfit.inference.mcmc.chains import Chains, SamplingInterrupted, sample_until_converged
from banditfit.inference.mcmc.resampling import UnevenWeightsError, make_resampler
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.population import Populations
from banditfit.support.errors import InputError, format_suggestion
from banditfit.support.progress import create_progress_bar
from banditfit.support.runtime import run_in_background

MAX_GROUPS = 50
MAX_SUBJECTS = 10_000  # every draw of every subject is kept in memory
FORMS = ("adaptive", *NUTS_FORMS)
# With more subjects than this for each trial of a session, a table saves too little.
_MAX_TABULATED_SUBJECTS_PER_TRIAL = 10


def _validate_size(subject_count: int, group_count: int) -> None:
    if group_count > MAX_GROUPS:
        raise InputError(f"There are {group_count} groups, and the limit is {MAX_GROUPS}.")
    if subject_count > MAX_SUBJECTS:
        raise InputError(
            f"A hierarchical fit takes {MAX_SUBJECTS:,} subjects, and there are "
            f"{subject_count:,}; use --method posterior."
        )


def _should_tabulate(exact: ExactLikelihood) -> bool:
    subject_count = len(exact.likelihood)
    mean_trial_count = len(exact.likelihood.trials.choice) / subject_count
    return (
        not exact.layout.correlated_pairs
        and exact.layout.coefficient_count <= tabulation.MAX_TABULATED_PARAMETERS
        and subject_count < _MAX_TABULATED_SUBJECTS_PER_TRIAL * mean_trial_count
    )


def _sample_by_gibbs(
    exact: ExactLikelihood, proposals: Proposals, config: SamplerConfig, is_tabulated: bool
) -> Chains:
    resampler = None
    with create_progress_bar("Preparing the sampler"):
        if is_tabulated:
            proposals.fit_by_em(exact)
            mesh = tabulation.make_mesh(proposals)
            table = tabulation.tabulate_likelihood(exact.likelihood, exact.layout.populations, mesh)
            sampler = GibbsSampler(proposals, table)
            compute_log_weights = partial(tabulation.compute_log_weights, exact.likelihood)
            resampler = make_resampler(compute_log_weights, proposals.rng)
        else:
            sampler = GibbsSampler(proposals, exact)
            with run_in_background(sampler.compile_kernel):
                proposals.fit_by_em(exact)
    return sample_until_converged(
        sampler.warm_up, config, "Sampling", resampler, sampler.reselect_slow_subjects
    )


def fit_hierarchy(
    likelihood: Likelihood,
    populations: Populations,
    rng: np.random.Generator,
    groups: Sequence[str] | None = None,
    form: str = "adaptive",
    sampler: SamplerConfig = SamplerConfig(),  # noqa: B008  (frozen)
    guessing: GuessingClass | None = None,
) -> Hierarchy:
    """`groups` has a label for each subject. The form `adaptive` is the Gibbs sampler.

    `guessing` makes the population robust. Without it, every subject follows the model.
    """
    if form not in FORMS:
        raise InputError(f"There is no form '{form}'; {format_suggestion(form, FORMS)}")
    labels = ["all"] * len(likelihood) if groups is None else list(groups)
    group_names = list(dict.fromkeys(labels))
    _validate_size(len(labels), len(group_names))
    group_indices = np.array([group_names.index(label) for label in labels])
    predictors = likelihood.trials.predictors
    regression, effects = build_regression(populations, group_indices, predictors, guessing)
    if effects and form in NUTS_FORMS:
        raise InputError(f"A formula needs the adaptive form, not --form {form}.")
    exact = make_exact_likelihood(likelihood, regression.layout)

    def run_sampler(kind: str) -> Hierarchy:
        proposals = Proposals(regression, rng.spawn(1)[0] if kind == "nuts" else rng)
        make_hierarchy = partial(Hierarchy, group_names, effects, guessing, exact, proposals, kind)
        try:
            if kind == "nuts":
                return make_hierarchy(sample_by_nuts(likelihood, regression, form, sampler, rng))
            return make_hierarchy(_sample_by_gibbs(exact, proposals, sampler, kind != "gibbs"))
        except SamplingInterrupted as interrupt:
            raise SamplingInterrupted(make_hierarchy(interrupt.result)) from None

    if form in NUTS_FORMS:
        return run_sampler("nuts")
    try:
        return run_sampler("tabulated_gibbs" if _should_tabulate(exact) else "gibbs")
    except UnevenWeightsError as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise error.__context__ from None
        return run_sampler("gibbs")
