"""The inputs of a run: typed, from a file, or generated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLineEdit,
    QMenu,
    QPushButton,
    QSpinBox,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.layouts import column, row
from foldlight_app.widgets.markup import without_mnemonic
from foldlight_app.widgets.trees import Tree, TreeRow
from foldlight_passes.data.results import FileInputs, InputForm
from foldlight_passes.support.errors import FoldlightError
from foldlight_viewer.wording import clip

# What a cell shows while the user has given nothing. Typing the word means the same.
_AUTOMATIC = "automatic"
_GENERATED = "generated"
_NO_FILE = "From a File"
_NOTHING = FileInputs({}, {})
_MOST_DIGITS = 10
_VALUE = 1  # the column that is edited


class _Row(TreeRow):
    """An open dimension or an input, with the value that the user has given it."""

    def __init__(self, name: str, tip: str, is_dimension: bool) -> None:
        super().__init__([name, ""], tip)
        self.name = name
        self.is_dimension = is_dimension
        self.hint = ""  # what it shows while the user has typed nothing
        self.setFlags(self.flags() | Qt.ItemFlag.ItemIsEditable)


class InputsForm(Panel):
    """Edits the session's `inputs`. It has no tab of its own: the Run panel owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._form: InputForm | None = None
        self._from_file: FileInputs | None = _NOTHING  # None if the file does not suit
        self._used_lengths: Mapping[str, int] = {}  # by the last run
        self._rows: list[_Row] = []
        self.tree = Tree("Inputs", "Name", "Value", nested=False)
        self.tree.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.tree.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.seed = QSpinBox(prefix="Seed ", maximum=2**31 - 1)
        self.seed.setAccessibleName("Seed")
        self.seed.setMaximumWidth(90)
        menu = QMenu(self)
        menu.addAction("A .npz, .npy or JSON File…", self._choose_file)
        menu.addAction("A test_data_set Folder…", self._choose_folder)
        menu.addAction("No File: Generate the Inputs", lambda: self._use_file(None))
        self._file_button = QPushButton(_NO_FILE, autoDefault=False)
        self._file_button.setMenu(menu)
        self.setLayout(column(self.tree, row(self._file_button, self.seed, margin=4)))

        self.tree.itemClicked.connect(self._begin_editing)
        self.tree.itemActivated.connect(self._begin_editing)
        self.tree.itemChanged.connect(self._take_value)
        self.seed.valueChanged.connect(self._set_seed)
        session.opened.connect(self._reset)
        session.runs_changed.connect(self._show_values)

    def commit(self) -> None:
        """Take the value that is still being typed."""
        for editor in self.tree.findChildren(QLineEdit):
            if editor.isVisible():
                self.tree.commitData(editor)

    def show_used(self, lengths: Mapping[str, int]) -> None:
        """Show the lengths that a run has chosen for the open dimensions."""
        self._used_lengths = lengths
        self._show_values()

    def _reset(self) -> None:
        self._form = None
        self.seed.setValue(self.session.inputs.seed)
        self._use_file(self.session.inputs.file)

    def _set_seed(self, seed: int) -> None:
        self.session.set_inputs(replace(self.session.inputs, seed=seed))

    # The file

    def _choose_file(self) -> None:
        path = dialogs.file_to_open(self, "Inputs", "Inputs (*.npz *.npy *.json)")
        if path:
            self._use_file(path)

    def _choose_folder(self) -> None:
        path = dialogs.folder_to_open(self, "Inputs")
        if path:
            self._use_file(path)

    def _use_file(self, path: Path | None) -> None:
        self._from_file = _NOTHING
        self._used_lengths = {}
        self.session.set_inputs(replace(self.session.inputs, file=path))
        self.invalidate()
        self._file_button.setText(without_mnemonic(clip(path.name, 20)) if path else _NO_FILE)

    # The table

    def refresh(self) -> None:
        self.engine.query(Topic.RUN_INPUTS, lambda api: api.runner.input_form(), then=self._fill)
        self.engine.forget(Topic.RUN_INPUTS_FILE)
        if file := self.session.inputs.file:
            self.engine.query(
                Topic.RUN_INPUTS_FILE,
                lambda api: api.runner.file_inputs(file=file),
                then=self._show_file,
                failed=self._show_bad_file,
            )

    def _show_file(self, inputs: FileInputs) -> None:
        self._from_file = inputs
        self._show_values()

    def _show_bad_file(self, error: FoldlightError) -> None:
        self._from_file = None
        self._show_values()
        self.session.notify(str(error), Tone.BAD)

    def _fill(self, form: InputForm) -> None:
        if form == self._form:
            return
        self._form = form
        self._forget_all_but(form)
        self._rows = []
        self.tree.clear()
        for name, length in form.sizes.items():
            tip = (
                f"An open dimension. A run uses the length {length}, and a comparison also tries "
                "another. Click to type a length."
            )
            self._rows.append(_Row(name, tip, is_dimension=True))
        for field in form.fields:
            tip = f"{field.type}. Click to type a value, such as 16000 or [1, 2]."
            self._rows.append(_Row(field.name, tip, is_dimension=False))
        self.tree.addTopLevelItems(list(self._rows))
        self._show_values()

    def _show_values(self) -> None:
        """Follow the session's inputs, which the Outline edits too."""
        inputs = self.session.inputs
        with QSignalBlocker(self.tree):
            for listed in self._rows:
                typed = inputs.sizes if listed.is_dimension else inputs.typed
                listed.hint = self._source_of(listed)
                listed.setText(_VALUE, str(typed.get(listed.name, listed.hint)))

    def _source_of(self, listed: _Row) -> str:
        """Say where a run gets a length or a tensor that the user has not typed."""
        name = listed.name
        from_file = self._from_file
        if from_file is None:
            return "unusable file"
        if not listed.is_dimension:
            shape = from_file.shapes.get(name)
            return _GENERATED if shape is None else f"file {list(shape)}"
        if name in from_file.lengths:
            return f"{from_file.lengths[name]} (file)"
        if name in self._used_lengths:
            return f"{self._used_lengths[name]} ({_AUTOMATIC})"
        return _AUTOMATIC

    def _forget_all_but(self, form: InputForm) -> None:
        """Drop what was typed for dimensions and inputs that the model no longer has."""
        inputs = self.session.inputs
        input_names = {field.name for field in form.fields}
        sizes = {name: length for name, length in inputs.sizes.items() if name in form.sizes}
        typed = {name: value for name, value in inputs.typed.items() if name in input_names}
        self.session.set_inputs(replace(inputs, sizes=sizes, typed=typed))

    def _begin_editing(self, clicked: _Row) -> None:
        self.tree.editItem(clicked, _VALUE)

    def _take_value(self, edited: _Row) -> None:
        text = edited.text(_VALUE).strip()
        if text == edited.hint:
            text = ""
        if edited.is_dimension:
            self._set_length(edited.name, text)
        else:
            self._set_value(edited.name, text)
        self.show_used({})  # the next run may choose other lengths

    def _set_value(self, name: str, text: str) -> None:
        typed = dict(self.session.inputs.typed)
        if text in ("", _GENERATED):
            typed.pop(name, None)
        else:
            typed[name] = text
        self.session.set_inputs(replace(self.session.inputs, typed=typed))

    def _set_length(self, name: str, text: str) -> None:
        sizes = dict(self.session.inputs.sizes)
        if text in ("", _AUTOMATIC):
            sizes.pop(name, None)
        elif text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS:
            sizes[name] = int(text)
        else:
            self.session.notify(f"'{text}' is not a length: give a whole number.", Tone.BAD)
        self.session.set_inputs(replace(self.session.inputs, sizes=sizes))
