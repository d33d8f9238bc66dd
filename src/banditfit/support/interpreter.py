"""Settings for the processes that we own: the command line and the workflow."""

import atexit
import gc
import os
import sys


def count_available_cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine has."""
    return os.process_cpu_count() or 1


def tune_interpreter() -> None:
    # Our own threads fill the cores, and those of NumPy's BLAS would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and tracing make millions of objects that last, and each collection walks them.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # A thread that returns from compiled code would wait 5 ms for the GIL, with its core idle.
    sys.setswitchinterval(0.0005)
