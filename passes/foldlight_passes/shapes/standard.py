"""onnx's own inference, for the operators that have none in `operators/`."""

from __future__ import annotations

import re

import onnx
from onnx import TypeProto, helper

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.drafts import Result
from foldlight_passes.shapes.errors import InvalidInputs
from foldlight_passes.shapes.fact import UNKNOWN, Inputs
from foldlight_passes.shapes.type_protos import of_type, to_type

_FALLBACK_OPSETS = {"": 18}  # for a graph that uses no standard operator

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

# The tags that onnx and onnxruntime put around an error.
_NODE_TAG = re.compile(r"\(op_type:(\w+)(?:, node name: ([^)]*))?\)")
_ERROR_TAG = re.compile(r"\[\w+Error\] (?:: \d+ : \w+ : )?")
_CPP_LOCATION = re.compile(r"/\S+:\d+ .*?\) (?:const )?(?:\[with .*?\] )?")


def infer(node: Node, inputs: Inputs) -> list[Result]:
    """Ask onnx about the node's outputs. Raises InvalidInputs if onnx rejects the inputs.

    onnx does no arithmetic on symbols, but it passes their names on. So each symbolic length gets
    a name on the way in, and the names are turned back into lengths on the way out.
    """
    schema = node.schema
    present = {f"i{slot}": inputs[slot] for slot, value in enumerate(node.inputs) if value}
    is_typed = all(fact.dtype or fact.container for fact in present.values())
    if schema is None or node.bodies or not is_typed:
        return [UNKNOWN] * len(node.outputs)
    proto = onnx.NodeProto(
        op_type=node.op,
        domain=node.domain,
        input=[f"i{slot}" if value else "" for slot, value in enumerate(node.inputs)],
        output=[f"o{slot}" if value else "" for slot, value in enumerate(node.outputs)],
        attribute=node.attributes.values(),
    )
    names: dict[Dim, str] = {}
    types = {}
    constants = {}
    for name, fact in present.items():
        types[name] = to_type(fact, names)
        if numbers := fact.ints or fact.floats:
            constants[name] = helper.make_tensor(name, fact.dtype, fact.static_shape or (), numbers)
    opsets = _FALLBACK_OPSETS | node.graph.opsets
    imports = [helper.make_opsetid(domain, version) for domain, version in opsets.items()]
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema, proto, types, input_data=constants, opset_imports=imports
        )
    except Exception as error:  # the C++ side raises several unrelated types
        raise InvalidInputs(str(error)) from error
    meanings = {name: length for length, name in names.items()}
    outputs = [found.get(f"o{slot}", TypeProto()) for slot in range(len(node.outputs))]
    return [of_type(output, meanings) for output in outputs]


def plain_error(error: str) -> str:
    """Return the first line of an error of onnx or onnxruntime, without the tags around it."""
    line = error.strip().partition("\n")[0]
    complaint = _CPP_LOCATION.sub("", _ERROR_TAG.split(line)[-1])
    nodes = _NODE_TAG.findall(line)
    if not nodes:
        return complaint
    op, name = nodes[-1]  # the innermost, if the node lies in a body
    return f"{op} `{name}`: {complaint}" if name else f"{op}: {complaint}"
