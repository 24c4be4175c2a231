"""The Help menu."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.registry import Commands, Menu, command
from foldlight_app.state.session import Session
from foldlight_app.widgets import diagnostics
from foldlight_app.widgets.palette import Palette


class Help:
    """The commands that tell about Foldlight itself."""

    def __init__(self, parent: QWidget, session: Session, commands: Commands) -> None:
        self._parent = parent
        self._session = session
        self._commands = commands

    @command(Menu.HELP, "&Commands…", "Ctrl+K", "Ctrl+Shift+P", needs=nothing)
    def palette(self) -> None:
        """Find any command, and see its shortcut"""
        Palette(self._parent, self._commands.entries()).open()

    @command(Menu.HELP, "Show the &Log File", needs=nothing)
    def show_log(self) -> None:
        """Show the errors and crashes, for a bug report"""
        diagnostics.show_log(self._parent)

    @command(Menu.HELP, "&About", needs=nothing)
    def about(self) -> None:
        self._session.notify(diagnostics.versions())
