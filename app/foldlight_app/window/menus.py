"""The toolbar, the graph's context menu, and the menus that list files."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from foldlight_app.actions.aiming import Aiming
from foldlight_app.actions.collapsing import Collapsing
from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.editing import Editing
from foldlight_app.actions.exporting import Exporting
from foldlight_app.actions.navigation import Navigation
from foldlight_app.actions.opening import Opening
from foldlight_app.actions.registry import Command, Commands, Menu, Method
from foldlight_app.actions.running import Running
from foldlight_app.actions.saving import Saving
from foldlight_app.actions.stepping import Stepping
from foldlight_app.state.recent_files import RecentFiles
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import without_mnemonic
from foldlight_resources import bundled

# Groups of commands, each with the short text of its button.
_TOOLBAR: list[dict[Method, str]] = [
    {Opening.open_file: "Open", Saving.save_model: "Save"},
    {Stepping.undo: "Undo", Stepping.redo: "Redo"},
    {Stepping.step: "Step", Stepping.run_pass: "Pass", Stepping.optimize: "All"},
    {Navigation.find: "Find", Navigation.fit: "Fit", Collapsing.overview: "Overview"},
    {Running.check: "Run"},
]
_GRAPH_MENU: list[list[Method]] = [
    [
        Navigation.ask_why,
        Navigation.show_data,
        Collapsing.toggle_box,
        Collapsing.list_layers,
        Collapsing.collapse_module,
    ],
    [Aiming.apply_here, Aiming.skip_here, Aiming.run_to_node],
    [Navigation.focus_around, Navigation.focus_above, Navigation.focus_below, Navigation.show_all],
    [
        Stepping.protect,
        Stepping.ungroup,
        Running.measure_group,
        Navigation.copy_name,
        Saving.save_selection,
        Exporting.export_picture,
    ],
]
_EDITS_OF_A_SELECTION: list[list[Method]] = [
    [
        Editing.rename,
        Editing.edit_attribute,
        Editing.reconnect,
        Editing.edit_constant,
        Editing.edit_as_text,
    ],
    [Editing.bypass, Editing.delete],
    [
        Editing.add_output,
        Editing.drop_output,
        Editing.start_here,
        Editing.end_here,
        Editing.keep_selection,
    ],
]
_EDITS_OF_THE_MODEL: list[list[Method]] = [
    [Editing.rename, Editing.drop_output, Editing.edit_metadata],
    [
        Editing.open_dimension,
        Editing.raise_opset,
        Editing.lower_precision,
        Editing.find_fragile_nodes,
    ],
]


def make_toolbar(commands: Commands) -> QToolBar:
    toolbar = QToolBar("Toolbar")
    toolbar.setObjectName("toolbar")  # the saved layout refers to it
    toolbar.setMovable(False)
    toolbar.setIconSize(QSize(18, 18))
    toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    toolbar.toggleViewAction().setVisible(False)
    for group in _TOOLBAR:
        if toolbar.actions():
            toolbar.addSeparator()
        for method, text in group.items():
            commands.actions[method].setIconText(text)
            toolbar.addAction(commands.actions[method])
    return toolbar


def _add_enabled(menu: QMenu, commands: Commands, groups: list[list[Method]]) -> None:
    for group in groups:
        actions = [commands.actions[method] for method in group]
        menu.addActions([action for action in actions if action.isEnabled()])
        menu.addSeparator()


def _edits_for(session: Session) -> list[list[Method]]:
    return _EDITS_OF_A_SELECTION if session.selection or session.module else _EDITS_OF_THE_MODEL


def pop_up_edit_menu(parent: QWidget, commands: Commands, session: Session) -> None:
    """Show the hand edits that apply, at the pointer."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    _add_enabled(menu, commands, _edits_for(session))
    menu.popup(QCursor.pos())


def pop_up_graph_menu(parent: QWidget, commands: Commands, session: Session, at: QPoint) -> None:
    """Show the menu of a right click on the graph, with only the commands that apply."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    _add_enabled(menu, commands, _GRAPH_MENU)
    if not session.status.is_in_trace:
        _add_enabled(menu.addMenu("Edit"), commands, _edits_for(session))
    menu.popup(at)


def add_bundled_files(commands: Commands, opening: Opening) -> None:
    """Fill Help › Examples and Help › Lessons."""
    for path, title, _ in bundled("examples"):
        commands.add(Command(Menu.EXAMPLES, title, needs=nothing), partial(opening.open, path))
    for number, (path, title, _) in enumerate(bundled("lessons"), 1):
        entry = Command(Menu.LESSONS, f"{number}. {title}", needs=nothing)
        commands.add(entry, partial(opening.open, path))


def add_recent_files(commands: Commands, opening: Opening, recent: RecentFiles) -> None:
    """Add File › Open Recent, and keep it up to date."""
    file_menu = commands.menu(Menu.FILE)
    menu = QMenu("Open Recent", file_menu)
    file_menu.insertMenu(commands.actions[Opening.new_scratchpad], menu)

    def fill() -> None:
        menu.clear()
        menu.setEnabled(bool(recent.paths))
        for path in recent.paths:
            menu.addAction(without_mnemonic(str(path)), partial(opening.open, path))

    recent.changed.connect(fill)
    fill()
