"""Sums up a model, for the table of a comparison."""

from __future__ import annotations

from foldlight_passes.cost.counting import count_costs
from foldlight_passes.data.reports import Inventory
from foldlight_passes.data.results import InputSpec
from foldlight_passes.present.inspection import operator_counts
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.support.errors import Cancelled, FoldlightError


def take_inventory(stepper: Stepper, inputs: InputSpec) -> Inventory:
    model = stepper.model
    try:
        costs = count_costs(stepper, inputs)
    except Cancelled:
        raise
    except FoldlightError:  # the inputs were set up for another model
        costs = None
    return Inventory(
        nodes=model.node_count,
        functions=len(model.functions),
        bytes=model.constant_bytes,
        opsets=dict(model.graph.opsets),
        operators=operator_counts(model),
        cost=costs.total if costs else None,
        sizes=costs.sizes_text if costs else "",
    )
