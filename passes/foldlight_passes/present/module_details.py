"""The inspector's page for a module, or for the repeats of a layer."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.modules import ModuleChoice, ModulePath
from foldlight_passes.data.reports import Details, Row
from foldlight_passes.explain.exporter_notes import module_class
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.present.inspection import (
    interface_rows,
    operator_counts,
    sections_of,
    value_row,
)
from foldlight_passes.present.snapshots import holds_sizes
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.support.wording import shorten

_MOST_SIZES_LISTED = 2
_MOST_SIZES_FOLDED = 200
_MOST_ASKED_FOR_THE_CLASS = 50  # nodes


def module_details(module: ModuleChoice, nodes: Sequence[Node], facts: Facts) -> Details:
    nodes = sorted(nodes, key=by_rank)
    inside = set(nodes)
    operands = dict.fromkeys(value for node in nodes for value in node.operands)
    inputs = [
        value
        for value in operands
        if value.producer not in inside and not value.stored_tensor and not _is_local(value, inside)
    ]
    results = [value for node in nodes for value in node.results]
    outputs = [value for value in results if _is_read_outside(value, inside)]
    outermost = [node for node in nodes if node.graph.owner not in inside]
    everything = [member for node in outermost for member in (node, *node.nested())]
    counts = operator_counts(facts.model, everything)
    sections = sections_of(
        {
            "Module": _module_rows(module, nodes),
            "Inputs": _value_rows(inputs, facts),
            "Outputs": _value_rows(outputs, facts),
            "Operators": [Row(shorten(op, 30), f"{count:,}") for op, count in counts.most_common()],
        }
    )
    # A module has its id only in the window.
    return Details(0, module.title, "/".join(module.paths[0]), sections)


def _is_local(value: Value, inside: set[Node]) -> bool:
    """Whether it is an input of a body that lies in the module."""
    return value.graph.owner in inside


def _is_read_outside(value: Value, inside: set[Node]) -> bool:
    return not _is_local(value, inside) and any(
        user not in inside and user.graph.owner not in inside for user in value.uses
    )


def _module_rows(module: ModuleChoice, nodes: Sequence[Node]) -> list[Row]:
    first = module.paths[0]
    rows = [Row("Class", _class_of(first, nodes))]
    if len(module.paths) > 1:
        last = module.paths[-1]
        rows.append(Row("Layers", f"{len(module.paths):,}, from `{first[-1]}` to `{last[-1]}`"))
        rows.append(Row("Within", "/".join(first[:-1])))
    else:
        rows.append(Row("Path", "/".join(first)))
    rows.append(Row("Nodes", f"{len(nodes):,}"))
    return [row for row in rows if row.text]


def _class_of(path: ModulePath, nodes: Sequence[Node]) -> str:
    classes = (module_class(node, path) for node in nodes[:_MOST_ASKED_FOR_THE_CLASS])
    return next(filter(None, classes), "")


def _value_rows(values: Sequence[Value], facts: Facts) -> list[Row]:
    """A family such as a cache takes one row, and so do all the values that only hold sizes."""
    interface = []
    sizes = []
    rows = []
    for value in values:
        if facts.model.is_interface(value):
            interface.append(value)
        elif holds_sizes(value, facts[value]):
            sizes.append(value)
        else:
            rows.append(value_row("", value, facts))
    rows += interface_rows(interface, facts)
    size_rows = [value_row("", value, facts) for value in sizes[:_MOST_SIZES_FOLDED]]
    if len(sizes) > _MOST_SIZES_LISTED:
        return [*rows, Row("", f"{len(sizes):,} values that hold sizes", folded=tuple(size_rows))]
    return rows + size_rows
