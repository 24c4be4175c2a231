"""Values for the inputs that the user has not given, chosen by how the model uses each."""

from __future__ import annotations

import math
import re
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import onnx

from foldlight_passes.errors import FoldlightError
from foldlight_passes.explain.inputs import is_setting, likely_values, readers
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.shapes import dims
from foldlight_passes.model.shapes.standard import of_type
from foldlight_passes.model.tensor import BOOL, STRING, Array, byte_size, numpy_dtype
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runtime.inputs import Lengths
from foldlight_passes.text import format_bytes

MAX_GENERATED_BYTES = 1 << 30
_MASKED = -1e4  # what an additive mask holds in a hole; float16 has room for it
_HOLE_SHARE = 0.3
# Large numbers reach a Clip's limits, and small ones get past a layer that others saturate.
_ROW_SCALES = (5.0, 0.05, 1.0)
_MAX_CALL_DEPTH = 32
_ARITHMETIC = schemas.names("Abs Add Clip CumSum Div MatMul Max Min Mod Mul Neg Relu Sign Sub Sum")
_ARITHMETIC |= schemas.COMPARISONS | schemas.REDUCTIONS | {"ArgMax", "ArgMin"}


class CannotGenerate(FoldlightError):
    """The model does not say enough about an input, or asks for too much."""


class TooLarge(CannotGenerate):
    """An input would pass the limit on memory."""


class Numbers(Enum):
    """Which numbers a set of inputs is drawn from."""

    USUAL = auto()  # normal floats, integers of 0 and 1, settings of 1
    VARIED = auto()  # other scales, wider integers and other settings, which show more faults
    POSITIVE = auto()  # floats between 0.5 and 1, integers of 1: safe in a Log or a Div
    ZEROS = auto()  # integers of 0: safe as an index into anything


class Style(NamedTuple):
    """How one set of inputs is filled."""

    numbers: Numbers = Numbers.USUAL
    holes: bool = False  # in the masks


def is_mask(value: Value, facts: Facts) -> bool:
    dtype = facts[value].dtype
    named = "mask" in value.name.lower() and dtype not in (0, STRING)
    return named or (dtype == BOOL and not is_setting(value, facts))


def shape_of(value: Value, facts: Facts, lengths: Lengths) -> list[int]:
    shape = []
    for axis, dim in enumerate(facts[value].shape or ()):
        if isinstance(dim, int):
            shape.append(dim)
        else:
            shape.append(lengths[str(dim) if str(dim) in lengths else f"{value.name}:{axis}"])
    return shape


