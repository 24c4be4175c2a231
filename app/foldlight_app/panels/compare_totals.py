"""The tables of a comparison that set the operators, sizes and interfaces side by side."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtGui import QColor

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.tables import Column, Table
from foldlight_passes.data.costs import Metric, format_amount
from foldlight_passes.data.families import families
from foldlight_passes.data.reports import Inventory
from foldlight_passes.data.view import Port, View
from foldlight_passes.support.wording import format_bytes, plural

_ABSENT = "–"
_METRICS = (Metric.PARAMETERS, Metric.MACS, Metric.ACTIVATIONS)


class Total(NamedTuple):
    """One row: what each of the two models has of something."""

    subject: str
    left: str
    right: str
    change: str  # empty if there is none
    note: str = ""


class Totals:
    """Makes and fills the three tables. The compare page owns this, and places them."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.operators = self._table("Operator", are_numbers=True)
        self.sizes = self._table("Size", are_numbers=True)
        self.interface = self._table("Name", are_numbers=False)
        self.interface.share_width(0, 1, 2)

    def _table(self, subject: str, are_numbers: bool) -> Table[Total]:
        cell = partial(Column[Total], colour=self._colour, align_right=are_numbers)
        table = Table(
            subject,
            cell(subject, lambda row: row.subject, tip=lambda row: row.note, align_right=False),
            cell("Left", lambda row: row.left, tip=lambda row: row.left),
            cell("Right", lambda row: row.right, tip=lambda row: row.right),
            cell("Change", lambda row: row.change),
        )
        table.share_width(0, 1, 2, 3)
        return table

    def _colour(self, row: Total) -> QColor:
        return self._session.theme["text" if row.change else Tone.MUTED]

    def clear(self) -> None:
        for table in (self.operators, self.sizes, self.interface):
            table.set_rows([])

    def show_inventories(self, left: Inventory, right: Inventory) -> None:
        self.operators.set_rows(operator_rows(left.operators, right.operators))
        self.sizes.set_rows(list(size_rows(left, right)))

    def show_interfaces(self, left: View, right: View) -> None:
        self.interface.set_rows(interface_rows(left, right))


def interface_rows(left: View, right: View) -> list[Total]:
    first = left.graphs[left.main]
    second = right.graphs[right.main]
    inputs = _interface_rows("in", _types(left, first.inputs), _types(right, second.inputs))
    outputs = _interface_rows("out", _types(left, first.outputs), _types(right, second.outputs))
    return [*inputs, *outputs]


def _count(number: float) -> str:
    return f"{number:,}"


def _amounts(
    subject: str, left: float, right: float, write: Callable[[float], str] = _count
) -> Total:
    change = ""
    if left != right:
        change = ("+" if right > left else "−") + write(abs(right - left))
    return Total(subject, write(left), write(right), change)


def operator_rows(left: Mapping[str, int], right: Mapping[str, int]) -> list[Total]:
    """The largest changes come first."""
    counts = {op: (left.get(op, 0), right.get(op, 0)) for op in {**left, **right}}

    def order(op: str) -> tuple[int, int, str]:
        before, after = counts[op]
        return -abs(after - before), -after, op

    return [_amounts(op, *counts[op]) for op in sorted(counts, key=order)]


def size_rows(left: Inventory, right: Inventory) -> Iterator[Total]:
    yield _amounts("Nodes", left.nodes, right.nodes)
    if left.functions or right.functions:
        yield _amounts("Functions", left.functions, right.functions)
    yield _amounts("Constants", left.bytes, right.bytes, format_bytes)
    yield from _cost_rows(left, right)
    for domain in {**left.opsets, **right.opsets}:
        versions = [str(side.opsets.get(domain, _ABSENT)) for side in (left, right)]
        yield _texts(f"Opset {domain or 'ai.onnx'}", *versions)


def _cost_rows(left: Inventory, right: Inventory) -> Iterator[Total]:
    if left.cost is None or right.cost is None:
        return
    for metric in _METRICS:
        write = partial(format_amount, metric=metric)
        row = _amounts(metric, left.cost.amount(metric), right.cost.amount(metric), write)
        if metric in left.cost.unknown | right.cost.unknown:
            row = Total(metric, left.cost.text(metric), right.cost.text(metric), change="?")
        yield row._replace(note=metric.meaning)
    if left.sizes or right.sizes:
        yield _texts("Counted at", left.sizes or _ABSENT, right.sizes or _ABSENT)


def _texts(subject: str, left: str, right: str) -> Total:
    if left == right:
        change = ""
    elif left == _ABSENT:
        change = "added"
    elif right == _ABSENT:
        change = "removed"
    else:
        change = "changed"
    return Total(subject, left, right, change, note=subject)


def _types(view: View, ports: Iterable[Port]) -> dict[str, str]:
    """Give the type of each name. An input with a default is a weight to the user."""
    values = (view.values[port.value] for port in ports if not port.constant)
    return {value.name: value.type.text or "?" for value in values}


def _interface_rows(way: str, left: Mapping[str, str], right: Mapping[str, str]) -> Iterator[Total]:
    """The members of a family share a row, if they have the same types on each side."""
    names = list({**left, **right})
    for family in families(names):
        members = [names[position] for position in family.members]
        types = {name: (left.get(name, _ABSENT), right.get(name, _ABSENT)) for name in members}
        if len(members) > 1 and len(set(types.values())) == 1:
            title = f"{way}: {family.title} ({plural(len(members), 'value')})"
            yield _texts(title, *types[members[0]])
        else:
            yield from (_texts(f"{way}: {name}", *types[name]) for name in members)
