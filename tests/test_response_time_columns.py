"""Reading response times, their unit and the deadline."""

import re

import numpy as np
import pandas as pd
import pytest

from banditfit import InputError, Needs
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading

SECONDS = [0.5, 0.75, np.nan, 1.25, 0.625]


def read_times(times, name="rt", **options):
    table = pd.DataFrame({"subject": 1, "choice": [1, 2, None, 1, 2], "reward": 1, name: times})
    return read_dataset(table, Reading(**options), Needs(numbers=("rt",)))


@pytest.mark.parametrize("name", ["rt", "Response Time", "key_resp.rt"])
@pytest.mark.parametrize(("factor", "unit"), [(1, "seconds"), (1000, "milliseconds")])
def test_times_are_converted_to_seconds(name, factor, unit):
    dataset = read_times(np.nan_to_num(SECONDS, nan=-1) * factor, name, deadline=2)
    np.testing.assert_equal(dataset.trials.columns["rt"], SECONDS)
    np.testing.assert_equal(dataset.trials.columns["deadline"], [2] * 5)
    assert any(f"in {unit}" in line for line in dataset.summary_lines)


def test_an_unclear_unit_must_be_given():
    times = np.array(SECONDS) * 64
    with pytest.raises(InputError, match='rt_unit="s" or rt_unit="ms"'):
        read_times(times)
    np.testing.assert_equal(read_times(times, rt_unit="s").trials.columns["rt"], times)


@pytest.mark.parametrize(
    ("time", "options"),
    [(0, {}), (-1, {}), (999, {}), (np.nan, {}), (2.5, {"deadline": 2})],
)
def test_an_invalid_time_names_its_row_and_advice_that_unscores_it(time, options):
    times = [0.5, time, np.nan, 1.25, 0.625]
    with pytest.raises(InputError, match="Column 'rt', row 2") as error:
        read_times(times, **options)
    rt_range = re.search('rt_range="(.*?)"', str(error.value))[1]
    trials = read_times(times, rt_range=rt_range, **options).trials
    assert list(trials.is_scored) == [True, False, False, True, True]
    assert list(trials.choice) == [0, 1, -1, 0, 1]


def test_subjects_with_different_units_are_refused():
    table = pd.DataFrame({"subject": [1, 2], "choice": [1, 2], "reward": 1, "rt": [0.6, 700]})
    with pytest.raises(InputError, match=r"row 2: '700'.*one unit"):
        read_dataset(table, Reading(), Needs(numbers=("rt",)))
    assert "rt" not in read_dataset(table, Reading()).trials.columns


def test_a_timeout_keeps_its_options_and_a_masked_trial_is_no_timeout():
    table = pd.DataFrame({"subject": 1, "a": [*"XYZ"], "b": [*"YZX"], "choice": ["X", None, "Z"]})
    options = Reading(offered="a,b", deadline=3)
    trials = read_dataset(table.assign(reward=1, rt=0.5), options, Needs(numbers=("rt",))).trials
    assert trials.columns["offered"][1].tolist() == [False, True, True]
    masked = trials.mask_trials(np.array([True, False, False]))
    np.testing.assert_equal(masked.columns["deadline"], [np.nan, 3, 3])
