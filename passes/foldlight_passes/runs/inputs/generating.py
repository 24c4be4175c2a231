"""Values for the inputs that the user has not given, chosen by how the model uses each."""

from __future__ import annotations

import math
import re
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import onnx

from foldlight_passes.explain.control_inputs import Reader, is_control_input, likely_values
from foldlight_passes.explain.dimension_names import dimension_names
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import BOOL, STRING, Array, byte_size, numpy_dtype
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.inputs.given import Lengths
from foldlight_passes.runs.inputs.stress import LARGEST, Signs, Stress, hazards
from foldlight_passes.runs.inputs.uses import (
    fitting,
    is_added,
    is_divisor,
    is_inverted,
    is_only_arithmetic,
    is_structural,
    least_shape,
    table_length,
    uses_of,
)
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.drafts import Draft
from foldlight_passes.shapes.type_protos import of_type
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import format_bytes

MAX_GENERATED_BYTES = 1 << 30
_MASKED = -1e4  # what an additive mask holds in a hole; float16 has room for it
_HOLE_SHARE = 0.3
# Large numbers reach a Clip's limits, and small ones get past a layer that others saturate.
_ROW_SCALES = (5.0, 0.05, 1.0)
_STRESSED_ELEMENTS = 4  # of a float tensor; more would add up to huge sums


class CannotGenerate(FoldlightError):
    """The model does not say enough about an input, or asks for too much."""


class TooLarge(CannotGenerate):
    """An input would pass the limit on memory."""


class Numbers(Enum):
    """Which numbers a set of inputs is drawn from."""

    USUAL = auto()  # normal floats, integers of 0 and 1, control inputs of 1
    VARIED = auto()  # other scales, wider integers and other controls, which show more faults
    POSITIVE = auto()  # floats between 0.5 and 1, integers of 1: safe in a Log or a Div
    ZEROS = auto()  # integers of 0: safe as an index into anything
    APART = auto()  # above 1, in another range for each input: no difference of two is zero


class Style(NamedTuple):
    """How one set of inputs is filled."""

    numbers: Numbers = Numbers.USUAL
    holes: bool = False  # in the masks
    fitted: bool = False  # shapes, bounds and axes are made to suit the nodes that take them
    stress: Stress | None = None


def is_mask(value: Value, facts: Facts) -> bool:
    """Whether an input is named as a mask, or holds booleans that are no flag."""
    dtype = facts[value].dtype
    named = "mask" in value.name.lower() and dtype not in (0, STRING)
    return named or (dtype == BOOL and not is_control_input(value, facts))


def is_integer_data(value: Value, facts: Facts) -> bool:
    """Whether it holds integers that are not known to be a mask, indices, lengths or a shape."""
    dtype = facts[value].dtype
    if not dtype or not _is_integer(dtype) or is_mask(value, facts):
        return False
    uses = uses_of(value, facts)
    if is_structural(uses) or is_inverted(uses, facts) or _is_lengths(value, facts):
        return False
    return not any(user.kind.startswith("Gather") and user.input(1) is read for user, read in uses)


def _is_integer(dtype: int) -> bool:
    return "int" in numpy_dtype(dtype).name


def _is_lengths(value: Value, facts: Facts) -> bool:
    is_named = re.search(r"len(gth)?s?$", value.name.lower()) is not None
    return is_named and (facts[value].rank or 0) <= 1


def shape_of(value: Value, facts: Facts, lengths: Lengths) -> list[int]:
    """Give the shape of an input when its open dimensions have these lengths."""
    shape = []
    for axis, dim in enumerate(facts[value].shape or ()):
        if isinstance(dim, int):
            shape.append(dim)
        elif str(dim) in lengths:
            shape.append(lengths[str(dim)])
        else:
            shape.append(lengths[f"{value.name}:{axis}"])
    return shape


