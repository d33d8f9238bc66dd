"""How often lint stops a table that is correct."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from banditfit import InputError
from banditfit.data.dataset import read_dataset
from banditfit.data.options import Reading

_SEEDS = range(1000, 1400)


def run_benchmark() -> Iterator[dict[str, str]]:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from designs import simulate_valid_table

    outcomes = Counter[str]()
    for seed in _SEEDS:
        table = simulate_valid_table(seed)
        try:
            dataset = read_dataset(table, Reading(reward_scale=1), should_compare_readings=True)
        except InputError as error:
            print(f"Seed {seed}: {error}", file=sys.stderr)
            outcomes["Stopped"] += 1
        else:
            is_equal = list(dataset.trials.reward) == list(table["reward"])
            outcomes["Read correctly" if is_equal else "Misread"] += 1
    counts = {name: str(outcomes[name]) for name in ("Read correctly", "Stopped", "Misread")}
    yield {"Correct tables": str(len(_SEEDS))} | counts
