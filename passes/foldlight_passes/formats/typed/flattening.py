"""Rewrites one statement as the plain statements that ONNX text allows."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from itertools import count
from typing import NamedTuple

from onnx import TensorProto
from onnx.defs import OpSchema

from foldlight_passes.formats.typed import constants
from foldlight_passes.formats.typed.expressions import Call, Expression, Items, Word
from foldlight_passes.formats.typed.outline import Outline, Statement
from foldlight_passes.formats.typed.tokens import DTYPES, Kind, Lost
from foldlight_passes.model import schemas
from foldlight_passes.model.conformance import similar_operator

_VARIADIC = OpSchema.FormalParameterOption.Variadic


class Mistake(Enum):
    """What ONNX text does not allow, in the words of the message."""

    LITERAL = "a literal as an input"
    NESTING = "a call nested in another"
    SIGN = "a sign such as + or * for an operator"
    KEYWORD = "name=value among the inputs"
    LIST = "brackets around the inputs"
    NO_OPERATOR = "a statement with no operator"


class Form(NamedTuple):
    """What to write in place of a statement. With no mistakes, that is the statement itself."""

    lines: list[str]
    mistakes: list[Mistake]


class _Operand(NamedTuple):
    name: str  # as it is written
    dtype: int  # 0 if it is not known


_LEFT_OUT = _Operand('""', 0)


class Flattener:
    """Rewrites the statements of one text. They must come in order, since it follows their types.

    `outer` has the types of the values that the text may read without defining them.
    """

    def __init__(self, outline: Outline, outer: Mapping[str, int]) -> None:
        self._opset = outline.opset
        self._functions = {block.name for block in outline.roots[1:]}
        self._types = dict(outer)  # of all that is defined
        for statement in outline.statements:
            self._types.update(dict.fromkeys(statement.outputs, 0))
        for block in outline.blocks:
            self._types.update({each.name: each.dtype for each in block.declarations})
        self._taken = {*outer, *(token.unquoted for token in outline.tokens)}
        self._strings: frozenset[str] = frozenset()
        self._form = Form([], [])

    def rewrite(self, statement: Statement, strings: frozenset[str]) -> Form:
        """Raises Lost if there is no such form. `strings` are quoted words that name no value."""
        self._form = Form([], [])
        self._strings = strings
        right = statement.right
        if isinstance(right, Call):
            text, dtype = self._call(right)
        elif self._is_literal(right):
            self._note(Mistake.NO_OPERATOR)
            declared = self._types[statement.outputs[0]] if statement.outputs else 0
            tensor = constants.as_tensor(right, declared)
            text, dtype = f"Constant<value = {tensor.text}>()", tensor.dtype
        elif isinstance(right, Word) and right.token.unquoted in self._types:
            self._note(Mistake.NO_OPERATOR)
            text, dtype = self._call(Call("Identity", [right]))
        else:
            raise Lost
        if dtype and statement.outputs:
            self._types[statement.outputs[0]] = dtype
        self._form.lines.append(f"{statement.left} = {text}")
        return self._form

    def _note(self, mistake: Mistake) -> None:
        if mistake not in self._form.mistakes:
            self._form.mistakes.append(mistake)

    def _define(self, stem: str, right: str, dtype: int) -> _Operand:
        """Add a statement, whose result gets a name that the text does not use."""
        name = stem
        numbers = count(2)
        while name in self._taken:
            name = f"{stem}{next(numbers)}"
        self._taken.add(name)
        self._form.lines.append(f"{name} = {right}")
        return _Operand(name, dtype)

    def _call(self, call: Call) -> tuple[str, int]:
        """Give the right side of a call's statement, and the type of its first result."""
        if call.is_sign:
            self._note(Mistake.SIGN)
        op = self._operator(call.op)
        schema = schemas.schema("", op, self._opset)
        inputs = self._positional_inputs(call, schema)
        attributes = [call.attributes] if call.attributes else []
        input_names = schemas.input_names("", op, self._opset)
        for name, value in call.keywords.items():
            self._note(Mistake.KEYWORD)
            formal = schema.attributes.get(name) if schema else None
            if name in input_names and formal is None:  # such as the axes of a reduction
                inputs[input_names.index(name)] = value
            else:
                wanted = int(formal.type) if formal else 0  # type: ignore[call-overload]
                attributes.append(constants.as_attribute(name, value, wanted))
        operands = self._operands(inputs, schema, is_sign=call.is_sign)
        slots = range(max(operands, default=-1) + 1)
        names = ", ".join(operands.get(slot, _LEFT_OUT).name for slot in slots)
        head = f"{op}<{', '.join(attributes)}>" if attributes else op
        return f"{head}({names})", _result_type(schema, operands)

    def _operator(self, written: str) -> str:
        is_known = written in self._functions or schemas.schema("", written, self._opset)
        if is_known or not written.isidentifier():
            return written
        return similar_operator(written) or written

    def _positional_inputs(self, call: Call, schema: OpSchema | None) -> dict[int, Expression]:
        inputs = call.inputs
        takes_many = bool(schema and schema.inputs and schema.inputs[0].option == _VARIADIC)
        only = inputs[0] if len(inputs) == 1 else None
        if takes_many and isinstance(only, Items):  # as in Concat([a, b])
            self._note(Mistake.LIST)
            inputs = only.items
        return dict(enumerate(inputs))

    def _is_literal(self, expression: Expression) -> bool:
        if not isinstance(expression, Word):
            return not isinstance(expression, Call)
        token = expression.token
        if token.kind is Kind.NAME:
            return token.text in constants.WORDS and token.text not in self._types
        return not token.is_name or token.unquoted in self._strings

    def _operands(
        self, inputs: Mapping[int, Expression], schema: OpSchema | None, is_sign: bool
    ) -> dict[int, _Operand]:
        """Give each input a name. Literals come last, since they take the types of the others."""
        operands = {}
        for slot, given in inputs.items():
            if isinstance(given, Call):
                if not is_sign and not given.is_sign:
                    self._note(Mistake.NESTING)
                stem = given.op.lower() if given.op.isidentifier() else "t"
                operands[slot] = self._define(stem, *self._call(given))
            elif isinstance(given, Word) and not self._is_literal(given):
                operands[slot] = self._named(given)
        literals = [slot for slot in inputs if slot not in operands]
        # In Where(c, 0, 0.5), the fraction decides the type of both.
        literals.sort(key=lambda slot: not constants.has_fractions(inputs[slot]))
        for slot in literals:
            self._note(Mistake.LITERAL)
            operands[slot] = self._constant(inputs[slot], _formal(schema, slot), schema, operands)
        return operands

    def _named(self, word: Word) -> _Operand:
        name = word.token.unquoted
        if name == "None" and name not in self._types:
            return _LEFT_OUT
        return _Operand(word.token.text, self._types.get(name, 0))

    def _constant(
        self,
        literal: Expression,
        formal: OpSchema.FormalParameter | None,
        schema: OpSchema | None,
        others: Mapping[int, _Operand],
    ) -> _Operand:
        """Define a literal, in the type that the operator needs for it."""
        like = _same_typed(formal, schema, others)
        wanted = _only_type(formal) or (like.dtype if like else 0)
        if not wanted and not like and formal and "tensor(int64)" not in formal.types:
            wanted = TensorProto.FLOAT
        tensor = constants.as_tensor(literal, wanted)
        constant = self._define("k", f"Constant<value = {tensor.text}>()", tensor.dtype)
        if like is None or tensor.dtype in (wanted, TensorProto.STRING):
            return constant
        if like.dtype in constants.INTEGERS:
            return constant  # a Cast would silently drop its fraction
        if like.dtype:
            return self._define("k", f"Cast<to = {like.dtype}>({constant.name})", like.dtype)
        if schemas.schema("", "CastLike", self._opset):
            return self._define("k", f"CastLike({constant.name}, {like.name})", 0)
        return constant


