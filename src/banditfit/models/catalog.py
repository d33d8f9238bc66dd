"""Loading a model by name: a built-in family or `FILE.py:NAME`, with any `+suffixes`."""

import runpy
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from banditfit.models.additions import ADDITIONS, apply_additions
from banditfit.models.agent import Agent, BaseModel
from banditfit.models.errors import locate_errors
from banditfit.models.library import (
    delta,
    gain_loss,
    gonogo,
    hgf,
    hmm,
    kalman,
    magnitudes,
    pearce_hall,
    vkf,
)
from banditfit.models.library.belief import BeliefLearner, holds_one_belief
from banditfit.models.library.ewa import EWA
from banditfit.models.library.outcome_representation import ORL
from banditfit.models.library.prospect_valence import PVL_DECAY, PVL_DELTA, VPP
from banditfit.models.library.rlwm import RLWM
from banditfit.models.library.two_step import TWO_STEP
from banditfit.models.model import Model
from banditfit.support.errors import InputError, format_suggestion


class Family(NamedTuple):
    """A built-in model and its variants."""

    build: Callable[[Collection[str]], Agent]  # from the names of the selected variants
    variants: Mapping[str, str]  # each variant's equation
    trailing_parameters: tuple[str, ...] = ("xi",)  # listed last, after those of any addition


class BeliefForm(NamedTuple):
    """The form of a family that learns one belief, which a rule for magnitudes then weighs."""

    build: Callable[[Collection[str]], BeliefLearner]
    variants: tuple[str, ...] = ()  # those of the family's that apply


def _make_single_family(agent: Agent) -> Family:
    return Family(lambda variants: agent, {})


FAMILIES = {
    "delta": Family(delta.build_delta, delta.VARIANTS, ("phi", "xi")),
    "kalman": Family(kalman.build_kalman, kalman.VARIANTS),
    "gain_loss": Family(gain_loss.build_gain_loss, gain_loss.VARIANTS),
    "gonogo": Family(gonogo.build_gonogo, gonogo.VARIANTS),
    "hgf": Family(hgf.build_hgf, hgf.VARIANTS),
    "vkf": Family(vkf.build_vkf, vkf.VARIANTS),
    **{
        agent.name: _make_single_family(agent)
        for agent in (
            hmm.HMM,
            pearce_hall.PEARCE_HALL,
            EWA,
            PVL_DELTA,
            PVL_DECAY,
            VPP,
            ORL,
            TWO_STEP,
            RLWM,
        )
    },
}
BELIEF_FORMS = {
    "delta": BeliefForm(delta.build_learner, ("two_rates",)),
    "hgf": BeliefForm(hgf.build_learner, tuple(hgf.VARIANTS)),
    "vkf": BeliefForm(vkf.build_learner),
    "hmm": BeliefForm(hmm.build_learner),
    "pearce_hall": BeliefForm(pearce_hall.build_learner),
}
# Why these additions do not apply to a model that holds one belief about two options.
_UNSUITED_TO_ONE_BELIEF = {
    "counterfactual": "it already learns about both options from each outcome",
    "threshold_value": "the mean of its two values is always ½",
}
_DEFAULT_FAMILY = "delta"
# A name lists the variants, then the additions, and then these. Saved results use that order.
_TRAILING_SUFFIXES = ("forgetting", "lapse")
_file_lock = threading.Lock()


def _move_to_end(names: Sequence[str], trailing: Sequence[str]) -> list[str]:
    leading = [name for name in names if name not in trailing]
    return leading + [name for name in trailing if name in names]


def _split_name(name: str) -> list[str]:
    return [part.strip().lower() for part in name.split("+")]


def _order_suffixes(suffixes: Collection[str], allowed: Sequence[str], owner: str) -> list[str]:
    """Validate `suffixes`, and return them in their canonical order."""
    for suffix in sorted(suffixes):
        if suffix not in allowed:
            raise InputError(
                f"'{suffix}' is not a variant of {owner}; {format_suggestion(suffix, allowed)}"
            )
    return _move_to_end([suffix for suffix in allowed if suffix in suffixes], _TRAILING_SUFFIXES)


def _make_magnitude_family(family_name: str, rule_names: Collection[str]) -> Family:
    """Return the family's belief form, with the one of `rule_names` as its last variant."""
    if len(rule_names) > 1:
        raise InputError(f"Choose one rule for magnitudes, not {' and '.join(sorted(rule_names))}.")
    if family_name not in BELIEF_FORMS:
        raise InputError(
            f"{family_name} does not learn the probability that an option pays, so it cannot "
            f"weigh shown magnitudes. These models can: {', '.join(BELIEF_FORMS)}."
        )
    (rule_name,) = rule_names
    form = BELIEF_FORMS[family_name]

    def build_agent(variants: Collection[str]) -> Agent:
        learner = form.build([variant for variant in variants if variant != rule_name])
        return magnitudes.build_magnitude_agent(learner, rule_name)

    variants = {variant: FAMILIES[family_name].variants[variant] for variant in form.variants}
    return Family(build_agent, variants | {rule_name: magnitudes.RULES[rule_name].equation})