class Generator:
    """Makes one set of inputs. The same seed, lengths and style give the same values."""

    def __init__(self, facts: Facts, lengths: Lengths, style: Style, seed: list[int]) -> None:
        self._facts = facts
        self._lengths = lengths
        self._style = style
        self._rng = np.random.default_rng(seed)

    def generate(self, value: Value) -> Any:
        declared = value.info.type if value.info else onnx.TypeProto()
        kind = declared.WhichOneof("value")
        if kind in ("sequence_type", "optional_type"):
            inner = of_type(getattr(declared, kind).elem_type)
            shape = [dim if isinstance(dim, int) else 2 for dim in inner.shape or [2]]
            if inner.dtype:
                _require_room(value, inner.dtype, shape)
                items = self._rng.uniform(0, 2, [2, *shape]).astype(numpy_dtype(inner.dtype))
                return list(items) if kind == "sequence_type" else items[0]
        fact = self._facts[value]
        if not fact.dtype or fact.shape is None:
            raise CannotGenerate(
                f"{value} is {str(fact) or 'of no type'}, with no shape to generate it from. "
                "Load it from a file."
            )
        shape = shape_of(value, self._facts, self._lengths)
        _require_room(value, fact.dtype, shape)
        return np.asarray(self._contents(value, shape)).astype(numpy_dtype(fact.dtype), copy=False)

    def _contents(self, value: Value, shape: list[int]) -> Array:
        dtype = self._facts[value].dtype
        if dtype == STRING:
            return np.asarray(self._rng.choice(["a", "b", "the"], shape))
        if is_mask(value, self._facts):
            return self._mask(value, shape)
        is_integer = "int" in numpy_dtype(dtype).name
        if is_setting(value, self._facts):
            return np.full(shape, self._setting(value, is_integer))
        return self._integers(value, shape) if is_integer else self._floats(shape)

    def _setting(self, value: Value, is_integer: bool) -> float:
        numbers = self._style.numbers
        if numbers is Numbers.VARIED:  # a factor of 1 or a single iteration would hide faults
            return 3 if is_integer else 0.75
        if numbers is Numbers.ZEROS:
            return 0
        return likely_values(value, self._facts)[0]

    def _mask(self, value: Value, shape: list[int]) -> Array:
        kept = np.ones(shape, bool)
        if self._style.holes and kept.size:
            width = next((length for length in reversed(shape) if length > 1), 1)
            rows = self._rng.random((kept.size // width, width)) > _HOLE_SHARE
            rows[:, 0] = True  # a row with nothing left makes a Softmax meaningless
            rows[0, -1] = False
            kept = rows.reshape(shape)
        if _is_added(value, self._facts):
            return np.where(kept, 0, _MASKED)
        return kept

    def _floats(self, shape: list[int]) -> Array:
        data = np.asarray(self._rng.standard_normal(shape, np.float32))
        # A few floats are scales or rates, which a negative number would break.
        is_few = data.size <= 4 and len(shape) < 2
        numbers = self._style.numbers
        if numbers is Numbers.POSITIVE or (is_few and numbers is not Numbers.VARIED):
            return np.asarray(0.5 + np.tanh(np.abs(data)) / 2)
        if numbers is Numbers.VARIED and data.size > 1:
            rows = data.reshape(next(length for length in shape if length > 1), -1)
            rows *= np.resize(_ROW_SCALES, (len(rows), 1))
        return data

    def _integers(self, value: Value, shape: list[int]) -> Array:
        numbers = self._style.numbers
        if numbers in (Numbers.POSITIVE, Numbers.ZEROS):
            return np.full(shape, int(numbers is Numbers.POSITIVE))
        name = value.name.lower()
        uses = _uses(value, self._facts)
        table = _table_length(uses, self._facts)
        if re.search(r"len(gth)?s?$", name) and len(shape) <= 1:
            return self._sequence_lengths(shape)
        if "position" in name and shape:
            return np.broadcast_to(np.arange(shape[-1]) % (table or shape[-1] or 1), shape)
        if table:
            return self._rng.integers(0, table, shape)
        if any(user.kind in ("Div", "Mod") and user.input(1) is read for user, read in uses):
            return self._rng.integers(1, 8, shape)
        if numbers is Numbers.VARIED:
            return self._rng.integers(*_wide_range(value, uses, self._facts), shape)
        return self._rng.integers(0, 2, shape)

    def _sequence_lengths(self, shape: list[int]) -> Array:
        """They are a mask in another form, so with holes the later rows are shorter."""
        longest = max(self._lengths.values(), default=1)
        lengths = np.full(shape, longest)
        if self._style.holes and shape:
            lengths[1:] = self._rng.integers(1, max(longest, 2), lengths[1:].shape)
        return lengths


def _require_room(value: Value, dtype: int, shape: list[int]) -> None:
    size = byte_size(dtype, math.prod(max(length, 1) for length in shape))
    if size > MAX_GENERATED_BYTES:
        raise TooLarge(
            f"{value} would take {format_bytes(min(size, 2**80))}; the limit for a generated "
            f"input is {format_bytes(MAX_GENERATED_BYTES)}."
        )


def _uses(value: Value, facts: Facts, depth: int = 0) -> list[tuple[Node, Value]]:
    """Its readers, also inside the functions that it is passed to."""
    found = []
    for user, read in readers(value):
        function = facts.model.callee(user)
        if function is None or depth >= _MAX_CALL_DEPTH:
            found.append((user, read))
            continue
        for actual, formal in zip(user.inputs, function.body.inputs, strict=False):
            if actual is read:
                found += _uses(formal, facts, depth + 1)
    return found


def _table_length(uses: list[tuple[Node, Value]], facts: Facts) -> int | None:
    """The shortest fixed axis that these integers index."""
    lengths = []
    for user, read in uses:
        if user.kind in ("Gather", "GatherElements") and user.input(1) is read:
            shape = facts[user.operand()].shape or ()
            axis = user.attr("axis")
            if -len(shape) <= axis < len(shape):
                lengths.append(dims.bounds(shape[axis])[0])
    return min((length for length in lengths if length > 0), default=None)


def _wide_range(value: Value, uses: list[tuple[Node, Value]], facts: Facts) -> tuple[int, int]:
    """The bounds of integers that are plain data. Others may be a mask under another name."""
    dtype = numpy_dtype(facts[value].dtype)
    if dtype in (np.uint8, np.int8):  # pixels, or quantized values
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max) + 1
    for user, read in uses:
        is_plain = user.kind in _ARITHMETIC and facts[read].dtype == facts[value].dtype
        if not is_plain and user.kind not in ("Shape", "Size"):
            return 0, 2
    return (-9, 10) if dtype.kind == "i" else (0, 10)


def _is_added(mask: Value, facts: Facts) -> bool:
    """Whether it is added to scores, so that 0 keeps a place and a large negative hides it."""
    if "float" not in numpy_dtype(facts[mask].dtype).name:
        return False
    waiting = [mask]
    while waiting:
        for user, read in _uses(waiting.pop(), facts):
            is_sum = user.kind in ("Add", "Sum") and not any(v.tensor for v in user.operands)
            if is_sum or user.op.endswith("Attention"):
                return True
            if user.kind in ("Slice", "Expand", "Transpose", "Tile") and user.input(0) is read:
                waiting += user.results
    return False
