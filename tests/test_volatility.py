"""The learners that track volatility, against their authors' trajectories and NumPy replays."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import banditfit
from banditfit import InputError
from banditfit.data.trials import Trials
from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.models.outcome_levels import compute_outcome_thresholds, infer_better_options
from banditfit.tasks.catalog import load_task


def make_trials(choice, reward, context=0, subject=0, **columns):
    zeros = np.zeros(len(choice), int)
    subject = zeros + subject
    ids = tuple(f"s{index}" for index in range(subject.max() + 1))
    choice = np.asarray(choice)
    reward = np.asarray(reward, float)
    return Trials(subject, zeros, zeros + context, choice, reward, 2, ids, columns=columns)


def make_trials_from_inputs(u, choice=None):
    """Return trials whose first option pays where `u` is 1. The choices default to random."""
    if choice is None:
        choice = np.random.default_rng(0).integers(2, size=len(u))
    return make_trials(choice, np.asarray(choice) != np.asarray(u))


def replay_model(name, trials, **parameters):
    model = load_model(name)
    theta = np.array([[parameters[name] for name in model.names]], float)
    return Likelihood(model, trials).replay(theta)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


@pytest.fixture(scope="module")
def read_reference(reference_directory):
    return lambda name: pd.read_csv(reference_directory / "reference/volatility" / f"{name}.csv")


@pytest.mark.parametrize(
    ("name", "update", "kappa"),
    [("hgf", "hgf", 0), ("hgf+volatility", "ehgf", 1), ("hgf+volatility+coupling", "ehgf", 1.5)],
)
def test_hgf_trajectories_match_the_toolbox(read_reference, name, update, kappa):
    table = read_reference("hgf_binary")
    expected = table[(table["update"] == update) & (table["kappa"] == kappa)]
    omegas = expected[["omega2", "omega3"]].iloc[0]
    # One more trial shows the state after the last.
    trials = make_trials_from_inputs([*expected["u"], 0], [*(1 - expected["y"]), 0])
    replay = replay_model(name, trials, **omegas, coupling=kappa, beta=2)
    before = pd.DataFrame({k: v[:-1] for k, v in replay.latents.items() if v.ndim == 1})
    after = pd.DataFrame({k: v[1:] for k, v in replay.latents.items() if v.ndim == 1})
    assert len(expected) == 320
    assert_close(before["belief"], expected["mu1_hat"])
    assert_close(after["log_odds"], expected["mu2"])
    assert_close(before["learning_rate"], expected["sigma2"])
    assert_close(before["surprise"], expected["surprise"])
    assert_close(before["weighted_error"], np.diff(expected["mu2"], prepend=0))
    assert_close(replay.log_likelihood[:-1], expected["logp_unit_square"])
    if kappa:
        assert_close(after["volatility_mean"], expected["mu3"])
        sigma3 = after["volatility_uncertainty"] ** 2 - np.exp(omegas["omega3"])
        assert_close(sigma3, expected["sigma3"])
        psi3 = sigma3 / before["uncertainty"] ** 2
        assert_close(before["weighted_volatility_error"], psi3 * before["volatility_error"])


def test_vkf_trajectories_match_the_authors(read_reference):
    cases = read_reference("vkf").groupby(["is_binary", "lambda", "v0", "omega"])
    assert len(cases) == 3
    for (is_binary, rate, volatility, noise), expected in cases:
        p = dict(volatility_rate=rate, initial_volatility=volatility, noise=noise, beta=1)
        outcome = expected["outcome"].to_numpy()
        if is_binary:
            latents = replay_model("vkf", make_trials_from_inputs(outcome), **p).latents
            assert_close(latents["log_odds"], expected["m"])
            assert_close(latents["volatility"], expected["v"])
        else:
            trials = make_trials(np.zeros(len(outcome), int), outcome)
            latents = replay_model("vkf+continuous", trials, **p).latents
            assert_close(latents["value"], np.outer(expected["m"], [1, 0]))
            assert_close(latents["volatility_sd"] ** 2, expected["v"])
        assert_close(latents["learning_rate"], expected["learning_rate"])


def test_hmm_posterior_matches_the_toolbox(read_reference):
    expected = read_reference("hmm_forward")
    trials = make_trials_from_inputs(expected["u"])
    replay = replay_model("hmm", trials, stay_probability=0.9, outcome_probability=0.75, beta=1)
    posterior = replay.latents["state_belief"] + replay.latents["weighted_error"]
    assert_close(posterior, expected["posterior"])


@pytest.mark.parametrize(
    ("name", "new_names"),
    [
        ("vkf", {"lambda": "volatility_rate", "v0": "initial_volatility", "omega": "noise"}),
        ("pearce_hall", {"kappa": "alpha"}),
    ],
)
def test_likelihoods_match_pirays_stored_fits(reference_directory, read_reference, name, new_names):
    expected = read_reference(f"piray_{name}").rename(columns=new_names)
    table = pd.read_csv(reference_directory / "data/piray2019_volatile.csv.gz")
    subject = table["subject"].to_numpy() - 1
    cue = table["context"].to_numpy() - 1
    is_go = (table["choice"] == "go").to_numpy()
    trials = make_trials(1 - is_go, table["reward"], cue, subject)
    model = load_model(name)
    log_probs = Likelihood(model, trials).replay(expected[model.names].to_numpy()).log_probabilities

    contrasts = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
    go_bias = expected[["bias_valence", "bias_emotion", "bias_interaction"]].to_numpy() @ contrasts
    go_logit = log_probs[:, 0] - log_probs[:, 1] + go_bias[subject, cue]
    actual = np.bincount(subject, log_expit(np.where(is_go, go_logit, -go_logit)))
    assert len(actual) == 44
    np.testing.assert_allclose(actual, expected["log_likelihood"], rtol=0, atol=1e-8)


def assert_finite_with_gradient(model, trials, theta):
    """`theta` is (parameters, points)."""
    values, gradients = Likelihood(model, trials).map_subjects(
        SubjectLikelihood.compute_values_and_gradients, subject_args=(theta[None],), batch_size=1
    )
    assert values.size == theta.shape[1]
    assert np.isfinite(values).all()
    assert np.isfinite(gradients).all()


def draw_from_priors(model, count):
    scores = np.random.default_rng(0).normal(size=(len(model.names), count))
    return np.array(
        [x.prior.compute_quantile(z) for x, z in zip(model.parameters, scores, strict=True)]
    )


def test_hgf_is_finite_where_the_classic_update_fails(read_reference):
    inputs = read_reference("hgf_binary").head(320)
    grid = read_reference("hgf_validity").assign(beta=2.0)
    assert (grid["status"] != "valid").sum() == 9
    model = load_model("hgf+volatility")
    theta = np.hstack([grid[model.names].to_numpy().T, draw_from_priors(model, 10_000)])
    assert_finite_with_gradient(model, make_trials_from_inputs(inputs["u"], 1 - inputs["y"]), theta)


@pytest.mark.parametrize("name", ["hgf+volatility", "vkf", "hmm", "pearce_hall", "ewa"])
def test_likelihood_is_finite_over_the_priors_and_at_the_bounds(name):
    model = load_model(name)
    rng = np.random.default_rng(1)
    _, payoffs = load_task("volatile").draw_trials(1, rng)
    choice = rng.integers(2, size=len(payoffs))
    trials = make_trials(choice, 2 * payoffs[np.arange(len(choice)), choice] - 1)
    corners = np.reshape(np.meshgrid(*model.bounds.T), (len(model.names), -1))
    assert_finite_with_gradient(model, trials, np.hstack([corners, draw_from_priors(model, 500)]))


def test_hgf_likelihood_is_smooth_where_unclipped_log_odds_would_overshoot():
    rng = np.random.default_rng(0)
    u = load_task("volatile").draw_trials(1, rng)[1][:, 0].astype(int)
    trials = make_trials_from_inputs(u, 1 - np.roll(u, 1))  # win-stay, lose-shift
    theta = np.column_stack(np.broadcast_arrays(np.linspace(0.5, 2, 64), -1.0, 0.3))
    log_likelihood = Likelihood(load_model("hgf+volatility"), trials).evaluate(theta[None])[0]
    assert np.abs(np.diff(log_likelihood, 2)).max() < 0.5


def infer_first_is_better(trials):
    return list(infer_better_options(trials, compute_outcome_thresholds(trials)))


def test_outcome_levels_may_differ_by_context_and_subject():
    choice = [0, 1, 0, 1, 0, 1, 0, 1, 0, -1]
    reward = [10, 1, -1, -10, -10, -1, 1, 10, 10, np.nan]
    context = [0, 0, 1, 1, 0, 0, 1, 1, 0, 0]
    subject = [0, 0, 0, 0, 1, 1, 1, 1, 2, 2]  # the last sees one level, which the others explain
    trials = make_trials(choice, reward, context, subject)
    assert infer_first_is_better(trials) == [1, 1, 1, 1, -1, -1, -1, -1, 1, 0]


def test_paying_option_decides_where_an_amount_is_zero():
    columns = dict(paying_option=np.array([0, 1, 0, 1]), magnitudes=np.tile([0.0, 2.0], (4, 1)))
    choice = [0, 0, 1, 1]
    assert infer_first_is_better(make_trials(choice, [0, 0, 0, 2], **columns)) == [1, -1, 1, -1]
    columns["magnitudes"] *= -1
    assert infer_first_is_better(make_trials(choice, [0, 0, 0, -2], **columns)) == [-1, 1, -1, 1]


@pytest.mark.parametrize(
    ("reward", "columns", "message"),
    [
        ([0, 2, 1], {}, r"three or more \(as at subject s0, trial 3\).*--paying-option"),
        ([1, 1, 1], {}, "Every reward of one context is 1"),
        ([0, 1, 2], {"magnitudes": np.ones((3, 2))}, "subject s0, trial 3 is neither"),
        ([0, 0, 0], {"magnitudes": np.eye(3, 2)}, r"amount 0 \(subject s0, trial 2\)"),
        ([1, 0, -1], {"paying_option": np.array([0, 1, 0])}, "both signs"),
    ],
)
def test_undetermined_outcomes_are_refused(reward, columns, message):
    with pytest.raises(InputError, match=message):
        Likelihood(load_model("hgf"), make_trials([0, 0, 0], reward, **columns))


def test_filter_does_not_depend_on_reward_coding_or_option_order():
    p = {"omega2": -1.5, "omega3": -3, "beta": 2}
    table = banditfit.simulate(p, "hgf+volatility").drop(columns="forgone")
    expected = banditfit.log_likelihood(table, p, "hgf+volatility").item()
    recoded = table.assign(reward=40 * table["reward"] - 50, choice=3 - table["choice"])
    assert banditfit.log_likelihood(recoded, p, "hgf+volatility").item() == pytest.approx(expected)


def test_missing_outcome_changes_no_belief_and_has_no_errors():
    trials = make_trials([0, 1, -1, 0], [1, np.nan, np.nan, 0])
    latents = replay_model("hgf", trials, omega2=-1, beta=1).latents
    assert latents["belief"][1] == latents["belief"][3] > 0.5
    for name in ("prediction_error", "belief_error", "weighted_error", "surprise"):
        assert list(np.isnan(latents[name])) == [False, True, True, False]


def test_simulated_filter_learns_from_its_own_outcomes():
    """The recorded subject always saw the first option pay, but now the second does."""
    design = make_trials_from_inputs(np.ones(100, int))
    design = replace(design, columns={"paying_option": np.zeros(100, int)})
    payoffs = np.tile([0.0, 1.0], (100, 1))
    likelihood = Likelihood(load_model("hgf"), design)
    simulated = likelihood.simulate(np.array([[-1.0, 5.0]]), payoffs, np.random.default_rng(0))
    assert simulated.choice.mean() > 0.95


def replay_magnitudes(table, p):
    """Return the log-likelihood by the equations of hBayesDM's `alt_delta`, or of Gagne's model.

    `belief` is the probability that the first option carries its amount.
    """
    belief = 0.5
    total = 0.0
    for trial in table.itertuples():
        first, second = trial.magnitude_1, trial.magnitude_2
        if "gamma" in p:
            weights = np.clip(p["gamma"] * np.array([belief - 0.5, 0.5 - belief]) + 0.5, 0, 1)
            logit = weights[0] * first - weights[1] * second
        else:
            amount_term = (
                np.sign(first - second) * (abs(first - second) / 100) ** p["magnitude_power"]
            )
            belief_term = np.sign(first) * (2 * belief - 1)
            logit = p["probability_weight"] * (belief_term - amount_term) + amount_term
        total += np.log(expit(p["beta"] * logit * (1 if trial.choice == 1 else -1)))
        is_good = (trial.paid == trial.choice) == (first > 0)
        rate = p.get("alpha") or p["alpha_pos" if is_good else "alpha_neg"]
        belief += rate * ((trial.paid == 1) - belief)
    return total


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("name", "p"),
    [
        ("delta", dict(alpha=0.3, beta=0.08, gamma=1.7)),
        (
            "delta+two_rates+additive",
            dict(alpha_pos=0.5, alpha_neg=0.2, beta=6, probability_weight=0.6, magnitude_power=0.7),
        ),
    ],
)
def test_magnitude_rules_match_numpy_replay(name, p, sign):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(1, 3, (80, 2)), columns=["choice", "paid"]).assign(subject=1)
    table[["magnitude_1", "magnitude_2"]] = sign * 10 * rng.integers(1, 10, (80, 2))
    options = dict(paying_option="paid", magnitudes="magnitude_1,magnitude_2")
    actual = banditfit.log_likelihood(table, p, name, **options).item()
    assert actual == pytest.approx(replay_magnitudes(table, p), rel=1e-10)


@pytest.mark.parametrize("name", ["hgf+ddm", "vkf+multiplicative+race", "ewa+race"])
def test_learners_compose_with_decision_models(name):
    model = load_model(name)
    assert ("sum_weight" in model.names) == (name == "ewa+race")
    theta = np.array([[x.prior.compute_quantile(0.0) for x in model.parameters]])
    trials = load_task("volatile").simulate(model, theta, np.random.default_rng(0))
    replay = Likelihood(model, trials).replay(theta)
    assert np.isfinite(replay.log_likelihood).all()

    choice_model = load_model(name.rpartition("+")[0])
    columns = [model.names.index(parameter) for parameter in choice_model.names]
    expected = Likelihood(choice_model, trials).replay(theta[:, columns]).latents["value"]
    assert_close(replay.latents["value"], expected)
    assert expected.std() > 0.05


def test_magnitudes_select_a_rule_and_are_never_ignored():
    assert load_model("delta", has_magnitudes=True).name == "delta+multiplicative"
    model = load_model("lapse+additive+volatility+hgf", has_magnitudes=True)
    assert model.name == "hgf+volatility+additive+lapse"
    for name, message in {
        "kalman": "cannot weigh shown magnitudes",
        "delta+forgetting": "not a variant of delta.multiplicative",
        "delta+additive+multiplicative": "one rule",
        "hgf+counterfactual": "already learns about both options",
        load_model("delta"): "would ignore --magnitudes",
    }.items():
        with pytest.raises(InputError, match=message):
            load_model(name, has_magnitudes=True)
