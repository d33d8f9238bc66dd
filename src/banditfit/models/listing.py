"""The output of `banditfit models`."""

from collections.abc import Iterator, Sequence
from textwrap import fill

from banditfit.models.additions import ADDITIONS
from banditfit.models.agent import Agent
from banditfit.models.catalog import BELIEF_FORMS, FAMILIES, load_model
from banditfit.models.library.magnitudes import DEFAULT_RULE, RULES


def _wrap_line(text: str) -> str:
    return fill(text, 100, initial_indent=" " * 2, subsequent_indent=" " * 6)


def _format_heading(model: Agent) -> Iterator[str]:
    needs = model.needs
    columns = ["subject", "choice (go or nogo)" if needs.go else "choice", "reward"]
    for name in needs.labels + needs.numbers:
        columns.append(f"{name} (optional)" if name in needs.optional else name)
    arms = f"; {needs.arms} arms" if needs.arms else ""
    yield f"{model.name}: {model.source}" if model.source else model.name
    yield _wrap_line(f"Columns: {', '.join(columns)}{arms}")


def _format_details(model: Agent) -> Iterator[str]:
    yield from _format_heading(model)
    yield from map(_wrap_line, model.equations)
    width = max(map(len, model.names))
    for parameter in model.parameters:
        low, high = parameter.bounds
        yield f"  {parameter.name:{width}}  bounds {low:g} to {high:g}, prior {parameter.prior}"
    yield ""


def _format_catalog() -> Iterator[str]:
    for family_name, family in FAMILIES.items():
        model = load_model(family_name).agent
        yield from _format_heading(model)
        yield _wrap_line(f"Parameters: {', '.join(model.names)}")
        for name, equation in family.variants.items():
            yield _wrap_line(f"+{name}: {equation}")
        yield ""
    yield f"With --magnitudes, for {', '.join(BELIEF_FORMS)} (by default +{DEFAULT_RULE}):"
    for name, rule in RULES.items():
        yield _wrap_line(f"+{name}: {rule.equation}")
    yield ""
    yield "For any bandit model, or your own FILE.py:NAME:"
    for name, addition in ADDITIONS.items():
        yield _wrap_line(f"+{name}: {addition.equation}")
    yield "\n`banditfit models NAME` gives a model's equations, bounds and priors."


def format_listing(names: Sequence[str]) -> str:
    """Return the details of the named models, or a summary of all built-in ones if none."""
    lines = [line for name in names for line in _format_details(load_model(name).agent)]
    return "\n".join(lines or _format_catalog()).rstrip()
