"""Each loop over trials compiles to one XLA kernel, on arrays as large as a real study's.

XLA logs every loop that it declines to fuse. Its log level is fixed at start-up, so this file
runs itself as a script, and the test reads the log. `likelihood/indexing.py` has the background.
"""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from banditfit.likelihood.kernels import SubjectLikelihood
from banditfit.likelihood.likelihood import Likelihood
from banditfit.models.catalog import load_model
from banditfit.support.interpreter import count_available_cores
from banditfit.support.runtime import configure_jax
from banditfit.tasks.catalog import load_task

UNFUSED_MESSAGE = "executes independent kernels concurrently"
SECTION_MARKER = "### "
CONTROL = "control"


def start_section(name):
    print(f"{SECTION_MARKER}{name}", file=sys.stderr, flush=True)


def compile_unfusable_loop():
    """Compile a loop whose body reads many large arrays independently."""

    def step(index, totals):
        return [jnp.exp(total * array[index]) for total, array in zip(totals, arrays, strict=True)]

    arrays = [jnp.ones((2000, 32)) * scale for scale in range(12)]
    jax.jit(lambda count: jax.lax.fori_loop(0, count, step, [jnp.ones(32)] * 12))(2000)


def compile_kernels(task_name, subject_count=96):
    task = load_task(task_name, trials=1000)
    model = load_model(task.model)
    rng = np.random.default_rng(0)
    theta = task.draw_typical_parameters(model, subject_count, rng)
    start_section(f"{task_name} simulation")
    likelihood = Likelihood(model, task.simulate(model, theta, rng))
    batched_likelihood = likelihood.batch_subjects()
    subject = SubjectLikelihood(model, likelihood.layout.rows, likelihood.layout.spans[0])
    calls = {
        "batched_likelihood value": lambda: jax.jit(type(batched_likelihood).__call__)(
            batched_likelihood, theta.T
        ),
        "batched_likelihood gradient": lambda: jax.jit(
            type(batched_likelihood).compute_values_and_gradients
        )(batched_likelihood, theta.T),
        "subject value": lambda: jax.jit(type(subject).__call__)(subject, theta[:64].T),
        "subject gradient": lambda: jax.jit(type(subject).compute_values_and_gradients)(
            subject, theta[:16].T
        ),
        "replay": lambda: likelihood.replay(theta),
        "information": lambda: likelihood.compute_information(theta),
    }
    for name, call in calls.items():
        start_section(f"{task_name} {name}")
        call()


@pytest.mark.skipif(count_available_cores() < 2, reason="XLA fuses every loop if it has one thread")
@pytest.mark.skipif(jax.__version_info__ < (0, 12, 2), reason="XLA fuses every such loop")
def test_loops_over_trials_compile_to_one_kernel():
    environment = {
        "TF_CPP_MIN_LOG_LEVEL": "0",
        "TF_CPP_VMODULE": "thunk_emitter=5",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
    }
    process = subprocess.run(
        [sys.executable, __file__], env=os.environ | environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr[-2000:]
    sections = process.stderr.split(SECTION_MARKER)[1:]
    assert all("thunk_emitter" in section for section in sections)  # none came from a cache
    unfused = [section.partition("\n")[0] for section in sections if UNFUSED_MESSAGE in section]
    # The control fails this test if XLA stops logging the message.
    assert unfused == [CONTROL]


if __name__ == "__main__":
    with configure_jax(1):
        start_section(CONTROL)
        compile_unfusable_loop()
        compile_kernels("two_step")
        compile_kernels("rlwm")
        # The independent-arms kernel, with enough rows that a Boolean column exceeds 256 KiB.
        compile_kernels("testbed", subject_count=320)
