"""The sizes at which costs are counted. They are the inputs of a run, so both follow an edit."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QAbstractItemDelegate, QAbstractItemView, QWidget

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.trees import Tree, TreeRow
from foldlight_passes.data.results import whole_number
from foldlight_passes.support.errors import FoldlightError

_VALUE = 1  # the column that is edited
_VALUE_WIDTH = 80


class _Row(TreeRow):
    """An open dimension or a control input."""

    def __init__(self, name: str, is_dimension: bool) -> None:
        what = "a length" if is_dimension else "a value"
        super().__init__([name, ""], f"{name}. Click to type {what}, or none for the usual one.")
        self.name = name
        self.is_dimension = is_dimension
        self.setFlags(self.flags() | Qt.ItemFlag.ItemIsEditable)


class SizesTable(Tree):
    """Shows what the costs assume, in bold where the user chose it. The Outline panel owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__("Sizes", "Counted at", "Size", nested=False)
        self._session = session
        self._rows: list[_Row] = []
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.header().setMinimumSectionSize(_VALUE_WIDTH)
        self.itemClicked.connect(self._begin_editing)
        self.itemActivated.connect(self._begin_editing)
        self.itemChanged.connect(self._take_value)
        session.opened.connect(lambda: self._list([], []))

    def refresh(self) -> None:
        """Without costs the rows stay, so that the user can take back what was refused."""
        inputs = self._session.inputs
        costs = self._session.costing.costs
        lengths = {**(costs.lengths if costs else {}), **inputs.sizes}
        controls = {**(costs.controls if costs else {}), **inputs.typed}
        if costs or not self._rows:
            self._list(list(lengths), list(controls))
        if self.state() == QAbstractItemView.State.EditingState:
            return  # what is being typed would be lost
        with QSignalBlocker(self):
            for row in self._rows:
                values = lengths if row.is_dimension else controls
                row.setText(_VALUE, str(values.get(row.name, "")))
                font = self.font()
                font.setBold(row.name in (inputs.sizes if row.is_dimension else inputs.typed))
                row.setFont(_VALUE, font)

    def _list(self, dimensions: list[str], controls: list[str]) -> None:
        if [row.name for row in self._rows] == dimensions + controls:
            return
        self.clear()
        self._rows = [_Row(name, is_dimension=True) for name in dimensions]
        self._rows += [_Row(name, is_dimension=False) for name in controls]
        self.addTopLevelItems(list(self._rows))

    def _begin_editing(self, clicked: _Row) -> None:
        self.editItem(clicked, _VALUE)

    def _take_value(self, edited: _Row) -> None:
        inputs = self._session.inputs
        name = edited.name
        text = edited.text(_VALUE).strip()
        sizes = dict(inputs.sizes)
        typed = dict(inputs.typed)
        try:
            if not text:
                (sizes if edited.is_dimension else typed).pop(name, None)
            elif edited.is_dimension:
                sizes[name] = whole_number(name, text)
            else:
                typed[name] = text
        except FoldlightError as error:
            self._session.notify(str(error), Tone.BAD)
        self._session.set_inputs(replace(inputs, sizes=sizes, typed=typed))

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, hint)
        self.refresh()
