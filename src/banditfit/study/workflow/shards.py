"""Packing many small jobs into a few cluster jobs, and running one of those."""

import heapq
import json
import math
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

_STARTUP_MINUTES = 10
_NODE_SLOWDOWN = 5  # a request allows for a node this many times slower than the measured one
_BASE_MEGABYTES = 2000
_BYTES_PER_TRIAL_AND_ARM = 200


class WorkItem(NamedTuple):
    """The jobs of one cell or batch, which always run in the same shard."""

    patterns: Sequence[str]  # of the output files
    wildcards: Mapping[str, object]
    seconds: float  # of CPU time, estimated
    size: int  # trials × arms, over all subjects

    @property
    def targets(self) -> list[str]:
        return [pattern.format_map(self.wildcards) for pattern in self.patterns]


@dataclass
class Shard:
    items: list[WorkItem] = field(default_factory=list)

    @property
    def targets(self) -> list[str]:
        return [target for item in self.items for target in item.targets]

    def estimate_minutes(self, threads: int = 1, attempt: int = 1) -> int:
        """Return the run time to request, which doubles with each `attempt`."""
        costs = [item.seconds for item in self.items]
        seconds = _NODE_SLOWDOWN * max(sum(costs) / threads, *costs)
        return (_STARTUP_MINUTES + math.ceil(seconds / 60)) * 2 ** (attempt - 1)

    def estimate_megabytes(self, threads: int = 1, attempt: int = 1) -> int:
        """Return the memory to request, which doubles with each `attempt`."""
        max_size = max(item.size for item in self.items)
        megabytes = threads * max_size * _BYTES_PER_TRIAL_AND_ARM / 1e6
        return (_BASE_MEGABYTES + math.ceil(megabytes)) * 2 ** (attempt - 1)


def pack_shards(items: Sequence[WorkItem], shard_count: int) -> list[Shard]:
    """Return at most `shard_count` shards, packed by the longest-processing-time rule."""
    shards = [Shard() for _ in range(min(shard_count, len(items)))]
    loads = [(0.0, index) for index in range(len(shards))]
    for item in sorted(items, key=lambda item: -item.seconds):
        load, index = loads[0]
        shards[index].items.append(item)
        heapq.heapreplace(loads, (load + item.seconds, index))
    return shards


def build_shard_plan(
    config_overrides: Mapping[str, Any], forced_rules: Iterable[str]
) -> dict[str, object]:
    """Return what a shard needs of the command line: its `config` and its `forced_rules`."""
    config = json.loads(json.dumps(config_overrides, default=str))
    return {"config": config, "forced_rules": " ".join(sorted(forced_rules))}


def run_shard(snakefile: str, config_path: str, forced_path: str, threads: int, log: str) -> None:
    """Build a shard's files in a nested Snakemake, so that each file has one producing rule.

    The nested run has a single target that depends on them all, since they could exceed the
    length of a command line.
    """
    target = Path(config_path).with_suffix(".cells")
    target.unlink(missing_ok=True)
    command = [sys.executable, "-m", "snakemake", target.as_posix(), "--snakefile", snakefile]
    command += ["--directory", str(Path.cwd()), "--configfile", config_path]
    command += ["--cores", str(threads), "--profile", "none", "--force-use-threads"]
    command += ["--scheduler", "greedy", "--rerun-incomplete", "--nolock", "--keep-going"]
    if forced_rules := Path(forced_path).read_text("utf-8").split():
        command += ["--forcerun", *forced_rules]
    # `--sdm conda` extends the module search path of this process only.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with Path(log).open("w", encoding="utf-8") as log_file:
        process = subprocess.run(command, env=environment, stdout=log_file, stderr=log_file)
    if process.returncode:
        raise RuntimeError(f"This shard has failed jobs, which {log} names.")
