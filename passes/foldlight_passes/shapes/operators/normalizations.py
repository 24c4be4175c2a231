"""Inference for normalizations, and for other operators whose result is shaped like their input."""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import names
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import UNKNOWN, Inputs
from foldlight_passes.shapes.operators.registry import infers, runtime_ops


@infers(
    names(
        "Softmax LogSoftmax Hardmax Clip CumSum Trilu LRN LpNormalization BatchNormalization "
        "InstanceNormalization GroupNormalization LayerNormalization ScatterND ScatterElements"
    ),
    runtime_ops("Gelu BiasGelu FastGelu QuickGelu"),
    runtime_ops("SkipLayerNormalization SkipSimplifiedLayerNormalization"),
)
def same_as_input(node: Node, inputs: Inputs) -> Result | list[Result] | None:
    same = Draft(inputs[0].dtype, inputs[0].shape)
    if len(node.outputs) == 1:
        return same
    if (
        node.domain
    ):  # a Skip normalization gives two statistics, and then the sum that it normalized
        return [same, UNKNOWN, UNKNOWN, same]
    return None


@infers("SimplifiedLayerNormalization", "RMSNormalization")
def typed_by_scale(node: Node, inputs: Inputs) -> Result:
    return Draft(inputs[1].dtype, inputs[0].shape)
