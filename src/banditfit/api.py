"""The library's public functions. The command line and the workflow call these."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, reduce
from importlib import import_module
from operator import or_
from pathlib import Path

import numpy as np
import pandas as pd

from banditfit.analysis.assembly import build_comparison, build_recovery
from banditfit.analysis.columns import compute_parameter_units, validate_parameter_names
from banditfit.analysis.fit import Fit
from banditfit.analysis.records import describe_assumptions
from banditfit.analysis.saving import ResultSaver
from banditfit.data.covariates import read_with_covariates
from banditfit.data.dataset import Dataset
from banditfit.data.io.sources import Source
from banditfit.evaluation.checks import Checker
from banditfit.evaluation.parameter_values import (
    ParameterValues,
    align_parameters,
    stack_parameters,
)
from banditfit.evaluation.payoffs import find_payoffs
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.fit import MAX_SUBJECTS
from banditfit.inference.mcmc.chains import SamplingInterrupted
from banditfit.inference.options import DEFAULT_METHOD, DEFAULT_MODEL, QUICK_METHOD, Method, Options
from banditfit.models.agent import Agent, BaseModel
from banditfit.models.catalog import load_model
from banditfit.models.model import Model
from banditfit.report.comparison import Comparison
from banditfit.report.recovery import Recovery
from banditfit.results.directory import validate_output_directory
from banditfit.results.layout import COMPARE, FIT, RECOVER, ResultLayout
from banditfit.support.errors import InputError, format_suggestion, warn_user
from banditfit.support.progress import enable_progress, log_info
from banditfit.support.runtime import configure_jax, limit_threads, run_in_background
from banditfit.support.schema import validate_options
from banditfit.support.signatures import add_option_signature
from banditfit.tasks.catalog import get_default_task, load_task

type Models = Sequence[str | Agent | Model]


def _load_models(specifications: Models, has_magnitudes: bool) -> list[Agent]:
    """Load the models in `specifications`, and validate that they can be fitted together."""
    if isinstance(specifications, str | BaseModel):
        specifications = [specifications]
    models = [load_model(specification, has_magnitudes) for specification in specifications]
    if not models or len({model.name for model in models}) < len(models):
        raise InputError("Name at least one model, and each model once.")
    responses = {", ".join(model.get_observation().columns): model.name for model in models}
    if len(responses) > 1:
        details = "; ".join(f"{name} scores {columns}" for columns, name in responses.items())
        raise InputError(f"Models of different responses cannot be compared: {details}.")
    for model in models:
        validate_parameter_names(model)
    return models


def _validate_formula_parameters(dataset: Dataset, free_parameters: Collection[str]) -> None:
    """Raise `InputError` if the formula names a parameter that is not in `free_parameters`."""
    predictors = dataset.trials.predictors
    if not predictors:
        return
    unknown_names = [name for name in predictors.terms if name and name not in free_parameters]
    if unknown_names:
        name = unknown_names[0]
        advice = format_suggestion(name, free_parameters)
        raise InputError(f"In --formula, '{name}' is not a free parameter; {advice}")


def _prepare_estimators(
    data: Source,
    specifications: Models,
    raw_options: Mapping[str, object],
    should_compare_readings: bool = True,
) -> tuple[Dataset, list[Estimator]]:
    """Validate `raw_options`, read `data`, and return it with an unfitted estimator per model."""
    options = validate_options(Options, raw_options, "the options")
    limit_threads(options.threads)
    models = _load_models(specifications, options.magnitudes not in (None, "none"))
    options.validate_against_models(*models)
    needs = reduce(or_, (model.needs for model in models))
    parameters = dict.fromkeys(
        name for model in models for name in options.list_free_parameters(model)
    )
    dataset = read_with_covariates(
        data,
        options,
        needs,
        options.payoffs,
        options.formula,
        options.covariates,
        parameters,
        should_compare_readings,
    )
    _validate_formula_parameters(dataset, parameters)
    log_info(*dataset.summary_lines)
    warn_user(*dataset.warnings)
    return dataset, [Estimator(model, dataset.trials, options, dataset.groups) for model in models]


def _validate_output(out: str | Path | None, layout: ResultLayout, data: Source) -> None:
    """Validate that `out`, if given, can hold the results for the input files in `data`."""
    if out is None:
        return
    sources = data if isinstance(data, list | tuple) else [data]
    input_paths = [Path(source) for source in sources if isinstance(source, str | Path)]
    validate_output_directory(Path(out), layout, input_paths)


def _create_checker(dataset: Dataset, estimators: Sequence[Estimator], method: str) -> Checker:
    """Return the predictive checker. Named payoffs are read now, to fail before any fitting."""
    checker = Checker(dataset, estimators, uses_formula=method == "hierarchical")
    if estimators[0].options.payoffs and checker.payoffs:
        warn_user(*checker.payoffs.warnings)
    return checker


def _run_fit(
    dataset: Dataset,
    estimator: Estimator,
    method: str,
    checker: Checker,
    is_pooled: bool,
    will_render: bool,
) -> Fit:
    """Fit by `method`. `is_pooled` also samples the hierarchical model, whatever the method."""

    def precompute_mle() -> None:
        if method != "mle":
            estimator.get_estimates("mle")

    background_tasks: list[Callable[[], object]] = [estimator.warm_up]
    if will_render:
        background_tasks.append(partial(import_module, "banditfit.report.style"))
    background_tasks.append(precompute_mle)
    with run_in_background(*background_tasks, label="Maximising each subject's likelihood"):
        log_info(*describe_assumptions(estimator, method, is_pooled))
        hierarchy = estimator.hierarchy if is_pooled else None
        estimates = estimator.get_estimates(method)
    return Fit(dataset, estimator, method, estimates, hierarchy, checker)


@add_option_signature(Options)
@configure_jax()
def fit(
    data: Source,
    method: Method = DEFAULT_METHOD,
    model: str | Agent | Model = DEFAULT_MODEL,
    out: str | Path | None = None,
    verbose: bool = True,
    **options: object,
) -> Fit:
    """Fit a model to a long table of trials.

    If the fit does not converge, it issues a `FitWarning`, and its `converged` is false.
    Invalid data or options raise `InputError`.

    Parameters
    ----------
    data
        A data frame, a file, several files or a directory, with one row per trial.
    method
        "hierarchical" fits all subjects together. "posterior", "map" and "mle" fit each separately.
    model
        A name that `banditfit models` lists, "FILE.py:NAME", or a `Model` or `Agent`.
    out
        The output directory for the tables, figures and report. Without it nothing is written.
    verbose
        Print a summary of how the table was read, and show progress.

    Returns
    -------
    Fit
        The estimates, effects, predictive checks and methods paragraph.
    """
    _validate_output(out, FIT, data)
    with enable_progress(verbose):
        dataset, (estimator,) = _prepare_estimators(data, [model], options)
        checker = _create_checker(dataset, [estimator], method)
        is_pooled = method == "hierarchical" or estimator.has_groups_or_predictors
        run_fit = partial(_run_fit, dataset, estimator, method, checker, is_pooled, out is not None)
        saver = ResultSaver(out, dataset, [estimator])
        with saver.save_draws_on_interrupt():
            try:
                result = run_fit()
            except SamplingInterrupted:
                saver.save_draws()
                log_info(
                    "Interrupted. Summarising the draws so far; Ctrl-C again skips the summary."
                )
                result = run_fit()
            saver.save_results(result)
            if not result.converged:
                warn_user(result.verdict)
    return result


@add_option_signature(Options)
@configure_jax()
def compare(
    data: Source,
    models: Models,
    method: Method = QUICK_METHOD,
    verbose: bool = True,
    out: str | Path | None = None,
    evidence: bool = True,
    **options: object,
) -> Comparison:
    """Compare models by their evidence, cross-validation, AIC, BIC and predictive checks.

    Parameters
    ----------
    data, verbose, out
        As for `fit`.
    models
        The models to compare, each specified as for `fit`.
    method
        The method that fits the training trials in cross-validation.
    evidence
        Fit each model hierarchically, for leave-one-subject-out elpd and random-effects selection.
        This takes most of the time. It is skipped for one subject, and for more than 10,000.

    Returns
    -------
    Comparison
        The models' scores, best first, with each model's fit and predictive checks.
    """
    _validate_output(out, COMPARE, data)
    with enable_progress(verbose):
        dataset, estimators = _prepare_estimators(data, models, options)
        trial_counts = dataset.trials.scored_counts
        evidence &= bool(np.count_nonzero(trial_counts) > 1 and len(trial_counts) <= MAX_SUBJECTS)
        fit_method = "hierarchical" if evidence else method
        is_pooled = fit_method == "hierarchical"
        checker = _create_checker(dataset, estimators, fit_method)
        saver = ResultSaver(out, dataset, estimators)
        with saver.save_draws_on_interrupt():
            fits = [
                _run_fit(dataset, estimator, fit_method, checker, is_pooled, out is not None)
                for estimator in estimators
            ]
            result = build_comparison(fits, method, evidence)
            saver.save_results(result)
        warn_user(*result.record["failures"])
    return result


@add_option_signature(Options)
@configure_jax()
def recover(
    data: Source,
    models: Models,
    payoffs: str | Sequence[str] = (),
    repeats: int = 1,
    verbose: bool = True,
    method: Method = QUICK_METHOD,
    out: str | Path | None = None,
    **options: object,
) -> Recovery:
    """Simulate fitted models on the table's own design, and recover them and their parameters.

    Parameters
    ----------
    data, verbose, out
        As for `fit`.
    models
        One or several models, each specified as for `fit`.
    payoffs
        One column for each arm, with its reward or reward probability; or "resample", if the
        rewards do not drift. Columns such as reward_1 and reward_2 need not be named.
    repeats
        The number of simulations of each subject.
    method
        The method that fits both the table and the simulations.

    Returns
    -------
    Recovery
        The true and recovered parameters, their trade-offs, and the models' confusion matrix.
    """
    if not 1 <= repeats <= 1000:
        raise InputError(f"repeats must be from 1 to 1000, not {repeats}.")
    _validate_output(out, RECOVER, data)
    with enable_progress(verbose):
        dataset, estimators = _prepare_estimators(data, models, options | {"payoffs": payoffs})
        uses_formula = method == "hierarchical"
        payoff_source = find_payoffs(dataset, estimators, required=True, uses_formula=uses_formula)
        assert payoff_source is not None
        warn_user(*payoff_source.warnings)
        saver = ResultSaver(out, dataset, estimators)
        with saver.save_draws_on_interrupt():
            result = build_recovery(dataset, estimators, method, payoff_source, repeats)
            saver.save_results(result)
        warn_user(*result.record["failures"])
    return result


@add_option_signature(Options)
@configure_jax()
def log_likelihood(
    data: Source,
    parameters: ParameterValues,
    model: str | Agent | Model = DEFAULT_MODEL,
    **options: object,
) -> pd.Series:
    """Return each subject's log-likelihood at `parameters`, indexed by subject ID.

    Parameters
    ----------
    data, model
        As for `fit`.
    parameters
        A mapping from each parameter's name to its values, in the table's units, or a data frame
        with a `subject` column. Give one value for all subjects, or a Series indexed by subject ID.
        A list, or a Series with the default index, is matched to `fit.subjects` by position.
    """
    dataset, (estimator,) = _prepare_estimators(
        data, [model], options, should_compare_readings=False
    )
    configured_model = estimator.model
    labels = dataset.subject_labels
    theta = stack_parameters(
        configured_model, align_parameters(configured_model, parameters, labels)
    )
    points = (theta / compute_parameter_units(configured_model, dataset))[:, None]
    return pd.Series(estimator.likelihood.evaluate(points)[:, 0], labels, name="log_likelihood")


@configure_jax()
def simulate(
    parameters: ParameterValues,
    model: str | Agent | Model | None = None,
    seed: int = 1,
    task: str | None = None,
    fix: Mapping[str, float | str] | str = "",
    **settings: object,
) -> pd.DataFrame:
    """Simulate one subject per parameter set, and return a table that `fit` reads by default.

    Parameters
    ----------
    parameters
        A mapping from each parameter's name to one value, or to one value for each subject. Values
        are in the units of the task's rewards.
    model, fix
        As for `fit`. The default model is the task's standard one.
    seed
        The random seed for the task's rewards and the model's choices.
    task
        testbed, reversal, volatile, pairs, timed_pairs, iowa, gonogo, two_step or rlwm. The default
        is the model's own, which for a bandit model is the paper's testbed.
    **settings
        Every task takes `trials` and `initial_value`. The testbed also takes `arms`, `contexts`,
        `volatility` and `noisy`.

    Returns
    -------
    pandas.DataFrame
        One row for each trial of each subject.
    """
    loaded_task = load_task(
        task or get_default_task(load_model(model or DEFAULT_MODEL)), **settings
    )
    fixed_values = validate_options(Options, {"fix": fix}, "the options").fix
    configured_model = load_model(model or loaded_task.model).fix_parameters(
        fixed_values, loaded_task.reward_scale
    )
    reward_powers = np.array(
        [parameter.reward_power for parameter in configured_model.parameters], float
    )
    theta = stack_parameters(configured_model, parameters) / loaded_task.reward_scale**reward_powers
    trials = loaded_task.simulate(configured_model, theta, np.random.default_rng(seed))
    return loaded_task.build_frame(trials, configured_model)
