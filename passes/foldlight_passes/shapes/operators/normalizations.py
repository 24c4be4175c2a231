"""Inference for normalizations, and for other operators whose result is shaped like their input."""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import names
from foldlight_passes.model.tensor import FLOAT, INT32
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import Inputs
from foldlight_passes.shapes.operators.registry import infers, runtime_ops


@infers(
    names(
        "Softmax LogSoftmax Hardmax Clip CumSum Trilu LRN LpNormalization BatchNormalization "
        "InstanceNormalization GroupNormalization LayerNormalization ScatterND ScatterElements"
    ),
    runtime_ops("Gelu BiasGelu FastGelu QuickGelu RotaryEmbedding MoE QMoE"),
    runtime_ops("QLinearSigmoid QLinearLeakyRelu QLinearSoftmax"),
)
def same_as_input(node: Node, inputs: Inputs) -> Result | None:
    if len(node.outputs) != 1:
        return None
    return Draft(inputs[0].dtype, inputs[0].shape)


@infers(runtime_ops("SkipLayerNormalization SkipSimplifiedLayerNormalization"))
def skip_normalization(node: Node, inputs: Inputs) -> list[Result]:
    """The outputs are the result, two statistics, and the sum that it normalized."""
    same = Draft(inputs[0].dtype, inputs[0].shape)
    shape = inputs[0].shape
    statistic = Draft(FLOAT, [*shape[:-1], 1] if shape else None)
    return [same, statistic, statistic, same]


@infers(runtime_ops("EmbedLayerNormalization"))
def embedding_normalization(node: Node, inputs: Inputs) -> list[Result]:
    """The outputs are the result, the length of each text, and the sum that it normalized."""
    batch, length = inputs[0].shape or (None, None)
    table = inputs[2]
    embedded = Draft(table.dtype, [batch, length, table.shape[1] if table.shape else None])
    return [embedded, Draft(INT32, [batch]), embedded]


@infers("SimplifiedLayerNormalization", "RMSNormalization")
def typed_by_scale(node: Node, inputs: Inputs) -> Result:
    return Draft(inputs[1].dtype, inputs[0].shape)
