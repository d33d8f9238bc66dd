"""Parsing the text of `--formula` into each parameter's products of factors."""

import math
from collections.abc import Collection
from itertools import pairwise

import formulaic
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Token

from banditfit.data.formula.expressions import Factor, make_variable_factor, parse_expression
from banditfit.data.predictors import DEFAULT_FORMULA
from banditfit.support.errors import InputError

type Product = tuple[Factor, ...]
"""A main effect, or an interaction of several factors."""
type Formulas = dict[str, list[Product]]
"""The right-hand sides, by parameter or under `DEFAULT_FORMULA`."""


_MAX_EXPANDED_TERM_COUNT = 100_000
_MAX_CROSSING_COUNT = 12


def _validate_expansion(right_side: str) -> None:
    """Formulaic expands `(a + b)**n` and `a*b*c` in exponential time, before any limit applies."""
    tokens = list(DefaultFormulaParser().get_tokens(right_side))
    texts = [token.token for token in tokens]
    factor_count = sum(token.kind in (Token.Kind.NAME, Token.Kind.PYTHON) for token in tokens)
    log_term_count = math.log(max(factor_count, 2))
    for operator, operand in pairwise(text for text in texts if text != "("):
        if operator in ("**", "^") and operand.isdecimal():
            log_term_count *= max(float(operand), 1)
    is_too_large = log_term_count > math.log(_MAX_EXPANDED_TERM_COUNT)
    longest_product = max(term.count("*") for term in " ".join(texts).replace("**", "^").split("+"))
    if is_too_large or longest_product > _MAX_CROSSING_COUNT:
        raise InputError(
            f"The formula '{right_side.strip()}' expands to too many interactions. For the power "
            "of a number, write I(age**2)."
        )


def _parse_right_side(text: str) -> list[Product]:
    _, tilde, right_side = text.partition("~")
    _validate_expansion(right_side)
    formula = formulaic.Formula(right_side)
    if not tilde or not isinstance(formula, formulaic.SimpleFormula):
        raise InputError(
            f"The formula '{text}' must look like 'alpha ~ age + drug'. A within-subject term "
            "gets an effect for each subject automatically."
        )
    if "1" not in formula:
        raise InputError(f"The formula '{text}' drops the intercept, which it must keep.")
    return [
        tuple(
            make_variable_factor(factor.expr)
            if factor.eval_method.value == "lookup"
            else parse_expression(factor.expr)
            for factor in term.factors
        )
        for term in formula
        if term != "1"
    ]


def parse_formulas(text: str) -> Formulas:
    formulas: Formulas = {}
    for part in filter(str.strip, text.split(";")):
        try:
            products = _parse_right_side(part)
        except InputError:
            raise
        except Exception as error:  # Formulaic and `ast` raise many types on malformed text
            cause = str(error).partition("\n")[0]
            raise InputError(f"Cannot parse the formula '{part}': {cause}") from None
        left_side = part.partition("~")[0]
        for name in map(str.strip, left_side.replace(",", "+").split("+")):
            if name in formulas:
                raise InputError(f"{name or 'Every parameter'} has two formulas; join them with +.")
            formulas[name] = products
    _validate_modifiers(formulas)
    return formulas


def list_factors(formulas: Formulas) -> list[Factor]:
    products = [product for formula in formulas.values() for product in formula]
    return list(dict.fromkeys(factor for product in products for factor in product))


def list_variables(formulas: Formulas) -> list[str]:
    return sorted({name for factor in list_factors(formulas) for name in factor.variables})


def _validate_modifiers(formulas: Formulas) -> None:
    """Components are identified by name, so one name cannot have two encodings."""
    names = [factor.name for factor in list_factors(formulas)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"In --formula, '{name}' must have the same pooled() and unchecked() everywhere."
            )


def merge_formulas(formulas: Formulas) -> list[Product]:
    """Return every distinct product of any parameter's formula, main effects first."""
    products: dict[frozenset[Factor], Product] = {}
    for formula in formulas.values():
        for product in formula:
            products.setdefault(frozenset(product), product)
    return sorted(products.values(), key=len)


def needs_adjustment(formulas: Formulas, parameters: Collection[str]) -> bool:
    """Return whether any of `parameters` has neither its own formula nor an explicit default."""
    return DEFAULT_FORMULA not in formulas and not formulas.keys() >= set(parameters)
