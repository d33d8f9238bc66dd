"""The observation interface, and additions as functions from Agent to Agent."""

import pickle
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import banditfit
from banditfit import Agent, Needs, Parameter
from banditfit.data.trials import Trials
from banditfit.likelihood.likelihood import Likelihood
from banditfit.likelihood.verify import verify_model
from banditfit.models.additions import apply_additions
from banditfit.models.catalog import load_model
from banditfit.models.observations.choice import Softmax
from banditfit.models.observations.observation import Observation
from banditfit.models.observations.probability import ScaledProbability
from banditfit.tasks.catalog import load_task

TIME_SD = 0.01  # so small that the density is about 40, and its product would overflow


@dataclass(frozen=True)
class TimedChoice(Observation):
    """A softmax choice, and an independent normal response time with the mean `latency`."""

    columns = ("choice", "rt")
    checks = ()

    def log_prob(self, decision, response):
        log_density = jax.scipy.stats.norm.logpdf(response["rt"], decision.p["latency"], TIME_SD)
        choice_probability = Softmax().log_prob(decision, response)
        return choice_probability.multiply_by(ScaledProbability.from_log(log_density))

    def compute_choice_log_probs(self, decision):
        return Softmax().compute_choice_log_probs(decision)

    def draw_noise(self, rng, row_count, arm_count):
        gumbel = Softmax().draw_noise(rng, row_count, arm_count)
        return np.column_stack([gumbel, rng.normal(size=row_count)])

    def sample(self, decision, noise, recorded, consequences):
        response = Softmax().sample(decision, noise[:-1], recorded, consequences)
        return response | {"rt": decision.p["latency"][0] + TIME_SD * noise[-1]}

    def compute_fisher_coordinates(self, decision, response):
        choice_coordinates = Softmax().compute_fisher_coordinates(decision, response)
        return jnp.concatenate([choice_coordinates, decision.p["latency"][None] / TIME_SD])


def build_design(subject_count, trial_count, arm_count, **columns):
    subject = np.repeat(np.arange(subject_count), trial_count)
    zeros = np.zeros_like(subject)
    ids = tuple(map(str, range(subject_count)))
    return Trials(subject, zeros, zeros, zeros, 1.0 * zeros, arm_count, ids, columns=columns)


def test_a_response_time_is_simulated_and_scored_with_a_density_above_one():
    learner = load_model("delta+perseveration")
    timed = replace(
        learner,
        parameters=(*learner.parameters, Parameter("latency", (0, 1), (0, 1), "beta(50, 50)")),
        observation=TimedChoice(),
        needs=Needs(numbers=("rt",)),
    )
    rng = np.random.default_rng(0)
    theta = np.tile([0.3, 3.0, 0.5, 0.5], (20, 1))
    design = build_design(20, 400, 2, rt=np.zeros(8000))
    trials = Likelihood(timed, design).simulate(theta, rng.random((8000, 2)), rng)
    times = trials.columns["rt"].reshape(20, 400)
    assert stats.kstest(times.ravel(), stats.norm(0.5, TIME_SD).cdf).pvalue > 0.001

    likelihood = Likelihood(timed, trials)
    verify_model(likelihood)
    expected = Likelihood(learner, trials).evaluate(theta[:, None, :3])[:, 0]
    expected += stats.norm.logpdf(times, 0.5, TIME_SD).sum(axis=1)
    assert expected.min() > np.log(np.finfo(float).max)
    np.testing.assert_allclose(likelihood.evaluate(theta[:, None])[:, 0], expected, rtol=1e-12)
    gradients = likelihood.batch_subjects().compute_values_and_gradients(theta.T)[1]
    np.testing.assert_allclose(gradients[3], (times - 0.5).sum(axis=1) / TIME_SD**2, rtol=1e-8)
    np.testing.assert_allclose(likelihood.compute_information(theta)[:, 3, 3], 400 / TIME_SD**2)


