"""Progress bars and status messages. They are disabled unless a caller enables them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_DELAY_SECONDS = 2  # before a bar appears
_REFRESH_SECONDS = 1
_BAR_FORMAT = "{desc}: {percentage:3.0f}% {bar:30} {elapsed}<{remaining}{postfix}"
_TIMER_FORMAT = "{desc}: {elapsed}"

_is_enabled: ContextVar[bool] = ContextVar("is_progress_enabled", default=False)


@contextmanager
def enable_progress(enabled: bool = True) -> Iterator[None]:
    """Within the block, show progress bars and status messages if `enabled` is true."""
    token = _is_enabled.set(enabled)
    try:
        yield
    finally:
        _is_enabled.reset(token)


def log_info(*lines: str) -> None:
    """Print `lines` to standard output, if progress output is enabled."""
    if _is_enabled.get():
        print(*lines, sep="\n", flush=True)


@contextmanager
def create_progress_bar(label: str | None, total: int | None = None) -> Iterator[tqdm]:
    """Yield a bar of `total` steps or, without `total`, a timer. A `label` of None hides it.

    A thread keeps its elapsed time current during a long step, such as a compilation.
    """
    bar = tqdm(
        desc=label,
        total=total,
        delay=_DELAY_SECONDS,
        mininterval=_REFRESH_SECONDS,
        miniters=0,
        bar_format=_TIMER_FORMAT if total is None else _BAR_FORMAT,
        disable=label is None or not _is_enabled.get(),
    )
    is_finished = threading.Event()

    def refresh_until_finished() -> None:
        while not is_finished.wait(_REFRESH_SECONDS):
            bar.update(0)

    with bar:
        if not bar.disable:
            threading.Thread(target=refresh_until_finished, daemon=True).start()
        try:
            yield bar
        finally:
            is_finished.set()


def track_progress[Item](items: Iterable[Item], label: str | None, total: int) -> Iterator[Item]:
    """Yield `items`, and advance a progress bar of `total` steps after each."""
    with create_progress_bar(label, total) as bar:
        for item in items:
            yield item
            bar.update()
