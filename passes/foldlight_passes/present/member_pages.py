"""The inspector's pages for the nodes and values inside a fused group."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from foldlight_passes.data.reports import Details, Row, Section
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.present.labels import attribute_text, inferred_type_view
from foldlight_passes.present.members import Members, group_body
from foldlight_passes.present.signatures import signature
from foldlight_passes.rules.fuse_groups.kinds import kind_of
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.wording import quote


def member_details(key: int, call: Node, analysis: Analysis) -> Details | None:
    """Describe the node or value with this id inside a call. Give None if there is none."""
    body = group_body(call, analysis.model)
    if body is None:
        return None
    members = Members(call, body)
    facts = members.facts(analysis)
    for node in members.originals:
        if members.id_of(node) == key:
            return _node_page(node, members, facts)
        for value in node.results:
            if members.id_of(value) == key:
                return _value_page(value, node, members, facts[value])
    return None


def _node_page(node: Node, members: Members, facts: Mapping[Value, Fact]) -> Details:
    def value_rows(values: Sequence[Value | None], slots: Sequence[str]) -> list[Row]:
        rows = []
        for index, value in enumerate(values):
            if value:
                slot = slots[index] if len(values) <= len(slots) else str(index)
                name = members.names[value] if value.producer else members.arguments[value].name
                rows.append(Row(slot, quote(name), members.id_of(value), detail=str(facts[value])))
        return rows

    name = members.originals[node].label
    slots = signature(node)
    rows = {
        "Node": [Row("Name", name), Row("Kind", str(kind_of(node))), _group_row(members)],
        "Attributes": [Row(key, attribute_text(node, key)) for key in node.attributes],
        "Inputs": value_rows(node.inputs, slots.inputs),
        "Outputs": value_rows(node.outputs, slots.outputs),
    }
    return Details(members.id_of(node), node.op, name, _sections(rows))


def _value_page(value: Value, maker: Node, members: Members, fact: Fact) -> Details:
    def link(node: Node) -> Row:
        return Row("", str(members.originals[node]), members.id_of(node))

    name = members.names[value]
    value_type = inferred_type_view(fact)
    described = f"{value_type.text} {value_type.elements_text}".strip() or "unknown"
    rows = {
        "Value": [Row("Name", name), Row("Inferred type", described), _group_row(members)],
        "Made by": [link(maker)],
        "Read by": [link(node) for node in members.originals if value in node.operands],
    }
    return Details(members.id_of(value), "Value", name, _sections(rows))


def _group_row(members: Members) -> Row:
    return Row("Fused into", str(members.call), members.call.id)


def _sections(rows_by_title: Mapping[str, Sequence[Row]]) -> tuple[Section, ...]:
    return tuple(Section(title, tuple(rows)) for title, rows in rows_by_title.items() if rows)
