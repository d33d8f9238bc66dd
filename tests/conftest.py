import os
from pathlib import Path

import jax
import pytest

from banditfit.support.interpreter import tune_interpreter
from banditfit.support.runtime import configure_jax

tune_interpreter()
# Internal functions require float64. Public functions enable it themselves: see test_docs.py.
jax.config.update("jax_enable_x64", True)


@pytest.fixture(scope="session", autouse=True)
def jax_runtime():
    """Run all tests under the JAX configuration that the public functions use."""
    with configure_jax():
        yield


@pytest.fixture(scope="session")
def reference_directory():
    """The directory of reference files. Skips the test if BANDITFIT_REFERENCE is unset."""
    directory = os.environ.get("BANDITFIT_REFERENCE")
    if not directory:
        pytest.skip("BANDITFIT_REFERENCE is not set to the directory of reference files")
    return Path(directory).resolve()


def pytest_collection_modifyitems(items):
    # Schedule the slow workflow tests first, to balance the load across xdist workers.
    items.sort(key=lambda item: not item.path.name.startswith("test_workflow"))
