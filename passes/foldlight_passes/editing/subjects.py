"""Describes a selection for the forms of the hand edits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.data.hand_edits import (
    ConstantField,
    EditSubject,
    FixedLength,
    InputSlot,
    Named,
)
from foldlight_passes.formats.literals import as_typed
from foldlight_passes.hand_edits.attributes import fields_of
from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.labels import metadata_of, symbols_of
from foldlight_passes.hand_edits.opset import NEWEST_OPSET
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.present.snapshots import holds_sizes
from foldlight_passes.rewrite.extract import boundary
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.open_dims import open_dims
from foldlight_passes.shapes.type_protos import declared

_MOST_ELEMENTS_TYPED = 256


def describe_subject(items: Sequence[Node | Value], facts: Analysis) -> EditSubject:
    model = facts.model
    directory = Directory(model)

    def named(values: Iterable[Value]) -> tuple[Named, ...]:
        return tuple(
            Named(directory.reference(each), each.name, str(facts[each])) for each in values
        )

    def data_among(values: Sequence[Value]) -> tuple[Named, ...]:
        """Sizes cross the edge of most modules, and nobody cuts a model at those."""
        return named([each for each in values if not holds_sizes(each, facts[each])] or values)

    nodes = sorted((item for item in items if isinstance(item, Node)), key=by_rank)
    values = [item for item in items if isinstance(item, Value)]
    entering, leaving = boundary(nodes)
    single = nodes[0] if len(nodes) == 1 else None
    near = dict.fromkeys([*values, *(single.operands if single else ())])
    constants = [value for value in near if value.stored_tensor]
    inputs = model.graph.required_inputs
    in_inputs = open_dims(inputs)
    return EditSubject(
        nodes=tuple(Named(directory.reference(node), node.name, node.op) for node in nodes),
        values=named(values),
        entering=data_among(
            [value for value in entering if not value.is_input or value.graph.owner]
        ),
        leaving=data_among(single.results if single else leaving),
        attributes=tuple(fields_of(single)) if single else (),
        slots=_slots(single) if single else (),
        constants=tuple(map(ConstantField, named(constants), map(_elements, constants))),
        inputs=named(inputs),
        outputs=named(model.graph.outputs),
        symbols=tuple(sorted(symbols_of(model), key=lambda symbol: symbol not in in_inputs)),
        fixed_lengths=tuple(
            FixedLength(named([value])[0], axis, length, facts[value].rank or 0)
            for value in inputs
            for axis, length in enumerate(declared(value).shape or ())
            if isinstance(length, int)
        ),
        metadata=metadata_of(model),
        opset=max(root.opsets.get("", 0) for root in model.roots()),
        newest_opset=NEWEST_OPSET,
    )


def _slots(node: Node) -> tuple[InputSlot, ...]:
    names = schemas.input_names(node.domain, node.op, node.opset)
    slots = []
    for position in range(max(len(names), len(node.inputs))):
        value = node.input(position)
        name = names[position] if len(node.inputs) <= len(names) else ""
        slots.append(InputSlot(position, name, value.name if value else ""))
    return tuple(slots)


def _elements(value: Value) -> str:
    tensor = value.stored_tensor
    is_typed = tensor is not None and tensor.readable and tensor.size <= _MOST_ELEMENTS_TYPED
    return as_typed(tensor.array()) if tensor and is_typed else ""
