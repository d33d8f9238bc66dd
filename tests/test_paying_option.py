"""Reading the option that carried the outcome, and the magnitudes that were shown."""

import numpy as np
import pandas as pd
import pytest

from banditfit import InputError
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading

NAN = np.nan
TABLE = pd.DataFrame(
    {"subject": 1, "choice": [1, 2, None, 2, 1], "pays": [1, 1, 2, 2, None]}
    | {"size_1": [10, 20, 30, 40, 50], "size_2": [1, 2, 3, 4, 5]}
)


def read_trials(table=TABLE, **options):
    options = {"paying_option": "pays", "reward_scale": 1} | options
    return read_dataset(table, Reading(**options)).trials


@pytest.mark.parametrize(
    ("labels", "options"),
    [({}, {}), ({2: 0}, {}), ({1: 0, 2: 1}, {"reward_values": "0=1; 1=2"})],
)
def test_the_paying_option_carries_1(labels, options):
    trials = read_trials(TABLE.replace({"pays": labels}), **options)
    assert list(trials.columns["paying_option"]) == [0, 0, 1, 1, -1]
    np.testing.assert_equal(trials.reward, [1, 0, NAN, 1, NAN])
    np.testing.assert_equal(trials.columns["forgone"], [0, 1, NAN, 0, NAN])


@pytest.mark.parametrize("magnitudes", ["size_1,size_2", "size_2,size_1"])
@pytest.mark.parametrize(("sign", "coding"), [(1, []), (-1, "negated")])
def test_the_paying_option_carries_its_magnitude(magnitudes, sign, coding):
    trials = read_trials(magnitudes=magnitudes, reward_scale=2, reward_coding=coding)
    np.testing.assert_array_equal(trials.columns["magnitudes"][1], [10 * sign, sign])
    np.testing.assert_array_equal(trials.reward * sign, [5, 0, NAN, 2, NAN])
    np.testing.assert_array_equal(trials.columns["forgone"] * sign, [0, 10, NAN, 0, NAN])


def test_the_reward_column_gives_the_amount():
    trials = read_trials(reward="size_1")
    np.testing.assert_equal(trials.reward, [10, 0, NAN, 40, NAN])
    np.testing.assert_equal(trials.columns["forgone"], [0, 20, NAN, 0, NAN])
    received = read_trials(TABLE.assign(reward=[5, 0, 0, 5, 0]))
    np.testing.assert_equal(received.columns["forgone"], [0, 5, NAN, 0, NAN])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.assign(pays=[1, 7, 2, 2, 1]), {}, "row 2: '7' is not one of the arms 1, 2"),
        (TABLE.assign(reward=[1, -1, 0, 1, 0]), {}, "row 2: '-1' is on a trial whose choice"),
        (TABLE, {"magnitudes": "size_1"}, "a column for each of the arms"),
        (TABLE.assign(size_2=NAN), {"magnitudes": "size_1,size_2"}, "row 1: an empty cell"),
    ],
)
def test_inconsistent_tables_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        read_trials(table, **options)
