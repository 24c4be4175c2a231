"""What the ONNX standard says about an operator at a given opset, and families of operators."""

from __future__ import annotations

from functools import cache
from typing import Any

import onnx
from onnx.defs import OpSchema

MICROSOFT = "com.microsoft"  # the domain of onnxruntime's own operators
GROUP_DOMAIN = "foldlight.groups"  # the domain of the functions that hold fused groups


def names(text: str) -> frozenset[str]:
    """Make a set of the words in a text."""
    return frozenset(text.split())


RANDOM = names(
    "RandomNormal RandomNormalLike RandomUniform RandomUniformLike Multinomial Bernoulli"
)
# One tensor in, one of the same type and shape out, each element on its own.
UNARY = names(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu "
    "HardSigmoid HardSwish LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid "
    "Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
ELEMENTWISE = UNARY | names("Cast Clip Identity IsInf IsNaN")
COMPARISONS = names("Equal Greater GreaterOrEqual Less LessOrEqual")
BROADCASTING = COMPARISONS | names(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Or Pow Sub Sum "
    "Where Xor"
)
REDUCTIONS = names(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
    "ReduceSum ReduceSumSquare"
)
# Their results need no rounding.
EXACT_CHOICES = names("Abs Ceil Clip Floor Identity Max Min Neg Relu Round Sign Where")
# They change the shape, and keep the elements in their order.
RESHAPING = names("Reshape Squeeze Unsqueeze Flatten")


@cache
def schema(domain: str, op: str, opset: int) -> OpSchema | None:
    """Return the schema of an operator, or None if it is not known.

    In an opset that is newer than the installed onnx, no operator is known: it may have changed.
    """
    known_opsets = onnx.defs.C.schema_version_map()
    if domain not in known_opsets:
        return None
    _, newest = known_opsets[domain]
    if not 0 < opset <= newest:
        return None
    try:
        return onnx.defs.get_schema(op, opset, domain)
    except onnx.defs.SchemaError:
        return None


@cache
def defaults(domain: str, op: str, opset: int) -> dict[str, Any]:
    """Return the default of each attribute that has one."""
    found = schema(domain, op, opset)
    if found is None:
        return {}
    return {
        name: decode(attribute.default_value)
        for name, attribute in found.attributes.items()
        if attribute.default_value.type
    }


@cache
def input_names(domain: str, op: str, opset: int) -> tuple[str, ...]:
    """Return the names that the standard gives to an operator's inputs."""
    found = schema(domain, op, opset)
    return tuple(formal.name for formal in found.inputs) if found else ()


def accepts(op: str, opset: int, dtype: int) -> bool:
    """Whether this opset has the standard operator, with `dtype` for its first input."""
    found = schema("", op, opset)
    wanted = tensor_type_name(dtype)
    return found is not None and not found.deprecated and wanted in found.inputs[0].types


def first_accepting(op: str, after: int, dtype: int) -> int:
    """Find the first later opset that `accepts` this type, or 0."""
    later = range(after + 1, onnx.defs.onnx_opset_version() + 1)
    return next((opset for opset in later if accepts(op, opset, dtype)), 0)


def constant_holds(opset: int, dtype: int) -> bool:
    """Whether a Constant node can have this type. Before opset 9 it holds only floats."""
    found = schema("", "Constant", opset)
    return found is None or tensor_type_name(dtype) in found.outputs[0].types


def tensor_type_name(dtype: int) -> str:
    """Write a type as schemas do, such as `tensor(float)`."""
    return f"tensor({onnx.TensorProto.DataType.Name(dtype).lower()})"


def decode(attribute: onnx.AttributeProto) -> Any:
    """Return numbers and text as Python values, lists as tuples, and the rest as protos."""
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, list):
        return tuple(map(_bytes_as_text, value))
    return _bytes_as_text(value)


def _bytes_as_text(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def standard_operators() -> list[str]:
    return sorted({found.name for found in onnx.defs.get_all_schemas() if not found.domain})


def first_opset(op: str) -> int | None:
    """Return the opset in which a standard operator appeared, or None if there is no such one."""
    for opset in range(1, onnx.defs.onnx_opset_version() + 1):
        if schema("", op, opset):
            return opset
    return None


def item_type(proto: onnx.TypeProto) -> onnx.TypeProto:
    """Return the type inside any sequences and optionals. It is a part of `proto`, not a copy."""
    while True:
        if proto.HasField("sequence_type"):
            proto = proto.sequence_type.elem_type
        elif proto.HasField("optional_type"):
            proto = proto.optional_type.elem_type
        else:
            return proto
