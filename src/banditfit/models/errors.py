"""Errors in a user's model, reported in one sentence with the file and line."""

import inspect
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from traceback import extract_tb

from banditfit.models.rules import Rule, unwrap_rule
from banditfit.support.errors import InputError

# Keyed by the exception's class name, so that this module does not import JAX.
_MESSAGES = {
    "TracerBoolConversionError": "Python's if, and, or, min and max cannot take an array; "
    "use jnp.where, &, |, jnp.minimum or jnp.maximum",
    "TracerArrayConversionError": "NumPy cannot take a model's arrays; use jax.numpy",
    "ConcretizationTypeError": "math, float and int cannot take a model's arrays; use jax.numpy",
    "NonConcreteBooleanIndexError": "a mask cannot index a model's arrays; use jnp.where",
}


def get_source_location(rule: Rule) -> tuple[str, int]:
    """Return the file and line that define `rule`, inside any wrappers."""
    rule = unwrap_rule(rule)
    code = getattr(inspect.unwrap(getattr(rule, "func", rule)), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else (repr(rule), 1)


class ModelError(InputError):
    @classmethod
    def from_location(cls, file: str, line: int | None, problem: str) -> ModelError:
        return cls(f"In {file}, line {line}: {problem.rstrip('.')}.")


def _describe_error(error: Exception) -> str:
    class_name = type(error).__name__
    first_line = str(error).strip().partition("\n")[0]
    if class_name in _MESSAGES:
        return _MESSAGES[class_name]
    if isinstance(error, InputError):
        return first_line
    if isinstance(error, KeyError):
        return f"no parameter, state or column is named {first_line}"
    if "The truth value of an array" in first_line:
        return _MESSAGES["TracerBoolConversionError"]
    return f"{first_line.partition('. ')[0]} ({class_name})"


@contextmanager
def locate_errors(files: Collection[str]) -> Iterator[None]:
    """Convert an exception to a `ModelError` at its innermost traceback frame in `files`."""
    try:
        yield
    except ModelError as error:
        raise ModelError(*error.args) from None  # without the notes that JAX attaches
    except SyntaxError as error:
        raise ModelError.from_location(str(error.filename), error.lineno, error.msg) from None
    except Exception as error:
        frames = [frame for frame in extract_tb(error.__traceback__) if frame.filename in files]
        if not frames:
            raise
        problem = _describe_error(error)
        raise ModelError.from_location(frames[-1].filename, frames[-1].lineno, problem) from None
