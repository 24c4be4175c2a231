"""Inference for matrix products, Einsum and Attention."""

from __future__ import annotations

from typing import NamedTuple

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


class _Heads(NamedTuple):
    """The shape of the queries, keys or values of an Attention, with an axis for the heads."""

    batch: Dim
    heads: Dim
    length: Dim
    head_size: Dim


@infers("Attention")
def attention(node: Node, inputs: Inputs) -> list[Result]:
    """onnx's own inference gives 0 for some open lengths, and leaves the past out of the scores.

    The outputs are the result, the keys and the values with their past, and the scores.
    """
    query = _split_heads(inputs[0].shape, node.attr("q_num_heads"))
    key = _split_heads(inputs[1].shape, node.attr("kv_num_heads"))
    value = _split_heads(inputs[2].shape, node.attr("kv_num_heads"))
    dtypes = [inputs[0].dtype, inputs[1].dtype, inputs[2].dtype, inputs[0].dtype]
    if query is None or key is None or value is None:
        return [Draft(dtype) for dtype in dtypes]
    total_length: Dim | None = key.length
    if node.input(4):
        past_keys = inputs[4].shape
        total_length = past_keys[2] + key.length if past_keys else None
    result: list[Dim | None] = [query.batch, query.heads, query.length, value.head_size]
    if inputs[0].rank == 3:
        result = [query.batch, query.length, query.heads * value.head_size]
    shapes: list[list[Dim | None]] = [
        result,
        [key.batch, key.heads, total_length, key.head_size],
        [value.batch, value.heads, total_length, value.head_size],
        [query.batch, query.heads, query.length, total_length],
    ]
    return [Draft(dtype, shape) for dtype, shape in zip(dtypes, shapes, strict=True)]


def _split_heads(shape: Shape | None, heads: int | None) -> _Heads | None:
    if shape is None:
        return None
    if len(shape) == 4:
        return _Heads(*shape)
    if len(shape) == 3 and heads:  # the heads lie side by side on the last axis
        batch, length, width = shape
        return _Heads(batch, heads, length, dims.floor_divide(width, heads))
    return None
