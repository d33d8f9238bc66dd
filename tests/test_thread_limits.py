"""The limit on BLAS's threads, in a process that has not imported the tests' settings."""

import os
import subprocess
import sys

PROGRAM = """
import scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits
from banditfit.support.runtime import configure_jax

def get_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

threadpool_limits(2, "blas")
with configure_jax():
    with configure_jax():
        pass
    print(get_thread_counts())
print(get_thread_counts())
"""


def test_blas_has_one_thread_until_the_outermost_block_ends():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert output.split() == ["{1}", "{2}"]
