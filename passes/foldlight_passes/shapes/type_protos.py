"""Converts between facts and the types that ONNX stores (`TypeProto`)."""

from __future__ import annotations

from onnx import TensorProto, TensorShapeProto, TypeProto, helper

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Value
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Draft
from foldlight_passes.shapes.fact import Fact

_PLACEHOLDERS = frozenset({"", "?", "None", "none"})


def is_symbol(name: str) -> bool:
    """Whether dimensions of this name have one length. Names such as `?` and `-1` mean "any"."""
    return name.strip() not in _PLACEHOLDERS and not name.lstrip("-").isdigit()


def declared(value: Value) -> Draft:
    """Return the type that the file stores for a value."""
    return of_type(value.info.type) if value.info else Draft()


def of_type(proto: TypeProto, meanings: dict[str, Dim] | None = None) -> Draft:
    """Read a type. Each named dimension becomes a symbol.

    If `meanings` is given, names are looked up there instead, and all others are unknown.
    """
    if not proto.WhichOneof("value"):
        return Draft()
    if not proto.HasField("tensor_type"):
        return Draft(container=_without_shapes(proto))
    tensor = proto.tensor_type
    if not tensor.HasField("shape"):
        return Draft(tensor.elem_type)
    return Draft(tensor.elem_type, [_read_length(dim, meanings) for dim in tensor.shape.dim])


def _read_length(dim: TensorShapeProto.Dimension, meanings: dict[str, Dim] | None) -> Dim | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    if meanings is not None:
        return meanings.get(dim.dim_param)
    return dims.symbol(dim.dim_param) if is_symbol(dim.dim_param) else None


def _without_shapes(proto: TypeProto) -> bytes:
    """The items of a sequence need not share a shape, whatever its type says."""
    bare = TypeProto()
    bare.CopyFrom(proto)
    item = schemas.item_type(bare)
    if item.HasField("tensor_type"):
        item.tensor_type.ClearField("shape")
    return bare.SerializeToString()


def to_type(fact: Fact, names: dict[Dim, str] | None = None) -> TypeProto:
    """Write a fact as a type, with its symbolic lengths left blank.

    If `names` is given, they get their names from it instead. New ones are added to it.
    """
    if fact.container is not None:
        return TypeProto.FromString(fact.container)
    if fact.shape is None:
        return helper.make_tensor_type_proto(fact.dtype, None)
    shape: list[int | str | None] = []
    for length in fact.shape:
        if isinstance(length, int):
            shape.append(length)
        elif names is None:
            shape.append(None)
        else:
            shape.append(names.setdefault(length, f"d{len(names)}"))
    return helper.make_tensor_type_proto(fact.dtype, shape)


def named_dimension(length: Dim | None, fallback: str = "") -> TensorShapeProto.Dimension:
    """Write a length as its number, or in the symbols of the inputs, or else as `fallback`."""
    if isinstance(length, int):
        return TensorShapeProto.Dimension(dim_value=length)
    if length is not None and dims.follows_inputs(length) and str(length) != "?":
        return TensorShapeProto.Dimension(dim_param=str(length))
    return TensorShapeProto.Dimension(dim_param=fallback or None)


def to_named_type(fact: Fact) -> TypeProto:
    """Write a fact as a type that keeps its symbols."""
    proto = to_type(fact)
    for stored, length in zip(proto.tensor_type.shape.dim, fact.shape or (), strict=False):
        stored.CopyFrom(named_dimension(length))
    return proto


def type_name(fact: Fact) -> str:
    """Write its type as schemas do, such as `seq(tensor(float))`. It is empty if unknown."""
    if fact.container is not None:
        return _type_name(TypeProto.FromString(fact.container))
    return schemas.tensor_type_name(fact.dtype) if fact.dtype else ""


def _type_name(proto: TypeProto) -> str:
    match proto.WhichOneof("value"):
        case "sequence_type":
            return f"seq({_type_name(proto.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({_type_name(proto.optional_type.elem_type)})"
        case "map_type":
            key = TensorProto.DataType.Name(proto.map_type.key_type).lower()
            return f"map({key},{_type_name(proto.map_type.value_type)})"
        case "sparse_tensor_type":
            return f"sparse_{schemas.tensor_type_name(proto.sparse_tensor_type.elem_type)}"
    return schemas.tensor_type_name(proto.tensor_type.elem_type)
