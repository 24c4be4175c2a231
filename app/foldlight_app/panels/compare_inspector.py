"""The inspector of a comparison, which shows a node or value beside its twin."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.view import NodeView, Port
from foldlight_viewer.queries.index import Index
from foldlight_viewer.wording import clip

_MOST_ROWS = 120
_LONGEST_TEXT = 300


class Subject(NamedTuple):
    """What is selected on one side."""

    lookup: Index
    key: int  # 0 if this side has no twin
    visit: Callable[[int], None]  # selects another node or value of this side


class _Cell(NamedTuple):
    """What one side has in one row."""

    text: str  # the row differs if this does
    name: str = ""  # exporters number their nodes and values freely, so this is not compared
    visit: Action | None = None


class CompareInspector(Page):
    """A table with a column for each side. The compare page owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Inspector")
        self.show_nothing()

    def show_nothing(self) -> None:
        self.hint("Select a node or an edge to see it beside its twin.")

    def show_twins(self, left: Subject, right: Subject, changes: Sequence[str]) -> None:
        """`changes` are what the list of differences says of them, which covers their weights."""
        links = Links()
        sides = [_describe(left), _describe(right)]
        lines = [f"<tr><td></td>{_heading(left, 'Left')}{_heading(right, 'Right')}</tr>"]
        labels = sorted({**sides[0], **sides[1]}, key=lambda label: label.group)
        for label in labels[:_MOST_ROWS]:
            cells = [side.get(label) for side in sides]
            texts = {cell.text if cell else None for cell in cells}
            differs = bool(left.key and right.key) and len(texts) > 1
            title = clip(label.text, 24)
            html = toned(f"≠ {title}", Tone.WARNING) if differs else escape(title)
            row = "".join(f"<td width='42%'>{_cell_html(cell, links)}</td>" for cell in cells)
            lines.append(f"<tr><td class=label width='16%'>{html}</td>{row}</tr>")
        if len(labels) > _MOST_ROWS:
            lines.append(f"<tr><td colspan=3>and {len(labels) - _MOST_ROWS:,} more</td></tr>")
        remarks = "".join(paragraph(change, Tone.WARNING) for change in changes)
        table = f"<table width='100%' cellspacing=0 cellpadding=2>{''.join(lines)}</table>"
        self.put(remarks + table, links)


class _Label(NamedTuple):
    """Rows are listed group by group, also those that only the right side has."""

    group: int
    text: str


_ABOUT, _ATTRIBUTES, _INPUTS, _OUTPUTS = range(4)


def _heading(subject: Subject, side: str) -> str:
    note = side if subject.key else f"{side}: no twin"
    return f"<td><b>{toned(note, Tone.MUTED)}</b></td>"


def _cell_html(cell: _Cell | None, links: Links) -> str:
    if cell is None:
        return ""
    name = clip(cell.name, _LONGEST_TEXT)
    name_html = links.add(name, cell.visit) if cell.visit else escape(name)
    return " ".join([escape(clip(cell.text, _LONGEST_TEXT)), name_html])


def _describe(subject: Subject) -> dict[_Label, _Cell]:
    view = subject.lookup.view
    if subject.key in view.nodes:
        return _describe_node(subject, view.nodes[subject.key])
    if subject.key in view.values:
        return _describe_value(subject)
    return {}


def _describe_node(subject: Subject, node: NodeView) -> dict[_Label, _Cell]:
    view = subject.lookup.view
    rows = {
        _Label(_ABOUT, "Operator"): _Cell(node.op),
        _Label(_ABOUT, "Name"): _Cell("", view.name_of(node.id)),
    }
    if node.scope:
        rows[_Label(_ABOUT, "Module")] = _Cell("", " › ".join(node.scope))
    for attribute in node.attributes:
        name, _, value = attribute.partition(" = ")
        rows[_Label(_ATTRIBUTES, name)] = _Cell(value)
    for port in node.inputs:
        rows[_Label(_INPUTS, f"in: {port.slot}")] = _input_cell(subject, port)
    for number, key in enumerate(node.outputs):
        label = "out" if len(node.outputs) == 1 else f"out: #{number}"
        rows[_Label(_OUTPUTS, label)] = _Cell(view.values[key].type.text)
    return rows


def _input_cell(subject: Subject, port: Port) -> _Cell:
    view = subject.lookup.view
    type_text = view.values[port.value].type.text
    if port.constant:
        elements = port.constant.label if port.constant.shows_elements else ""
        return _Cell(f"constant {type_text} {elements}", view.name_of(port.value))
    source = subject.lookup.producers.get(port.value, port.value)
    return _link_cell(subject, f"{type_text} from", source)


def _link_cell(subject: Subject, text: str, key: int) -> _Cell:
    view = subject.lookup.view
    name = view.nodes[key].op if key in view.nodes else view.name_of(key)
    return _Cell(text, name, partial(subject.visit, key))


def _describe_value(subject: Subject) -> dict[_Label, _Cell]:
    value = subject.lookup.view.values[subject.key]
    rows = {
        _Label(_ABOUT, "Value"): _Cell("", value.name),
        _Label(_ABOUT, "Type"): _Cell(f"{value.type.text} {value.type.elements_text}"),
    }
    for producer in subject.lookup.above(subject.key):
        rows[_Label(_INPUTS, "Made by")] = _link_cell(subject, "", producer)
    for number, reader in enumerate(subject.lookup.below(subject.key), 1):
        rows[_Label(_OUTPUTS, f"Reader {number}")] = _link_cell(subject, "", reader)
    return rows
