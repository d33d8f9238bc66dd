"""Benchmarks of run time and memory, including comparisons with other libraries."""

import os

# Idle BLAS threads busy-wait, which would inflate the CPU time measured for SciPy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
