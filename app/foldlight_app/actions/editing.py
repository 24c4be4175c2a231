"""The Model menu: each command opens the form of one hand edit."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from PySide6.QtGui import QGuiApplication

from foldlight_app.actions.conditions import a_model, a_model_file, a_step, a_valid_model
from foldlight_app.actions.registry import Menu, command
from foldlight_app.actions.save_paths import SavePaths
from foldlight_app.panels.editing.bar import EditBar
from foldlight_app.panels.editing.data_forms import AttributeForm, ConstantForm, TextForm
from foldlight_app.panels.editing.form import Form, selected_keys
from foldlight_app.panels.editing.graph_forms import ChoiceForm, ConnectForm, CutForm, RenameForm
from foldlight_app.panels.editing.model_forms import MetadataForm, OpenDimForm, OpsetForm
from foldlight_app.panels.editing.precision_form import PrecisionForm
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.dialogs import FileType
from foldlight_passes.data import hand_edits as kinds
from foldlight_passes.data.hand_edits import EditSubject, Named
from foldlight_passes.formats.history_file import SUFFIX


def _own_model(session: Session) -> bool:
    """An edit may repair a model, so that need not be valid."""
    return a_model(session) and not session.status.is_in_trace


def _anything(session: Session) -> bool:
    return _own_model(session) and bool(session.selection or session.module)


def _nodes(session: Session) -> bool:
    return _own_model(session) and bool(session.module or session.selected_nodes)


def _one_node(session: Session) -> bool:
    return _own_model(session) and len(session.selected_nodes) == 1


def _a_reader(session: Session) -> bool:
    return _one_node(session) and bool(session.selected_nodes[0].inputs)


def _a_constant(session: Session) -> bool:
    """A node that reads a constant, or that constant itself."""
    if not _own_model(session) or len(session.selection) != 1:
        return False
    if _one_node(session):
        return any(port.constant for port in session.selected_nodes[0].inputs)
    ports = (port for node in session.view.nodes.values() for port in node.inputs)
    return any(port.constant and port.value == session.selection[0] for port in ports)


def _steps_of_a_file(session: Session) -> bool:
    return a_model_file(session) and a_step(session)


class Editing:
    """The commands that change the model by hand."""

    def __init__(self, session: Session, bar: EditBar, paths: SavePaths) -> None:
        self._session = session
        self._bar = bar
        self._paths = paths

    def _with_subject(self, then: Callable[[EditSubject], object]) -> None:
        keys = selected_keys(self._session)
        self._session.engine.command(
            "Reading", lambda api: api.editor.subject(keys=keys), then=then
        )

    def _begin(self, title: str, make: Callable[[EditSubject], Form | str]) -> None:
        """`make` gives the form, or a sentence on why there is none. `{}` is the selection."""

        def show(subject: EditSubject) -> None:
            form = make(subject)
            if isinstance(form, str):
                self._session.set_caption(form)
            else:
                self._bar.begin(title.replace("{}", self._in_words(subject)), form)

        self._with_subject(show)

    def _in_words(self, subject: EditSubject) -> str:
        module = self._session.module
        if module and len(module.paths) == 1:
            return module.paths[0][-1]
        if len(subject.nodes) == 1:
            return f"{subject.nodes[0].detail} {subject.nodes[0].label}".strip()
        if subject.nodes:
            return f"the {len(subject.nodes):,} selected nodes"
        return subject.values[0].label if len(subject.values) == 1 else "the selection"

    # Inputs and outputs

    @command(Menu.MODEL, "Make It an &Output…", needs=_anything)
    def add_output(self) -> None:
        """Let the model return the selected value, or the result of the selected node, too"""
        self._begin(
            "Add an output", lambda it: ChoiceForm(kinds.ADD_OUTPUT, it.values or it.leaving)
        )

    @command(Menu.MODEL, "Drop an Output…", needs=_own_model)
    def drop_output(self) -> None:
        def make(subject: EditSubject) -> Form:
            chosen = [each for each in subject.outputs if each in subject.values + subject.leaving]
            return ChoiceForm(kinds.DROP_OUTPUT, chosen or subject.outputs, bool(chosen))

        self._begin("Drop an output", make)

    @command(Menu.MODEL, "&Start the Model Here…", needs=_anything)
    def start_here(self) -> None:
        """Make the selected value, or what the selection reads, an input"""
        self._begin(
            "Start the model at {}", lambda it: ChoiceForm(kinds.START_AT, it.values or it.entering)
        )

    @command(Menu.MODEL, "&End the Model Here…", needs=_anything)
    def end_here(self) -> None:
        """Make the selected value, or what the selection computes, the only output"""
        self._begin(
            "End the model at {}", lambda it: ChoiceForm(kinds.END_AT, it.values or it.leaving)
        )

    @command(Menu.MODEL, "&Keep Only the Selection…", needs=_nodes)
    def keep_selection(self) -> None:
        self._begin("Keep only {}", CutForm)

    # Nodes

    @command(Menu.MODEL, "&Rename…", "F2", needs=_own_model, starts_section=True)
    def rename(self) -> None:
        """Rename the selected node or value, or else an input, an output or a symbol"""
        self._begin("Rename", RenameForm)

    @command(Menu.MODEL, "Edit an &Attribute…", needs=_one_node)
    def edit_attribute(self, first: str = "") -> None:
        def make(subject: EditSubject) -> Form | str:
            if not subject.attributes:
                return f"{self._in_words(subject)} has no attribute that can be typed."
            return AttributeForm(subject, first)

        self._begin("Edit an attribute of {}", make)

    @command(Menu.MODEL, "Re&connect an Input…", needs=_a_reader)
    def reconnect(self) -> None:
        self._begin("Reconnect {}", lambda subject: ConnectForm(subject, self._session))

    @command(Menu.MODEL, "Replace or Save a Constant…", needs=_a_constant)
    def edit_constant(self) -> None:
        """Type other data, load it from .npy, or save it as .npy"""
        self._begin("Replace a constant", lambda it: ConstantForm(it, self._save_constant))

    def _save_constant(self, constant: Named) -> None:
        path = self._paths.ask("Save the constant", ".npy", [FileType("NumPy array", ".npy")])
        if path:
            self._session.engine.command(
                "Saving",
                lambda api: api.editor.save_constant(name=constant.reference, path=path),
                then=lambda remarks: self._session.notify_done(f"Saved {path}.", remarks),
                failed=self._paths.report_failure,
            )

    @command(Menu.MODEL, "Edit the Selection as &Text…", "Ctrl+Shift+T", needs=_nodes)
    def edit_as_text(self) -> None:
        """Edit the selected nodes as ONNX text. Any other change is possible in this way"""

        def fetch(subject: EditSubject) -> None:
            title = f"Edit {self._in_words(subject)} as text"
            self._session.engine.command(
                "Reading",
                lambda api: api.editor.text_of(nodes=[node.reference for node in subject.nodes]),
                then=lambda text: self._bar.begin(title, TextForm(subject, text, self._session)),
            )

        self._with_subject(fetch)

    @command(Menu.MODEL, "&Bypass…", needs=_nodes)
    def bypass(self) -> None:
        """Remove the selected nodes, and let their readers read their inputs"""
        self._begin("Bypass {}", lambda subject: ChoiceForm(kinds.BYPASS, subject.nodes))

    @command(Menu.MODEL, "&Delete…", "Del", needs=_nodes)
    def delete(self) -> None:
        """Remove the selected nodes, with all nodes and outputs that depend on them"""
        self._begin("Delete {}", lambda subject: ChoiceForm(kinds.DELETE, subject.nodes))

    # The whole model

    @command(Menu.MODEL, "Open a Dimension…", needs=a_valid_model, starts_section=True)
    def open_dimension(self) -> None:
        """Let a fixed dimension, such as the batch, have any length"""

        def make(subject: EditSubject) -> Form | str:
            return OpenDimForm(subject) if subject.fixed_lengths else "No input has a fixed length."

        self._begin("Open a dimension", make)

    @command(Menu.MODEL, "Raise the Opset…", needs=a_valid_model)
    def raise_opset(self) -> None:
        self._begin("Raise the opset", OpsetForm)

    @command(Menu.MODEL, "&Lower the Precision…", needs=a_valid_model)
    def lower_precision(self) -> None:
        """Convert to float16, or quantize to int8"""
        self._bar.begin("Lower the precision", PrecisionForm(self._session, by_node=False))

    @command(Menu.MODEL, "Which Node Breaks in float16?", needs=a_valid_model)
    def find_fragile_nodes(self) -> None:
        """Colour the graph by the error that each node would add"""
        self._bar.begin("Lower the precision", PrecisionForm(self._session, by_node=True))

    @command(Menu.MODEL, "Edit the &Metadata…", needs=_own_model)
    def edit_metadata(self) -> None:
        self._begin("Edit the metadata", MetadataForm)

    @command(Menu.EDIT, "Copy the History as a Command Line", needs=_steps_of_a_file)
    def copy_command_line(self) -> None:
        """Copy the commands that make the same model"""
        self._session.engine.command(
            "Copying", lambda api: api.editor.command_line(), then=self._copy
        )

    def _copy(self, line: str | None) -> None:
        model = self._session.model_path
        assert model is not None
        if line:
            self._session.notify("Copied the command line.")
        else:
            history = model.with_suffix(SUFFIX)
            result = f"{model.stem}.edited.onnx"
            line = shlex.join(
                ["foldlight", "optimize", str(model), "-o", result, "--replay", str(history)]
            )
            self._session.notify(
                "No flag stands for some of these steps, such as single rewrites. The command that "
                f"was copied replays them, once you have saved the history as {history}.",
                Tone.WARNING,
            )
        QGuiApplication.clipboard().setText(line)
