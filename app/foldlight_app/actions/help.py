"""The Help menu."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import nothing
from foldlight_app.actions.registry import Commands, Menu, command
from foldlight_app.state.session import Session
from foldlight_app.widgets import diagnostics
from foldlight_app.widgets.manual import FIRST_PAGE, GLOSSARY, Manual
from foldlight_app.widgets.palette import Palette


class Help:
    """The commands that tell about Foldlight itself."""

    def __init__(self, parent: QWidget, session: Session, commands: Commands) -> None:
        self._parent = parent
        self._session = session
        self._commands = commands
        self.manual: Manual | None = None  # made when it is first asked for

    def open_manual(self, page: str, heading: str = "") -> None:
        if self.manual is None:
            self.manual = Manual(self._parent, self._session)
        self.manual.go_to(page, heading)

    @command(Menu.HELP, "&Manual", "F1", needs=nothing)
    def show_manual(self) -> None:
        self.open_manual(FIRST_PAGE)

    @command(Menu.HELP, "&Glossary", needs=nothing)
    def show_glossary(self) -> None:
        """Look up a word of the lessons or of the window"""
        self.open_manual(GLOSSARY)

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
