"""What the graph shows, and how the window looks."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtCore import QObject
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from foldlight_app.actions.conditions import a_valid_model, model_text, nothing
from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.blockers import BlockersPanel
from foldlight_app.panels.graph_page import GraphPage
from foldlight_app.panels.scratchpad import Scratchpad
from foldlight_app.state.session import Session
from foldlight_app.state.settings import Settings, ThemeChoice
from foldlight_app.widgets import style


class Appearance(QObject):
    """The entries of the View menu that have a tick.

    It is a child of the window, so that it stops following the system's theme when that closes.
    """

    def __init__(
        self,
        window: QWidget,
        session: Session,
        *,
        settings: Settings,
        graph: GraphPage,
        scratchpad: Scratchpad,
        blockers: BlockersPanel,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._session = session
        self._settings = settings
        self._graph = graph
        self._scratchpad = scratchpad
        self._blockers = blockers
        QGuiApplication.styleHints().colorSchemeChanged.connect(self.apply_settings)

    def apply_settings(self) -> None:
        colours = style.theme_for(self._settings.theme)
        style.apply_theme(colours, self._window)
        self._graph.canvas.animated = self._settings.animate
        self._graph.show_minimap(self._settings.minimap)
        self._session.set_theme(colours)

    # What the graph shows

    def _hides_sizes(self) -> bool:
        return self._session.display.hide_sizes

    @command(
        Menu.VIEW,
        "&Hide Shape Arithmetic",
        "Ctrl+Shift+H",
        checked=_hides_sizes,
        starts_section=True,
    )
    def hide_sizes(self) -> None:
        """Leave out the nodes that only compute shapes"""
        display = self._session.display
        self._session.set_display(replace(display, hide_sizes=not display.hide_sizes))

    def _shows_names(self) -> bool:
        return self._session.display.names

    @command(Menu.VIEW, "Show &Names", "Ctrl+U", checked=_shows_names)
    def show_names(self) -> None:
        display = self._session.display
        self._session.set_display(replace(display, names=not display.names))

    def _shows_attributes(self) -> bool:
        return self._session.display.attributes

    @command(Menu.VIEW, "Show All &Attributes", checked=_shows_attributes)
    def show_attributes(self) -> None:
        display = self._session.display
        self._session.set_display(replace(display, attributes=not display.attributes))

    def _shows_text(self) -> bool:
        return not self._scratchpad.isHidden()

    @command(Menu.VIEW, "Edit as &Text", "Ctrl+T", needs=model_text, checked=_shows_text)
    def edit_text(self) -> None:
        """Edit the text of an example, a lesson or an .onnxtxt file"""
        self._scratchpad.toggle()

    def _shows_foldability(self) -> bool:
        return self._blockers.by_foldability.isChecked()

    @command(Menu.VIEW, "Colour by Fol&dability", needs=a_valid_model, checked=_shows_foldability)
    def colour_by_foldability(self) -> None:
        """Mark every node by why it does or does not fold"""
        self._blockers.by_foldability.toggle()

    # The settings

    def _has_minimap(self) -> bool:
        return self._settings.minimap

    @command(Menu.VIEW, "Minimap", needs=nothing, checked=_has_minimap, starts_section=True)
    def minimap(self) -> None:
        self._settings.minimap = not self._settings.minimap
        self.apply_settings()

    def _animates(self) -> bool:
        return self._settings.animate

    @command(Menu.VIEW, "Animate Steps", needs=nothing, checked=_animates)
    def animate(self) -> None:
        self._settings.animate = not self._settings.animate
        self.apply_settings()

    def _choose_theme(self, choice: ThemeChoice) -> None:
        self._settings.theme = choice
        self.apply_settings()

    def _follows_system(self) -> bool:
        return self._settings.theme is ThemeChoice.SYSTEM

    @command(Menu.THEME, "Follow the System", needs=nothing, checked=_follows_system)
    def system_theme(self) -> None:
        self._choose_theme(ThemeChoice.SYSTEM)

    def _is_light(self) -> bool:
        return self._settings.theme is ThemeChoice.LIGHT

    @command(Menu.THEME, "Light", needs=nothing, checked=_is_light)
    def light_theme(self) -> None:
        self._choose_theme(ThemeChoice.LIGHT)

    def _is_dark(self) -> bool:
        return self._settings.theme is ThemeChoice.DARK

    @command(Menu.THEME, "Dark", needs=nothing, checked=_is_dark)
    def dark_theme(self) -> None:
        self._choose_theme(ThemeChoice.DARK)
