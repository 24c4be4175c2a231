"""Where a node or constant came from, and where one that is gone went."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.reports import Departure, Row
from foldlight_passes.data.search import Field, Term, parse_query
from foldlight_passes.data.steps import RuntimeStep
from foldlight_passes.explain.exporter_notes import exporter_rows
from foldlight_passes.explain.scopes import module_path
from foldlight_passes.formats.origin_metadata import file_nodes
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.history import History
from foldlight_passes.support.wording import listing

_MOST_STEPS_SHOWN = 12


def origin_rows(history: History, item: Node | Value) -> list[Row]:
    """List the steps that made a node or a constant, newest first, then its place in the file."""
    if isinstance(item, Value) and not item.origin:
        return [Row("In the file", "a Constant node" if item.proto else "an initializer")]
    rows: list[Row] = []
    current = item
    while current.origin and len(rows) < _MOST_STEPS_SHOWN:
        origin = current.origin
        position = _position_of_birth(history, current)
        template = current.template if isinstance(current, Node) else None
        record = history.records[position - 1]
        if isinstance(record.step, RuntimeStep):
            text = f"{origin.rule} of onnxruntime made it"
        elif template:
            text = f"{origin.rule} copied {template}"
        else:
            text = f"{origin.rule}: {record.summary}"
        rows.append(Row(f"Step {position}", text, position=position))
        if isinstance(record.step, RuntimeStep) and current is item:
            rows += replaced_rows(origin.sources, record, position)
        if not origin.sources:  # an option made it from nothing, as a bind does
            return rows
        current = template or origin.sources[-1]
    return rows + _file_rows(item)


def replaced_rows(sources: Sequence[Node], record: Record, position: int) -> list[Row]:
    """Link to the nodes that a step took away for a new one."""
    gone = set(record.removed)
    replaced = [source for source in sources if source in gone][-_MOST_STEPS_SHOWN:]
    return [Row("Replaces", str(source), source.id, position) for source in replaced]


def _position_of_birth(history: History, item: Node | Value) -> int:
    """Find the position at which it first was in the model. Ids only grow along a history."""
    for position, record in enumerate(history.applied, 1):
        if record.last_id >= item.id:
            return position
    return 0


def _file_rows(item: Node | Value) -> list[Row]:
    """Name the nodes of the file that the item comes from, with what their exporter wrote."""
    sources: Sequence[Node] = ()
    if item.origin:
        sources = item.origin.sources
    elif isinstance(item, Node):
        sources = [item]
    originals = file_nodes(sources)
    rows = [Row("In the file", listing(map(str, originals)))]
    if path := module_path(item if isinstance(item, Node) else sources[-1]):
        rows.append(Row("Module", " › ".join(path)))
    for original in originals:
        if written := exporter_rows(original):
            return rows + written
    return rows


def departures(history: History, text: str, most: int = 20) -> list[Departure]:
    """List the first removed nodes that match a search, each with the step that removed it."""
    terms = parse_query(text)
    found = []
    for position, record in enumerate(history.applied):
        for node in record.removed:
            if not all(_removed_node_matches(node, term) for term in terms):
                continue
            step = f"step {position + 1} ({record.step.name})"
            fate = f"{step} {_fate(node, record)}"
            found.append(Departure(node.op, node.label, fate, position, node.id))
            if len(found) >= most:
                return found
    return found


def _fate(node: Node, record: Record) -> str:
    """Say what a step did to a node that it removed."""
    for added in record.added:
        if added.template is node:
            return f"replaced it by {added}"
    for old, new in record.replaced:
        if old.producer is node:
            heir = f"the constant {new}" if new.tensor else str(new.producer or new)
            return f"replaced it by {heir}"
    return "removed it"


def _removed_node_matches(node: Node, term: Term) -> bool:
    """A removed node is found only by its operator and its names.

    Text in slashes is taken as it stands: nothing could stop a slow regular expression here, and
    many names hold slashes.
    """
    word = term.text.lower()
    if term.field in (None, Field.OP) and word == node.op.lower():
        return True
    if term.field in (None, Field.NAME):
        names = [node.name, *(value.name for value in node.results)]
        return any(word in name.lower() for name in names)
    return False
