"""A command is declared once, on its method. That gives its menu entry, shortcut and help.

"Command" here is anything in a menu. Those that change the model send a command to the engine.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any, NamedTuple, TypeVar

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from foldlight_app.actions.conditions import Condition, a_model, nothing
from foldlight_app.state.notices import Action
from foldlight_app.state.session import Session
from foldlight_app.widgets.palette import MenuEntry, shortcut_text
from foldlight_app.widgets.style import Icon, draw_icon

Keys = QKeySequence.StandardKey
Method = Callable[[Any], object]  # of a class, not yet bound to an object
M = TypeVar("M", bound=Method)


class Menu(Enum):
    """A menu, as the titles that lead to it. Those of the menu bar are in its order."""

    FILE = ("&File",)
    EDIT = ("&Edit",)
    MODEL = ("&Model",)
    PASSES = ("&Passes",)
    VIEW = ("&View",)
    GO = ("&Go",)
    RUN = ("&Run",)
    HELP = ("&Help",)
    COLOURING = (*VIEW, "Colour by Cost")
    THEME = (*VIEW, "Theme")
    PANELS = (*VIEW, "Panels")
    EXAMPLES = (*HELP, "Examples")
    LESSONS = (*HELP, "Lessons")

    @property
    def parent(self) -> Menu | None:
        return Menu(self.value[:-1]) if len(self.value) > 1 else None

    @property
    def title(self) -> str:
        return str(self.value[-1])


@dataclass(frozen=True)
class Command:
    """How a command looks in the menus. `command` describes the fields."""

    menu: Menu
    text: str
    keys: Sequence[str | Keys] = ()
    needs: Condition = a_model
    help: str = ""
    icon: Icon | None = None
    checked: Callable[[Any], bool] | None = None
    starts_section: bool = False


_declared: dict[Method, Command] = {}


def command(
    menu: Menu,
    text: str,
    *keys: str | Keys,
    needs: Condition = a_model,
    icon: Icon | None = None,
    checked: Callable[[Any], bool] | None = None,
    starts_section: bool = False,
) -> Callable[[M], M]:
    """Make a method a command. Its docstring is the help that the user sees.

    `checked` makes it one with a tick, and is another method of the same class. `starts_section`
    puts a line above it in the menu.
    """

    def declare(method: M) -> M:
        _declared[method] = Command(
            menu=menu,
            text=text,
            keys=keys,
            needs=needs,
            help=inspect.getdoc(method) or "",
            icon=icon,
            checked=checked,
            starts_section=starts_section,
        )
        return method

    return declare


class _Installed(NamedTuple):
    """A command that is in a menu."""

    action: QAction
    command: Command
    owner: object  # whose method it is


class Commands:
    """The menus of a window, which owns this. It keeps their entries enabled and ticked."""

    def __init__(self, window: QMainWindow, session: Session) -> None:
        self._window = window
        self._session = session
        self._installed: list[_Installed] = []
        self._stand_ins: Mapping[Method, Action] | None = None  # see `cover_model`
        self.actions: dict[Method, QAction] = {}  # such as actions[Stepping.undo]
        self._menus = {
            menu: window.menuBar().addMenu(menu.title) for menu in Menu if menu.parent is None
        }
        session.selected.connect(self._refresh)
        session.settled.connect(self._refresh)
        session.display_changed.connect(self._refresh)
        session.highlighted.connect(self._refresh)
        session.runs_changed.connect(self._refresh)
        session.costing.changed.connect(self._refresh)
        session.restyled.connect(self._restyle)

    def menu(self, menu: Menu) -> QMenu:
        """A submenu is made, at the end of its parent, when it is first asked for."""
        if menu not in self._menus:
            assert menu.parent is not None
            self._menus[menu] = self.menu(menu.parent).addMenu(menu.title)
        return self._menus[menu]

    def collect(self, *owners: object) -> None:
        """Add the commands that these objects declare, in the order of their methods."""
        for owner in owners:
            for method in vars(type(owner)).values():
                if inspect.isfunction(method) and method in _declared:
                    run = partial(self._run, method, owner)
                    self.actions[method] = self.add(_declared[method], run, owner)

    def _run(self, method: Method, owner: object) -> None:
        if self._stand_ins and method in self._stand_ins:
            self._stand_ins[method]()
        else:
            method(owner)

    def cover_model(self, stand_ins: Mapping[Method, Action] | None) -> None:
        """Grey out every command that needs the model, while another page hides it.

        Those in `stand_ins` stay, and do that page's work instead. None ends this.
        """
        self._stand_ins = stand_ins
        self._refresh()

    def add(self, declared: Command, run: Action, owner: object = None) -> QAction:
        """Add one command. Call this directly for entries that are made from a list."""
        action = QAction(declared.text, self._window, checkable=declared.checked is not None)
        action.setShortcuts(_key_sequences(declared.keys))
        action.setIconVisibleInMenu(False)
        action.setStatusTip(declared.help)
        tip = declared.help or action.iconText()
        if action.shortcuts():
            tip += f" ({shortcut_text(action)})"
        action.setToolTip(tip)
        action.triggered.connect(lambda: run())
        action.triggered.connect(self._refresh)
        menu = self.menu(declared.menu)
        if declared.starts_section:
            menu.addSeparator()
        menu.addAction(action)
        self._window.addAction(action)  # its shortcut then works while the menu bar is hidden
        self._installed.append(_Installed(action, declared, owner))
        return action

    def entries(self) -> list[MenuEntry]:
        """List all commands, each with its path through the menus."""
        entries = []
        for action, declared, _ in self._installed:
            path = " › ".join([*declared.menu.value, declared.text])
            entries.append(MenuEntry(path.replace("&", ""), action))
        return entries

    def _refresh(self) -> None:
        kept = [self.actions[method] for method in self._stand_ins or ()]
        for action, declared, owner in self._installed:
            if self._stand_ins is None:
                action.setEnabled(declared.needs(self._session))
            else:
                action.setEnabled(declared.needs is nothing or action in kept)
            if declared.checked:
                action.setChecked(declared.checked(owner))

    def _restyle(self) -> None:
        for action, declared, _ in self._installed:
            if declared.icon:
                action.setIcon(draw_icon(declared.icon, self._session.theme["text"].name()))
        self._refresh()


def _key_sequences(keys: Sequence[str | Keys]) -> list[QKeySequence]:
    """Expand standard keys, and drop repeats: a sequence that is given twice does not work."""
    sequences: list[QKeySequence] = []
    for key in keys:
        bindings = QKeySequence.keyBindings(key) if isinstance(key, Keys) else [QKeySequence(key)]
        sequences += [binding for binding in bindings if binding not in sequences]
    return sequences
