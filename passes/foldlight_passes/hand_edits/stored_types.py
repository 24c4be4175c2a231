"""Keeps the types that a file stores true after a hand edit. A runtime relies on them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from onnx import TensorShapeProto, TypeProto

from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.rewrite import interface
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.drafts import complete
from foldlight_passes.shapes.fact import UNKNOWN, Fact, Inputs
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.shapes.type_protos import declared, named_dimension
from foldlight_passes.support.errors import FoldlightError


def facts_of_all(facts: Analysis) -> dict[Value, Fact]:
    graphs = facts.model.graph.graphs()
    return {value: facts[value] for graph in graphs for value in graph.values()}


def correct_element_types(work: Surgery) -> None:
    for value, fact in facts_of_all(work.facts).items():
        if value.info is None or not value.info.type.HasField("tensor_type"):
            continue
        if fact.dtype and fact.dtype != value.info.type.tensor_type.elem_type:
            corrected = _stored_type(value)
            corrected.tensor_type.elem_type = fact.dtype
            interface.store_type(work.journal, value, corrected)


def correct_shapes(work: Surgery, before: Mapping[Value, Fact]) -> None:
    """Store what is inferred now wherever a shape may have changed. What is not known is open."""
    main = work.model.graph
    symbols = open_dims(main.inputs).keys()
    for value in _maybe_reshaped(work, before):
        is_declared = value.default or main.has_input(value)
        if is_declared or value.info is None or not value.info.type.tensor_type.HasField("shape"):
            continue
        corrected = _stored_type(value)
        stored = corrected.tensor_type.shape
        shape = work.facts[value].shape
        if shape is None and not work.model.is_interface(value):
            corrected.tensor_type.ClearField("shape")
        else:
            lengths = [None] * len(stored.dim) if shape is None else shape
            own_names = [
                dim.dim_param if dim.dim_param not in symbols else "" for dim in stored.dim
            ]
            if len(lengths) != len(own_names) or not value.is_output:
                own_names = [""] * len(lengths)
            del stored.dim[:]
            stored.dim.extend(map(named_dimension, lengths, own_names))
        if corrected != value.info.type:
            interface.store_type(work.journal, value, corrected)


def _maybe_reshaped(work: Surgery, before: Mapping[Value, Fact]) -> list[Value]:
    """Follow the change downstream, up to the values whose shapes are known to be as they were."""
    now = facts_of_all(work.facts)
    waiting = [value for value in now if value not in before or now[value] != before[value]]
    waiting += [value for node in work.touched for value in _computed_by(node)]
    found: dict[Value, None] = {}
    while waiting:
        value = waiting.pop()
        if value in found or value not in now:
            continue
        shape = now[value].shape
        is_known = shape is not None and all(map(dims.follows_inputs, shape))
        if is_known and now[value] == before.get(value):
            continue
        found[value] = None
        waiting += [result for user in value.uses for result in _computed_by(user)]
    return sorted(found, key=lambda value: value.id)


def _computed_by(node: Node) -> Iterator[Value]:
    owner = node.graph.owner if node.kind == EXIT else node
    if owner:
        yield from owner.results
        for body in owner.bodies:
            yield from body.inputs


def _stored_type(value: Value) -> TypeProto:
    copy = TypeProto()
    if value.info:
        copy.CopyFrom(value.info.type)
    return copy


def declared_type(value: Value, facts: Analysis) -> TypeProto:
    """Give the type with which a value can be an input or an output, with its symbols.

    What is not inferred comes from the file, or else from onnx's own inference.
    """
    fact = facts[value]
    if fact.container is not None:
        return TypeProto.FromString(fact.container)
    stored = _stored_type(value)
    if fact.shape is None and stored.tensor_type.HasField("shape"):
        return stored
    if fact.shape is None:
        fact = _guess(value, facts)
    if fact.shape is None or not fact.dtype:
        missing = "rank" if fact.dtype else "type"
        raise FoldlightError(
            f"The {missing} of {value} is not known, and a model must declare it for its inputs "
            "and outputs."
        )
    names: Iterable[str] = [dim.dim_param for dim in stored.tensor_type.shape.dim]
    if len(stored.tensor_type.shape.dim) != len(fact.shape):
        names = [""] * len(fact.shape)
    shape = TensorShapeProto(dim=map(named_dimension, fact.shape, names))
    return TypeProto(tensor_type=TypeProto.Tensor(elem_type=fact.dtype, shape=shape))


def _guess(value: Value, facts: Analysis) -> Fact:
    """Infer up to this value again, and trust onnx and the file where nothing better is known."""
    guessed: dict[Value, Fact] = {}
    for node in value.graph.ordered():
        if all(facts[result].shape is not None for result in node.results):
            continue
        inputs = Inputs(
            [guessed.get(each, facts[each]) if each else UNKNOWN for each in node.inputs]
        )
        ours = facts.predict(node, guessed)
        for result, our, their in zip(node.results, ours, facts.guess(node, inputs), strict=True):
            stored = complete(declared(result), result)
            known = (fact for fact in (our, their, stored) if fact.shape is not None)
            guessed[result] = next(known, our)
        if node is value.producer:
            break
    return guessed.get(value, facts[value])
