"""CPU time measurement, over all threads of this process and its terminated children."""

import resource
import time
from collections.abc import Callable


def _get_cpu_seconds() -> float:
    child_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + child_usage.ru_utime + child_usage.ru_stime


def measure_cpu_time[Result](
    function: Callable[..., Result], *arguments: object
) -> tuple[float, Result]:
    """Call `function(*arguments)`, and return the CPU seconds used and the result."""
    start_seconds = _get_cpu_seconds()
    result = function(*arguments)
    return _get_cpu_seconds() - start_seconds, result
