"""One simulated sample on one task, fitted by every method with our defaults."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from banditfit.data.trials import Floats
from banditfit.inference.estimates import Estimates
from banditfit.inference.estimator import Estimator
from banditfit.inference.options import METHODS, Options
from banditfit.models.agent import Agent
from banditfit.models.catalog import load_model
from banditfit.models.priors import UNIT, Prior
from banditfit.study.cell import create_rng
from banditfit.study.frames import stack_columns
from banditfit.tasks.catalog import load_task


def convert_normal_scores(model: Agent, population: Mapping[str, str], scores: Floats) -> Floats:
    """Return the quantiles of `population` at the (subjects, parameters) normal `scores`."""
    return np.column_stack(
        [
            Prior.parse(population[name]).compute_quantile(parameter_scores)
            for name, parameter_scores in zip(model.names, scores.T, strict=True)
        ]
    )


def tabulate_estimates(
    model: Agent, truth: Floats, estimates: Estimates, /, **labels: object
) -> pd.DataFrame:
    """Return a row per parameter and subject, with `labels` as constant columns."""
    at_bound = np.zeros(truth.shape, bool) if estimates.at_bound is None else estimates.at_bound
    return stack_columns(
        [
            {
                **labels,
                "parameter": name,
                "subject": np.arange(len(truth)) + 1,
                "true": truth[:, index],
                "estimate": estimates.value[:, index],
                "low": estimates.low[:, index],
                "high": estimates.high[:, index],
                "stuck": at_bound[:, index],
                "unconverged": estimates.unconverged,
            }
            for index, name in enumerate(model.names)
        ]
    )


def fit_task_sample(
    task: str,
    trial_count: int,
    replicate: int,
    seed: int,
    model: str,
    population: Mapping[str, str],
    subjects: int,
    sampler: Mapping[str, int],
    choice_model: str | None = None,
) -> pd.DataFrame:
    """Return every method's estimates. A replicate has the same subjects at every trial count.

    `choice_model` is also fitted to the same choices, without their times. Only its rates are
    returned, because its other parameters are on another scale.
    """
    agent = load_model(model)
    subject_rng = create_rng(seed, "tasks", task, replicate)
    scores = subject_rng.normal(size=(subjects, len(agent.names)))
    truth = convert_normal_scores(agent, population, scores)
    rng = create_rng(seed, "tasks", task, replicate, trial_count)
    trials = load_task(task, trials=trial_count).simulate(agent, truth, rng)
    options = Options.model_validate(sampler)

    def fit_model(model_name: str, task_label: str) -> pd.DataFrame:
        fitted = load_model(model_name)
        estimator = Estimator(fitted, trials, options, rng=rng)
        true_values = truth[:, [agent.names.index(name) for name in fitted.names]]
        labels = {"task": task_label, "model": model_name, "trials": trial_count}
        return pd.concat(
            tabulate_estimates(
                fitted,
                true_values,
                estimator.get_estimates(x),
                **labels,
                sample=replicate,
                method=x,
            )
            for x in METHODS
        )

    estimates = fit_model(model, task)
    if choice_model is None:
        return estimates
    rates = [parameter.name for parameter in agent.parameters if parameter.support == UNIT]
    from_choices = fit_model(choice_model, f"{task}, choices alone")
    return pd.concat([estimates, from_choices[from_choices["parameter"].isin(rates)]])
