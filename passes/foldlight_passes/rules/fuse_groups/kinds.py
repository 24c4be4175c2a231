"""The kinds of operator that decide which nodes can share a kernel."""

from __future__ import annotations

from enum import IntEnum

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.model import Model


class Kind(IntEnum):
    """How an operator's result depends on its inputs. A later kind is harder to fuse."""

    ELEMENTWISE = 0  # each element comes from the input's element at the same position
    BROADCAST = 1  # likewise, but from several inputs, whose elements may be repeated
    INJECTIVE = 2  # each element is a copy of one element of an input, from any position
    REDUCTION = 3  # each element comes from a whole axis
    ANCHOR = 4  # heavy work, to whose loop elementwise work can be added
    OPAQUE = 5  # anything else

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def with_article(self) -> str:
        """The words that complete "Conv is ..."."""
        if self is Kind.REDUCTION:
            return "a reduction"
        if self is Kind.ANCHOR:
            return "an anchor"
        return str(self)


_OPERATORS = {
    Kind.ELEMENTWISE: schemas.ELEMENTWISE,
    Kind.BROADCAST: schemas.BROADCASTING | schemas.names("Expand PRelu BatchNormalization"),
    Kind.INJECTIVE: schemas.RESHAPING
    | schemas.names("Transpose Concat Split Slice Gather Pad Tile DepthToSpace SpaceToDepth"),
    Kind.REDUCTION: schemas.REDUCTIONS | schemas.names("ArgMax ArgMin"),
    Kind.ANCHOR: schemas.names(
        "Conv ConvTranspose ConvInteger MatMul MatMulInteger Gemm MaxPool AveragePool LpPool "
        "GlobalAveragePool GlobalMaxPool GlobalLpPool"
    ),
}
_KIND_OF_OPERATOR = {op: kind for kind, ops in _OPERATORS.items() for op in ops}


def kind_in(model: Model, node: Node) -> Kind:
    """Give the kind that the pass sees in a node. To it, a protected node is opaque."""
    return Kind.OPAQUE if node.id in model.options.protected else kind_of(node)


def kind_of(node: Node) -> Kind:
    """Give the kind of a node by itself, whatever group it is in."""
    computes_statistics = node.kind == "BatchNormalization" and len(node.outputs) > 1
    if computes_statistics or node.schema is None:
        return Kind.OPAQUE
    return _KIND_OF_OPERATOR.get(node.kind, Kind.OPAQUE)
