"""One element of each elementwise and broadcast operator, as a Python expression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from foldlight_passes.kernels.plan import FLOATS, INTEGERS, Obstacle, Step

# {0} is the first operand, and so on. A name is a number: an attribute, or one of _NUMBERS.
_FOR_FLOATS = {
    "Acos": "arccos({0})",
    "Acosh": "arccosh({0})",
    "Asin": "arcsin({0})",
    "Asinh": "arcsinh({0})",
    "Atan": "arctan({0})",
    "Atanh": "arctanh({0})",
    "BatchNormalization": "({0} - {3}) / sqrt({4} + {epsilon}) * {1} + {2}",
    "Ceil": "ceil({0})",
    "Celu": "{0} if {0} > 0 else {alpha} * expm1({0} / {alpha})",
    "Cos": "cos({0})",
    "Cosh": "cosh({0})",
    "Div": "{0} / {1}",
    "Elu": "{0} if {0} > 0 else {alpha} * expm1({0})",
    "Erf": "erf({0})",
    "Exp": "exp({0})",
    "Floor": "floor({0})",
    "Gelu": "{half} * {0} * ({one} + erf({0} * {root_half}))",
    "HardSigmoid": "minimum(maximum({alpha} * {0} + {beta}, {zero}), {one})",
    "HardSwish": "{0} * minimum(maximum({0} / {six} + {half}, {zero}), {one})",
    "IsNaN": "isnan({0})",
    "LeakyRelu": "{0} if {0} > 0 else {alpha} * {0}",
    "Log": "log({0})",
    "Mish": "{0} * tanh(logaddexp({0}, {zero}))",
    "Reciprocal": "{one} / {0}",
    "Round": "rint({0})",
    "Selu": "{gamma} * ({0} if {0} > 0 else {alpha} * expm1({0}))",
    "Shrink": "{0} + {bias} if {0} < -{lambd} else {0} - {bias} if {0} > {lambd} else {zero}",
    "Sigmoid": "{one} / ({one} + exp(-{0}))",
    "Sin": "sin({0})",
    "Sinh": "sinh({0})",
    "Softplus": "logaddexp({0}, {zero})",
    "Softsign": "{0} / ({one} + abs({0}))",
    "Sqrt": "sqrt({0})",
    "Swish": "{0} / ({one} + exp(-{alpha} * {0}))",
    "Tan": "tan({0})",
    "Tanh": "tanh({0})",
    "ThresholdedRelu": "{0} if {0} > {alpha} else {zero}",
}
_FOR_INTEGERS = {
    "BitwiseAnd": "{0} & {1}",
    "BitwiseNot": "~{0}",
    "BitwiseOr": "{0} | {1}",
    "BitwiseXor": "{0} ^ {1}",
    # ONNX rounds towards zero, and Python downwards.
    "Div": "{0} // {1} if ({0} < 0) == ({1} < 0) else -(-{0} // {1})",
}
_FOR_ALL_TYPES = {
    "Abs": "abs({0})",
    "Add": "{0} + {1}",
    "And": "{0} and {1}",
    "Equal": "{0} == {1}",
    "Expand": "{0}",
    "Greater": "{0} > {1}",
    "GreaterOrEqual": "{0} >= {1}",
    "Identity": "{0}",
    "Less": "{0} < {1}",
    "LessOrEqual": "{0} <= {1}",
    "Mul": "{0} * {1}",
    "Neg": "-{0}",
    "Not": "not {0}",
    "Or": "{0} or {1}",
    "PRelu": "{0} if {0} > 0 else {1} * {0}",
    "Relu": "maximum({0}, {zero})",
    "Sign": "sign({0})",
    "Sub": "{0} - {1}",
    "Where": "{1} if {0} else {2}",
    "Xor": "{0} != {1}",
}
_TANH_GELU = "{half} * {0} * ({one} + tanh({root_two_by_pi} * ({0} + {cubic} * {0} * {0} * {0})))"
_NUMBERS = {
    "zero": 0,
    "one": 1,
    "half": 0.5,
    "six": 6,
    "root_half": math.sqrt(0.5),
    "root_two_by_pi": math.sqrt(2 / math.pi),
    "cubic": 0.044715,
}
_FIRST_OPSET = 7  # before it, operators broadcast along an axis that an attribute names


def literal(number: float, dtype: str) -> str:
    """Write a number with its type. Numba would take a bare 0.5 for a float64."""
    if dtype == "bool":
        return str(bool(number))
    if dtype in INTEGERS:
        return f"{dtype}({int(number)})"
    return f"{dtype}({str(np.dtype(dtype).type(number)).removesuffix('.0')})"


def cast(expression: str, dtype: str) -> str:
    return f"{'bool_' if dtype == 'bool' else dtype}({expression})"


def formula(step: Step, operands: Sequence[str]) -> str:
    """Write one element of the step's result. An operand that is left out is empty."""
    if step.node.opset < _FIRST_OPSET or step.node.attr("spatial", 1) != 1:
        raise Obstacle(f"Foldlight has no loop for {step.op} of opset {step.node.opset}.")
    expression = _special_formula(step, operands) or _from_template(step, operands)
    dtype = step.results[0].dtype
    is_widened = dtype in INTEGERS and dtype != "int64"  # Numba computes all integers in 64 bits
    return cast(expression, dtype) if is_widened and step.op != "Cast" else expression


