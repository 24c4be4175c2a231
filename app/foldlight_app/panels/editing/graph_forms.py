"""The forms of the edits that choose nodes and values."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCompleter, QLineEdit

from foldlight_app.panels.editing.form import Checklist, Form, choice, described
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, label, row
from foldlight_passes.data import hand_edits as kinds
from foldlight_passes.data.hand_edits import EditKind, EditSubject, Named
from foldlight_passes.data.steps import HandEdit


class ChoiceForm(Form):
    """An edit of some nodes or values. If there are several, each has a tick."""

    def __init__(self, kind: EditKind, items: Sequence[Named], all_checked: bool = True) -> None:
        super().__init__()
        self._kind = kind
        self._items = items
        self.hint = "Tick at least one." if items else "The selection has no value for this edit."
        is_checked = all_checked or len(items) == 1
        self.list = Checklist(kind.name, [(described(item), is_checked) for item in items])
        self.list.itemChanged.connect(self.changed)
        self.setLayout(column(self.list))
        self.list.setVisible(len(items) > 1)

    def steps(self) -> list[HandEdit]:
        chosen = [self._items[index].reference for index in self.list.checked()]
        return [self._kind.of(*chosen)] if chosen else []


class CutForm(Form):
    """Starts and ends the model at the edges of the selection."""

    hint = "The selection is the whole model already."

    def __init__(self, subject: EditSubject) -> None:
        super().__init__()
        self._subject = subject

    def steps(self) -> list[HandEdit]:
        subject = self._subject
        steps = []
        if subject.leaving and set(subject.leaving) != set(subject.outputs):
            steps.append(kinds.END_AT.of(*(value.reference for value in subject.leaving)))
        if subject.entering:
            steps.append(kinds.START_AT.of(*(value.reference for value in subject.entering)))
        return steps


class RenameForm(Form):
    """Renames what is selected. With no selection, it renames an input, an output or a symbol."""

    hint = "Type the new name."

    def __init__(self, subject: EditSubject) -> None:
        super().__init__()
        values = subject.values or subject.leaving or (*subject.inputs, *subject.outputs)
        nodes = subject.nodes if len(subject.nodes) == 1 else ()
        symbols = [Named(symbol, symbol) for symbol in subject.symbols]
        groups = {
            "Node": (kinds.RENAME_NODE, nodes),
            "Value": (kinds.RENAME, values),
            "Symbol": (kinds.RENAME_SYMBOL, symbols),
        }
        self._targets = [(kind, item) for kind, items in groups.values() for item in items]
        texts = [f"{noun} {described(item)}" for noun in groups for item in groups[noun][1]]
        self.target = choice("What to rename", texts)
        self.name = QLineEdit()
        self.name.setAccessibleName("New name")
        self.setLayout(row(self.target, label("to"), self.name))
        self.setFocusProxy(self.name)
        self.target.currentIndexChanged.connect(self._start_over)
        self.name.textChanged.connect(self.changed)
        self._start_over()

    def _start_over(self) -> None:
        _, item = self._targets[self.target.currentIndex()]
        self.name.setText(item.label)
        self.name.selectAll()

    def steps(self) -> list[HandEdit]:
        kind, item = self._targets[self.target.currentIndex()]
        name = self.name.text().strip()
        return [kind.of(f"{item.reference}={name}")] if name not in ("", item.label) else []


class ConnectForm(Form):
    """Lets one input of a node read another value, which is typed or clicked in the graph."""

    hint = "Click a node or a value in the graph, or type its name. An empty name leaves it out."

    def __init__(self, subject: EditSubject, session: Session) -> None:
        super().__init__()
        self._session = session
        [self._node] = subject.nodes
        self._slots = subject.slots
        self.slot = choice("Input", (f"{slot.position} {slot.name}" for slot in self._slots))
        self.value = QLineEdit()
        self.value.setAccessibleName("Value to read")
        completer = QCompleter(sorted({value.name for value in session.view.values.values()}), self)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        self.value.setCompleter(completer)
        self.setLayout(row(label("Input"), self.slot, label("reads"), self.value))
        self.setFocusProxy(self.value)
        self.slot.currentIndexChanged.connect(self._start_over)
        self.value.textChanged.connect(self.changed)
        self._selection = session.selection
        session.selected.connect(self._take_selection)
        self._start_over()

    def _start_over(self) -> None:
        self.value.setText(self._slots[self.slot.currentIndex()].value)
        self.value.selectAll()

    def _take_selection(self) -> None:
        view = self._session.view
        if self._session.selection in ((), self._selection):
            return
        self._selection = self._session.selection
        key = self._selection[-1]
        keys = view.nodes[key].outputs if key in view.nodes else (key,)
        if keys:
            self.value.setText(view.values[keys[0]].name)

    def steps(self) -> list[HandEdit]:
        slot = self._slots[self.slot.currentIndex()]
        if self.value.text() == slot.value:
            return []
        return [kinds.CONNECT.of(f"{self._node.reference}:{slot.position}={self.value.text()}")]
