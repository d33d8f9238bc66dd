"""NumPyro's NUTS, compiled once for all chains and all data of one shape."""

import threading
from collections.abc import Callable, Mapping
from functools import partial, wraps
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpyro.infer.hmc import HMCState, hmc
from numpyro.infer.util import constrain_fn, potential_energy

from banditfit.data.trials import Floats
from banditfit.inference.mcmc.chains import Block, Chain, Chains, sample_until_converged
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.support.lanes import Tensor
from banditfit.support.runtime import convert_to_numpy

_BLOCK_LENGTH = 100  # iterations in one compiled call, which cannot be interrupted
_PRNG_IMPLEMENTATION = "philox4x32"  # compiles in two thirds of the default generator's time
_COMPILER_OPTIONS = {"xla_backend_optimization_level": 1}  # compiles faster, and runs no slower

type Position = Mapping[str, Tensor]  # in the unconstrained space, by site
type Initializer = Callable[[np.random.Generator], Position]

_handler_lock = threading.RLock()


def lock_numpyro_handlers[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Let only one thread trace a model at a time, because NumPyro's handler stack is global.

    Apply it inside `jit`, so that compilation and execution stay parallel.
    """

    @wraps(function)
    def call_with_lock(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with _handler_lock:
            return function(*args, **kwargs)

    return call_with_lock


class Target(NamedTuple):
    """A NumPyro model, called as `model(*static_arguments, data)`. `data` is traced."""

    model: Callable[..., object]
    static_arguments: tuple[object, ...] = ()
    reported: tuple[str, ...] = ()  # the sites that are kept and diagnosed
    dense: tuple[str, ...] = ()  # the sites that share a dense mass matrix


class _KernelSpec(NamedTuple):
    """The static arguments of the compiled functions."""

    target: Target
    warmup: int
    max_tree_depth: int


def _build_kernel(
    spec: _KernelSpec, data: object, tuning: Floats, position: Position, key: Array
) -> tuple[HMCState, Callable[[HMCState], HMCState]]:
    """Return the initial state and the transition. `tuning` is target acceptance and step size."""
    target = spec.target
    potential = partial(potential_energy, target.model, (*target.static_arguments, data), {})
    init_kernel, sample_kernel = hmc(potential, algo="NUTS")
    state = init_kernel(
        position,
        spec.warmup,
        target_accept_prob=tuning[0],
        step_size=tuning[1],
        max_tree_depth=spec.max_tree_depth,
        dense_mass=[target.dense] if target.dense else [],
        trajectory_length=None,
        rng_key=key,
    )
    return state, sample_kernel


@partial(jax.jit, static_argnums=0)
@lock_numpyro_handlers
def _initialise_state(
    spec: _KernelSpec, data: object, tuning: Floats, position: Position, seed: int
) -> HMCState:
    key = jax.random.key(seed, impl=_PRNG_IMPLEMENTATION)
    state, _ = _build_kernel(spec, data, tuning, position, key)
    # Weak types in the first state would make the second block compile again.
    return jax.tree.map(lambda x: lax.convert_element_type(x, jnp.result_type(x)), state)


@partial(jax.jit, static_argnums=0, compiler_options=_COMPILER_OPTIONS)
@lock_numpyro_handlers
def _run_block(
    spec: _KernelSpec, data: object, tuning: Floats, first_state: HMCState
) -> tuple[HMCState, Block]:
    target = spec.target
    _, sample_kernel = _build_kernel(spec, data, tuning, first_state.z, first_state.rng_key)

    def run_iteration(state: HMCState, _: None) -> tuple[HMCState, Block]:
        state = sample_kernel(state)
        sites = constrain_fn(target.model, (*target.static_arguments, data), {}, state.z, True)
        stats = {
            "diverging": state.diverging,
            "energy": state.energy,
            "n_steps": state.num_steps,
            "reached_max_treedepth": state.num_steps >= 2**spec.max_tree_depth - 1,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }
        return state, ({name: sites[name] for name in target.reported}, stats)

    return lax.scan(run_iteration, first_state, length=_BLOCK_LENGTH)


def _create_chain(
    target: Target, data: object, config: SamplerConfig, position: Position, seed: int
) -> Chain:
    spec = _KernelSpec(target, config.warmup, config.max_tree_depth)
    tuning = np.array([config.target_accept, config.step_size])
    state = _initialise_state(spec, data, tuning, position, seed)

    def sample_block() -> Block:
        nonlocal state
        state, block = _run_block(spec, data, tuning, state)
        return convert_to_numpy(block)

    return Chain(sample_block, config.warmup)


def run_nuts(
    target: Target,
    data: object,
    initializer: Initializer,
    config: SamplerConfig,
    rng: np.random.Generator,
    label: str | None = None,
) -> Chains:
    """Run NUTS until its diagnostics pass. `label` is the progress bar's."""
    data = jax.device_put(data)

    def start_chains(config: SamplerConfig) -> list[Chain]:
        seeds = rng.integers(2**62, size=config.chains)
        return [_create_chain(target, data, config, initializer(rng), int(seed)) for seed in seeds]

    return sample_until_converged(start_chains, config, label)


def make_uniform_initializer(**shapes: int | tuple[int, ...]) -> Initializer:
    """Return Stan's initializer: uniform on [-2, 2] in the unconstrained space, for each site."""
    return lambda rng: {name: rng.uniform(-2, 2, shape) for name, shape in shapes.items()}
