"""Where a node or constant came from, and where one that is gone went."""

from __future__ import annotations

from foldlight_passes.data.reports import Departure, Row
from foldlight_passes.data.search import Field, Term, parse_query
from foldlight_passes.explain.scopes import exporter_record, module_path
from foldlight_passes.formats.serialize import file_nodes
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.steps.history import History
from foldlight_passes.support.wording import listing

_MAX_GENERATIONS = 12


def _birth(history: History, item: Node | Value) -> int:
    """The position at which it first was in the model. Ids only grow along a history."""
    return next((i + 1 for i, record in enumerate(history.applied) if record.last_id >= item.id), 0)


def origin_rows(history: History, item: Node | Value) -> list[Row]:
    """Newest first, back to the file."""
    rows: list[Row] = []
    current = item
    while current.origin and len(rows) < _MAX_GENERATIONS:
        position, sources = _birth(history, current), current.origin.sources
        template = current.template if isinstance(current, Node) else None
        made_from = listing(map(str, [template] if template else sources[::-1]), 3)
        text = history.records[position - 1].summary
        rows.append(Row(f"Step {position}", f"{current.origin.rule}: {text}", position=position))
        if template:
            rows[-1] = rows[-1]._replace(text=f"{current.origin.rule} copied {made_from}")
        if not sources:
            return rows
        current = template or sources[-1]
    if isinstance(item, Value) and not item.origin:
        return [Row("In the file", "a Constant node" if item.proto else "an initializer")]
    sources = item.origin.sources if item.origin else (item,) if isinstance(item, Node) else ()
    originals = file_nodes(sources)
    rows.append(Row("In the file", listing(map(str, originals))))
    if path := module_path(item if isinstance(item, Node) else sources[-1]):
        rows.append(Row("Module", " › ".join(path)))
    record = next(filter(None, map(exporter_record, originals)), [])
    return rows + [Row(*entry) for entry in record]


def departures(history: History, text: str, most: int = 20) -> list[Departure]:
    """List the first removed nodes that match a search, each with the step that removed it."""
    terms = parse_query(text)
    found = []
    for position, record in enumerate(history.applied):
        for node in record.removed:
            if not all(_removed_node_matches(node, term) for term in terms):
                continue
            copy = next((added for added in record.added if added.template is node), None)
            new = next((new for old, new in record.replaced if old.producer is node), None)
            heir = copy or (new and (new.producer or new))
            kind = "the constant " if isinstance(heir, Value) and heir.tensor else ""
            outcome = f"replaced it by {kind}{heir}" if heir else "removed it"
            sentence = f"{node} is gone: step {position + 1} ({record.step.name}) {outcome}."
            found.append(Departure(node.label, f"{sentence} {record.summary}", position, node.id))
            if len(found) >= most:
                return found
    return found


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