def _apply_belief_additions(agent: Agent, suffixes: Collection[str]) -> Agent:
    """Return `agent`, which holds one belief, with the additions among `suffixes`."""
    for suffix, reason in _UNSUITED_TO_ONE_BELIEF.items():
        if suffix in suffixes:
            raise InputError(f"+{suffix} cannot be added to {agent.name}: {reason}.")
    agent = apply_additions(agent, suffixes)
    # The two values always sum to 1, so a weight on their sum is not identifiable.
    return agent.fix_parameters({"sum_weight": 0.0}) if "sum_weight" in agent.names else agent


def _load_built_in(name: str, has_magnitudes: bool) -> Agent:
    parts = _split_name(name)
    all_variants = [variant for family in FAMILIES.values() for variant in family.variants]
    known = dict.fromkeys([*FAMILIES, *all_variants, *magnitudes.RULES, *ADDITIONS])
    for part in parts:
        if part not in known:
            raise InputError(
                f"'{part}' is neither a built-in model nor FILE.py:NAME; "
                f"{format_suggestion(part, known)}"
            )
    family_name = next((part for part in parts if part in FAMILIES), _DEFAULT_FAMILY)
    rule_names = magnitudes.RULES.keys() & parts
    if has_magnitudes and not rule_names:
        rule_names = {magnitudes.DEFAULT_RULE}
    family = FAMILIES[family_name]
    if rule_names:
        family = _make_magnitude_family(family_name, rule_names)
    owner = "+".join([family_name, *rule_names])
    allowed = [*family.variants, *ADDITIONS]
    suffixes = _order_suffixes({*parts, *rule_names} - {family_name}, allowed, owner)
    agent = family.build([suffix for suffix in suffixes if suffix in family.variants])
    extend_agent = _apply_belief_additions if holds_one_belief(agent) else apply_additions
    agent = extend_agent(agent, suffixes)
    parameters = map(agent.get_parameter, _move_to_end(agent.names, family.trailing_parameters))
    return replace(agent, name="+".join([family_name, *suffixes]), parameters=tuple(parameters))


def get_model_file(name: str) -> Path | None:
    """Return the file in a name of the form `FILE.py:NAME`, or None for a built-in model."""
    return Path(name.rpartition(":")[0]) if ".py:" in name else None


@cache  # returns the same function objects until `source` changes, so compiled code is reused
def _execute_model_file(path: Path, variable: str, source: bytes) -> Agent:
    from banditfit.support.runtime import configure_jax

    with configure_jax(), locate_errors({str(path)}):  # so that the file's constants are float64
        model = runpy.run_path(str(path)).get(variable)
    if not isinstance(model, Agent | Model):
        raise InputError(f"{path} defines no banditfit.Model or Agent named '{variable}'.")
    return model.agent


def _load_from_file(path: Path, name: str) -> Agent:
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist.")
    variable, _, suffix_text = name.rpartition(":")[2].partition("+")
    with _file_lock:
        model = _execute_model_file(path, variable.strip(), path.read_bytes())
    suffixes = set(_split_name(suffix_text)) - {""}
    additions = _order_suffixes(suffixes, list(ADDITIONS), "a model of your own")
    return apply_additions(model, additions)


def _load_agent(name: str | BaseModel, has_magnitudes: bool) -> Agent:
    if not isinstance(name, str):
        return name.agent
    prefix = name.partition("+")[0]
    if prefix.endswith(".py"):
        raise InputError(f"Also name the variable that holds the model, as in {prefix}:NAME.")
    path = get_model_file(name)
    return _load_built_in(name, has_magnitudes) if path is None else _load_from_file(path, name)


def load_model(name: str | BaseModel, has_magnitudes: bool = False) -> Agent:
    """Return the named or given model as an `Agent`. Built-in models do not import JAX.

    `has_magnitudes` says that the task shows amounts before each choice. A built-in model then
    gets the default rule for them unless it names one, and any other model must read them.
    """
    agent = _load_agent(name, has_magnitudes)
    if has_magnitudes and "magnitudes" not in agent.needs.numbers:
        raise InputError(
            f"The model {agent.name} would ignore --magnitudes. Write it as an Agent with "
            'needs=Needs(numbers=("magnitudes",)), and read them in its policy.'
        )
    return agent


def list_built_in_parameters() -> list[str]:
    """Return the name of every parameter of a built-in model, variant or addition."""
    names = []
    for family in FAMILIES.values():
        names += family.build(()).names + family.build(family.variants).names
    for addition in ADDITIONS.values():
        names += [parameter.name for parameter in addition.parameters]
    for rule in magnitudes.RULES.values():
        names += [parameter.name for parameter in rule.parameters]
    return list(dict.fromkeys(names))


def apply_shared_settings[ModelType: BaseModel](
    model: ModelType, priors: Mapping[str, str], bounds: Mapping[str, Sequence[float]]
) -> ModelType:
    """Apply those of `priors` and `bounds` that name a parameter of `model`."""
    return model.override(
        {name: priors[name] for name in model.names if name in priors},
        {name: bounds[name] for name in model.names if name in bounds},
    )
