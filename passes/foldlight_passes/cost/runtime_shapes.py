"""The results of those operators of onnxruntime's own that `shapes/` leaves unknown.

Most have no kernel on the CPU, so no test can hold them against real runs. Costs need them to get
past such a node. No rewrite rests on them.
"""

from __future__ import annotations

from collections.abc import Callable

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import names
from foldlight_passes.model.tensor import INT32
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import Fact, Inputs
from foldlight_passes.shapes.operators import INFERENCES

Estimate = Callable[[Node, Inputs], list[Result]]
ESTIMATES: dict[str, Estimate] = {}  # by the operator's name


def _estimates(ops: str) -> Callable[[Estimate], Estimate]:
    def register(estimate: Estimate) -> Estimate:
        ESTIMATES.update(dict.fromkeys(names(ops), estimate))
        return estimate

    return register


_shape = Fact.require_static_shape


@_estimates("BiasAdd BiasSoftmax GroupNorm SkipGroupNorm")
def same_shape(node: Node, inputs: Inputs) -> list[Result]:
    return [Draft(inputs[0].dtype, inputs[0].shape)]


@_estimates("QLinearConcat")
def quantized_concat(node: Node, inputs: Inputs) -> list[Result]:
    parts = inputs[2::3]  # each is followed by its scale and its zero point
    shape = list(_shape(parts[0]))
    axis = node.attr("axis")
    shape[axis] = sum(_shape(part)[axis] for part in parts)
    return [Draft(parts[0].dtype, shape)]


@_estimates("TransposeMatMul FusedMatMulActivation GemmFastGelu GemmFloat8 MatMulInteger16")
def product(node: Node, inputs: Inputs) -> list[Result]:
    return [_inferred("MatMul", node, inputs[0], inputs[1])]


def _inferred(kind: str, node: Node, data: Fact, weights: Fact) -> Result:
    """Infer a node as the standard operator that it is a variant of."""
    plain = Node(kind, attributes=node.attributes)
    results = INFERENCES[kind](plain, Inputs([data, weights]))
    assert results is not None
    return results[0] if isinstance(results, list) else results


@_estimates("NhwcConv NhwcFusedConv QLinearConv")
def convolution(node: Node, inputs: Inputs) -> list[Result]:
    """The channels may come last: in the data, and for the two Nhwc operators in the weights."""
    data = inputs[0]
    if node.op != "QLinearConv":
        weights = _channels_first(inputs[1])
    elif node.attr("channels_last"):
        weights = inputs[3]
    else:
        return [_inferred("Conv", node, data, inputs[3])]
    batch, channels, *spatial = _inferred("Conv", node, _channels_first(data), weights).shape or ()
    return [Draft(data.dtype, [batch, *spatial, channels])]


def _channels_first(fact: Fact) -> Fact:
    batch, *spatial, channels = _shape(fact)
    return Fact(fact.dtype, (batch, channels, *spatial))


@_estimates("MultiHeadAttention")
def packed_attention(node: Node, inputs: Inputs) -> list[Result]:
    """The keys and values are packed with the queries or with each other."""
    query = _shape(inputs[0])
    width = query[2] if len(query) == 3 else node.attr("num_heads") * query[-1]
    return [Draft(inputs[0].dtype, [*query[:2], width])]


@_estimates("GroupQueryAttention")
def growing_cache(node: Node, inputs: Inputs) -> list[Result]:
    """Its total length is data. Assume that the past is full, so that the new tokens add to it."""
    total = _shape(inputs[0])[1]
    if node.input(3):
        total += _shape(inputs[3])[2]
    results = INFERENCES[node.kind](node, Inputs([*inputs[:6], Fact(INT32, (), (total,))]))
    assert isinstance(results, list)
    return results
