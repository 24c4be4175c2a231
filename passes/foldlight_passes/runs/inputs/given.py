"""The inputs that a model takes, and those that the user has given, checked against them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from foldlight_passes.data.results import InputField, InputForm, InputSpec
from foldlight_passes.formats.literals import conform, parse_tensor
from foldlight_passes.model.graph import Value
from foldlight_passes.model.tensor import Array
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.runs.inputs.files import load_inputs
from foldlight_passes.shapes.open_dims import open_dims, usual_length
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest

Lengths = dict[str, int]  # of open dimensions, by symbol or as INPUT:AXIS
Places = Mapping[str, list[tuple[Value, int]]]  # for each open dimension, the axes that have it


class Given(NamedTuple):
    """What the user has settled about the inputs. Whatever is left may be generated."""

    tensors: dict[str, Array]  # typed, loaded or bound
    sizes: Lengths  # asked for by name
    declared: dict[str, tuple[object, ...]]  # the inputs' shapes, with all pins applied
    seed: int
    overridable: frozenset[str]  # the initializers that are left to the caller, and not given


def usual_lengths(facts: Facts) -> Lengths:
    places = open_dims(facts.model.graph.required_inputs)
    return {name: usual_length(name, *places[name][0]) for name in places}


def input_form(facts: Facts) -> InputForm:
    inputs = facts.model.graph.required_inputs
    fields = tuple(InputField(value.name, str(facts[value])) for value in inputs)
    return InputForm(fields, usual_lengths(facts))


def read_given(spec: InputSpec, facts: Facts, once_open: Places | None = None) -> Given:
    """Read the user's inputs. Raises FoldlightError for whatever does not suit the model.

    `once_open` are the dimensions that were open before any was pinned.
    """
    inputs = facts.model.graph.inputs
    tensors = _tensors(spec, facts)
    tensors |= {name: tensor.array() for name, tensor in facts.model.bound.items()}
    overridable = {value.name for value in inputs if value.default}
    return Given(
        tensors=tensors,
        sizes=_sizes(spec.sizes, inputs, _pinned_lengths(once_open or {})),
        declared={value.name: facts[value].shape or () for value in inputs},
        seed=spec.seed,
        overridable=frozenset(overridable - tensors.keys()),
    )


def _tensors(spec: InputSpec, facts: Facts) -> dict[str, Array]:
    inputs = {value.name: value for value in facts.model.graph.inputs}
    loaded = {}
    if spec.file:
        loaded = load_inputs(spec.file, [value.name for value in facts.model.graph.required_inputs])
    tensors = {}
    for name, data in {**loaded, **spec.typed}.items():
        if name in facts.model.bound:
            continue
        if name not in inputs:
            raise FoldlightError(f"The model has no input '{name}'.{suggest(name, inputs)}")
        fact = facts[inputs[name]]
        if not fact.dtype:
            kind = str(fact) or "of no declared type"
            raise FoldlightError(f"'{name}' is {kind}; only tensors can be given.")
        if name in spec.typed and isinstance(data, str):
            tensors[name] = parse_tensor(name, data, fact.dtype, fact.shape)
        else:
            tensors[name] = conform(name, data, fact.dtype, fact.shape)
    return tensors


def _sizes(wanted: Mapping[str, int], inputs: tuple[Value, ...], pinned: Lengths) -> Lengths:
    """Key the wanted lengths by each dimension's own name. INPUT:AXIS may stand for a symbol."""
    known = open_dims(inputs)
    by_axis = {f"{value.name}:{axis}": name for name in known for value, axis in known[name]}
    sizes: Lengths = {}
    for written, length in wanted.items():
        name = written if written in known else by_axis.get(written)
        if name is None and written in pinned:
            if length != pinned[written]:
                raise FoldlightError(
                    f"The dimension '{written}' is pinned to {pinned[written]}, so it cannot be "
                    f"{length}."
                )
            continue
        if name is None:
            raise FoldlightError(
                f"No input has an open dimension '{written}'.{suggest(written, known)}"
            )
        if sizes.setdefault(name, length) != length:
            raise FoldlightError(
                f"The dimension '{name}' is given two lengths, {sizes[name]} and {length}."
            )
    return sizes


def _pinned_lengths(once_open: Places) -> Lengths:
    """Give the lengths of the dimensions that are no longer open, by symbol and as INPUT:AXIS."""
    pinned = {}
    for name, places in once_open.items():
        for value, axis in places:
            assert value.info is not None
            dim = value.info.type.tensor_type.shape.dim[axis]
            if dim.HasField("dim_value") and dim.dim_value >= 0:
                pinned[name] = dim.dim_value
                pinned[f"{value.name}:{axis}"] = dim.dim_value
    return pinned


def fixed_lengths(given: Given, facts: Facts) -> Lengths:
    """The open dimensions that a tensor, a pin or a size leaves no choice in."""
    fixed = dict(given.sizes)
    for name, places in open_dims(facts.model.graph.inputs).items():
        seen = {}
        for value, axis in places:
            declared = given.declared.get(value.name, ())
            if value.name in given.tensors:
                seen[value.name] = given.tensors[value.name].shape[axis]
            elif declared and isinstance(pinned := declared[axis], int):
                seen[value.name] = pinned
        if len(set(seen.values())) > 1:
            lengths = ", ".join(f"{length} in '{input_}'" for input_, length in seen.items())
            raise FoldlightError(f"The dimension '{name}' must have one length, but is {lengths}.")
        if seen:
            fixed[name] = next(iter(seen.values()))
    return fixed
