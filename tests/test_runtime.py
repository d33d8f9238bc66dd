"""API calls restore the caller's JAX settings, and tolerate a corrupt compilation cache."""

import json
import os
import subprocess
import sys
import threading

import jax
import jax.numpy as jnp
import pytest
from helpers import EXAMPLE

import banditfit
from banditfit.support import runtime

CALLER_SCRIPT = """
import json, sys, jax, jax.numpy as jnp, banditfit

def get_state():
    draw = jax.random.normal(jax.random.key(0))
    return [float(draw), str(jnp.ones(1).dtype), jax.config.jax_compilation_cache_dir]

before = get_state()
fit = banditfit.fit(sys.argv[1], "map", verbose=False)
print(json.dumps([before, get_state(), list(fit.subjects["log_likelihood"]), len(fit.trials)]))
"""


def test_a_fit_is_float64_and_restores_the_callers_jax_config():
    environment = {key: value for key, value in os.environ.items() if "JAX_" not in key}
    output = subprocess.check_output(
        [sys.executable, "-c", CALLER_SCRIPT, EXAMPLE], env=environment
    )
    before, after, log_likelihoods, _ = json.loads(output)
    assert before == after and after[1:] == ["float32", None]
    fit = banditfit.fit(EXAMPLE, "map", verbose=False)
    assert log_likelihoods == pytest.approx(list(fit.subjects["log_likelihood"]), rel=1e-12)


@jax.enable_x64(False)
def test_threads_inherit_float64_and_nothing_runs_without_it():
    def compute_third(_):
        return runtime.convert_to_numpy(jnp.ones(()) / 3)

    with runtime.configure_jax(2):
        assert list(runtime.map_in_parallel(compute_third, range(4))) == [1 / 3] * 4
    with pytest.raises(RuntimeError, match="configure_jax"):
        compute_third(None)


CACHED_COMPUTATION = """
import jax, numpy as np
from banditfit.support.runtime import configure_jax

with configure_jax():
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    print(jax.jit(lambda x: 3 * x + 1)(np.arange(3.0)).tolist())
"""


def run_cached_computations(cache_directory, process_count=1):
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache_directory)}
    command = [sys.executable, "-c", CACHED_COMPUTATION]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen(command, env=environment, **pipes) for _ in range(process_count)]
    for process in processes:
        assert process.communicate() == (b"[1.0, 4.0, 7.0]\n", b"")


@pytest.mark.parametrize("kept_fraction", [0.5, 0])
def test_a_truncated_cache_entry_is_replaced(tmp_path, kept_fraction):
    run_cached_computations(tmp_path)
    (entry,) = tmp_path.glob("*-cache")
    truncated_size = int(kept_fraction * entry.stat().st_size)
    os.truncate(entry, truncated_size)
    run_cached_computations(tmp_path)
    repaired = entry.stat()
    run_cached_computations(tmp_path)
    assert repaired.st_size > truncated_size and entry.stat().st_mtime_ns == repaired.st_mtime_ns


def test_concurrent_writers_leave_a_valid_cache_entry(tmp_path):
    run_cached_computations(tmp_path, process_count=4)
    (entry,) = tmp_path.glob("*-cache")
    modification_time = entry.stat().st_mtime_ns
    run_cached_computations(tmp_path)
    assert entry.stat().st_mtime_ns == modification_time


def test_a_cache_directory_that_cannot_be_created_is_not_an_error(tmp_path):
    (tmp_path / "file").touch()
    run_cached_computations(tmp_path / "file" / "cache")


def test_threads_limits_the_worker_threads_and_changes_no_result(monkeypatch):
    thread_ids = set()
    monkeypatch.setattr(runtime, "require_float64", lambda: thread_ids.add(threading.get_ident()))
    serial = banditfit.fit(EXAMPLE, "map", verbose=False, threads=1)
    assert thread_ids == {threading.get_ident()}
    parallel = banditfit.fit(EXAMPLE, "map", verbose=False, threads=3)
    assert len(thread_ids) > 1 and parallel.subjects.equals(serial.subjects)
    with pytest.raises(banditfit.InputError, match="threads"):
        banditfit.fit(EXAMPLE, "map", threads=0)
