"""Components of `snakemake plan` and `snakemake tasks`, against independent reference values."""

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE
from scipy import stats

from banditfit.data.trials import Trials
from banditfit.study.estimators.populations import draw_population
from banditfit.study.planning import pilot, studies
from banditfit.study.planning.config import Effect
from banditfit.study.planning.effects import draw_scores_with_effect, is_effect_detected
from banditfit.study.tasks import tables

# Square root of a rank test's asymptotic relative efficiency against the t-test.
RANK_TEST_FACTOR = np.sqrt(3 / np.pi)


@pytest.mark.parametrize(
    ("kind", "size", "noncentrality"),
    [
        ("difference", -0.6, RANK_TEST_FACTOR * 0.6 * np.sqrt(60 / 4)),
        ("correlation", 0.3, np.arctanh(6 / np.pi * np.arcsin(0.3 / 2)) * np.sqrt(57 / 1.06)),
        ("change", 0.3, RANK_TEST_FACTOR * 0.3 / np.sqrt(2 * (1 - 0.6)) * np.sqrt(60)),
        ("difference", 0, 0),
    ],
)
def test_power_for_simulated_effects_matches_theory(kind, size, noncentrality):
    effect = Effect(kind=kind, parameter="x", size=size, stability=0.6)
    rng = np.random.default_rng(0)
    samples = (draw_scores_with_effect(effect, 1, (60, 2), rng) for _ in range(600))
    power = np.mean(
        [is_effect_detected(effect, scores[:, :, 1], covariate) for scores, covariate in samples]
    )
    expected = stats.norm.sf(1.96 - noncentrality) + stats.norm.cdf(-1.96 - noncentrality)
    assert power == pytest.approx(expected, abs=3 * np.sqrt(expected * (1 - expected) / 600))


def test_pilot_sessions_are_truncated_or_repeated_in_new_blocks():
    subject = np.array([0, 1, 0, 1, 1, 1, 1])
    block = np.array([0, 0, 1, 0, 0, 0, 0])
    design = Trials(subject, block, 0 * block, 0 * block, np.arange(7.0), 2, ("a", "b"))
    resized, _ = pilot.resize_sessions(design, np.array([1, 0]), 4)
    assert resized.reward.tolist() == [1, 3, 4, 5, 0, 2, 0, 2]
    assert resized.block.tolist() == [0, 0, 0, 0, 0, 1, 2, 3]


def test_plan_uses_the_reward_units_of_the_pilot_data(tmp_path):
    table = pd.read_csv(EXAMPLE)
    table.assign(reward=100 * table["reward"]).to_csv(tmp_path / "pilot.csv", index=False)
    pilot_config = {"data": str(tmp_path / "pilot.csv"), "options": {"payoffs": ["resample"]}}
    distributions = {"alpha": "beta(3, 5)", "beta": "uniform(0.03, 0.08)"}
    population_path = tmp_path / "population.csv"
    studies.tabulate_population("delta", distributions, pilot_config).to_csv(population_path)
    effect = {"kind": "difference", "parameter": "alpha", "size": 3, "stability": 0}
    results = studies.simulate_planned_studies(
        population_path,
        200,
        0,
        seed=1,
        replicates=3,
        subjects=[24],
        task="testbed",
        pilot=pilot_config,
        model="delta",
        effect=effect,
        method="map",
        sampler={},
    )
    beta = results["estimates"].query("parameter == 'beta'")
    assert (beta["estimate"] / beta["true"]).median() == pytest.approx(1, abs=0.15)
    assert results["tests"]["found"].all()


def test_bound_effect_is_the_mean_difference_in_log_error(tmp_path):
    truth = np.arange(6.0)
    rows = pd.concat(
        pd.DataFrame(
            {"subject": truth, "true": truth, "estimate": truth + error, "stuck": at_bound}
        ).assign(task="t", model="m", trials=10, sample=0, parameter="x", method=method)
        for method, error, at_bound in [("mle", 0.6, truth < 3), ("map", 0.2, False)]
    )
    rows.to_parquet(tmp_path / "a.parquet")
    row = tables.tabulate_bound_effects([tmp_path / "a.parquet"]).iloc[0]
    assert row[["stuck_mle", "stuck_map", "bound"]].tolist() == pytest.approx([0.5, 0, np.log(3)])


def test_misspecified_populations_have_the_stated_composition():
    rng = np.random.default_rng(0)
    assert (draw_population("random_fifth", 30, rng)["beta"] == 0).sum() == 6
    alpha = draw_population("two_humps", 30, rng)["alpha"]
    assert (alpha < 0.25).sum() == (alpha > 0.7).sum() == 15
