"""Converting a hierarchical posterior to ArviZ's data structure."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from banditfit.data.trials import Floats
from banditfit.inference.hierarchical.hierarchy import Hierarchy
from banditfit.inference.hierarchical.linear_predictors import list_linear_predictors

if TYPE_CHECKING:
    from xarray import DataTree


def convert_to_arviz(hierarchy: Hierarchy, units: Floats) -> DataTree:
    """Subjects' values and `_group` medians are multiplied by `units`; the rest stay latent."""
    from arviz_base import from_dict

    chains = hierarchy.chains
    variables = {}  # the draws and the last dimension of each
    coords = {"subject": list(hierarchy.trials.ids), "group": hierarchy.groups}
    for index, predictor in enumerate(list_linear_predictors(hierarchy, units)):
        name = predictor.name
        is_parameter = index < len(units)
        if is_parameter:
            variables[name] = chains.draws["theta"][:, :, index] * units[index], "subject"
        variables[f"{name}_group"] = predictor.group_values, "group"
        variables[f"{name}_mu"] = predictor.group_means, "group"
        if is_parameter:
            variables[f"{name}_sigma"] = chains.draws["sigma"][:, :, index], "group"
        if predictor.terms:
            term_units = [term.unit for term in predictor.terms]
            variables[f"{name}_effect"] = predictor.effects * term_units, f"{name}_term"
            coords[f"{name}_term"] = [term.name for term in predictor.terms]
    posterior = {name: draws for name, (draws, _) in variables.items()}
    dims = {name: [dimension] for name, (_, dimension) in variables.items()}
    tree = from_dict(
        {"posterior": posterior, "sample_stats": chains.stats},
        coords=coords,
        dims=dims | {"is_guessing": ["subject"]},
    )
    diagnostics = chains.diagnostics
    tree.attrs |= asdict(diagnostics) | asdict(chains.sampler)
    tree.attrs |= {"interrupted": int(diagnostics.interrupted)}
    tree.attrs |= {"converged": int(diagnostics.passed), "verdict": hierarchy.verdict}
    return tree