class Generator:
    """Makes one set of inputs. The same seed, lengths and style give the same values."""

    def __init__(self, facts: Facts, lengths: Lengths, style: Style, seed: list[int]) -> None:
        self._facts = facts
        self._lengths = lengths
        self._style = style
        self._rng = np.random.default_rng(seed)
        inputs = facts.model.graph.required_inputs
        self._places = {value: place for place, value in enumerate(inputs)}
        self._known = {atom: lengths[name] for atom, name in dimension_names(facts).items()}

    def generate(self, value: Value) -> Any:
        """Make the data for one input: an array, or a list of arrays for a sequence."""
        declared = value.info.type if value.info else onnx.TypeProto()
        kind = declared.WhichOneof("value")
        if kind in ("sequence_type", "optional_type"):
            item = of_type(getattr(declared, kind).elem_type)
            if item.dtype:
                items = self._two_items(value, item)
                return items if kind == "sequence_type" else items[0]
        fact = self._facts[value]
        if not fact.dtype or fact.shape is None:
            raise CannotGenerate(
                f"{value} is {str(fact) or 'of no type'}, with no shape to generate it from. "
                "Load it from a file."
            )
        shape = shape_of(value, self._facts, self._lengths)
        _require_room(value, fact.dtype, shape)
        return np.asarray(self._contents(value, shape)).astype(numpy_dtype(fact.dtype), copy=False)

    def _two_items(self, value: Value, item: Draft) -> list[Array]:
        shape = [dim if isinstance(dim, int) else 2 for dim in item.shape or [2]]
        _require_room(value, item.dtype, shape)
        return list(self._rng.uniform(0, 2, [2, *shape]).astype(numpy_dtype(item.dtype)))

    def _contents(self, value: Value, shape: list[int]) -> Array:
        dtype = self._facts[value].dtype
        if dtype == STRING:
            return np.asarray(self._rng.choice(["a", "b", "the"], shape))
        if is_mask(value, self._facts):
            return self._mask(value, shape)
        uses = uses_of(value, self._facts)
        if is_structural(uses):
            if self._style.fitted and (fit := fitting(uses, math.prod(shape), self._measure)):
                return np.reshape(fit, shape)
        elif stress := self._style.stress:
            if not _is_integer(dtype):
                return self._stressed_floats(value, shape, stress)
            if is_integer_data(value, self._facts):
                return self._stressed_integers(value, uses, shape, stress)
        if is_control_input(value, self._facts):
            return np.full(shape, self._control_value(value, _is_integer(dtype)))
        if _is_integer(dtype):
            return self._integers(value, uses, shape)
        return self._floats(value, shape)

    def _measure(self, value: Value) -> list[int]:
        """The shape that a value has with these lengths; 0 where that is not known."""
        shape = self._facts[value].shape or ()
        return [dims.evaluate(dim, self._known) or 0 for dim in shape]

    def _apart(self, value: Value, shape: list[int]) -> Array:
        low = 2 + 3 * (self._places[value] % 4)
        return self._rng.uniform(low, low + 3, shape)

    def _stressed_floats(self, value: Value, shape: list[int], stress: Stress) -> Array:
        data = self._rng.standard_normal(math.prod(shape))
        count = min(data.size, _STRESSED_ELEMENTS)
        magnitudes = self._rng.uniform(*stress.magnitudes, count)
        magnitudes *= self._facts.shared(hazards).largest / LARGEST
        positives = stress.positives([count], self._places[value], self._rng)
        chosen = np.sort(self._rng.choice(data.size, count, replace=False))
        data[chosen] = np.where(positives, magnitudes, -magnitudes)
        return data.reshape(shape)

    def _stressed_integers(
        self, value: Value, uses: list[Reader], shape: list[int], stress: Stress
    ) -> Array:
        least = 0 if stress.signs is Signs.RANDOM and not is_divisor(uses) else 2
        magnitudes = self._rng.integers(least, self._facts.shared(hazards).largest + 1, shape)
        positives = stress.positives(shape, self._places[value], self._rng)
        if numpy_dtype(self._facts[value].dtype).name.startswith("u"):
            return magnitudes
        return np.where(positives, magnitudes, -magnitudes)

    def _control_value(self, value: Value, is_integer: bool) -> float:
        numbers = self._style.numbers
        if numbers is Numbers.VARIED:  # a factor of 1 or a single iteration would hide faults
            return 3 if is_integer else 0.75
        if numbers is Numbers.ZEROS:
            return 0
        if numbers is Numbers.APART:
            return float(self._apart(value, []))
        return likely_values(value, self._facts)[0]

    def _mask(self, value: Value, shape: list[int]) -> Array:
        kept = np.ones(shape, bool)
        stress = self._style.stress
        if stress and not self._facts.shared(hazards).has_softmax:
            kept = stress.positives(shape, self._places[value], self._rng)
        elif self._style.holes and kept.size:
            width = next((length for length in reversed(shape) if length > 1), 1)
            rows = self._rng.random((kept.size // width, width)) > _HOLE_SHARE
            rows[:, 0] = True  # a row with nothing left makes a Softmax meaningless
            if not stress:
                rows[0, -1] = False
            kept = rows.reshape(shape)
        if is_added(value, self._facts):
            return np.where(kept, 0, _MASKED)
        return kept

    def _floats(self, value: Value, shape: list[int]) -> Array:
        if self._style.numbers is Numbers.APART:
            return self._apart(value, shape)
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

    def _integers(self, value: Value, uses: list[Reader], shape: list[int]) -> Array:
        numbers = self._style.numbers
        if numbers in (Numbers.POSITIVE, Numbers.ZEROS):
            return np.full(shape, int(numbers is Numbers.POSITIVE))
        if _is_lengths(value, self._facts):
            return self._sequence_lengths(shape)
        table = table_length(uses, lambda table: least_shape(table, self._facts))
        if numbers is not Numbers.USUAL or self._style.stress:
            table = table_length(uses, self._measure) or table
        if "position" in value.name.lower() and shape:
            positions = np.arange(shape[-1])
            return np.broadcast_to(positions % table if table else positions, shape)
        if table:
            return self._indices(value, shape, table)
        if numbers is Numbers.APART:
            return self._apart(value, shape)
        if is_divisor(uses):
            return self._rng.integers(1, 8, shape)
        if numbers is Numbers.VARIED:
            return self._rng.integers(*_wide_range(value, uses, self._facts), shape)
        return self._rng.integers(0, 2, shape)

    def _indices(self, value: Value, shape: list[int], table: int) -> Array:
        indices = self._rng.integers(0, table, shape)
        stress = self._style.stress
        # Tokens never count from the end, and fused embeddings refuse those that do.
        if stress is None or value.name.lower().endswith("ids"):
            return indices
        positives = stress.positives(shape, self._places[value], self._rng)
        return np.where(positives, indices, indices - table)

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


def _wide_range(value: Value, uses: list[Reader], facts: Facts) -> tuple[int, int]:
    """The bounds of integers that are plain data. Others may be a mask under another name."""
    dtype = numpy_dtype(facts[value].dtype)
    if dtype in (np.uint8, np.int8):  # pixels, or quantized values
        return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max) + 1
    if not is_only_arithmetic(value, uses, facts):
        return 0, 2
    return (-9, 10) if dtype.kind == "i" else (0, 10)
