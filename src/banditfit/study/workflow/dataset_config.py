"""An entry of the config's `datasets`: the options of a fit, and the analyses to run."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from banditfit.inference.options import DEFAULT_METHOD, DEFAULT_MODEL, Method, Options
from banditfit.models.catalog import load_model
from banditfit.study.workflow.paths import DataPath, ModelName
from banditfit.support.errors import InputError
from banditfit.support.interpreter import count_available_cores
from banditfit.support.schema import Integer, Levels, Section

WITHOUT_EFFECTS = {"group": "none", "formula": None, "covariates": None}


def get_model_label(name: str) -> str:
    """Return the name of the model's directory of results: `name` without any file."""
    return name.rpartition(":")[2]


class DataSource(Options):
    """Data files, and the options with which to read and fit them."""

    file: Levels[DataPath]
    covariates: DataPath | None = None

    @property
    def data(self) -> str | list[str]:
        """The first argument of `fit`."""
        return self.file[0] if len(self.file) == 1 else self.file

    @property
    def options(self) -> dict[str, JsonValue]:
        """The options of `fit` that differ from their defaults. Snakemake sets `threads`."""
        names = set(Options.model_fields) - {"threads"}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)

    @property
    def thread_count(self) -> int:
        """One per chain, up to the available cores: SLURM never starts a job that no node fits."""
        return self.threads or min(self.chains, count_available_cores())

    def list_files(self) -> list[Path]:
        """Return the files that a fit may read, which excludes images and hidden directories."""
        from banditfit.data.io.directories import list_table_files

        paths = [*self.file, self.covariates] if self.covariates else self.file
        files = []
        for path in map(Path, paths):
            files += list_table_files([path]) if path.is_dir() else [path]
        return files


class ComparisonConfig(Section):
    """The options of `banditfit compare`, with the same defaults."""

    method: Method | None = None
    evidence: bool | None = None


class RecoveryConfig(Section):
    """The options of `banditfit recover`, with the same defaults."""

    method: Method | None = None
    repeats: Annotated[Integer, Field(ge=1, le=1000)] | None = None


def expand_boolean(value: object) -> object:
    """Return an empty section for true, None for false, and any other `value` unchanged."""
    if isinstance(value, bool):
        return {} if value else None
    return value


class DatasetConfig(DataSource):
    """A data set, the models and methods to fit to it, and further analyses."""

    models: Levels[ModelName] = Field(default=[DEFAULT_MODEL])
    methods: Levels[Method] = Field(default=[DEFAULT_METHOD])
    comparison: Annotated[ComparisonConfig | None, BeforeValidator(expand_boolean)] = (
        ComparisonConfig()
    )
    recovery: Annotated[RecoveryConfig | None, BeforeValidator(expand_boolean)] = None
    retest: bool | None = None

    @model_validator(mode="after")
    def _validate_models(self) -> Self:
        for name in self.models:
            load_model(name)
        if len(self.models_by_label) < len(self.models):
            raise InputError("two of its models have the same name.")
        return self

    @property
    def models_by_label(self) -> dict[str, str]:
        return {get_model_label(name): name for name in self.models}

    @property
    def analyses(self) -> list[str]:
        """The names of the enabled analyses, other than the fits."""
        has_sessions = self.session not in (None, "none")
        is_enabled = {
            "comparison": self.comparison is not None and len(self.models) > 1,
            "recovery": self.recovery is not None,
            "retest": has_sessions if self.retest is None else self.retest,
        }
        return [name for name in is_enabled if is_enabled[name]]

    def get_analysis_options(self, analysis: str) -> dict[str, JsonValue]:
        """Return `options`, updated by the section `analysis`: "comparison" or "recovery"."""
        return self.options | self.model_dump(exclude_none=True).get(analysis, {})
