"""Shared test utilities: a reference likelihood, test data, and Snakemake runners."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from banditfit.data.trials import Trials

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "choices.csv"
KALMAN = f"{ROOT / 'examples' / 'kalman.py'}:kalman"


def compute_reference_log_likelihood(parameters, trials, subject):
    """Return the log likelihood of `subject` under the delta rule, computed trial by trial.

    Follows the equations in the docs. The keys of `parameters` select the additions.
    """
    values_by_sequence = {}
    previous_choices = {}
    total = 0.0
    for row in np.flatnonzero(trials.subject == subject):
        sequence = (trials.block[row], trials.context[row])
        choice = trials.choice[row]
        reward = trials.reward[row]
        if choice < 0:
            continue
        values = values_by_sequence.setdefault(sequence, np.full(trials.arms, trials.initial_value))
        is_repeat = np.arange(trials.arms) == previous_choices.get(sequence)
        logits = parameters["beta"] * values + parameters.get("kappa", 0) * is_repeat
        if "xi" in parameters:
            lapse_rate = parameters["xi"]
            total += np.log((1 - lapse_rate) * softmax(logits)[choice] + lapse_rate / trials.arms)
        else:
            total += log_softmax(logits)[choice]
        previous_choices[sequence] = choice
        if not np.isnan(reward):
            prediction_error = reward - values[choice]
            if "alpha" in parameters:
                learning_rate = parameters["alpha"]
            else:
                learning_rate = parameters["alpha_pos" if prediction_error > 0 else "alpha_neg"]
            updated_value = values[choice] + learning_rate * prediction_error
            values += parameters.get("phi", 0) * (trials.initial_value - values)
            values[choice] = updated_value
    return total


def make_irregular_trials(seed, arms, subjects=4):
    """Return random trials of interleaved subjects with unequal trial counts.

    They have blocks and contexts, and about 10% of the choices and of the rewards are missing.
    """
    rng = np.random.default_rng(seed)
    subject = rng.permutation(np.repeat(np.arange(subjects), rng.integers(1, 120, subjects)))
    row_count = len(subject)
    return Trials(
        subject=subject,
        block=np.sort(rng.integers(2, size=row_count)),
        context=rng.integers(rng.integers(1, 4), size=row_count),
        choice=np.where(rng.random(row_count) < 0.1, -1, rng.integers(arms, size=row_count)),
        reward=np.where(rng.random(row_count) < 0.1, np.nan, rng.uniform(-1, 1, row_count)),
        arms=arms,
        ids=tuple(map(str, range(subjects))),
        initial_value=rng.uniform(-0.5, 0.5),
    )


def make_trial_table(*trials, subject="s"):
    """Return a table for one subject, with a row for each (choice, reward) pair in `trials`."""
    return pd.DataFrame(trials, columns=["choice", "reward"]).assign(subject=subject)


def build_snakemake_command(*arguments, root=ROOT, snakefile=None):
    return [
        sys.executable,
        "-m",
        "snakemake",
        *map(str, arguments),
        "--snakefile",
        str(snakefile or root / "Snakefile"),
    ]


def run_snakemake(
    working_directory, *arguments, cores=2, root=ROOT, snakefile=None, expect_success=True
):
    """Run the workflow and library of the checkout `root`, and return stdout and stderr merged.

    Asserts that the exit status is zero if `expect_success` is true, and nonzero otherwise.
    """
    process = subprocess.run(
        build_snakemake_command(*arguments, "--cores", cores, root=root, snakefile=snakefile),
        cwd=working_directory,
        env=os.environ | {"PYTHONPATH": str(root / "src")},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert (process.returncode == 0) == expect_success, process.stdout[-6000:]
    return process.stdout


def count_planned_jobs(working_directory, *arguments, **options):
    """Return the number of jobs that a dry run schedules, by rule name."""
    lines = run_snakemake(working_directory, *arguments, "--dry-run", **options).splitlines()
    rule_names = [line.split()[1].rstrip(":") for line in lines if line.startswith("rule ")]
    return {name: rule_names.count(name) for name in rule_names}
