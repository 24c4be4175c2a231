"""Inputs for a run: generated from a seed so that they are valid, typed, or loaded from files."""

from __future__ import annotations

import json
import math
import re
import zipfile
from collections.abc import Collection, Mapping
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from foldlight_passes import reading
from foldlight_passes.errors import FoldlightError
from foldlight_passes.explain.inputs import is_setting, likely_values, readers
from foldlight_passes.model.graph import Value
from foldlight_passes.model.shapes import dims
from foldlight_passes.model.shapes.standard import of_type
from foldlight_passes.model.tensor import BOOL, STRING, Array, Tensor, byte_size, numpy_dtype
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.settings import open_dims
from foldlight_passes.runtime.literals import conform, parse_tensor
from foldlight_passes.runtime.results import InputField, InputForm, InputSpec
from foldlight_passes.text import format_bytes, suggest

MAX_GENERATED_BYTES = 1 << 30
_MAX_FLAG_RUNS = 4

Feeds = dict[str, Any]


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


def _required(facts: Facts) -> list[Value]:
    return [value for value in facts.model.graph.inputs if not value.default]


def input_form(facts: Facts) -> InputForm:
    inputs = _required(facts)
    sizes = {
        name: usual_length(name, *places[0]) for name, places in open_dims(tuple(inputs)).items()
    }
    return InputForm(tuple(InputField(value.name, str(facts[value])) for value in inputs), sizes)


def make_feeds(
    facts: Facts, spec: InputSpec, bound: Collection[str] = ()
) -> list[tuple[str, Feeds]]:
    """One set of inputs for each way that the flags can go, with words for it."""
    inputs = {value.name: value for value in facts.model.graph.inputs}
    loaded = load_inputs(spec.file, [value.name for value in _required(facts)]) if spec.file else {}
    given: Feeds = {}
    for name in (*loaded, *spec.typed):
        if name in bound:
            continue
        if name not in inputs:
            raise FoldlightError(f"The model has no input '{name}'.{suggest(name, inputs)}")
        fact = facts[inputs[name]]
        if not fact.dtype:
            raise FoldlightError(
                f"'{name}' is {fact or 'of no declared type'}; only tensors can be given."
            )
        if name in spec.typed:
            given[name] = parse_tensor(name, spec.typed[name], fact.dtype, fact.shape)
        else:
            given[name] = conform(name, loaded[name], fact.dtype, fact.shape)
    sizes = _sizes(facts, spec.sizes, given)
    rng = np.random.default_rng(spec.seed)
    missing = [value for value in _required(facts) if value.name not in given]
    flags = {
        v.name: likely_values(v, facts)
        for v in missing
        if is_setting(v, facts) and _steers(v, facts)
    }
    base = given | {value.name: _generate(value, facts, sizes, rng) for value in missing}
    runs = []
    for choice in islice(product(*flags.values()), _MAX_FLAG_RUNS):
        chosen = dict(zip(flags, choice, strict=True))
        feeds = base | {name: np.full_like(base[name], number) for name, number in chosen.items()}
        _shorten_for_cache(feeds, chosen, given.keys() | spec.sizes.keys(), facts)
        runs.append(
            (", ".join(f"{name}={str(number).lower()}" for name, number in chosen.items()), feeds)
        )
    return runs


def _steers(value: Value, facts: Facts) -> bool:
    return facts[value].dtype == BOOL or any(user.kind == "Equal" for user, _ in readers(value))


def _shorten_for_cache(
    feeds: Feeds, flags: Mapping[str, float], fixed: set[str], facts: Facts
) -> None:
    """A decoder that reads its key-value cache takes one new token."""
    cached = any(number and "cache" in name for name, number in flags.items())
    for name, places in open_dims(tuple(_required(facts))).items() if cached else ():
        tokens = any(value.name.endswith("input_ids") and axis == 1 for value, axis in places)
        if tokens and not {name, *(value.name for value, _ in places)} & fixed:
            for value, axis in places:
                feeds[value.name] = feeds[value.name].take([0], axis)


def _sizes(facts: Facts, wanted: Mapping[str, int], given: Feeds) -> dict[str, int]:
    known = open_dims(facts.model.graph.inputs)
    for name in wanted.keys() - known.keys():
        raise FoldlightError(f"No input has an open dimension '{name}'.{suggest(name, known)}")
    sizes = {}
    for name, places in known.items():
        seen = {
            value.name: given[value.name].shape[axis]
            for value, axis in places
            if value.name in given
        }
        if len(set(seen.values())) > 1:
            lengths = ", ".join(f"{length} in '{input_}'" for input_, length in seen.items())
            raise FoldlightError(f"The dimension '{name}' must have one length, but is {lengths}.")
        sizes[name] = next(iter(seen.values()), wanted.get(name, usual_length(name, *places[0])))
    for name in sizes.keys() - wanted.keys():  # such as "past_sequence_length + sequence_length"
        parts = [part.strip() for part in name.split("+")]
        if len(parts) > 1 and all(part in sizes or part.isdigit() for part in parts):
            sizes[name] = sum(sizes[part] if part in sizes else int(part) for part in parts)
    return sizes


