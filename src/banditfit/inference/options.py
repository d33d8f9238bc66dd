"""The options of a fit: the same names on the command line, in Python and in the config."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from banditfit.data.options import Reading, parse_assignments, split_commas
from banditfit.inference.mcmc.settings import SamplerConfig
from banditfit.models.additions import add_initial_value_parameter
from banditfit.models.agent import Agent
from banditfit.models.catalog import apply_shared_settings
from banditfit.models.population import (
    GUESSING,
    GuessingPriors,
    Population,
    build_guessing_priors,
    build_populations,
)
from banditfit.models.priors import Prior
from banditfit.support.errors import InputError
from banditfit.support.schema import Integer, Number, Section, declare_option

type Method = Literal["mle", "map", "posterior", "hierarchical"]
METHODS: tuple[Method, ...] = get_args(Method.__value__)
DEFAULT_METHOD: Method = "hierarchical"
QUICK_METHOD: Method = "map"  # for the many fits of cross-validation and recovery
DEFAULT_MODEL = "delta"

PAPER_PRIORS = {"beta": "gamma(5, 1)", "kappa": "normal(0, 0.5)"}
PAPER_BOUNDS = {
    "alpha": [0.0, 1.0],
    "beta": [1.2791060800936032, 11.604625579477178],
    "kappa": [-1.163, 1.163],
}


Limits = Annotated[list[Number], BeforeValidator(split_commas)]
Ranges = Annotated[dict[str, Limits], BeforeValidator(parse_assignments)]
PriorText = Annotated[str, AfterValidator(lambda text: str(Prior.parse(text)))]
Priors = Annotated[dict[str, PriorText], BeforeValidator(parse_assignments)]
FixedValue = Annotated[Number | str, Field(union_mode="left_to_right")]


def _parse_priors(value: object) -> object:
    """Return `value` if it is "default" or "paper", and otherwise a prior for each parameter."""
    if value in ("default", "paper"):
        return value
    specifications = parse_assignments(value)
    if not isinstance(specifications, Mapping):
        raise InputError("it must be default, paper, or a prior for each parameter to change.")
    return {name: str(Prior.parse(text)) for name, text in specifications.items()}


def _serialise_table_source(table: object) -> str | None:
    """Return the path of `table` as text, or "data frame" if it is not a path."""
    if table is None:
        return None
    return str(table) if isinstance(table, str | Path) else "data frame"


class ParameterOptions(Section):
    """The parameters. Priors, bounds and ranges apply to rewards divided by the reward scale."""

    fix: Annotated[dict[str, FixedValue], BeforeValidator(parse_assignments)] = declare_option(
        {}, "TEXT", "hold or tie parameters, in the table's units, as in 'beta=3; alpha2=alpha'"
    )
    priors: Annotated[str | dict[str, str], BeforeValidator(_parse_priors)] = declare_option(
        "default",
        "TEXT",
        "default, paper, or as in 'alpha=beta(2,2); beta=gamma(2,3)' (shape, scale)",
    )
    bounds: Ranges = declare_option({}, "TEXT", "of mle, as in 'beta=0,20'")
    ranges: Ranges = declare_option({}, "TEXT", "of hierarchical, as in 'beta=0,5'")
    population: Literal["robust", "normal"] | None = declare_option(
        None,
        "NAME",
        "robust has a class of subjects who guess, and normal does not (default: robust, but "
        "normal for a model of response times)",
    )
    hyperpriors: Priors = declare_option(
        {},
        "TEXT",
        "on the latent scale, as in 'beta_mu=normal(0,1); beta_sigma=halfcauchy(3); "
        "beta_effect=student_t(3,0,0.5)'",
    )
    link: Literal["logistic", "probit", "phi_approx"] = declare_option(
        "logistic", "NAME", "from the latent scale to a range with two limits"
    )


class EffectOptions(Section):
    """Effects of covariates, conditions and sessions, estimated in the hierarchical model."""

    formula: str | None = declare_option(
        None,
        "TEXT",
        "as in '~ age + drug', or 'alpha ~ age; beta ~ drug'. Parameters without a formula get all "
        "the named terms, unless '; ~ 1' is appended",
    )
    # The Python API also accepts a data frame.
    covariates: Annotated[Any, PlainSerializer(_serialise_table_source)] = declare_option(
        None, "FILE", "a second table, joined by subject (and session)"
    )


class SamplingOptions(Section):
    """The sampler."""

    seed: Annotated[Integer, Field(ge=0)] = declare_option(1, "N", "of all random numbers")
    form: Literal["adaptive", "centred", "noncentred"] = declare_option(
        "adaptive", "NAME", "the hierarchy's parameterisation"
    )
    chains: Integer = declare_option(SamplerConfig.chains, "N", "independent chains")
    warmup: Integer = declare_option(SamplerConfig.warmup, "N", "iterations that tune each chain")
    draws: Integer = declare_option(SamplerConfig.draws, "N", "iterations kept from each chain")
    target_accept: Number = declare_option(
        SamplerConfig.target_accept, "X", "the acceptance rate to tune for"
    )
    step_size: Number = declare_option(
        SamplerConfig.step_size, "X", "the step size that tuning starts from"
    )
    max_tree_depth: Integer = declare_option(
        SamplerConfig.max_tree_depth, "N", "doublings of a trajectory"
    )
    retries: Integer = declare_option(
        SamplerConfig.retries, "N", "times to try harder if the diagnostics fail"
    )
    threads: Annotated[Integer, Field(ge=1, le=1024)] | None = declare_option(
        None, "N", "chains or subjects fitted at once (default: one for each core)"
    )


class SimulationOptions(Section):
    """Simulation, for predictive checks and recovery."""

    payoffs: Annotated[list[str], BeforeValidator(split_commas)] = declare_option(
        [],
        "COLUMNS",
        "each arm's reward or its probability; 'resample' for rewards that do not drift; or 'none'",
    )
    check_by: Annotated[list[str], BeforeValidator(split_commas)] = declare_option(
        [], "COLUMNS", "split the predictive checks by these columns, as in valence,action"
    )


class Options(SimulationOptions, SamplingOptions, EffectOptions, ParameterOptions, Reading):
    """All options of a fit."""

    @property
    def sampler(self) -> SamplerConfig:
        return SamplerConfig(**self.model_dump(include=set(SamplerConfig.__dataclass_fields__)))

    def validate_against_models(self, *models: Agent) -> None:
        """Raise `InputError` if an option names a parameter that none of `models` has."""
        if self.initial_value == "fit":
            models = tuple(map(add_initial_value_parameter, models))
        names = [
            *self.fix,
            *(value for value in self.fix.values() if isinstance(value, str)),
            *self.bounds,
            *self.ranges,
        ]
        hyperprior_names = [key.rpartition("_")[0] or key for key in self.hyperpriors]
        has_guessing = [self.build_guessing_priors(model) is not None for model in models]
        names += [x for x in hyperprior_names if not (x == GUESSING and any(has_guessing))]
        if not isinstance(self.priors, str):
            names.extend(self.priors)
        for name in names:
            if not any(name in model.names for model in models):
                models[0].get_parameter(name)

    def list_free_parameters(self, model: Agent) -> list[str]:
        """Return the names of the parameters of `model` that are estimated."""
        if self.initial_value == "fit":
            model = add_initial_value_parameter(model)
        return [name for name in model.names if name not in self.fix]

    def configure_model(self, model: Agent, reward_scale: float = 1.0) -> Agent:
        """Return `model` with these fixed values, priors and bounds, for `reward_scale`."""
        if self.initial_value == "fit":
            model = add_initial_value_parameter(model)
        if None not in (model.reward_scale, self.reward_scale):
            model = replace(model, reward_scale=self.reward_scale)
        fixed_values = {name: value for name, value in self.fix.items() if name in model.names}
        model = model.fix_parameters(fixed_values, reward_scale)
        if self.priors == "paper":
            return apply_shared_settings(model, PAPER_PRIORS, PAPER_BOUNDS | self.bounds)
        priors = {} if isinstance(self.priors, str) else self.priors
        return apply_shared_settings(model, priors, self.bounds)

    def _select_hyperpriors(self, names: Collection[str]) -> dict[str, str]:
        items = self.hyperpriors.items()
        return {key: text for key, text in items if key.rpartition("_")[0] in names}

    def build_guessing_priors(self, model: Agent) -> GuessingPriors | None:
        """Return the priors of the guessing class, or None if the population has no such class."""
        is_supported = not model.get_observation().measured_columns
        if self.population == "robust" and not is_supported:
            raise InputError(
                f"The population cannot be robust: a guesser only chooses, but {model.name} "
                f"scores {', '.join(model.get_observation().columns)}. Use --population normal."
            )
        if self.population == "normal" or not is_supported:
            return None
        if GUESSING in model.names:
            raise InputError(
                f"The model {model.name} has a parameter named '{GUESSING}', which is the name of "
                "the robust population's class. Rename it, or use --population normal."
            )
        return build_guessing_priors(self._select_hyperpriors([GUESSING]))

    def build_populations(self, model: Agent) -> tuple[Population, ...]:
        """Return the population distribution of each parameter of `model`.

        The paper has no hierarchical model, so with `priors="paper"` its bounds are the ranges.
        """
        ranges = (PAPER_BOUNDS if self.priors == "paper" else {}) | self.ranges
        ranges = {name: limits for name, limits in ranges.items() if name in model.names}
        return build_populations(model, self._select_hyperpriors(model.names), ranges, self.link)
