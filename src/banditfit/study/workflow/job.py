"""Running a rule's function: with JAX configured, a log, and atomic writes of its result."""

import json
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from banditfit.study.workflow.digests import compute_library_digest
from banditfit.study.workflow.outputs import write_outputs
from banditfit.study.workflow.settings import record_settings
from banditfit.support.errors import InputError
from banditfit.support.files import get_workflow_directory
from banditfit.support.option_style import use_option_style


@dataclass(frozen=True)
class Job:
    """The `input`, `output`, `log` and `threads` of a `run:` block."""

    input: Any
    output: Any
    log: Any
    threads: int

    def run(self, function: Callable[..., object], /, *arguments: object, **settings: Any) -> None:
        """Call `function(*arguments, **settings)`, and write a result other than None."""
        from banditfit.support.runtime import configure_jax

        step = {
            "function": f"{function.__module__}.{function.__name__}".removeprefix("banditfit."),
            "code": compute_library_digest(),
            "settings": json.loads(json.dumps(settings, sort_keys=True, default=str)),
        }
        start_time = time.perf_counter()
        with ExitStack() as stack:
            log_file = stack.enter_context(Path(self.log[0]).open("w", encoding="utf-8"))
            if settings_path := self.input.get("settings"):
                stack.enter_context(record_settings(Path(settings_path)))
            print(json.dumps(step), file=log_file, flush=True)
            try:
                with configure_jax(self.threads), use_option_style("config"):
                    result = function(*arguments, **settings)
                    if result is not None:
                        write_outputs(result, self.output, step)
            except InputError as error:
                print(error, file=log_file)
                raise
            except BaseException:
                traceback.print_exc(file=log_file)
                raise
            print(f"Done in {time.perf_counter() - start_time:.2f} s.", file=log_file)


def load_script(path: str) -> Callable[..., object]:
    """Return `draw_figure` from the script at `path`, relative to the workflow's directory."""
    spec = spec_from_file_location(Path(path).stem, get_workflow_directory() / path)
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.draw_figure