def test_fisher_information_is_the_covariance_of_the_score():
    """The model has two choices a trial and an addition, so every part contributes."""
    model = load_model("two_step")
    rng = np.random.default_rng(0)
    theta = np.tile([0.5, 0.4, 3.0, 3.0, 0.6, 0.5, 0.5], (3000, 1))
    likelihood = Likelihood(model, load_task("two_step", trials=30).simulate(model, theta, rng))
    scores = np.asarray(likelihood.batch_subjects().compute_values_and_gradients(theta.T)[1])
    information = likelihood.compute_information(theta).mean(axis=0)
    sds = np.sqrt(np.diag(information))
    np.testing.assert_allclose((np.cov(scores) - information) / np.outer(sds, sds), 0, atol=0.1)


def test_additions_apply_to_probabilities_on_the_arms_on_offer():
    def compute_probabilities(p, state, trial):
        return jnp.stack([p["first"], 0.75 * (1 - p["first"]), 0.25 * (1 - p["first"])])

    agent = Agent(
        "constant",
        (Parameter("first", (0, 1), (0, 1), "beta(2, 2)"),),
        lambda p, shape: jnp.zeros(shape.lanes),
        compute_probabilities,
        lambda p, state, trial: (state, {}),
        probabilities=True,
    )
    agent = apply_additions(agent, ["perseveration", "bias", "lapse"])
    offered = np.array([[1, 1, 1], [0, 1, 1], [1, 0, 1]], bool)
    trials = replace(build_design(1, 3, 3, offered=offered), choice=np.array([1, 2, 0]))
    likelihood = Likelihood(agent, trials)
    verify_model(likelihood)
    kappa, bias, lapse_rate = 0.7, -0.4, 0.1
    terms = np.array([[bias, 0, 0], [0, kappa + bias, 0], [bias, 0, kappa]])
    logits = np.where(offered, np.log([0.2, 0.6, 0.2]) + terms, -np.inf)
    uniform = offered / offered.sum(axis=1, keepdims=True)
    expected = (1 - lapse_rate) * softmax(logits, axis=1) + lapse_rate * uniform
    replay = likelihood.replay(np.array([[0.2, kappa, bias, lapse_rate]]))
    np.testing.assert_allclose(np.exp(replay.log_probabilities), expected)
    np.testing.assert_allclose(np.exp(replay.log_likelihood), expected[[0, 1, 2], trials.choice])


@pytest.mark.parametrize("name", ["delta+fictitious+counterfactual+kernel+bias+lapse", "two_step"])
def test_a_model_compares_by_value_and_can_be_pickled(name):
    """JAX reuses compiled code only for an equal model."""
    model = load_model(name)
    assert len({model, load_model(name), pickle.loads(pickle.dumps(model))}) == 1


def test_checks_and_default_task_do_not_depend_on_the_model_name():
    parameters = {"Arew": [0.2, 0.3], "Apun": 0.1, "K": 0.5, "betaF": 1, "betaP": -1}
    renamed = replace(load_model("igt_orl"), name="cards")
    table = banditfit.simulate(parameters, renamed)
    assert "deck shares" in set(banditfit.fit(table, "map", renamed, verbose=False).checks["check"])
    other = replace(load_model("delta"), name="igt_delta")
    assert "deck shares" not in set(
        banditfit.fit(table, "map", other, verbose=False).checks["check"]
    )


def test_imposed_choices_replace_the_simulated_ones_and_determine_the_outcomes():
    model = load_model("two_step")
    rng = np.random.default_rng(0)
    design, outcomes = load_task("two_step", trials=50).draw_trials(2, rng)
    likelihood = Likelihood(model, design)
    imposed = {name: rng.integers(-1, 2, 100) for name in ("choice", "choice2")}
    trials = likelihood.simulate(np.full((2, 7), 0.5), outcomes, rng, imposed)
    simulated = {"choice": trials.choice, "choice2": trials.columns["choice2"]}
    for name, choice in imposed.items():
        np.testing.assert_array_equal(simulated[name][choice >= 0], choice[choice >= 0])
        assert set(simulated[name][choice < 0]) == {0, 1}
    state = outcomes.columns["state"][np.arange(100), trials.choice]
    expected = outcomes.reward[np.arange(100), state, simulated["choice2"]]
    np.testing.assert_array_equal(trials.reward, expected)
