"""The dimensions whose lengths a model's inputs leave open."""

from __future__ import annotations

from foldlight_passes.model.graph import Value
from foldlight_passes.shapes.standard import is_symbol


def open_dims(inputs: tuple[Value, ...]) -> dict[str, list[tuple[Value, int]]]:
    """The lengths that inputs leave open, by symbol, or as INPUT:AXIS where there is none."""
    found: dict[str, list[tuple[Value, int]]] = {}
    for value in inputs:
        for axis, dim in enumerate(value.info.type.tensor_type.shape.dim if value.info else ()):
            if not dim.HasField("dim_value") or dim.dim_value < 0:
                name = dim.dim_param if is_symbol(dim.dim_param) else f"{value.name}:{axis}"
                found.setdefault(name, []).append((value, axis))
    return found


def usual_length(name: str, value: Value, axis: int, sequence: int = 16) -> int:
    """A length that most models accept for an open dimension."""
    shape = value.info.type.tensor_type.shape.dim if value.info else []
    if "batch" in name.lower() or (axis == 0 and len(shape) > 1):
        return 1
    if name == f"{value.name}:1" and len(shape) == 3 and shape[0].dim_value > 1:
        return 1  # the batch of a recurrent state, [layers, batch, width]
    if len(shape) == 4 and axis >= 2 and shape[1].dim_value in (1, 3) and "seq" not in name.lower():
        return 224 if sequence > 16 else 96  # an image
    return sequence
