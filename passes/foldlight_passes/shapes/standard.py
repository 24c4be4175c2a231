"""onnx's own inference, for the operators that have none here."""

from __future__ import annotations

import re

import onnx
from onnx import TypeProto, helper

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.shapes.dims import Dim, atom
from foldlight_passes.shapes.fact import UNKNOWN, Draft, Fact, Inputs, Result

_PLACEHOLDERS = frozenset({"", "?", "None", "none"})


MISINFERRED = ("Einsum", "Attention")  # onnx gives wrong lengths for some of their inputs

# The operators for which rewrites may rest on onnx's inference. A test compares each with real
# runs, at open, broadcast and zero lengths. Of any other operator only the result's type is taken.
TESTED = schemas.names(
    "ArgMax ArgMin BatchNormalization Bernoulli BitCast CenterCropPad Col2Im Compress ConvInteger "
    "CumProd DeformConv DepthToSpace DequantizeLinear Det Dropout DynamicQuantizeLinear Expand "
    "EyeLike GRU GatherElements GatherND GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample "
    "LSTM LayerNormalization MaxRoiPool MeanVarianceNormalization Multinomial NonMaxSuppression "
    "NonZero OneHot QLinearConv QLinearMatMul QuantizeLinear RNN RandomNormalLike "
    "RandomUniformLike RegexFullMatch Resize ReverseSequence RoiAlign RotaryEmbedding Scatter "
    "SpaceToDepth StringConcat StringSplit TensorScatter TfIdfVectorizer Tile TopK Unique Upsample"
) | {
    f"ai.onnx.ml::{op}"
    for op in schemas.names(
        "ArrayFeatureExtractor Binarizer CategoryMapper LabelEncoder LinearClassifier "
        "OneHotEncoder TreeEnsemble TreeEnsembleRegressor"
    )
}


def plain_error(error: str) -> str:
    """A complaint of onnx or onnxruntime, without the tags around it."""
    line = error.strip().partition("\n")[0]
    nodes = re.findall(r"\(op_type:(\w+)(?:, node name: ([^)]*))?\)", line)
    complaint = re.split(r"\[\w+Error\] (?:: \d+ : \w+ : )?", line)[-1]
    complaint = re.sub(r"/\S+:\d+ .*?\) (?:const )?(?:\[with .*?\] )?", "", complaint)
    if not nodes:
        return complaint
    op, name = nodes[-1]
    return f"{op} `{name}`: {complaint}" if name else f"{op}: {complaint}"


def is_symbol(name: str) -> bool:
    return name.strip() not in _PLACEHOLDERS and not name.lstrip("-").isdigit()


def of_type(proto: TypeProto, names: dict[str, Dim] | None = None) -> Draft:
    """With `names`, only those dimension names mean something; else each is a symbol."""
    if not proto.HasField("tensor_type"):
        return Draft(container=_without_shapes(proto)) if proto.WhichOneof("value") else Draft()
    tensor = proto.tensor_type
    shape: list[Dim | None] = []
    for dim in tensor.shape.dim:
        if dim.HasField("dim_value"):
            shape.append(dim.dim_value if dim.dim_value >= 0 else None)
        elif names is not None:
            shape.append(names.get(dim.dim_param))
        else:
            shape.append(atom("symbol", dim.dim_param) if is_symbol(dim.dim_param) else None)
    return Draft(tensor.elem_type, shape if tensor.HasField("shape") else None)


def _without_shapes(proto: TypeProto) -> bytes:
    """The items of a sequence need not share a shape, whatever its type says."""
    bare = inner = TypeProto.FromString(proto.SerializeToString())
    while (kind := inner.WhichOneof("value")) in ("sequence_type", "optional_type"):
        inner = getattr(inner, kind).elem_type
    if kind == "tensor_type":
        inner.tensor_type.ClearField("shape")
    return bare.SerializeToString()


def to_type(fact: Fact, names: dict[Dim, str] | None = None) -> TypeProto:
    """Symbolic lengths are named through `names`, which is extended; without it, left blank."""
    if fact.container is not None:
        return TypeProto.FromString(fact.container)

    def written(dim: Dim) -> int | str | None:
        if isinstance(dim, int):
            return dim
        return None if names is None else names.setdefault(dim, f"d{len(names)}")

    shape = None if fact.shape is None else [written(dim) for dim in fact.shape]
    return helper.make_tensor_type_proto(fact.dtype, shape)


def type_name(fact: Fact) -> str:
    """As schemas write it, such as `seq(tensor(float))`; empty if it is not known."""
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
            key = onnx.TensorProto.DataType.Name(proto.map_type.key_type).lower()
            return f"map({key},{_type_name(proto.map_type.value_type)})"
        case "sparse_tensor_type":
            return f"sparse_{schemas.tensor_type_name(proto.sparse_tensor_type.elem_type)}"
    return schemas.tensor_type_name(proto.tensor_type.elem_type)


def infer(node: Node, inputs: Inputs) -> list[Result]:
    """Raises ValueError if onnx finds that the inputs do not suit the operator."""
    schema, unknown = node.schema, [UNKNOWN] * len(node.outputs)
    present = {f"i{i}": inputs[i] for i, value in enumerate(node.inputs) if value is not None}
    if schema is None or node.bodies or not all(f.dtype or f.container for f in present.values()):
        return list(unknown)
    proto = onnx.NodeProto(
        op_type=node.op,
        domain=node.domain,
        input=[f"i{i}" if value else "" for i, value in enumerate(node.inputs)],
        output=[f"o{i}" if value else "" for i, value in enumerate(node.outputs)],
        attribute=node.attributes.values(),
    )
    names: dict[Dim, str] = {}
    types = {name: to_type(fact, names) for name, fact in present.items()}
    data = {
        name: helper.make_tensor(name, fact.dtype, fact.static_shape or (), known)
        for name, fact in present.items()
        if (known := fact.ints or fact.floats)
    }
    imports = [helper.make_opsetid(*entry) for entry in {"": 18, **node.graph.opsets}.items()]
    try:
        found = onnx.shape_inference.infer_node_outputs(schema, proto, types, data, None, imports)
    except Exception as error:  # the C++ side raises several unrelated types
        raise ValueError(str(error)) from error
    meanings = {name: dim for dim, name in names.items()}
    return [of_type(found.get(f"o{i}", TypeProto()), meanings) for i in range(len(node.outputs))]
