"""Tells the weights from other constants, and finds the nodes that they are parameters of.

A node that computes from constants alone, such as the Transpose or the DequantizeLinear of a
weight, only prepares them. They belong to the first node that brings them together with data.
"""

from __future__ import annotations

import math
from enum import Enum, auto
from typing import NamedTuple

from foldlight_passes.cost.macs import has_formula
from foldlight_passes.data.costs import Weight
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.schemas import RANDOM, names
from foldlight_passes.model.tensor import BOOL, INT32, INT64, STRING, Tensor
from foldlight_passes.shapes.fact import all_ints


class Use(Enum):
    """What an input is to its node."""

    PLAIN = auto()  # a constant here is a weight, unless it is a single number or holds indices
    LEARNED = auto()  # any constant here is a weight
    AUXILIARY = auto()  # a scale, a zero point, a running statistic or a table: bytes only
    SETTING = auto()  # a shape, a bound or the like


class Stored(NamedTuple):
    """A tensor of the file that a value is made from, and how it has been used so far."""

    tensor: Tensor
    use: Use = Use.PLAIN


_NOT_WEIGHTS = frozenset({INT64, INT32, BOOL, STRING})
_ONLY_SETTINGS = names("Shape Size Range ConstantOfShape")
_SETTINGS_AFTER_DATA = names(
    "CastLike Clip Dropout Expand NonMaxSuppression OneHot Pad Reshape Resize Slice Split Squeeze "
    "Tile Unsqueeze Upsample"
)
_AUXILIARY_INPUTS = {
    "BatchNormalization": (3, 4),
    "QuantizeLinear": (1, 2),
    "DequantizeLinear": (1, 2),
    "QLinearConv": (1, 2, 4, 5, 6, 7),
    "QLinearMatMul": (1, 2, 4, 5, 6, 7),
    "QLinearAdd": (1, 2, 4, 5, 6, 7),
    "QLinearMul": (1, 2, 4, 5, 6, 7),
    "QGemm": (1, 2, 4, 5, 7, 8),
    "ConvInteger": (2, 3),
    "MatMulInteger": (2, 3),
    "MatMulIntegerToFloat": (2, 3, 4, 5),
    "DynamicQuantizeMatMul": (2, 3),
    "MatMulNBits": (2, 3, 4),
    "MatMulBnb4": (2,),
    "QAttention": (3, 4, 5, 6, 7),
    "Attention": (3,),
    "MultiHeadAttention": (4,),
    "GroupQueryAttention": (5, 6, 7, 8, 9),
    "RotaryEmbedding": (1, 2, 3),
    "RNN": (4, 5),
    "GRU": (4, 5),
    "LSTM": (4, 5, 6),
    "DynamicQuantizeLSTM": (4, 5, 6, 8, 9, 10, 11),
}


def _use_of(node: Node, slot: int) -> Use:
    if node.op in _ONLY_SETTINGS or (slot > 0 and node.op in _SETTINGS_AFTER_DATA):
        return Use.SETTING
    if slot in _AUXILIARY_INPUTS.get(node.op, ()) or _multiplies_scales(node):
        return Use.AUXILIARY
    if has_formula(node) or node.op in ("DequantizeLinear", "PRelu") or "Normalization" in node.op:
        return Use.LEARNED
    return Use.PLAIN


def _multiplies_scales(node: Node) -> bool:
    """Whether it is the Mul of a dynamic scale with the scale of a quantized weight."""
    if node.op != "Mul":
        return False
    return any(
        value.producer.op == "DynamicQuantizeLinear" for value in node.operands if value.producer
    )


class Weights:
    """Follows the stored tensors through the nodes, and numbers the weights. One walk owns it."""

    def __init__(self) -> None:
        self.found: list[Weight] = []
        self._positions: dict[Tensor, int] = {}
        self._prepared: dict[Value, tuple[Stored, ...]] = {}

    def is_constant(self, value: Value) -> bool:
        """Whether it is stored, or computed from what is stored and nothing else."""
        return value.stored_tensor is not None or value in self._prepared

    def pass_on(self, source: Value | None, target: Value | None) -> None:
        """Let the result of a call be made from what its function returns."""
        if source and target and self.is_constant(source):
            self._prepared[target] = self._behind(source)

    def take(self, node: Node) -> tuple[int, ...]:
        """List the positions in `found` of a node's weights. Nodes must come producers first."""
        read = {slot: self._read(node, slot) for slot, value in enumerate(node.inputs) if value}
        if self._only_prepares(node):
            behind = tuple(dict.fromkeys(stored for each in read.values() for stored in each))
            self._prepared.update(dict.fromkeys(node.results, behind))
            if node.graph.owner or not any(value.is_output for value in node.results):
                return ()
        found = [(stored, _packed_count(node, slot)) for slot in read for stored in read[slot]]
        return self._number(found)

    def take_returned(self, body: Graph) -> tuple[int, ...]:
        """List the weights that a body returns as they are, as when an If chooses between two."""
        return self._number(
            [(stored, 0) for value in body.outputs for stored in self._behind(value)]
        )

    def _number(self, found: list[tuple[Stored, int]]) -> tuple[int, ...]:
        """Give the positions of those that are weights. Each comes with its `_packed_count`."""
        positions = []
        for stored, packed_count in found:
            if weight := _as_weight(stored, packed_count):
                positions.append(self._position(stored.tensor, weight))
        return tuple(dict.fromkeys(positions))

    def _only_prepares(self, node: Node) -> bool:
        if node.bodies or node.op in RANDOM:
            return False
        needed = node.operands[:1] if node.op == "CastLike" else node.operands
        return all(map(self.is_constant, needed))

    def _behind(self, value: Value) -> tuple[Stored, ...]:
        if tensor := value.stored_tensor:
            return (Stored(tensor),)
        return self._prepared.get(value, ())

    def _read(self, node: Node, slot: int) -> list[Stored]:
        """List the stored tensors behind an input, with what this node says about their use."""
        behind = self._behind(node.operand(slot))
        if not behind:
            return []
        use = _use_of(node, slot)
        if use is Use.SETTING:
            return []
        read = []
        for stored in behind:
            # Of several tensors, one may be the weight and another the factor that scales it.
            is_clear = use is Use.AUXILIARY or len(behind) == 1
            if stored.use is Use.PLAIN and is_clear:
                stored = Stored(stored.tensor, use)
            read.append(stored)
        return read

    def _position(self, tensor: Tensor, weight: Weight) -> int:
        position = self._positions.setdefault(tensor, len(self.found))
        if position == len(self.found):
            self.found.append(weight)
        elif weight.parameters > self.found[position].parameters:
            self.found[position] = weight
        return position


def _packed_count(node: Node, slot: int) -> int:
    """Count the weights in an input that holds several in a byte. It is 0 for any other."""
    if node.op in ("MatMulNBits", "MatMulBnb4") and slot == 1:
        sides = (node.attr("K"), node.attr("N"))
        return math.prod(sides) if all_ints(sides) else 0
    return 0


def _as_weight(stored: Stored, packed_count: int) -> Weight | None:
    tensor = stored.tensor
    if stored.use is Use.AUXILIARY:
        return Weight(parameters=0, bytes=tensor.nbytes)
    if stored.use is Use.PLAIN and (tensor.size <= 1 or tensor.dtype in _NOT_WEIGHTS):
        return None
    return Weight(packed_count or tensor.size, tensor.nbytes)
