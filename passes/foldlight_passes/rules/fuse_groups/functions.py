"""Makes the local function that stands for a group of nodes."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import FunctionProto, helper

from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.instance import Copier
from foldlight_passes.model.model import Function, Model
from foldlight_passes.model.schemas import GROUP_DOMAIN

_MOST_OPERATORS_IN_NAME = 5


def function_for(members: list[Node], arguments: list[Value], model: Model) -> Function:
    """Find the function of an equal group, or make a new one that is named for its operators."""
    base_name = _base_name(members)
    structure = _structure(members, arguments)
    name = base_name
    number = 1
    while existing := model.functions.get((GROUP_DOMAIN, name, "")):
        body = existing.body
        if not body.constants and _structure(body.ordered(), body.inputs) == structure:
            return existing
        number += 1
        name = f"{base_name}_{number}"
    return _new_function(name, members, arguments, model)


def _base_name(members: list[Node]) -> str:
    words = [member.op for member in members]
    if len(words) > _MOST_OPERATORS_IN_NAME:
        named = _MOST_OPERATORS_IN_NAME - 1
        words = [*words[:named], f"and{len(words) - named}"]
    return "_".join(words)


def _structure(nodes: Sequence[Node], arguments: Sequence[Value]) -> list[object]:
    """Describe the nodes with numbers in place of their values, so that equal groups are equal."""
    results = [value for node in nodes for value in node.results]
    number_of = {value: number for number, value in enumerate([*arguments, *results])}
    structure: list[object] = []
    for node in nodes:
        inputs = [None if value is None else number_of[value] for value in node.inputs]
        omitted_outputs = [value is None for value in node.outputs]
        structure.append((node.kind, node.attributes, inputs, omitted_outputs))
    return structure


def _new_function(name: str, members: list[Node], arguments: list[Value], model: Model) -> Function:
    key = (GROUP_DOMAIN, name, "")
    opset = members[0].opset
    body = Graph(name, {"": opset})
    body.function = key
    body.inputs = tuple(Value(f"input{index}") for index in range(len(arguments)))
    copier = Copier(dict(zip(arguments, body.inputs, strict=True)))
    body.fill(copier.nodes(members), [])
    for index, node in enumerate(body.nodes):
        _rename(node, index)
    body.exit.inputs = tuple(copier[value] for value in members[-1].results)
    imports = [helper.make_opsetid("", opset)]
    proto = FunctionProto(name=name, domain=GROUP_DOMAIN, opset_import=imports)
    return Function(key, body, proto, model.last_id)


def _rename(node: Node, index: int) -> None:
    """Other groups will share the function, so it keeps no names or stored types of this one."""
    node.name = f"{node.op}_{index}"
    for position, value in enumerate(node.results):
        suffix = f"_{position}" if position else ""
        value.name = node.name.lower() + suffix
        value.info = None
