"""The inputs of a run: typed, from a file, or generated."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLineEdit,
    QMenu,
    QSpinBox,
    QTreeWidgetItem,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.common import DATA, Panel, button, column, item, row, table
from foldlight_passes.data.results import InputForm
from foldlight_viewer.wording import clip

_AUTOMATIC = "automatic"
_GENERATED = "generated"
_MOST_DIGITS = 10


class InputsForm(Panel):
    """The table of open dimensions and inputs. It edits the session's `inputs`."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = table("Inputs", "Name", "Value")
        self.tree.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.seed = QSpinBox(prefix="Seed ", maximum=2**31 - 1)
        self.seed.setAccessibleName("Seed")
        self.seed.setMaximumWidth(90)
        self._file, menu = button("From a File", bool), QMenu(self)
        menu.addAction(
            ".npz, .npy or JSON…",
            lambda: self.use(
                dialogs.file_to_open(self, "Inputs", "Inputs (*.npz *.npy *.json)")
                or session.inputs.file
            ),
        )
        menu.addAction(
            "A test_data_set folder…",
            lambda: self.use(dialogs.folder_to_open(self, "Inputs") or session.inputs.file),
        )
        menu.addAction("None: generate them", lambda: self.use(None))
        self._file.setMenu(menu)
        self.setLayout(column(self.tree, row(self._file, self.seed, margin=4)))
        self._form: InputForm | None = None
        self.tree.itemClicked.connect(lambda entry: self.tree.editItem(entry, 1))
        self.tree.itemActivated.connect(lambda entry: self.tree.editItem(entry, 1))
        self.tree.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.tree.itemChanged.connect(self._edit)
        self.seed.valueChanged.connect(lambda seed: self._set(seed=seed))
        session.opened.connect(self._reset)

    def _reset(self) -> None:
        self._form = None
        self.seed.setValue(self.session.inputs.seed)
        self.use(self.session.inputs.file)

    def _set(self, **changes: Any) -> None:
        self.session.inputs = replace(self.session.inputs, **changes)
        self.session.measured.emit()

    def commit(self) -> None:
        """Take the value that is still being typed."""
        for editor in self.tree.findChildren(QLineEdit):
            if editor.isVisible():
                self.tree.commitData(editor)

    def use(self, path: Path | None) -> None:
        self._set(file=path)
        self._file.setText(clip(path.name, 20).replace("&", "&&") if path else "From a File")

    def refresh(self) -> None:
        self.engine.query(Topic.RUN_INPUTS, lambda api: api.runner.input_form(), then=self._fill)

    def _fill(self, form: InputForm) -> None:
        if form == self._form:
            return
        self._form, inputs, names = form, self.session.inputs, {field.name for field in form.fields}
        self._set(
            sizes={k: v for k, v in inputs.sizes.items() if k in form.sizes},
            typed={k: v for k, v in inputs.typed.items() if k in names},
        )
        rows = [
            item(
                [name, str(inputs.sizes.get(name, _AUTOMATIC))],
                f"size {name}",
                f"An open dimension. A run tries {size} first, and a comparison another length "
                "too. Click to fix its length.",
            )
            for name, size in form.sizes.items()
        ]
        rows += [
            item(
                [f.name, inputs.typed.get(f.name, _GENERATED)],
                f"input {f.name}",
                f"{f.type}. Click to type a value, such as 16000 or [1, 2].",
            )
            for f in form.fields
        ]
        for entry in rows:
            entry.setFlags(entry.flags() | Qt.ItemFlag.ItemIsEditable)
        self.tree.clear()
        self.tree.addTopLevelItems(rows)

    def _edit(self, entry: QTreeWidgetItem) -> None:
        kind, _, name = entry.data(0, DATA).partition(" ")
        text = entry.text(1).strip()
        if kind == "input":
            entry.setText(1, self._set_value(name, text))
        else:
            entry.setText(1, self._set_length(name, text))

    def _set_value(self, name: str, text: str) -> str:
        """Gives what the table should show."""
        typed = dict(self.session.inputs.typed)
        if text in ("", _GENERATED):
            typed.pop(name, None)
        else:
            typed[name] = text
        self._set(typed=typed)
        return text or _GENERATED

    def _set_length(self, name: str, text: str) -> str:
        """Gives what the table should show."""
        sizes = dict(self.session.inputs.sizes)
        if text in ("", _AUTOMATIC):
            sizes.pop(name, None)
        elif text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS:
            sizes[name] = int(text)
        else:
            self.session.notify(f"'{text}' is not a length: give a whole number.", "bad")
        self._set(sizes=sizes)
        return str(sizes.get(name, _AUTOMATIC))
