"""The targets `plan` and `datasets`, for a model of choices and response times."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import run_snakemake

import banditfit
from banditfit.study.planning import studies

pytestmark = pytest.mark.slow
MODEL = "delta+ddm"
DEADLINE = 2.5
PARAMETERS = {"alpha": 0.2, "beta": 3, "threshold": 1.8, "ndt": 0.4, "outlier_rate": 0.02}


@pytest.fixture(scope="module")
def table_path(tmp_path_factory):
    """Return the path of a simulated table with timeouts."""
    path = tmp_path_factory.mktemp("response_times") / "choices.csv"
    parameters = PARAMETERS | {"alpha": np.linspace(0.1, 0.3, 6)}
    table = banditfit.simulate(parameters, MODEL, task="timed_pairs", trials=60, deadline=DEADLINE)
    assert table["rt"].isna().any()
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def results_directory(table_path):
    """Run both targets, and return the directory of their results."""
    plan = {"task": "timed_pairs", "subjects": [8], "trials": [60], "replicates": 2}
    dataset = {"file": table_path.name, "models": [MODEL], "methods": ["map"], "deadline": DEADLINE}
    directory = table_path.parent
    config = {"plan": plan, "datasets": {"timed": dataset}}
    (directory / "timed.yaml").write_text(yaml.safe_dump(config))
    run_snakemake(directory, "plan", "datasets", "--configfile", "timed.yaml", cores=1)
    return directory / "results"


def test_plan_recovers_the_parameters_of_the_decision(results_directory):
    recovery = pd.read_csv(results_directory / "plan" / "recovery.csv", index_col="parameter")
    assert set(recovery.index) == set(PARAMETERS)
    assert (recovery.loc[["threshold", "ndt"], "spearman"] > 0.7).all()


def test_a_data_set_is_fitted_with_its_times_and_deadline(results_directory, table_path):
    subjects = pd.read_csv(results_directory / "datasets/timed" / MODEL / "map/subjects.csv")
    assert subjects["ndt"].mean() == pytest.approx(PARAMETERS["ndt"], abs=0.05)
    expected = banditfit.fit(table_path, "map", MODEL, deadline=DEADLINE, verbose=False).subjects
    np.testing.assert_allclose(subjects[list(PARAMETERS)], expected[list(PARAMETERS)], rtol=1e-9)


def test_plan_simulates_times_on_the_design_of_a_pilot(table_path, tmp_path):
    options = {"payoffs": ["resample"], "deadline": DEADLINE}
    pilot = {"data": str(table_path), "options": options}
    population = {name: f"uniform({0.8 * x}, {1.2 * x})" for name, x in PARAMETERS.items()}
    population_path = tmp_path / "population.csv"
    studies.tabulate_population(MODEL, population, pilot).to_csv(population_path)
    results = studies.simulate_planned_studies(
        population_path,
        120,
        0,
        seed=1,
        replicates=2,
        subjects=[12],
        task="testbed",
        pilot=pilot,
        model=MODEL,
        effect={"kind": "difference", "parameter": "threshold", "size": 3, "stability": 0},
        method="map",
        sampler={},
    )
    estimates = results["estimates"]
    ratios = (estimates["estimate"] / estimates["true"]).groupby(estimates["parameter"]).median()
    np.testing.assert_allclose(ratios[["threshold", "ndt"]], 1, atol=0.05)
    assert results["tests"]["found"].all()
