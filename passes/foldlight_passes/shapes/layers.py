"""Inference for matrix products, windows and normalizations, where onnx's own loses symbols."""

from __future__ import annotations

from foldlight_passes.model.graph import Node
from foldlight_passes.model.schemas import MICROSOFT, names
from foldlight_passes.model.tensor import INT32, INT64
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.arithmetic import broadcast_shapes
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import UNKNOWN, Draft, Inputs, Result, Shape, infers


def _present(node: Node, *results: Result) -> list[Result]:
    return list(results[: len(node.outputs)])


def _runtime(text: str) -> list[str]:
    return [f"{MICROSOFT}::{op}" for op in text.split()]


@infers(
    names(
        "Softmax LogSoftmax Hardmax Clip CumSum Trilu LRN LpNormalization BatchNormalization "
        "InstanceNormalization GroupNormalization LayerNormalization ScatterND ScatterElements"
    ),
    _runtime("Gelu BiasGelu FastGelu QuickGelu SkipLayerNormalization"),
    _runtime("SkipSimplifiedLayerNormalization"),
)
def same_as_input(node: Node, inputs: Inputs) -> Result | list[Result] | None:
    same = Draft(inputs[0].dtype, inputs[0].shape)
    if len(node.outputs) == 1:
        return same
    if node.domain:  # the fourth output of a Skip normalization is the sum
        return _present(node, same, UNKNOWN, UNKNOWN, same)
    return None


@infers("SimplifiedLayerNormalization", "RMSNormalization")
def typed_by_scale(node: Node, inputs: Inputs) -> list[Result]:
    return _present(node, Draft(inputs[1].dtype, inputs[0].shape), UNKNOWN)


def takes_batches(gemm: Node) -> bool:
    """From opset 29 on, the first input of a Gemm may have any rank, like that of a MatMul."""
    return gemm.kind == "Gemm" and gemm.opset >= 29


def _swap_last(shape: Shape, swap: int) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if swap and len(shape) > 1 else shape


@infers("MatMul", "MatMulInteger", "Gemm", _runtime("FusedMatMul FusedGemm MatMulIntegerToFloat"))
@infers(_runtime("DynamicQuantizeMatMul"))
def matrix_product(node: Node, inputs: Inputs) -> Result:
    dtype = {"MatMulInteger": INT32, "MatMulIntegerToFloat": inputs.at(2).dtype}.get(
        node.op, inputs[0].dtype or inputs[1].dtype
    )
    a, b = inputs[0].shape, inputs[1].shape
    if node.op.endswith("Gemm") and not takes_batches(node):
        rows = a and a[1 if node.attr("transA") else 0]
        columns = b and b[0 if node.attr("transB") else 1]
        return Draft(dtype, [None if isinstance(d, tuple) else d for d in (rows, columns)])
    if not a or not b:
        return Draft(dtype)
    if node.attr("transBatchA"):
        a = (*a[1:-1], a[0], a[-1])
    if node.attr("transBatchB"):
        b = (*b[1:-1], b[0], b[-1])
    a, b = _swap_last(a, node.attr("transA")), _swap_last(b, node.attr("transB"))
    batch = broadcast_shapes([a[:-2], b[:-2]]) or ()
    return Draft(dtype, batch + a[-2:-1] + (b[-1:] if len(b) > 1 else ()))


@infers("Einsum")
def einsum(node: Node, inputs: Inputs) -> Result:
    """onnx's own takes each length from its first operand, and so misses a broadcast."""
    dtype = max(fact.dtype for fact in inputs)
    left, arrow, right = str(node.attr("equation")).replace(" ", "").partition("->")
    lengths: dict[str, Dim] = {}
    batches: list[Shape] = []
    for term, fact in zip(left.split(","), inputs, strict=True):
        if fact.shape is None:
            return Draft(dtype)
        before, dots, after = term.partition("...")
        end = len(fact.shape) - len(after)
        if end < len(before) or (end > len(before) and not dots):
            raise ValueError(f"the term {term} does not fit {fact}")
        batches.append(fact.shape[len(before) : end])
        named = fact.shape[: len(before)] + fact.shape[end:]
        for letter, length in zip(before + after, named, strict=True):
            lengths[letter] = dims.broadcast(lengths.get(letter, 1), length)
    if not arrow:
        right = "..." + "".join(sorted(letter for letter in lengths if left.count(letter) == 1))
    before, dots, after = right.partition("...")
    batch = broadcast_shapes(batches) if dots else ()
    return Draft(dtype, [*map(lengths.get, before), *(batch or ()), *map(lengths.get, after)])


