"""Wrappers around a model's rules that can be compared, hashed and pickled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

type Rule = Callable[..., Any]


@dataclass(frozen=True)
class WrappedRule:
    """The rule `wrapper(inner, *arguments)`.

    Unlike a closure it compares by value, so JAX reuses compiled code for a model loaded twice.
    """

    wrapper: Rule
    inner: Rule

    def __call__(self, *arguments: Any) -> Any:
        return self.wrapper(self.inner, *arguments)


def unwrap_rule(rule: Rule) -> Rule:
    """Return the rule that the model's author wrote."""
    return unwrap_rule(rule.inner) if isinstance(rule, WrappedRule) else rule


def list_wrappers(rule: Rule) -> list[Rule]:
    """Return the wrappers around `rule`, outermost first."""
    return [rule.wrapper, *list_wrappers(rule.inner)] if isinstance(rule, WrappedRule) else []


def replace_innermost(rule: Rule, replacement: Rule) -> Rule:
    """Return `replacement` inside the wrappers of `rule`."""
    if isinstance(rule, WrappedRule):
        return replace(rule, inner=replace_innermost(rule.inner, replacement))
    return replacement
