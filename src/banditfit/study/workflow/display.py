"""A progress bar that replaces Snakemake's per-job console output. Its log file is unchanged."""

import logging
import sys
from pathlib import Path

from tqdm import tqdm

_JOB_EVENTS = {"job_info", "job_started", "job_finished", "progress"}
_SCHEDULER_MESSAGES = ("Select jobs", "Job rate limit", "Removing temporary")


class ProgressDisplay(logging.Filter):
    """A filter of the console's log records. Warnings and errors always pass."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: tqdm | None = None
        self._summary_paths: set[Path] = set()

    def attach_to_logger(self, logger: logging.Logger) -> None:
        """Filter the console handlers of `logger`, unless it is verbose."""
        if not logger.isEnabledFor(logging.DEBUG):
            for handler in logger.handlers:
                if not isinstance(handler, logging.FileHandler):
                    handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        fields = vars(record)
        event = fields.get("event")
        if event == "progress":
            self._update_bar(fields["done"], fields["total"])
        elif event == "job_info":
            paths = map(Path, [*fields["input"], *fields["output"]])
            self._summary_paths.update(path for path in paths if path.name == "summary.txt")
        is_routine = event in _JOB_EVENTS or str(record.msg).startswith(_SCHEDULER_MESSAGES)
        if not is_routine and self._bar is not None:
            self._bar.clear()
        return record.levelno > logging.INFO or not is_routine

    def _update_bar(self, done_count: int, total_count: int) -> None:
        if self._bar is None:
            interval = 0.2 if sys.stderr.isatty() else 10
            self._bar = tqdm(unit="job", mininterval=interval, miniters=1, smoothing=0.02)
        self._bar.total = total_count
        self._bar.update(done_count - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def print_summaries(self) -> None:
        """Print each summary.txt that a job read or wrote, in the encoding of standard output."""
        for path in sorted(filter(Path.exists, self._summary_paths)):  # --touch creates none
            text = f"\n{path.read_text('utf-8')}Results are in {path.parent.resolve()}\n"
            print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
