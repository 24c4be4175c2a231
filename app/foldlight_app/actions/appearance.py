"""How things are shown, and help."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QGuiApplication, QShortcut
from PySide6.QtWidgets import QApplication

from foldlight_app.actions.registry import a_sound_model, always, command
from foldlight_app.widgets import dialogs, style
from foldlight_app.widgets.palette import Palette

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow

_PRESENTING_SCALE = 1.7


class Appearance:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._session, self._preferences = window, window.session, window.preferences
        self.presenting = False
        self._arrows = [
            QShortcut(key, window, partial(self._turn, way))
            for key, way in ((Qt.Key.Key_Left, -1), (Qt.Key.Key_Right, 1))
        ]
        for arrow in self._arrows:
            arrow.setEnabled(False)
        QGuiApplication.styleHints().colorSchemeChanged.connect(window.follow_system_theme)

    def restyle(self) -> None:
        window, chosen = self._window, self._preferences.theme
        self._session.theme = style.system_theme() if chosen == "system" else chosen
        style.apply_theme(self._session.theme, window)
        window.stage.canvas.animated = self._preferences.animate
        window.stage.minimap.setVisible(self._preferences.minimap and not self.presenting)
        window.commands.restyle()
        self._session.restyled.emit()

    def _prefer(self, name: str, value: object) -> None:
        setattr(self._preferences, name, value)
        self.restyle()

    @command(
        "-View",
        "&Hide Shape Arithmetic",
        "Ctrl+Shift+H",
        checked=lambda self: self._session.display.hide_sizes,
    )
    def hide_sizes(self) -> None:
        """Leave out the nodes that only compute sizes"""
        self._session.set_display(hide_sizes=not self._session.display.hide_sizes)

    @command("View", "Show &Names", "Ctrl+U", checked=lambda self: self._session.display.names)
    def show_names(self) -> None:
        self._session.set_display(names=not self._session.display.names)

    @command("View", "Show All &Attributes", checked=lambda self: self._session.display.attributes)
    def show_attributes(self) -> None:
        self._session.set_display(attributes=not self._session.display.attributes)

    @command(
        "View",
        "Edit as &Text",
        "Ctrl+T",
        needs=lambda s: s.source and s.source.text,
        checked=lambda self: not self._window.scratchpad.isHidden(),
    )
    def edit_text(self) -> None:
        """For examples, lessons and .onnxtxt files"""
        self._window.scratchpad.setVisible(self._window.scratchpad.isHidden())
        self._window.make_room()

    @command(
        "View",
        "Colour by &Verdict",
        needs=a_sound_model,
        checked=lambda self: self._window.docks.blockers.by_verdict.isChecked(),
    )
    def colour_by_verdict(self) -> None:
        """Mark every node by why it does or does not fold"""
        self._window.docks.blockers.by_verdict.toggle()

    @command("-View", "Minimap", needs=always, checked=lambda self: self._preferences.minimap)
    def minimap(self) -> None:
        self._prefer("minimap", not self._preferences.minimap)

    @command("View", "Animate Steps", needs=always, checked=lambda self: self._preferences.animate)
    def animate(self) -> None:
        self._prefer("animate", not self._preferences.animate)

    @command(
        "View/Theme",
        "Follow the System",
        needs=always,
        checked=lambda self: self._preferences.theme == "system",
    )
    def system_theme(self) -> None:
        self._prefer("theme", "system")

    @command(
        "View/Theme", "Light", needs=always, checked=lambda self: self._preferences.theme == "light"
    )
    def light_theme(self) -> None:
        self._prefer("theme", "light")

    @command(
        "View/Theme", "Dark", needs=always, checked=lambda self: self._preferences.theme == "dark"
    )
    def dark_theme(self) -> None:
        self._prefer("theme", "dark")

    @command("View", "&Presentation", "Shift+F5", checked=lambda self: self.presenting)
    def present(self) -> None:
        """Large type and no panels. Left and Right turn pages, or step; Escape ends it"""
        window, self.presenting = self._window, not self.presenting
        scale = _PRESENTING_SCALE if self.presenting else 1
        for bar in (window.menuBar(), window.toolbar, window.stage.minimap):
            bar.setVisible(
                not self.presenting
                and (bar is not window.stage.minimap or self._preferences.minimap)
            )
        (window.docks.put_away if self.presenting else window.docks.bring_back)()
        font = QFont(QApplication.font())
        font.setPointSizeF(font.pointSizeF() * scale)
        for page in (window.lesson.page, window.stage.caption):
            page.setFont(font)
        window.lesson.setMinimumWidth(int(300 * scale))
        window.stage.fit_caption()
        window.stage.canvas.magnify(scale)
        for arrow in self._arrows:
            arrow.setEnabled(self.presenting)

    def _turn(self, way: int) -> None:
        window = self._window
        if window.lesson.isVisible():
            window.lesson.turn(way)
        else:
            window.commands[
                "rewind"
                if way < 0
                else "advance"
                if window.commands["advance"].isEnabled()
                else "step"
            ].trigger()

    @command("Help", "&Commands…", "Ctrl+K", "Ctrl+Shift+P", needs=always)
    def palette(self) -> None:
        """Find any command, with its shortcut"""
        Palette(self._window, self._window.commands.listed()).open()

    @command("Help", "Show the &Log File", needs=always)
    def show_log(self) -> None:
        """Errors and crashes, for a bug report"""
        dialogs.log_file(self._window)

    @command("Help", "&About", needs=always)
    def about(self) -> None:
        self._session.notify(dialogs.versions())
