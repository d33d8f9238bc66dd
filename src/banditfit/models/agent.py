"""The general model interface, from which every likelihood and simulation derives.

Many fits run in parallel on the last axis of every array, its lanes. A parameter is (lanes,), a
trial's column broadcasts against that, and an array with an entry for each arm is (arms, lanes).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from banditfit.data.trials import Floats, Needs, Trials
from banditfit.models.checks.summary import Check
from banditfit.models.observations.choice import Probabilities, Softmax
from banditfit.models.observations.observation import Observation
from banditfit.models.observations.two_stage import TwoStage
from banditfit.models.parameter import Parameter
from banditfit.models.priors import Prior
from banditfit.models.rules import Rule
from banditfit.support.errors import InputError, format_suggestion

if TYPE_CHECKING:
    from jax import Array

type Values = Mapping[str, Array]
"""Each parameter by its name, and `initial_value`."""
type State = Any
"""Any pytree of arrays."""
type Trial = Mapping[str, Array]
"""Before the choice: `context`, `block`, the mask `offered`, and the columns that the model needs.

After it, also `choice`, the masks `chosen` and `unchosen` (on offer, and not chosen), `reward`,
`loss` and `forgone`, with `forgone_shown`.
"""
type Latents = Mapping[str, Array]
"""A trial's latent variables, for the trial-level output: (lanes,) or (arms, lanes) arrays."""
type Scope = Literal["context", "block", "session", "subject"]


class Shape(NamedTuple):
    arms: int
    contexts: int
    lanes: int


@dataclass(frozen=True)
class BaseModel:
    """The parameters and metadata that `Agent` and `Model` share."""

    name: str
    parameters: tuple[Parameter, ...]
    _: KW_ONLY
    source: str = ""
    """The citation, for the methods paragraph."""
    equations: tuple[str, ...] = ()
    """The rules in plain text, for the methods paragraph."""
    independent_arms: bool = False
    """True if only the chosen arm's state changes, and no arm's logit or update reads another."""
    fixed: tuple[tuple[str, float | str], ...] = ()
    """Each parameter that is not free, with its value or the parameter that it is tied to."""
    initial_value: float | None = None
    """The default of `p["initial_value"]`. If None, it is selected by the fit to the choices."""
    reward_scale: float | Callable[[Floats], float] | None = None
    """The divisor of the table's rewards, or a function that computes it from them.

    Parameters are then reported on the model's scale. None uses the table's reward scale.
    """

    def __post_init__(self) -> None:
        parameters = tuple(self.parameters)
        if self.reward_scale is not None:
            parameters = tuple(replace(parameter, reward_power=0) for parameter in parameters)
        vars(self).update(parameters=parameters, equations=tuple(self.equations))
        if not self.names or len(set(self.names)) < len(self.names):
            raise InputError(f"The model {self.name} needs free parameters with distinct names.")

    @property
    def agent(self) -> Agent:
        """This model as an `Agent`."""
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """The names of the free parameters."""
        return [parameter.name for parameter in self.parameters]

    @property
    def bounds(self) -> Floats:
        """Lower bounds in row 0, upper bounds in row 1."""
        return np.array([parameter.bounds for parameter in self.parameters]).T

    def get_parameter(self, name: str) -> Parameter:
        """Return the free parameter `name`, or raise `InputError`."""
        if name not in self.names:
            advice = format_suggestion(name, self.names)
            raise InputError(f"The model {self.name} has no parameter '{name}'; {advice}")
        return self.parameters[self.names.index(name)]

    def override(
        self,
        priors: Mapping[str, str | Prior] | None = None,
        bounds: Mapping[str, Sequence[float]] | None = None,
    ) -> Self:
        """Return a copy in which the named parameters have these `priors` and `bounds`."""
        priors = priors or {}
        bounds = bounds or {}
        for name in (*priors, *bounds):
            self.get_parameter(name)
        parameters = tuple(
            parameter.override(priors.get(parameter.name), bounds.get(parameter.name))
            for parameter in self.parameters
        )
        return replace(self, parameters=parameters)

    def _validate_tie(self, parameter: Parameter, target_name: str) -> None:
        target = self.get_parameter(target_name)
        low, high = parameter.support
        is_contained = low <= target.support[0] and target.support[1] <= high
        if target.reward_power != parameter.reward_power or not is_contained:
            raise InputError(
                f"{parameter.name} cannot be tied to {target_name}: their ranges differ."
            )

    def fix_parameters(self, values: Mapping[str, float | str], reward_scale: float = 1.0) -> Self:
        """Return a copy with each of `values` fixed in the table's units, or tied to a name."""
        fixed: list[tuple[str, float | str]] = []
        equations = list(self.equations)
        for name, value in values.items():
            parameter = self.get_parameter(name)
            if isinstance(value, str):
                if value in values:
                    raise InputError(f"{name} cannot be tied to {value}, which is itself fixed.")
                self._validate_tie(parameter, value)
                fixed.append((name, value))
                equations.append(f"{name} is tied to {value}.")
            else:
                scaled_value = value / reward_scale**parameter.reward_power
                low, high = parameter.support
                if not low <= scaled_value <= high:
                    raise InputError(f"{name} can only be fixed within [{low:g}, {high:g}].")
                fixed.append((name, scaled_value))
                equations.append(f"{name} is fixed at {value:g}.")
        free = tuple(parameter for parameter in self.parameters if parameter.name not in values)
        if not free:
            raise InputError(f"--fix leaves {self.name} no parameter to fit.")
        return replace(
            self, parameters=free, fixed=(*fixed, *self.fixed), equations=tuple(equations)
        )

    def compute_reward_factor(self, trials: Trials) -> float:
        """Return the multiplier from the scaled rewards of `trials` to the model's own scale."""
        scale = self.reward_scale
        if callable(scale):
            scale = scale(trials.reward[~np.isnan(trials.reward)] * trials.reward_scale)
        return 1.0 if scale is None else trials.reward_scale / scale


