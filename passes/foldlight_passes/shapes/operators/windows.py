"""Inference for operators on images and signals: convolutions, pools and resizing."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import INT64
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft, Result, unknown_lengths
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import Inputs, Shape
from foldlight_passes.shapes.operators.registry import infers, runtime_ops

_POOLS = ("MaxPool", "AveragePool", "LpPool")
_EIGHTHS = 8


@infers("Conv", "ConvTranspose", _POOLS, runtime_ops("FusedConv"))
def windowed(node: Node, inputs: Inputs) -> list[Result]:
    """The data is [batch, channels, *spatial]. A MaxPool may give indices as a second output."""
    data = inputs[0]
    weights = inputs.at(1)
    shape = _windowed_shape(node, data.shape, weights.shape)
    return [Draft(data.dtype or weights.dtype, shape), Draft(INT64, shape)]


def _windowed_shape(
    node: Node, data: Sequence[Dim | None] | None, weights: Shape | None
) -> list[Dim | None] | None:
    kernel = node.attr("kernel_shape")
    if not kernel:
        if not weights:
            return None
        kernel = weights[2:]
    batch, channels, *spatial = data or [None] * (2 + len(kernel))
    if node.op not in _POOLS:
        channels = _output_channels(node, weights)
    shape = [batch, channels]
    for axis, length in enumerate(spatial):
        shape.append(_window_count(node, axis, length, kernel))
    return shape


def _output_channels(conv: Node, weights: Shape | None) -> Dim | None:
    if not weights:
        return None
    if conv.op == "ConvTranspose":
        groups: int = conv.attr("group")
        return weights[1] * groups
    return weights[0]


def _window_count(node: Node, axis: int, length: Dim | None, kernel: Shape) -> Dim | None:
    """Return the length of the result on one spatial axis: how often the window fits there."""
    size = kernel[axis]
    if length is None or not isinstance(size, int) or node.attr("output_shape"):
        return None
    stride = _listed(node, "strides", axis, default=1)
    dilation = _listed(node, "dilations", axis, default=1)
    auto_pad = node.attr("auto_pad", "")
    pads = 0
    if auto_pad != "VALID":
        pads = _listed(node, "pads", axis) + _listed(node, "pads", axis + len(kernel))
    if auto_pad.startswith("SAME"):
        if node.op == "ConvTranspose" or dilation != 1 or node.attr("ceil_mode"):
            return None
        return dims.ceil_divide(length, stride)
    reach = (size - 1) * dilation + 1
    if node.op == "ConvTranspose":
        return (length - 1) * stride + _listed(node, "output_padding", axis) + reach - pads
    room = length + pads - reach  # how far the window can move
    if node.attr("ceil_mode") and dims.exact_quotient(room, stride) is None:
        return _count_rounded_up(length, room, stride, pad_before=_listed(node, "pads", axis))
    least_room, _ = dims.bounds(room)
    if node.op in _POOLS and least_room < 0 and stride > 1:
        return None  # onnxruntime pools an input that is smaller than the window, rounding up
    return dims.floor_divide(room, stride) + 1


def _count_rounded_up(length: Dim, room: Dim, stride: int, pad_before: int) -> int | None:
    if not isinstance(room, int) or not isinstance(length, int) or room < 0:
        return None
    moves = (room + stride - 1) // stride
    if moves * stride >= pad_before + length:
        return None  # opsets and runtimes differ on a last window that starts in the padding
    return moves + 1


def _listed(node: Node, attribute: str, index: int, default: int = 0) -> int:
    listed = node.attr(attribute)
    return int(listed[index]) if listed else default


@infers("Resize", "Upsample")
def resize(node: Node, inputs: Inputs) -> Result | None:
    data = inputs[0]
    if data.shape is None:
        return None
    rank_only = Draft(data.dtype, unknown_lengths(data.rank))
    if node.attr("axes") or node.attr("keep_aspect_ratio_policy", "stretch") != "stretch":
        return rank_only
    if sizes := inputs.at(3).elements:
        return Draft(data.dtype, sizes)
    has_roi_input = node.op == "Resize" and node.opset > 10
    scales = inputs.at(2 if has_roi_input else 1).floats
    if not scales or node.attr("coordinate_transformation_mode") == "tf_crop_and_resize":
        return rank_only
    if len(scales) != len(data.shape):
        raise InvalidInputs(f"it needs one scale for each axis of {data}")
    return Draft(data.dtype, list(map(_scaled, data.shape, scales)))


def _scaled(length: Dim, scale: float) -> Dim | None:
    """Runtimes multiply in float32, so only a scale that is exact there gives a sure length."""
    eighths = scale * _EIGHTHS
    if not eighths.is_integer():
        return None
    return dims.floor_divide(length * int(eighths), _EIGHTHS)


@infers("STFT", "DFT", "MaxUnpool")
def disputed_lengths(node: Node, inputs: Inputs) -> Result:
    """onnx's inference and onnxruntime disagree on these lengths, so only the rank is given."""
    rank = 4 if node.op == "STFT" else inputs[0].rank
    return Draft(inputs[0].dtype, unknown_lengths(rank))