def _formal(schema: OpSchema | None, slot: int) -> OpSchema.FormalParameter | None:
    if schema is None or not schema.inputs:
        return None
    return schema.inputs[min(slot, len(schema.inputs) - 1)]


def _only_type(formal: OpSchema.FormalParameter | None) -> int:
    """Give the element type, if the standard leaves no choice."""
    if formal is None or len(formal.types) != 1:
        return 0
    (written,) = formal.types
    return DTYPES.get(written.removeprefix("tensor(").removesuffix(")"), 0)


def _same_typed(
    formal: OpSchema.FormalParameter | None,
    schema: OpSchema | None,
    operands: Mapping[int, _Operand],
) -> _Operand | None:
    """Find an operand that must have the type of `formal`. One of a known type is preferred."""
    found = []
    for slot, operand in operands.items():
        other = _formal(schema, slot)
        if formal and other and other.type_str == formal.type_str and operand != _LEFT_OUT:
            found.append(operand)
    return max(found, key=lambda operand: bool(operand.dtype), default=None)


def _result_type(schema: OpSchema | None, operands: Mapping[int, _Operand]) -> int:
    if schema is None or not schema.outputs:
        return 0
    like = _same_typed(schema.outputs[0], schema, operands)
    return like.dtype if like else _only_type(schema.outputs[0])
