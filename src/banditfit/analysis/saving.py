"""Saving a command's work whatever ends it: success, Ctrl-C, SIGTERM, or a conflict in `out`."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from banditfit.analysis.columns import compute_parameter_units
from banditfit.analysis.records import list_sources
from banditfit.data.dataset import Dataset
from banditfit.inference.estimator import Estimator
from banditfit.inference.hierarchical.arviz_export import convert_to_arviz
from banditfit.report.base import Results
from banditfit.results.layout import make_file_labels
from banditfit.results.manifest import OutputConflictError
from banditfit.results.serialisation import encode_posterior, encode_sources
from banditfit.support.errors import InputError, warn_user
from banditfit.support.files import write_atomically


@contextmanager
def _treat_sigterm_as_interrupt() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM, and exit with its usual status when the block ends."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    terminated = threading.Event()

    def handle_sigterm(*_: object) -> None:
        if not terminated.is_set():  # `timeout` and batch systems may signal twice
            terminated.set()
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, handle_sigterm)
    try:
        yield
    except KeyboardInterrupt:
        if not terminated.is_set():
            raise
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if terminated.is_set():
        raise SystemExit(128 + signal.SIGTERM)


class ResultSaver:
    """Saves the work of `estimators` in `out`. It does nothing if `out` is None."""

    def __init__(
        self, out: str | Path | None, dataset: Dataset, estimators: Sequence[Estimator]
    ) -> None:
        self._directory = None if out is None else Path(out)
        self._dataset = dataset
        self._estimators = estimators
        self._run_id = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid4().hex[:4]}"
        self._draw_paths: dict[str, Path] = {}

    @contextmanager
    def save_draws_on_interrupt(self) -> Iterator[None]:
        if self._directory is None:
            yield
            return
        with _treat_sigterm_as_interrupt():
            try:
                yield
            except KeyboardInterrupt:
                self.save_draws()
                for path in self._draw_paths.values():
                    warn_user(f"Interrupted. The draws so far are in {path}.")
                raise

    def save_draws(self) -> None:
        """Write each sampled model's draws alone, which is quick enough for SLURM's grace time."""
        if self._directory is None:
            return
        labels = make_file_labels(estimator.model.name for estimator in self._estimators)
        sources = encode_sources({"sources": list_sources(self._dataset)})
        for estimator in self._estimators:
            name = estimator.model.name
            if estimator.sampled_hierarchy is None or name in self._draw_paths:
                continue
            units = compute_parameter_units(estimator.model, self._dataset)
            posterior = convert_to_arviz(estimator.sampled_hierarchy, units)
            path = self._directory / f"interrupted-{self._run_id}-{labels[name]}.nc"
            self._directory.mkdir(parents=True, exist_ok=True)
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(encode_posterior(posterior, sources))
            self._draw_paths[name] = path

    def save_results(self, results: Results[Any]) -> None:
        """If a file in `out` was edited or locked during the fit, save in a new subdirectory."""
        if self._directory is None:
            return
        try:
            results.save(self._directory)
        except OutputConflictError as error:
            results.save(self._directory / f"results-{self._run_id}")
            raise InputError(f"{error} They were saved in {results.directory} instead.") from None
        while self._draw_paths:  # the results contain the same draws
            self._draw_paths.popitem()[1].unlink()
