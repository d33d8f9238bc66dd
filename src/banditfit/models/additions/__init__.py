"""Additions: functions from `Agent` to `Agent`, named as in `delta+perseveration+lapse`."""

from collections.abc import Collection
from dataclasses import replace

from banditfit.models.additions.addition import Addition
from banditfit.models.additions.bias import BIAS
from banditfit.models.additions.counterfactual import COUNTERFACTUAL
from banditfit.models.additions.diffusion import DIFFUSION, DIFFUSION_VARIANTS
from banditfit.models.additions.kernel import KERNEL
from banditfit.models.additions.lapse import LAPSE
from banditfit.models.additions.perseveration import PERSEVERATION
from banditfit.models.additions.race import RACE
from banditfit.models.agent import Agent, BaseModel
from banditfit.models.parameter import Parameter
from banditfit.models.priors import REAL

# Additions are applied, and listed in a model's name, in this order.
_RULE_ADDITIONS = (COUNTERFACTUAL, PERSEVERATION, KERNEL, BIAS)
_OBSERVATION_ADDITIONS = (DIFFUSION, *DIFFUSION_VARIANTS, RACE, LAPSE)
ADDITIONS: dict[str, Addition] = {
    addition.name: addition for addition in (*_RULE_ADDITIONS, *_OBSERVATION_ADDITIONS)
}


def apply_additions(agent: Agent, names: Collection[str]) -> Agent:
    """Return `agent` with each of the named `ADDITIONS`, and with them in its name."""
    for name, addition in ADDITIONS.items():
        if name in names:
            agent = replace(addition(agent), name=f"{agent.name}+{name}")
    return agent


def add_initial_value_parameter[ModelType: BaseModel](model: ModelType) -> ModelType:
    """Return `model` with `initial_value` as a parameter, whose prior suits scaled rewards."""
    if "initial_value" in (*model.names, *dict(model.fixed)):
        return model
    parameter = Parameter("initial_value", REAL, (-5, 5), "normal(0, 1)", reward_power=1)
    return replace(model, parameters=(*model.parameters, parameter))
