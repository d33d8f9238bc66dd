"""The tasks: their schedules, their tables, and recovery of their models' parameters."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import banditfit
from banditfit.inference.point.multistart import find_global_optimum
from banditfit.inference.point.objective import make_prior_constraint
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.tasks.catalog import TASKS, load_task


def draw_parameters(name, count):
    task = load_task(name)
    model = load_model(task.model)
    theta = task.draw_typical_parameters(model, count, np.random.default_rng(1))
    return dict(zip(model.names, theta.T, strict=True))


def draw_task(name, **settings):
    return load_task(name, **settings).draw_trials(100, np.random.default_rng(2))


@pytest.mark.parametrize("name", list(TASKS)[1:])
def test_simulated_table_round_trips(name):
    task = load_task(name)
    truth = draw_parameters(name, 3)
    model = load_model(task.model)
    theta = np.column_stack([*truth.values()])
    simulated = task.simulate(model, theta, np.random.default_rng(1))
    table = banditfit.simulate(truth, task=name, seed=1)
    assert len(table) == 3 * task.trials
    start = {"initial_value": 0} if model.initial_value is None else {}
    np.testing.assert_allclose(
        banditfit.log_likelihood(table, truth, task.model, **start),
        Likelihood(model, simulated).evaluate(theta[:, None])[:, 0],
        rtol=1e-9,
    )


def test_the_schedules_are_the_published_ones():
    _, iowa = draw_task("iowa")
    np.testing.assert_allclose(iowa.reward.mean(axis=0), [-0.25, -0.25, 0.25, 0.25], atol=0.1)
    np.testing.assert_allclose((iowa.loss > 0).mean(axis=0), [0.5, 0.1, 0.5, 0.1], atol=0.02)
    design, pairs = draw_task("pairs")
    np.testing.assert_allclose(pairs.mean(axis=0), [0.8, 0.2, 0.7, 0.3, 0.6, 0.4], atol=0.02)
    assert (design.columns["offered"].sum(axis=0) == 100 * 80).all()
    design, payoffs = draw_task("gonogo")
    by_cue = pd.DataFrame(payoffs).groupby(design.context).mean()
    expected = [[0.8, 0.2], [-0.2, -0.8], [0.2, 0.8], [-0.8, -0.2]]
    np.testing.assert_allclose(by_cue, expected, atol=0.03)
    _, two_step = draw_task("two_step")
    np.testing.assert_allclose(two_step.columns["state"].mean(axis=0), [0.3, 0.7], atol=0.02)
    _, payoffs = draw_task("reversal", probability=1.0)
    assert (np.diff(payoffs[:, 0].reshape(100, -1)) != 0).sum(axis=1).mean() == pytest.approx(
        7.5, abs=0.3
    )
    design, payoffs = draw_task("rlwm")
    table = pd.DataFrame({"correct": payoffs.argmax(axis=1)})
    stimuli = table.groupby([design.subject, design.block, design.context])["correct"]
    assert set(stimuli.size()) == {12}
    assert set(stimuli.nunique()) == {1}


def test_volatile_task_has_a_stable_and_a_volatile_half_in_either_order():
    design, payoffs = draw_task("volatile", stable_probability=1, volatile_probability=1)
    is_volatile = design.columns["is_volatile"].reshape(100, 180)
    assert (is_volatile[::2] == (np.arange(180) >= 90)).all()
    assert (is_volatile[1::2] == (np.arange(180) < 90)).all()
    changes = np.diff(payoffs[:, 0].reshape(100, 180))
    assert list(np.flatnonzero(changes[0]) + 1) == [90, 110, 130, 150, 170]
    assert list(np.flatnonzero(changes[1]) + 1) == [20, 40, 60, 80, 90]

    is_usual = draw_task("volatile")[1][:, 0] == payoffs[:, 0]
    by_half = pd.Series(is_usual).groupby(is_volatile.ravel()).mean()
    np.testing.assert_allclose(by_half, [0.75, 0.8], atol=0.015)


def test_volatile_task_shows_magnitudes_to_a_model_that_weighs_them():
    p = {"alpha": [0.2, 0.5], "beta": 8, "gamma": 1.5}
    model = load_model("delta+multiplicative")
    table = banditfit.simulate(p, model)
    theta = pd.DataFrame(p).to_numpy()
    simulated = load_task("volatile").simulate(model, theta, np.random.default_rng(1))
    np.testing.assert_allclose(
        banditfit.log_likelihood(table, p, model),
        Likelihood(model, simulated).evaluate(theta[:, None])[:, 0],
    )
    assert "magnitude_1" not in banditfit.simulate({"omega2": -2, "beta": 2}, "hgf")


def test_simulate_uses_the_default_task_of_the_model():
    table = banditfit.simulate(draw_parameters("iowa", 3), "igt_orl")
    assert set(table["gain"]) == {50, 100}
    with pytest.raises(banditfit.InputError, match="needs 4 arms, but task 'reversal' has 2"):
        banditfit.simulate(draw_parameters("iowa", 1), "igt_orl", task="reversal")
    with pytest.raises(banditfit.InputError, match="no setting 'trails'"):
        banditfit.simulate(draw_parameters("iowa", 1), task="iowa", trails=3)


def test_models_and_tasks_are_listed_without_jax():
    code = (
        "import sys, banditfit.tasks.catalog; from banditfit.cli import main; "
        "main(['models']); main(['models', 'rlwm']); assert 'jax' not in sys.modules"
    )
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "Parameters: alpha, alpha2, beta, beta2, w, trace, kappa" in process.stdout
    assert "capacity      bounds 2 to 6, prior gamma(8, 0.5)" in process.stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", list(TASKS))
def test_parameters_recover_on_each_task(name):
    """Every parameter recovers at the usual length, and better from four sessions."""
    model = load_model(TASKS[name].model)
    rng = np.random.default_rng(3)
    truth = load_task(name).draw_typical_parameters(model, 60, rng)
    single = load_task(name).simulate(model, truth, rng)
    repeated = load_task(name).simulate(model, np.repeat(truth, 4, axis=0), rng)
    blocks = repeated.subject % 4 * (repeated.block.max() + 1) + repeated.block
    pooled = replace(repeated, subject=repeated.subject // 4, block=blocks, ids=single.ids)
    errors = []
    for trials in (
        (single,) if name == "rlwm" else (single, pooled)
    ):  # its one session is long already
        estimates = find_global_optimum(
            Likelihood(model, trials), make_prior_constraint(model, limit_to_support=True)
        ).x
        correlations = pd.DataFrame(estimates).corrwith(pd.DataFrame(truth), method="spearman")
        # 100 trials barely identify ORL's K, as docs/reference/models.md warns.
        unidentified = [model.names.index("K")] if name == "iowa" and trials is single else []
        assert (correlations.drop(unidentified) > 0.25).all(), correlations  # p < 0.03 each
        errors.append(np.abs(estimates - truth).mean(axis=0))
    assert (np.diff(errors, axis=0) < 0).all()
