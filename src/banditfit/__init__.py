"""Fit reinforcement-learning models to bandit choices."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from banditfit.api import *  # noqa: F403
    from banditfit.data.trials import Needs as Needs
    from banditfit.models.agent import Agent as Agent
    from banditfit.models.measurement import add_measurement as add_measurement
    from banditfit.models.model import Model as Model
    from banditfit.models.parameter import Parameter as Parameter
    from banditfit.report.saved import load as load

# Modules are imported lazily, so that `banditfit --help` and dry runs skip JAX.
_MODULE_BY_NAME = {
    "fit": "api",
    "compare": "api",
    "recover": "api",
    "simulate": "api",
    "log_likelihood": "api",
    "load": "report.saved",
    "Comparison": "report.comparison",
    "Recovery": "report.recovery",
    "Fit": "analysis.fit",
    "Model": "models.model",
    "Agent": "models.agent",
    "add_measurement": "models.measurement",
    "Needs": "data.trials",
    "Parameter": "models.parameter",
    "InputError": "support.errors",
    "FitWarning": "support.errors",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'banditfit' has no attribute '{name}'")
    return getattr(import_module(f"banditfit.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
