"""Enabling JAX's persistent compilation cache for our calls, and restoring the caller's."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from platformdirs import user_cache_dir

_MIN_COMPILE_SECONDS = 0.05
# With a size limit, JAX locks the directory, so concurrent processes cannot interleave writes.
_MAX_OWN_BYTES = 1 << 30
_MAX_CALLER_BYTES = 1 << 50  # never evict from a directory that the caller chose
_CACHE_WARNING = r"Error (?:reading|writing) persistent compilation cache entry for '([\w.-]*)"


@contextmanager
def _configure_cache() -> Iterator[Path]:
    """Yield the cache directory: the caller's if they set one, and otherwise our own."""
    caller_directory = jax.config.values["jax_compilation_cache_dir"]
    directory = caller_directory or user_cache_dir("banditfit")
    settings = {
        "jax_compilation_cache_dir": directory,
        "jax_persistent_cache_min_compile_time_secs": _MIN_COMPILE_SECONDS,
    }
    if jax.config.values["jax_compilation_cache_max_size"] < 0:
        max_bytes = _MAX_CALLER_BYTES if caller_directory else _MAX_OWN_BYTES
        settings["jax_compilation_cache_max_size"] = max_bytes
    previous_settings = {name: jax.config.values[name] for name in settings}

    def apply_settings(values: dict[str, Any]) -> None:
        for name, value in values.items():
            jax.config.update(name, value)
        reset_cache()

    try:
        Path(directory).mkdir(parents=True, exist_ok=True)
    except OSError:  # a read-only home directory costs only compilation time
        settings["jax_compilation_cache_dir"] = None
    apply_settings(settings)
    try:
        yield Path(directory)
    finally:
        apply_settings(previous_settings)


@contextmanager
def _delete_damaged_entries(directory: Path) -> Iterator[None]:
    """JAX warns of a damaged entry and recompiles, but never overwrites it. Delete it instead."""
    with warnings.catch_warnings():
        warnings.filterwarnings("always", _CACHE_WARNING)
        show_warning = warnings.showwarning

        def handle_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
            if not (match := re.match(_CACHE_WARNING, str(message))):
                return show_warning(message, *args, **kwargs)
            with suppress(OSError):
                for path in directory.glob(f"{match[1]}-*"):
                    path.unlink(missing_ok=True)

        warnings.showwarning = handle_warning
        yield


@contextmanager
def enable_compilation_cache() -> Iterator[None]:
    """The settings are global, so concurrent calls must share one block."""
    with _configure_cache() as directory, _delete_damaged_entries(directory):
        yield
