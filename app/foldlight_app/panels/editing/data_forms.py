"""The forms of the edits that type something in: an attribute, a constant, or ONNX text."""

from __future__ import annotations

import textwrap
from collections.abc import Callable

from PySide6.QtWidgets import QComboBox, QLineEdit

from foldlight_app.panels.editing.form import Form, choice, described
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.code_editor import CodeEditor
from foldlight_app.widgets.layouts import button, column, label, row
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data import hand_edits as kinds
from foldlight_passes.data.hand_edits import EditSubject, Named
from foldlight_passes.data.steps import HandEdit

_LONGEST_HELP = 220
_TEXT_LINES = (5, 11)  # the fewest and the most that are shown


class AttributeForm(Form):
    """Sets one attribute of a node, in a field that knows its type and its default."""

    hint = "Type another value. An empty field stands for the default."

    def __init__(self, subject: EditSubject, first: str = "") -> None:
        super().__init__()
        [self._node] = subject.nodes
        self._fields = subject.attributes
        self.attribute = choice("Attribute", (field.name for field in self._fields))
        self.attribute.setCurrentText(first)
        self.value = QComboBox(editable=True)
        self.value.setAccessibleName("Value")
        self.value.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.value.setCompleter(None)  # type: ignore[arg-type]
        self.type = label(muted=True)
        self._help = label(wrap=True, muted=True)
        fields = row(self.attribute, label("="), self.value, self.type)
        fields.setStretchFactor(self.value, 1)
        self.setLayout(column(fields, self._help, spacing=4))
        self.setFocusProxy(self.value)
        self.attribute.currentIndexChanged.connect(self._start_over)
        self.value.editTextChanged.connect(self.changed)
        self._start_over()

    def _start_over(self) -> None:
        field = self._fields[self.attribute.currentIndex()]
        self.value.clear()
        self.value.addItems(list(field.choices))
        self.value.setEditText(field.text)
        line = self.value.lineEdit()
        assert line is not None
        line.setPlaceholderText(field.default)
        line.selectAll()
        self.type.setText(f"{field.type}, default {field.default}" if field.default else field.type)
        self._help.setText(textwrap.shorten(field.help, _LONGEST_HELP, placeholder=" …"))
        self._help.setToolTip(tooltip(field.help))
        self._help.setVisible(bool(field.help))

    def steps(self) -> list[HandEdit]:
        field = self._fields[self.attribute.currentIndex()]
        text = self.value.currentText().strip()
        if text == field.text:
            return []
        return [kinds.SET.of(f"{self._node.reference}:{field.name}={text}")]


class ConstantForm(Form):
    """Gives a constant other data, which is typed or comes from a .npy file."""

    hint = "Type the elements, or one number for all of them, or choose a .npy file."

    def __init__(self, subject: EditSubject, save: Callable[[Named], None]) -> None:
        super().__init__()
        self._fields = subject.constants
        self.constant = choice("Constant", (described(field.constant) for field in self._fields))
        self.value = QLineEdit()
        self.value.setAccessibleName("Data")
        self.value.setMaxLength(2**20)
        choose = button("From .npy…", self.choose_file)
        write = button("Save as .npy…", lambda: save(self._field.constant))
        self.setLayout(row(self.constant, label("="), self.value, choose, write))
        self.setFocusProxy(self.value)
        self.constant.currentIndexChanged.connect(self._start_over)
        self.value.textChanged.connect(self.changed)
        self._start_over()

    @property
    def _field(self) -> kinds.ConstantField:
        return self._fields[self.constant.currentIndex()]

    def _start_over(self) -> None:
        self.value.setText(self._field.text)
        self.value.selectAll()

    def choose_file(self) -> None:
        path = dialogs.file_to_open(self, "Data of the constant", "NumPy array (*.npy)")
        if path:
            self.value.setText(str(path))

    def steps(self) -> list[HandEdit]:
        text = self.value.text().strip()
        if text in ("", self._field.text):
            return []
        return [kinds.CONSTANT.of(f"{self._field.constant.reference}={text}")]


class TextForm(Form):
    """The selected nodes as ONNX text."""

    hint = "Change, add or remove statements. Any value of the model can be read by its name."

    def __init__(self, subject: EditSubject, text: str, session: Session) -> None:
        super().__init__()
        self._nodes = [node.reference for node in subject.nodes]
        self._original = text
        self.editor = CodeEditor(session)
        self.editor.setPlainText(text)
        self.editor.setFrameShape(CodeEditor.Shape.StyledPanel)
        fewest, most = _TEXT_LINES
        lines = min(max(self.editor.blockCount() + 2, fewest), most)
        self.editor.setFixedHeight(self.editor.fontMetrics().lineSpacing() * lines + 10)
        self.setLayout(column(self.editor))
        self.setFocusProxy(self.editor)
        self.editor.textChanged.connect(self.changed)

    def steps(self) -> list[HandEdit]:
        text = self.editor.toPlainText()
        return [] if text == self._original else [kinds.REPLACE.of(text, *self._nodes)]
