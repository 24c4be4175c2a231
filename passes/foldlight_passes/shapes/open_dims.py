"""The dimensions whose lengths a model's inputs leave open."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from onnx import TensorShapeProto

from foldlight_passes.model.graph import Value
from foldlight_passes.shapes.type_protos import is_symbol

_SHORT_SEQUENCE = 16
_SMALL_IMAGE = 96
_FULL_IMAGE = 224


def open_dims(inputs: Iterable[Value]) -> dict[str, list[tuple[Value, int]]]:
    """Find the open lengths, each with the inputs and axes that have it.

    A length goes by its symbol, or by INPUT:AXIS if it has none.
    """
    found: dict[str, list[tuple[Value, int]]] = {}
    for value in inputs:
        for axis, dim in enumerate(_declared_dims(value)):
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                continue
            name = dim.dim_param if is_symbol(dim.dim_param) else f"{value.name}:{axis}"
            found.setdefault(name, []).append((value, axis))
    return found


def usual_length(name: str, value: Value, axis: int, sequence: int = _SHORT_SEQUENCE) -> int:
    """Guess a length that most models accept for an open dimension.

    `sequence` is the length for all but batches and images. A longer one makes images larger too.
    """
    shape = _declared_dims(value)
    if "batch" in name.lower() or (axis == 0 and len(shape) > 1):
        return 1
    is_recurrent_state = len(shape) == 3 and shape[0].dim_value > 1  # [layers, batch, width]
    if is_recurrent_state and name == f"{value.name}:1":
        return 1
    is_image = len(shape) == 4 and shape[1].dim_value in (1, 3)  # [batch, colours, height, width]
    if is_image and axis >= 2 and "seq" not in name.lower():
        return _FULL_IMAGE if sequence > _SHORT_SEQUENCE else _SMALL_IMAGE
    return sequence


def _declared_dims(value: Value) -> Sequence[TensorShapeProto.Dimension]:
    return value.info.type.tensor_type.shape.dim if value.info else ()
