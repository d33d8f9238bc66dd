"""Simulated tables of many designs, with the extra columns that labs log."""

import numpy as np
import pandas as pd

DESIGNS = ("stable", "reversal", "drifting", "blocks", "contexts", "points")


def simulate_design(seed, design, subjects=None, resets=True):
    """Simulate delta-rule learners with perseveration and lapses, on one of `DESIGNS`."""
    rng = np.random.default_rng(seed)
    subject_count = subjects or rng.choice([1, 5, 15, 40])
    trial_count = rng.choice([80, 120, 240])
    arm_count = rng.choice([2, 2, 3, 4])
    context_count = 3 if design == "contexts" else 1
    block_count = 4 if design == "blocks" else 1
    alpha = rng.beta(2, 4, subject_count)
    beta = rng.gamma(4, rng.uniform(0.7, 2), subject_count)[:, None]
    kappa = rng.choice([0, 0.5, 1.5])
    lapse_rate = rng.choice([0, 0.1])
    initial_value = rng.choice([0, 0.5])
    loss = rng.choice([0, -1])
    subject = np.arange(subject_count)
    rows = []
    for trial in range(trial_count):
        if trial == 0 or (resets and trial % (trial_count // block_count) == 0):
            values = np.full((subject_count, context_count, arm_count), float(initial_value))
            previous_choice = np.full((subject_count, context_count), -1)
            probabilities = rng.permuted(
                np.broadcast_to(np.linspace(0.2, 0.8, arm_count), values.shape), axis=2
            )
        if design == "reversal" and trial % 20 == 19:
            probabilities = probabilities[..., ::-1]
        if design in ("drifting", "points"):
            probabilities = np.clip(probabilities + rng.normal(0, 0.05, values.shape), 0.1, 0.9)
        context = rng.integers(context_count, size=subject_count)
        logits = beta * values[subject, context] + kappa * (
            np.arange(arm_count) == previous_choice[subject, context, None]
        )
        choice = np.argmax(logits + rng.gumbel(size=(subject_count, arm_count)), axis=1)
        choice = np.where(
            rng.random(subject_count) < lapse_rate,
            rng.integers(arm_count, size=subject_count),
            choice,
        )
        probability = probabilities[subject, context, choice]
        best_arm = probabilities[subject, context].argmax(axis=1)
        reward = (
            probability + rng.normal(0, 0.1, subject_count)
            if design == "points"
            else 1.0 * (rng.random(subject_count) < probability)
        )
        values[subject, context, choice] += alpha * (reward - values[subject, context, choice])
        side = (choice + rng.integers(arm_count, size=subject_count) * (seed % 2)) % arm_count
        row = {
            "subject": subject,
            "trial": trial + 1,
            "block": trial // (trial_count // block_count) + 1,
            "context": context,
            "choice": choice + 1,
            "reward": np.round(100 * reward) if design == "points" else np.where(reward, 1, loss),
            "accuracy": 1 * (choice == best_arm),
            "rt": np.round(rng.lognormal(-0.5, 0.3, subject_count), 3),
            "key": np.array(list("fjdk"))[side],
            "side": np.array(["left", "right", "up", "down"])[side],
            "version": np.array(["A", "B"])[subject % 2],
            "best": best_arm + 1,
            "stay": 1 * (choice == previous_choice[subject, context]),
        }
        rows.append({name: np.broadcast_to(column, subject_count) for name, column in row.items()})
        previous_choice[subject, context] = choice
    table = pd.DataFrame({name: np.concatenate([row[name] for row in rows]) for name in rows[0]})
    table = table.sort_values(["subject", "trial"], ignore_index=True)
    level_counts = {"block": block_count, "context": context_count}
    return table.drop(columns=[name for name, count in level_counts.items() if count == 1])


# Names that a check could mistake for a part of the design.
SUBJECT_LEVEL_NAMES = (
    *("age", "sex", "loss_aversion", "loss", "penalty", "cost", "fee", "occupation", "practice"),
    *("practice_reps", "condition", "cue", "stimulus", "feedback", "outcome", "points", "task"),
    *("response", "arm", "round", "trial_id", "stim_left", "stim_right", "payoff", "win", "pair"),
    *("forgone", "session", "id", "group", "magnitude_1", "paying_option"),
)
_SUBJECT_LEVEL_VALUES = (
    (0, 1),
    (1, 2, 3),
    (0, 0.4, 2.5, 12, 50),
    ("practitioner", "student", "demo"),
    ("practice", "tutorial", "none"),
    ("left", "right"),
)


def simulate_valid_table(seed):
    """Return a table that needs no option, with the usual extra columns and subject-level ones."""
    rng = np.random.default_rng([seed, 1])
    table = simulate_design(seed, DESIGNS[seed // 2 % len(DESIGNS)])
    by_subject = table.groupby("subject")
    table["onset"] = (table["rt"] + 2).groupby(table["subject"]).cumsum().round(3)
    table["total"] = by_subject["reward"].cumsum()
    table["previous_reward"] = by_subject["reward"].shift()
    for name in rng.choice(SUBJECT_LEVEL_NAMES, 4, replace=False):
        levels = _SUBJECT_LEVEL_VALUES[rng.integers(len(_SUBJECT_LEVEL_VALUES))]
        table[str(name)] = rng.choice(levels, by_subject.ngroups)[table["subject"]]
    return table.drop(columns="trial") if rng.random() < 0.3 else table


def simulate_learners(seed, subjects=12, trials=100, shares_schedule=False):
    """Simulate a reversal task in which one of two options pays 1 on each trial."""
    rng = np.random.default_rng(seed)
    probabilities = np.where(np.arange(trials) // 25 % 2, 0.2, 0.8)
    schedules = 1 * (rng.random((subjects, trials)) > probabilities)
    rows = []
    for subject in range(subjects):
        values = np.zeros(2)
        for trial, paying_arm in enumerate(schedules[0 if shares_schedule else subject]):
            arm = np.argmax(4 * values + rng.gumbel(size=2))
            reward = int(arm == paying_arm)
            values[arm] += 0.4 * (reward - values[arm])
            rows.append((subject + 1, trial + 1, arm + 1, reward))
    return pd.DataFrame(rows, columns=["subject", "trial", "choice", "reward"])


def simulate_iowa(seed, subjects=10):
    """Simulate the Iowa gambling task, with each trial's `gain` and `loss`."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(subjects):
        values = np.zeros(4)
        for _ in range(100):
            deck = np.argmax(values / 30 + rng.gumbel(size=4))
            gain = (100, 100, 50, 50)[deck]
            loss = (250, 1250, 50, 250)[deck] * (rng.random() < (0.5, 0.1, 0.5, 0.1)[deck])
            values[deck] += 0.3 * (max(gain - loss, -200) - values[deck])
            rows.append((subject + 1, deck + 1, gain, loss))
    return pd.DataFrame(rows, columns=["subject", "choice", "gain", "loss"])


def simulate_moving_stimuli(seed, subjects=12):
    """Simulate choices between two of four stimuli. `side` is 0 if the left one was chosen."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(subjects):
        values = np.zeros(4)
        for _ in range(72):
            offer = rng.choice(4, 2, replace=False)
            side = np.argmax(5 * values[offer] + rng.gumbel(size=2))
            reward = int(rng.random() < (0.1, 0.35, 0.65, 0.9)[offer[side]])
            values[offer[side]] += 0.4 * (reward - values[offer[side]])
            rows.append((subject + 1, *(offer + 1), side, reward))
    return pd.DataFrame(rows, columns=["subject", "left", "right", "side", "reward"])