def _remember_nothing(p: Values, state: State, trial: Trial) -> State:
    return state


def _prepare_nothing(trials: Trials) -> Trials:
    return trials


@dataclass(frozen=True)
class Agent(BaseModel):
    """A learner that sees the whole trial. A missed trial does not change its state."""

    start: Callable[[Values, Shape], State]
    """Returns the initial state."""
    policy: Callable[[Values, State, Trial], Array]
    """Returns (arms, lanes) logits. Options that are not on offer are removed afterwards."""
    learn: Callable[[Values, State, Trial], tuple[State, Latents]]
    """Returns the state after an outcome, and the trial's latent variables."""
    _: KW_ONLY
    remember: Callable[[Values, State, Trial], State] = _remember_nothing
    """Returns the state after a choice, with or without an outcome. It runs after `learn`."""
    policy2: Callable[[Values, State, Trial], Array] | None = None
    """Returns the logits of a second choice, `choice2`. It also sees `choice` and `state`."""
    probabilities: bool = False
    """True if `policy` returns probabilities, not logits."""
    observation: Observation | None = None
    """The distribution of the response. If None, `probabilities` and `policy2` select it."""
    initial_value: float | None = 0.0
    scope: Scope = "context"
    """The state is reset for each of these. A `context` lies within a block."""
    sees_previous: bool = False
    """True if the rules read the mask `previous`: the block's last choice, in any context."""
    needs: Needs = Needs()  # noqa: RUF009  (frozen)
    prepare: Callable[[Trials], Trials] = _prepare_nothing
    """Validates or extends the trials, once, in NumPy. The rules see any column that it adds."""
    in_reward_units: tuple[str, ...] = ("value", "prediction_error", "value_change")
    """The latent variables to convert to the table's units."""
    checks: tuple[Check, ...] = ()
    """Predictive checks for this model's task, beside those of its observation."""
    default_task: str = "testbed"
    """The task that `simulate` uses unless another is named."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sees_previous and self.scope != "context":
            raise InputError(
                f"sees_previous needs scope='context'. With scope='{self.scope}', store the "
                "previous choice in the state."
            )

    @property
    def agent(self) -> Self:
        return self

    @property
    def rules(self) -> dict[str, Rule]:
        """The functions that run on each trial, by their field names."""
        names = ("start", "policy", "policy2", "learn", "remember")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    def get_observation(self) -> Observation:
        """Return the observation that scores and simulates this agent's responses."""
        if self.observation is not None:
            return self.observation
        choice = Probabilities() if self.probabilities else Softmax()
        return TwoStage(choice) if self.policy2 else choice
