"""The toolbar, the graph's context menu, and the menus that list files."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QPoint, QSize, Qt
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from foldlight_app.actions.aiming import Aiming
from foldlight_app.actions.collapsing import Collapsing
from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.exporting import Exporting
from foldlight_app.actions.navigation import Navigation
from foldlight_app.actions.opening import Opening
from foldlight_app.actions.registry import Command, Commands, Menu, Method
from foldlight_app.actions.running import Running
from foldlight_app.actions.saving import Saving
from foldlight_app.actions.stepping import Stepping
from foldlight_app.state.recent_files import RecentFiles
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
        Navigation.copy_name,
        Saving.save_selection,
        Exporting.export_picture,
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


def pop_up_graph_menu(parent: QWidget, commands: Commands, at: QPoint) -> None:
    """Show the menu of a right click on the graph, with only the commands that apply."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    for group in _GRAPH_MENU:
        actions = [commands.actions[method] for method in group]
        menu.addActions([action for action in actions if action.isEnabled()])
        menu.addSeparator()
    menu.popup(at)


def add_bundled_files(commands: Commands, opening: Opening) -> None:
    """Fill Help › Examples and Help › Lessons."""
    for menu, folder in ((Menu.EXAMPLES, "examples"), (Menu.LESSONS, "lessons")):
        for path, title, _ in bundled(folder):
            commands.add(Command(menu, title, needs=nothing), partial(opening.open, path))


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