@infers("Attention")
def attention(node: Node, inputs: Inputs) -> list[Result]:
    """onnx's own gives 0 for some open lengths, and leaves the past out of the scores."""
    query = _split_heads(inputs[0].shape, node.attr("q_num_heads"))
    key, value = (_split_heads(fact.shape, node.attr("kv_num_heads")) for fact in inputs[1:3])
    types = [inputs[0].dtype, inputs[1].dtype, inputs[2].dtype, inputs[0].dtype]
    if query is None or key is None or value is None:
        return _present(node, *map(Draft, types))
    batch, heads, length, _ = query
    total: Dim | None = key[2]
    if node.input(4):
        past = inputs[4].shape
        total = past[2] + key[2] if past else None
    result = [batch, heads, length, value[3]]
    if inputs[0].rank == 3:
        result = [batch, length, heads * value[3]]
    shapes: list[list[Dim | None]] = [
        [*result],
        [key[0], key[1], total, key[3]],
        [value[0], value[1], total, value[3]],
        [batch, heads, length, total],
    ]
    return _present(node, *map(Draft, types, shapes))


def _split_heads(shape: Shape | None, heads: int | None) -> Shape | None:
    """As [batch, heads, length, size of a head], also if the heads lie side by side."""
    if shape is not None and len(shape) == 3 and heads:
        return shape[0], heads, shape[1], dims.floor_divide(shape[2], heads)
    return shape if shape is not None and len(shape) == 4 else None


@infers("Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", _runtime("FusedConv"))
def windowed(node: Node, inputs: Inputs) -> list[Result]:
    data, weights = inputs[0], inputs.at(1).shape
    kernel = node.attr("kernel_shape") or (weights[2:] if weights else None)
    shape: list[Dim | None] | None = None
    if kernel is not None:
        source = data.shape or (None,) * (2 + len(kernel))
        channels = source[1]
        if "Conv" in node.op:
            flipped = node.op == "ConvTranspose"
            channels = (
                (weights[1] * node.attr("group") if flipped else weights[0]) if weights else None
            )
        shape = [source[0], channels]
        for axis, length in enumerate(source[2:]):
            shape.append(_window_count(node, axis, length, kernel[axis], len(kernel)))
    return _present(node, Draft(data.dtype or inputs.at(1).dtype, shape), Draft(INT64, shape))


def _window_count(node: Node, axis: int, length: Dim | None, kernel: Dim, rank: int) -> Dim | None:
    def setting(name: str, default: int, offset: int = 0) -> int:
        listed = node.attr(name)
        return int(listed[axis + offset]) if listed else default

    if length is None or not isinstance(kernel, int) or node.attr("output_shape"):
        return None
    stride, dilation, mode = (
        setting("strides", 1),
        setting("dilations", 1),
        node.attr("auto_pad", ""),
    )
    reach = (kernel - 1) * dilation + 1
    pads = 0 if mode == "VALID" else setting("pads", 0) + setting("pads", 0, rank)
    if mode.startswith("SAME"):
        plain = node.op != "ConvTranspose" and dilation == 1 and not node.attr("ceil_mode")
        return dims.ceil_divide(length, stride) if plain else None
    if node.op == "ConvTranspose":
        return (length - 1) * stride + setting("output_padding", 0) + reach - pads
    room = length + pads - reach
    if node.attr("ceil_mode") and dims.exact_quotient(room, stride) is None:
        if not isinstance(room, int) or not isinstance(length, int) or room < 0:
            return None
        count = -(-room // stride) + 1
        # Opsets and runtimes differ on a last window that starts in the padding.
        return count if (count - 1) * stride < length + setting("pads", 0) else None
    if "Pool" in node.op and dims.bounds(room)[0] < 0 and stride > 1:
        return None  # onnxruntime pools an input that is smaller than the window, rounding up
    return dims.floor_divide(room, stride) + 1


@infers("Resize", "Upsample")
def resize(node: Node, inputs: Inputs) -> Result | None:
    data = inputs[0]
    if data.shape is None:
        return None
    unknown = Draft(data.dtype, [None] * len(data.shape))
    if node.attr("axes") or node.attr("keep_aspect_ratio_policy", "stretch") != "stretch":
        return unknown
    if sizes := inputs.at(3).elements:
        return Draft(data.dtype, sizes)
    scales = inputs.at(2 if node.op == "Resize" and node.opset > 10 else 1).floats
    if not scales or node.attr("coordinate_transformation_mode") == "tf_crop_and_resize":
        return unknown
    # Runtimes multiply in float32, so only scales that are exact there give a sure length.
    return Draft(
        data.dtype,
        [
            dims.floor_divide(dim * int(scale * 8), 8) if (scale * 8).is_integer() else None
            for dim, scale in zip(data.shape, scales, strict=True)
        ],
    )


@infers("STFT", "DFT", "MaxUnpool")
def rank_only(node: Node, inputs: Inputs) -> Result:
    """onnx's inference and onnxruntime disagree on these lengths."""
    rank = 4 if node.op == "STFT" else inputs[0].rank
    return Draft(inputs[0].dtype, None if rank is None else [None] * rank)
