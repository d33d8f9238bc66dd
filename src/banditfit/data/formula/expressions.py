"""One factor of a formula, such as `log(bdi.total)`: its variables, and its evaluation.

Formulaic finds no variables inside stateful transforms such as `scale`, and reads a dot as
attribute access. Each variable is therefore replaced by a placeholder before Formulaic sees it.
"""

import ast
import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import formulaic
import numpy as np
import pandas as pd
from formulaic.transforms import C

from banditfit.support.errors import InputError

_TRANSFORMS = {"sqrt": np.sqrt, "log1p": np.log1p, "abs": np.abs, "factor": C}
_CONSTANTS = {"TRUE": True, "FALSE": False}
_NOT_VARIABLES = {"np", "contr", "Treatment", "Poly", "Sum", "Helmert", "Diff", *_CONSTANTS}
_NOT_VARIABLES |= {"int", "float", "str", "bool"}
_MODIFIERS = ("pooled", "unchecked")
# Backticked names, string literals, and R's power operator.
_TOKENS = re.compile(r"""`([^`]*)`|'[^']*'|"[^"]*"|\^""")


class FactorMatrix(NamedTuple):
    columns: pd.DataFrame  # named as `effects.csv` names them
    is_categorical: bool
    reference_level: str  # empty unless the factor has treatment contrasts


@dataclass(frozen=True)
class Factor:
    name: str  # as the user wrote it, without modifiers
    code: str  # Python, in which `_variable_<i>` stands for `variables[i]`
    variables: tuple[str, ...]
    is_pooled: bool = False  # not split into within-subject and between-subject components
    is_unchecked: bool = False  # extreme values are accepted

    def build_matrix(self, frame: pd.DataFrame) -> FactorMatrix:
        """Return the factor's design columns for the rows of `frame`, without an intercept."""
        arguments = {f"_variable_{i}": frame[name] for i, name in enumerate(self.variables)}
        try:
            with np.errstate(all="ignore"):
                matrix = formulaic.model_matrix(
                    f"1 + I({self.code})",
                    pd.DataFrame(arguments),
                    na_action="ignore",
                    context=_TRANSFORMS | _CONSTANTS,
                )
            columns = pd.DataFrame(matrix.iloc[:, 1:].astype(float))
        except Exception as error:  # the user's expression can raise any error
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise InputError(f"Cannot evaluate '{self.name}' in --formula: {cause}") from None

        prefix = str(matrix.model_spec.terms[1])
        suffixes = [name.removeprefix(prefix) for name in columns]
        columns.columns = [self.name + suffix.replace("[T.", "[", 1) for suffix in suffixes]
        states = matrix.model_spec.factor_contrasts.values()
        levels = [str(level) for state in states for level in state.levels]
        omitted = [level for level in levels if f"[T.{level}]" not in suffixes]
        return FactorMatrix(columns, bool(levels), omitted[0] if len(omitted) == 1 else "")


class _VariableReplacer(ast.NodeTransformer):
    """Replaces each variable with a placeholder, and collects the variables' names."""

    def __init__(self, quoted_names: dict[str, str]) -> None:
        self.quoted_names = quoted_names
        self.variables: list[str] = []

    def _make_placeholder(self, name: str) -> ast.Name:
        if name not in self.variables:
            self.variables.append(name)
        return ast.Name(f"_variable_{self.variables.index(name)}")

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        name = ast.unparse(node)
        if name.partition(".")[0] in _NOT_VARIABLES:
            return node
        if not all(part.isidentifier() for part in name.split(".")):
            return self.generic_visit(node)
        return self._make_placeholder(self.quoted_names.get(name, name))

    visit_Attribute = visit_Name

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return self._make_placeholder(name)
            case ast.Call(ast.Attribute() as method):
                method.value = self.visit(method.value)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        return node


def _replace_token(quoted_names: dict[str, str], token: re.Match[str]) -> str:
    if token[1] is None:
        return "**" if token[0] == "^" else token[0]
    identifier = f"_quoted_{len(quoted_names)}_"
    quoted_names[identifier] = token[1]
    return identifier


def make_variable_factor(name: str) -> Factor:
    return Factor(name, "_variable_0", (name,))


def parse_expression(text: str) -> Factor:
    """Parse a Python expression, which `pooled(...)` and `unchecked(...)` may enclose."""
    quoted_names: dict[str, str] = {}
    source = _TOKENS.sub(partial(_replace_token, quoted_names), text)
    node = ast.parse(source, mode="eval").body
    modifiers = set()
    while isinstance(node, ast.Call) and ast.unparse(node.func) in _MODIFIERS:
        if len(node.args) != 1 or node.keywords:
            raise InputError(f"In --formula, '{text}' must enclose exactly one expression.")
        modifiers.add(ast.unparse(node.func))
        node = node.args[0]

    name = ast.unparse(node)
    name = quoted_names.get(name, name)
    for identifier, quoted_name in quoted_names.items():
        name = name.replace(identifier, f"`{quoted_name}`")
    replacer = _VariableReplacer(quoted_names)
    code = ast.unparse(replacer.visit(node))
    if not replacer.variables:
        raise InputError(f"In --formula, '{text}' names no column.")
    variables = tuple(replacer.variables)
    return Factor(name, code, variables, "pooled" in modifiers, "unchecked" in modifiers)