def _from_template(step: Step, operands: Sequence[str]) -> str:
    dtype = step.operands[0].dtype
    by_type = _FOR_FLOATS if dtype in FLOATS else _FOR_INTEGERS
    template = by_type.get(step.op) or _FOR_ALL_TYPES.get(step.op)
    if template is None:
        raise Obstacle(f"Foldlight has no loop for {step.op} on {dtype}.")
    if step.node.attr("approximate") == "tanh":
        template = _TANH_GELU
    numbers = dict(_NUMBERS)
    for name in ("alpha", "beta", "gamma", "epsilon", "bias", "lambd"):
        if f"{{{name}}}" in template:
            numbers[name] = float(step.node.attr(name))
    return template.format(*operands, **{name: literal(numbers[name], dtype) for name in numbers})


def _special_formula(step: Step, operands: Sequence[str]) -> str | None:
    """Write the operators that no single template fits."""
    dtype = step.results[0].dtype
    first = operands[0]
    match step.op:
        case "Cast":
            return cast(first, dtype)
        case "Clip":
            return _clip(step, operands)
        case "IsInf":
            signs = {"inf": "detect_positive", "-inf": "detect_negative"}
            tests = [f"{first} == {value}" for value in signs if step.node.attr(signs[value])]
            return " or ".join(tests) or "False"
        case "Max" | "Min":
            function = "maximum" if step.op == "Max" else "minimum"
            return reduce(lambda so_far, other: f"{function}({so_far}, {other})", operands)
        case "Mean":
            return f"({' + '.join(operands)}) / {literal(len(operands), dtype)}"
        case "Mod" if step.node.attr("fmod") and dtype in INTEGERS:  # Numba's fmod loses the sign
            divisor = f"abs({operands[1]})"
            return f"{first} % {divisor} if {first} >= 0 else -(-{first} % {divisor})"
        case "Mod" if step.node.attr("fmod"):
            return f"fmod({first}, {operands[1]})"
        case "Mod":
            return f"{first} % {operands[1]}"
        case "Pow" if step.operands[1].number == 2:
            return f"{first} * {first}"
        case "Pow" if dtype in FLOATS:
            return cast(f"{first} ** {operands[1]}", dtype)
        case "Sum":
            return " + ".join(operands)
    return None


def _clip(step: Step, operands: Sequence[str]) -> str:
    """Its bounds are attributes before opset 11, and optional inputs after."""
    expression = operands[0]
    for slot, (bound, function) in enumerate([("min", "maximum"), ("max", "minimum")], 1):
        if bound in step.node.attributes:
            limit = literal(step.node.attr(bound), step.results[0].dtype)
            expression = f"{function}({expression}, {limit})"
        elif step.input(slot):
            expression = f"{function}({expression}, {operands[slot]})"
    return expression
