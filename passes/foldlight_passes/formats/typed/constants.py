"""Writes numbers, strings and lists as ONNX text wants them, in a tensor or as an attribute."""

from __future__ import annotations

from onnx import AttributeProto, TensorProto

from foldlight_passes.formats.typed.expressions import (
    Expression,
    Items,
    Number,
    TensorLiteral,
    Word,
)
from foldlight_passes.formats.typed.tokens import DTYPES, TYPE_NAMES, Kind, Lost

_TRUTHS = {"True": "1", "true": "1", "False": "0", "false": "0"}
WORDS = frozenset({*_TRUTHS, "inf", "nan"})  # they look like names, and mostly are not

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
INTEGERS = [DTYPES[f"{sign}int{bits}"] for sign in ("", "u") for bits in (8, 16, 32, 64)]
_LISTS = (AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS)


def as_tensor(literal: Expression, wanted: int) -> TensorLiteral:
    """Write a literal as a tensor: of the `wanted` type if it can be, and else of its own."""
    if isinstance(literal, TensorLiteral):
        return literal
    shape, elements = _flatten(literal)
    texts = [_element(element) for element in elements]
    dtype = _own_type(elements)
    if dtype != TensorProto.STRING:
        if wanted in _FLOATS:
            dtype = wanted
        elif wanted in INTEGERS and all(float(text).is_integer() for text in texts):
            dtype = wanted
            texts = [text if _is_integer(text) else str(int(float(text))) for text in texts]
    dimensions = f"[{','.join(map(str, shape))}]" if shape else ""
    return TensorLiteral(f"{TYPE_NAMES[dtype]}{dimensions} {{{', '.join(texts)}}}", dtype)


def has_fractions(literal: Expression) -> bool:
    return as_tensor(literal, wanted=0).dtype == TensorProto.FLOAT


def as_attribute(name: str, literal: Expression, wanted: int) -> str:
    """Write `name = value`. `wanted` is the type of the attribute, or 0 if that is not known."""
    if wanted == AttributeProto.TENSOR or isinstance(literal, TensorLiteral):
        return f"{name} = {as_tensor(literal, wanted=0).text}"
    if isinstance(literal, Word) and wanted == AttributeProto.INT:
        type_name = literal.token.unquoted.lower().replace("float32", "float")
        if type_name in DTYPES:  # as in Cast(x, to=float)
            return f"{name} = {DTYPES[type_name]}"
    shape, elements = _flatten(literal)
    texts = [_element(element) for element in elements]
    has_floats = _own_type(elements) == TensorProto.FLOAT
    if has_floats or wanted in (AttributeProto.FLOAT, AttributeProto.FLOATS):
        texts = [f"{text}.0" if _is_integer(text) else text for text in texts]
    if shape or wanted in _LISTS:
        return f"{name} = [{', '.join(texts)}]"
    return f"{name} = {texts[0]}"


def _flatten(literal: Expression) -> tuple[list[int], list[Expression]]:
    """Give the shape and the elements."""
    if not isinstance(literal, Items):
        return [], [literal]
    rows = [_flatten(item) for item in literal.items]
    inner = rows[0][0] if rows else []
    if any(shape != inner for shape, _ in rows):
        raise Lost
    return [len(rows), *inner], [element for _, elements in rows for element in elements]


def _element(element: Expression) -> str:
    if isinstance(element, Number):
        return element.text
    if not isinstance(element, Word):
        raise Lost
    token = element.token
    if token.text in WORDS:
        return _TRUTHS.get(token.text, token.text)
    if token.kind is not Kind.STRING:
        raise Lost  # a value of the graph cannot be part of a constant
    return f'"{token.text[1:-1]}"'


def _own_type(elements: list[Expression]) -> int:
    words = [element.token for element in elements if isinstance(element, Word)]
    if any(word.kind is Kind.STRING for word in words):
        return TensorProto.STRING
    if any(word.text in _TRUTHS for word in words):
        return TensorProto.BOOL
    if all(_is_integer(_element(element)) for element in elements):
        return TensorProto.INT64
    return TensorProto.FLOAT


def _is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal()
