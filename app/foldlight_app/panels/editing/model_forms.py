"""The forms of the edits of the whole model: its dimensions, its opset and its metadata."""

from __future__ import annotations

from collections import Counter

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QSpinBox, QTableWidget, QTableWidgetItem

from foldlight_app.panels.editing.form import Checklist, Form, described
from foldlight_app.widgets.layouts import STRETCH, column, label, row
from foldlight_passes.data import hand_edits as kinds
from foldlight_passes.data.hand_edits import EditSubject, FixedLength
from foldlight_passes.data.steps import HandEdit

_USUAL_OPSET = 23  # the first with Attention
_KEY, _VALUE = range(2)
_METADATA_ROWS = 6


class OpenDimForm(Form):
    """Gives some fixed dimensions of the inputs a symbol. At first the batch is ticked."""

    hint = "Tick the dimensions that are to share the symbol."

    def __init__(self, subject: EditSubject) -> None:
        super().__init__()
        self._places = sorted(subject.fixed_lengths, key=lambda place: place.axis)
        batch = _likely_batch(self._places)
        rows = [
            (f"Axis {place.axis} = {place.length} of {described(place.input)}", place in batch)
            for place in self._places
        ]
        self.list = Checklist("Fixed dimensions", rows)
        self.symbol = QLineEdit("batch" if batch else "length")
        self.symbol.setAccessibleName("Symbol")
        self.symbol.setMaximumWidth(140)
        fields = row(self.list, column(label("Symbol"), self.symbol, STRETCH), spacing=10)
        fields.setStretchFactor(self.list, 1)
        self.setLayout(fields)
        self.setFocusProxy(self.symbol)
        self.list.itemChanged.connect(self.changed)
        self.symbol.textChanged.connect(self.changed)

    def steps(self) -> list[HandEdit]:
        symbol = self.symbol.text().strip()
        places = [self._places[index] for index in self.list.checked()]
        texts = [f"{place.input.reference}:{place.axis}={symbol}" for place in places]
        return [kinds.OPEN_DIM.of(*texts)] if texts and symbol else []


def _likely_batch(places: list[FixedLength]) -> list[FixedLength]:
    firsts = [place for place in places if place.axis == 0 and place.rank > 1]
    lengths = Counter(place.length for place in firsts).most_common(1)
    return [place for place in firsts if place.length == lengths[0][0]]


class OpsetForm(Form):
    def __init__(self, subject: EditSubject) -> None:
        super().__init__()
        self.opset = QSpinBox(
            minimum=subject.opset, maximum=max(subject.newest_opset, subject.opset)
        )
        self.opset.setAccessibleName("New opset")
        self.opset.setValue(max(_USUAL_OPSET, subject.opset + 1))
        news = "LayerNormalization came with 17, Gelu with 20, and Attention with 23."
        self.setLayout(
            row(label(f"From {subject.opset} to"), self.opset, label(news, muted=True), STRETCH)
        )
        self.setFocusProxy(self.opset)
        self.opset.valueChanged.connect(self.changed)

    def steps(self) -> list[HandEdit]:
        return [kinds.OPSET.of(str(self.opset.value()))]


class MetadataForm(Form):
    """The model's own fields and the entries of its metadata. The last row is for a new entry."""

    hint = "Change a value, or fill the last row. An empty value removes its entry."

    def __init__(self, subject: EditSubject) -> None:
        super().__init__()
        self._original = subject.metadata
        self.table = QTableWidget(0, 2)
        self.table.setAccessibleName("Metadata")
        self.table.horizontalHeader().hide()
        self.table.verticalHeader().hide()
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setColumnWidth(_KEY, 170)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        for key, value in self._original.items():
            self._add_row(key, value)
        self._add_row("", "")
        self.table.setFixedHeight(self.table.rowHeight(0) * _METADATA_ROWS + 4)
        self.setLayout(column(self.table))
        self.setFocusProxy(self.table)
        self.table.itemChanged.connect(self._take_change)

    def _add_row(self, key: str, value: str) -> None:
        last = self.table.rowCount()
        self.table.insertRow(last)
        name = QTableWidgetItem(key)
        if key:
            name.setFlags(Qt.ItemFlag.ItemIsEnabled)
        self.table.setItem(last, _KEY, name)
        self.table.setItem(last, _VALUE, QTableWidgetItem(value))

    def _text(self, line: int, cell: int) -> str:
        item = self.table.item(line, cell)
        return item.text() if item else ""

    def _take_change(self) -> None:
        if self._text(self.table.rowCount() - 1, _KEY):
            self._add_row("", "")
        self.changed.emit()

    def steps(self) -> list[HandEdit]:
        lines = range(self.table.rowCount())
        entries = {self._text(line, _KEY): self._text(line, _VALUE) for line in lines}
        texts = [
            f"{key}={value}"
            for key, value in entries.items()
            if key and value != self._original.get(key, "")
        ]
        return [kinds.METADATA.of(*texts)] if texts else []
