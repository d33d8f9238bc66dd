"""Loading a task by name, without importing JAX."""

from collections.abc import Callable
from dataclasses import fields

from banditfit.models.agent import Agent
from banditfit.support.errors import InputError, format_suggestion
from banditfit.tasks.bandits import GoNoGo, Iowa, Pairs, Reversal
from banditfit.tasks.rlwm import WorkingMemory
from banditfit.tasks.task import Task
from banditfit.tasks.testbed import Testbed
from banditfit.tasks.timed_pairs import TimedPairs
from banditfit.tasks.two_step import TwoStep
from banditfit.tasks.volatile import Volatile

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        Testbed,
        Reversal,
        Volatile,
        Pairs,
        TimedPairs,
        Iowa,
        GoNoGo,
        TwoStep,
        WorkingMemory,
    )
}


def load_task(name: str, **settings: object) -> Task:
    """Return the task `name`, with `settings` in place of its defaults."""
    if name not in TASKS:
        raise InputError(f"There is no task '{name}'; {format_suggestion(name, TASKS)}")
    setting_names = [field.name for field in fields(TASKS[name])]
    for key in settings.keys() - set(setting_names):
        raise InputError(
            f"The task {name} has no setting '{key}'; {format_suggestion(key, setting_names)}"
        )
    task_class: Callable[..., Task] = TASKS[name]
    return task_class(**settings)


def get_default_task(model: Agent) -> str:
    """Return the name of the task that `model` plays by default."""
    return model.default_task