def _generate(
    value: Value, facts: Facts, sizes: Mapping[str, int], rng: np.random.Generator
) -> Any:
    declared = value.info.type if value.info else onnx.TypeProto()
    kind = declared.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        inner = of_type(getattr(declared, kind).elem_type)
        shape = [dim if isinstance(dim, int) else 2 for dim in inner.shape or [2]]
        if inner.dtype:
            item = rng.uniform(0, 2, shape).astype(numpy_dtype(inner.dtype))
            return [item, item] if kind == "sequence_type" else item
    fact = facts[value]
    if not fact.dtype or fact.shape is None:
        raise FoldlightError(
            f"{value} is {fact or 'of no type'}, with no shape to generate it from. Load it "
            "from a file."
        )
    shape = [
        dim
        if isinstance(dim, int)
        else sizes[str(dim) if str(dim) in sizes else f"{value.name}:{axis}"]
        for axis, dim in enumerate(fact.shape)
    ]
    if (size := byte_size(fact.dtype, math.prod(shape))) > MAX_GENERATED_BYTES:
        raise FoldlightError(
            f"{value} would take {format_bytes(size)}; the limit for a generated input is "
            f"{format_bytes(MAX_GENERATED_BYTES)}."
        )
    return _contents(value, shape, facts, sizes, rng)


def _contents(
    value: Value, shape: list[int], facts: Facts, sizes: Mapping[str, int], rng: np.random.Generator
) -> Array:
    name, dtype = value.name.lower(), numpy_dtype(facts[value].dtype)
    if facts[value].dtype == STRING:
        return np.asarray(rng.choice(["a", "b", "the"], shape), object)
    if "mask" in name or dtype.kind == "b" or is_setting(value, facts):
        return np.full(shape, likely_values(value, facts)[0] if math.prod(shape) == 1 else 1, dtype)
    if "int" not in dtype.name:
        data = rng.standard_normal(shape, np.float32)
        # A few floats are scales or rates, which a negative number would break.
        return np.asarray(
            0.5 + np.tanh(np.abs(data)) / 2 if data.size <= 4 and len(shape) < 2 else data
        ).astype(dtype)
    if re.search(r"len(gth)?s?$", name) and len(shape) <= 1:
        return np.full(shape, max(sizes.values(), default=1), dtype)
    if "position" in name and shape:
        return np.broadcast_to(np.arange(shape[-1]), shape).astype(dtype)
    return np.asarray(rng.integers(0, _table_length(value, facts) or 2, shape)).astype(dtype)


def _table_length(value: Value, facts: Facts, depth: int = 0) -> int | None:
    """The shortest axis that these integers index, also inside the functions that get them."""
    lengths = []
    for user, read in readers(value):
        if user.kind in ("Gather", "GatherElements") and user.input(1) is read:
            shape = facts[user.operand()].shape
            length = shape[user.attr("axis")] if shape else None
            lengths.append(dims.bounds(length)[0] if length is not None else None)
        elif (function := facts.model.callee(user)) and depth < 32:
            pairs = zip(user.inputs, function.body.inputs, strict=False)
            lengths += [
                _table_length(formal, facts, depth + 1)
                for actual, formal in pairs
                if actual is read
            ]
    return min(filter(None, lengths), default=None)


def load_inputs(path: Path, names: list[str]) -> Feeds:
    """From .npz, .npy, JSON or a test_data_set folder. Pickles are never read."""
    suffix = path.suffix.lower()
    try:
        if path.is_dir():
            return _load_test_data(path, names)
        if suffix == ".json":
            return _load_json(path)
        if suffix not in (".npz", ".npy"):
            reading.read_bytes(path, reading.MAX_TEXT_BYTES)
            raise FoldlightError(
                f"{path} is not a .npz, .npy or .json file, nor a test_data_set folder."
            )
        loaded = np.load(path, allow_pickle=False)
        if not isinstance(loaded, np.ndarray):
            with loaded:
                return dict(loaded)
    except FileNotFoundError:
        raise FoldlightError(f"{path} does not exist.") from None
    except (OSError, ValueError, TypeError, EOFError, DecodeError, zipfile.BadZipFile) as error:
        reason = (
            "it is damaged or holds pickled objects, which could run code"
            if "pickle" in str(error)
            else error
        )
        raise FoldlightError(f"Cannot read {path}: {reason}.") from error
    if path.stem not in names and len(names) != 1:
        raise FoldlightError(
            f"{path} holds one array. Name the file after its input.{suggest(path.stem, names)}"
        )
    return {path.stem if path.stem in names else names[0]: loaded}


def _load_json(path: Path) -> Feeds:
    try:
        data = json.loads(reading.read_text(path), object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        raise FoldlightError(
            f"{path} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from error
    except RecursionError:
        raise FoldlightError(f"{path} is nested too deeply.") from None
    if not isinstance(data, dict):
        raise FoldlightError(f'{path} should map names to values, like {{"x": [1, 2]}}.')
    return data


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name, value in pairs:
        if name in merged:
            raise FoldlightError(f"The input '{name}' is given twice.")
        merged[name] = value
    return merged


def _load_test_data(folder: Path, names: list[str]) -> Feeds:
    feeds = {}
    for path in sorted(folder.glob("input_*.pb")):
        proto, index = onnx.TensorProto.FromString(reading.read_bytes(path)), int(path.stem[6:])
        by_position = proto.name not in names and index < len(names)
        feeds[names[index] if by_position else proto.name] = Tensor(proto).array()
    if not feeds:
        raise FoldlightError(f"{folder} holds no input_0.pb, so it is not a test_data_set folder.")
    return feeds
