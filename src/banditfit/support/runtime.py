"""Running JAX in our calls: in float64, on the CPU, on a limited number of threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from banditfit.support.compilation_cache import enable_compilation_cache
from banditfit.support.interpreter import count_available_cores
from banditfit.support.progress import create_progress_bar
from banditfit.support.shared_context import SharedContext

# Each of our threads runs its own computation, so asynchronous dispatch would only add latency.
# JAX reads this setting once, at start-up, so it cannot be scoped. It changes no result.
jax.config.update("jax_cpu_enable_async_dispatch", False)

# With 512-bit vectors, likelihoods take two thirds of the time. The results are identical.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}

_CORE_COUNT = count_available_cores()
_thread_count: ContextVar[int] = ContextVar("thread_count", default=_CORE_COUNT)


@SharedContext
@contextmanager
def _apply_global_settings() -> Iterator[None]:
    """Our own threads fill the cores, and those of BLAS would only spin beside them."""
    import_module("scipy.linalg")  # JAX calls its BLAS, which can be limited only once loaded
    with threadpool_limits(1, "blas"), enable_compilation_cache():
        yield


@contextmanager
def configure_jax(thread_count: int | None = None) -> Iterator[None]:
    """Configure JAX for the block, or the decorated function, and restore the caller's settings.

    `thread_count` limits the threads of any parallel work that starts inside it.
    """
    token = _thread_count.set(thread_count or _thread_count.get())
    try:
        # Loops over trials are long and narrow, and run slower on a GPU, which JAX would prefer.
        with jax.enable_x64(True), jax.default_device("cpu"), _apply_global_settings():
            yield
    finally:
        _thread_count.reset(token)


def limit_threads(thread_count: int | None) -> None:
    """Set the thread count until the enclosing `configure_jax` block ends."""
    _thread_count.set(thread_count or _thread_count.get())


def require_float64() -> None:
    """Raise outside `configure_jax`, where JAX would silently round every array to float32."""
    if jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        raise RuntimeError("This must run inside banditfit.support.runtime.configure_jax().")


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Like `map`, on threads. They run in parallel because compiled code releases the GIL."""
    require_float64()
    if _thread_count.get() == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(_thread_count.get())
    try:
        yield from pool.map(configure_jax(1)(function), items)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def run_in_background(*functions: Callable[[], object], label: str | None = None) -> Iterator[None]:
    """Call `functions` on a background thread during the block, to fill their caches.

    Their exceptions are discarded: the same call raises again when its result is needed. `label`
    names the timer that is shown if they outlast the block.
    """
    pool = ThreadPoolExecutor(1)
    try:
        if _thread_count.get() > 1:
            for function in functions:
                pool.submit(configure_jax(_thread_count.get())(function))
        yield
        with create_progress_bar(label):
            pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def convert_to_numpy[Tree](tree: Tree) -> Tree:
    """Wait for a pytree of results, and convert it so that slicing it compiles nothing."""
    require_float64()
    return jax.tree.map(np.asarray, tree)
