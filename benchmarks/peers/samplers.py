"""Context managers that run a third-party sampler in the background.

Each yields a function that returns the draws so far of every chain, including the warm-up.
"""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import jax
import numpy as np
import nutpie
from cmdstanpy import CmdStanModel, write_stan_json
from numpyro.infer import NUTS
from nutpie.compiled_pyfunc import from_pyfunc

from banditfit.data.trials import Floats
from benchmarks.peers.posterior import Posterior

WARMUP_DRAWS = 300
_MAX_DRAWS = 200_000
_BUILD_DIRECTORY = TemporaryDirectory()

type ChainReader = Callable[[], list[Floats]]


@contextmanager
def start_numpyro(posterior: Posterior, starts: Floats) -> Iterator[ChainReader]:
    kernel = NUTS(potential_fn=lambda x: -posterior.compute_log_density(x))
    chains = [[] for _ in starts]
    stop_event = Event()
    states = [kernel.init(jax.random.key(i), WARMUP_DRAWS, start) for i, start in enumerate(starts)]
    states = jax.tree.map(
        lambda x: jax.lax.convert_element_type(x, jax.dtypes.result_type(x)), states
    )
    advance_state = jax.jit(lambda state: kernel.sample(state, (), {})).lower(states[0]).compile()

    def run_chain(state: tuple, chain: list[Floats]) -> None:
        while not stop_event.is_set():
            state = advance_state(state)
            chain.append(np.asarray(state.z))

    with ThreadPoolExecutor(len(starts)) as pool:
        results = pool.map(run_chain, states, chains)
        try:
            yield lambda: [np.array(chain[:]) for chain in chains]
        finally:
            stop_event.set()
        list(results)  # re-raises any exception from the threads


@contextmanager
def start_nutpie(posterior: Posterior, starts: Floats) -> Iterator[ChainReader]:
    value_and_grad = jax.value_and_grad(posterior.compute_log_density)
    compiled = jax.jit(value_and_grad).lower(starts[0]).compile()
    chains = [[] for _ in starts]

    def compute_value_and_gradient(x: Floats) -> tuple[float, Floats]:
        value, gradient = compiled(x)
        return float(value), np.asarray(gradient)

    def start_chain(seed: int, start: Floats, chain: list[Floats]) -> object:
        def record_draw(x: Floats) -> dict[str, Floats]:
            chain.append(np.array(x))
            return {"first": np.array(x[:1])}

        model = from_pyfunc(
            len(start),
            lambda: compute_value_and_gradient,
            lambda *seeds: record_draw,
            # The dtypes, shapes and names of the outputs of `record_draw`.
            [np.dtype(float)],
            [(1,)],
            ["first"],
            make_initial_point_fn=lambda seed: start,
        )
        run_lengths = {"chains": 1, "tune": WARMUP_DRAWS, "draws": _MAX_DRAWS}
        return nutpie.sample(model, **run_lengths, seed=seed, progress_bar=False, blocking=False)

    samplers = [start_chain(i + 1, start, chains[i]) for i, start in enumerate(starts)]
    try:
        yield lambda: [np.array(chain[:]) for chain in chains]
    finally:
        for sampler in samplers:
            sampler.cancel()


@cache
def _compile_stan_model() -> CmdStanModel:
    return CmdStanModel(
        stan_file=shutil.copy(Path(__file__).with_name("posterior.stan"), _BUILD_DIRECTORY.name),
        stanc_options={"O1": True},
        cpp_options={"STAN_NO_RANGE_CHECKS": True},
    )


def _read_stan_draws(path: Path, dimension: int) -> Floats:
    """Return the last `dimension` columns of a CSV file that CmdStan may still be writing."""
    complete_lines = path.read_text().split("\n")[:-1]
    rows = [line.split(",")[-dimension:] for line in complete_lines if not line.startswith("#")]
    return np.array(rows[1:], float)


def _start_stan_chain(
    model: CmdStanModel, directory: Path, index: int, start: Floats
) -> subprocess.Popen:
    """Start a process that reads `data.json` and writes `{index}.csv`, both in `directory`."""
    write_stan_json(str(directory / f"start{index}.json"), {"x": start})
    (directory / f"{index}.csv").touch()
    command = (
        f"sample num_warmup={WARMUP_DRAWS} num_samples={_MAX_DRAWS} save_warmup=1 id={index + 1} "
        f"init=start{index}.json data file=data.json random seed=1 output file={index}.csv"
    )
    return subprocess.Popen(
        [model.exe_file, *command.split()],
        cwd=directory,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


@contextmanager
def start_stan(posterior: Posterior, starts: Floats) -> Iterator[ChainReader]:
    model = _compile_stan_model()
    data = posterior.build_stan_data()
    # Equal gradients confirm that the Stan and JAX programs define the same posterior.
    np.testing.assert_allclose(
        model.log_prob({"x": starts[0]}, data, sig_figs=17).to_numpy()[0, 1:],
        jax.jit(jax.grad(posterior.compute_log_density))(starts[0]),
        atol=1e-6,
    )
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_stan_json(str(directory / "data.json"), data)
        processes = [
            _start_stan_chain(model, directory, i, start) for i, start in enumerate(starts)
        ]
        try:
            yield lambda: [
                _read_stan_draws(directory / f"{i}.csv", len(start))
                for i, start in enumerate(starts)
            ]
        finally:
            for process in processes:
                process.kill()
                process.wait()


PEERS = {
    "Plain NumPyro": start_numpyro,
    "nutpie": start_nutpie,
    "Vectorised Stan": start_stan,
}
