"""A command is declared once, on its method, and gives a menu entry, a shortcut and its help."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from foldlight_app.state.session import Session
from foldlight_app.widgets.style import icon

F = TypeVar("F", bound=Callable[..., Any])
Keys = QKeySequence.StandardKey
Condition = Callable[[Session], object]
MENUS = ("&File", "&Edit", "&Passes", "&View", "&Go", "&Run", "&Help")


def always(_: Session) -> bool:
    return True


def a_model(session: Session) -> bool:
    return session.source is not None


def a_sound_model(session: Session) -> bool:
    return session.source is not None and session.status.editable


def a_node(session: Session) -> bool:
    return bool(session.nodes)


def a_step(session: Session) -> bool:
    return session.status.position > 0


class Command(NamedTuple):
    menu: str  # such as "View/Theme"; a leading "-" starts a new section
    text: str
    keys: tuple[str | Keys, ...]
    needs: Condition
    icon: str
    checked: Callable[[Any], object] | None


_declared: dict[Callable[..., Any], Command] = {}


def command(
    menu: str,
    text: str,
    *keys: str | Keys,
    needs: Condition = a_model,
    icon: str = "",
    checked: Callable[[Any], object] | None = None,
) -> Callable[[F], F]:
    """The method's docstring is its help. `checked` gets the method's object."""

    def declare(method: F) -> F:
        _declared[method] = Command(menu, text, keys, needs, icon, checked)
        return method

    return declare


class Commands:
    def __init__(self, window: QMainWindow, session: Session) -> None:
        self._window, self._session = window, session
        self._menus = {title.replace("&", ""): window.menuBar().addMenu(title) for title in MENUS}
        self._entries: dict[str, tuple[QAction, Command, object]] = {}
        for signal in (
            session.selected,
            session.settled,
            session.display_changed,
            session.highlighted,
            session.measured,
            session.restyled,
        ):
            signal.connect(self.refresh)

    def menu(self, path: str) -> QMenu:
        parent, _, title = path.rpartition("/")
        if path not in self._menus:
            self._menus[path] = self.menu(parent).addMenu(title)
        return self._menus[path]

    def collect(self, *owners: object) -> None:
        for owner in owners:
            for name, method in vars(type(owner)).items():
                if inspect.isfunction(method) and method in _declared:
                    self.add(name, _declared[method], getattr(owner, name), owner)

    def add(
        self, name: str, declared: Command, run: Callable[[], object], owner: object = None
    ) -> None:
        assert name not in self._entries, name
        action = QAction(declared.text, self._window, checkable=declared.checked is not None)
        bindings = (
            QKeySequence.keyBindings(k) if isinstance(k, Keys) else [QKeySequence(k)]
            for k in declared.keys
        )
        action.setShortcuts(
            list({key.toString(): key for keys in bindings for key in keys}.values())
        )
        action.setShortcutContext(Qt.ShortcutContext.WindowShortcut)
        action.setIconVisibleInMenu(False)
        shortcut, text = (
            action.shortcut().toString(QKeySequence.SequenceFormat.NativeText),
            inspect.getdoc(run) if owner else "",
        )
        action.setStatusTip(text or "")
        action.setToolTip(f"{text or action.iconText()}{f' ({shortcut})' if shortcut else ''}")
        action.triggered.connect(lambda: run())
        action.triggered.connect(self.refresh)
        path = declared.menu.lstrip("-")
        if declared.menu.startswith("-"):
            self.menu(path.partition("/")[0]).addSeparator()
        self.menu(path).addAction(action)
        self._window.addAction(action)  # its shortcut then works without the menu bar too
        self._entries[name] = action, declared, owner

    def __getitem__(self, name: str) -> QAction:
        return self._entries[name][0]

    def listed(self) -> list[tuple[str, QAction]]:
        """Each with the path to it in the menus."""
        return [
            (
                " › ".join([*declared.menu.lstrip("-").split("/"), declared.text.replace("&", "")]),
                action,
            )
            for action, declared, _ in self._entries.values()
        ]

    def refresh(self) -> None:
        for action, declared, owner in self._entries.values():
            action.setEnabled(bool(declared.needs(self._session)))
            if declared.checked:
                action.setChecked(bool(declared.checked(owner)))

    def restyle(self) -> None:
        for action, declared, _ in self._entries.values():
            if declared.icon:
                action.setIcon(icon(declared.icon, self._session.theme))
