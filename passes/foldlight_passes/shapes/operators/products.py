"""Inference for matrix products and Einsum."""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import INT32
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arguments import takes_batches
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Inputs, Shape, broadcast_shapes
from foldlight_passes.shapes.operators.registry import infers, runtime_ops


@infers(
    "MatMul",
    "MatMulInteger",
    "Gemm",
    runtime_ops("FusedMatMul FusedGemm MatMulIntegerToFloat DynamicQuantizeMatMul"),
)
def matrix_product(node: Node, inputs: Inputs) -> Result:
    dtype = _product_type(node, inputs)
    a = inputs[0].shape
    b = inputs[1].shape
    if node.op in ("Gemm", "FusedGemm") and not takes_batches(node):
        row_axis = 1 if node.attr("transA") else 0
        column_axis = 0 if node.attr("transB") else 1
        rows = a[row_axis] if a else None
        columns = b[column_axis] if b else None
        return Draft(dtype, [rows, columns])
    if not a or not b:
        return Draft(dtype)
    a = _transposed(a, batch=node.attr("transBatchA"), matrix=node.attr("transA"))
    b = _transposed(b, batch=node.attr("transBatchB"), matrix=node.attr("transB"))
    shape = list(broadcast_shapes([a[:-2], b[:-2]]) or ())
    # A vector gives the result no axis.
    if len(a) > 1:
        shape.append(a[-2])
    if len(b) > 1:
        shape.append(b[-1])
    return Draft(dtype, shape)


def _product_type(node: Node, inputs: Inputs) -> int:
    if node.op == "MatMulInteger":
        return INT32
    if node.op == "MatMulIntegerToFloat":
        return inputs.at(2).dtype  # that of the scale
    return inputs[0].dtype or inputs[1].dtype


def _transposed(shape: Shape, batch: int | None, matrix: int | None) -> Shape:
    """Apply the transpositions that a FusedMatMul or a Gemm can make of an operand."""
    if batch:
        shape = (*shape[1:-1], shape[0], shape[-1])
    if matrix and len(shape) > 1:
        shape = (*shape[:-2], shape[-1], shape[-2])
    return shape


@infers("Einsum")
def einsum(node: Node, inputs: Inputs) -> Result:
    """onnx's own inference takes each length from the first operand, and so misses a broadcast."""
    dtype = inputs.shared_dtype()
    equation = str(node.attr("equation")).replace(" ", "")
    operands, arrow, result = equation.partition("->")
    lengths: dict[str, Dim] = {}  # by letter
    batches: list[Shape] = []  # what `...` stands for in each operand
    for term, fact in zip(operands.split(","), inputs, strict=True):
        if fact.shape is None:
            return Draft(dtype)
        before, dots, after = term.partition("...")
        batch_start = len(before)
        batch_end = len(fact.shape) - len(after)
        if batch_end < batch_start or (batch_end > batch_start and not dots):
            raise InvalidInputs(f"the term `{term}` of its equation does not fit {fact}")
        batches.append(fact.shape[batch_start:batch_end])
        lettered = fact.shape[:batch_start] + fact.shape[batch_end:]
        for letter, length in zip(before + after, lettered, strict=True):
            lengths[letter] = dims.broadcast(lengths.get(letter, 1), length)
    if not arrow:  # the result then has the letters that occur once, in alphabetical order
        once = sorted(letter for letter in lengths if operands.count(letter) == 1)
        result = "..." + "".join(once)
    before, dots, after = result.partition("...")
    shape = [lengths.get(letter) for letter in before]
    if dots:
        shape += broadcast_shapes(batches) or ()
    shape += [lengths.get(letter) for letter in after]
    return Draft(dtype, shape)
