"""The theme, for the widgets around the graph."""

from __future__ import annotations

import tomllib
from enum import StrEnum
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication, QWidget

from foldlight_app.state.notices import Tone
from foldlight_app.state.settings import ThemeChoice
from foldlight_resources import ROOT
from foldlight_viewer.paint.theme import Theme, theme

_Role = QPalette.ColorRole
# Each colour of a theme, and the parts of Qt's palette that take it.
_PALETTE = {
    "window": (_Role.Window, _Role.Button, _Role.AlternateBase),
    "base": (_Role.Base, _Role.ToolTipBase, _Role.Light),
    "text": (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText),
    "muted": (_Role.PlaceholderText,),
    "border": (_Role.Mid, _Role.Dark, _Role.Midlight),
    "accent": (_Role.Highlight, _Role.Link, _Role.Accent),
    "on_accent": (_Role.HighlightedText,),
}
_SHEET = """
QToolBar {{ border: 0; border-bottom: 1px solid {border}; padding: 3px; spacing: 2px }}
QMainWindow::separator, QSplitter::handle {{ background: {border}; width: 1px; height: 1px }}
QTabWidget::pane {{ border: 0; border-top: 1px solid {border} }}
QTabBar::tab {{ padding: 5px 7px; color: {muted}; border-bottom: 2px solid transparent }}
QTabBar::tab:selected {{ color: {text}; border-bottom-color: {accent} }}
QHeaderView::section {{ background: {base}; color: {muted}; border: 0; padding: 3px 4px }}
QTableWidget {{ gridline-color: {border} }}
QTreeView::item {{ padding: 2px 0 }}
QTreeView::indicator:unchecked, QCheckBox::indicator:unchecked {{
    border: 1px solid {muted}; width: 12px; height: 12px
}}
QRadioButton::indicator {{
    border: 1px solid {muted}; border-radius: 6px; width: 11px; height: 11px
}}
QRadioButton::indicator:checked {{ border-color: {accent}; background: {accent} }}
QLineEdit {{ border: 1px solid {border}; border-radius: 2px; padding: 2px }}
QLineEdit:focus {{ border-color: {accent} }}
QLabel[muted="true"] {{ color: {muted} }}
#banner {{ background: {base}; border-bottom: 1px solid {border} }}
#caption {{ border-top: 1px solid {border} }}
"""


class Icon(StrEnum):
    """The icon of a command. Its drawing is in the resources, in icons/actions.toml."""

    OPEN = "open"
    SAVE = "save"
    UNDO = "undo"
    REDO = "redo"
    STEP = "step"
    PASS = "pass"
    ALL = "all"
    RUN = "run"
    FIND = "find"
    FIT = "fit"
    OVERVIEW = "overview"
    BACK = "back"
    FORWARD = "forward"
    UP = "up"


def theme_for(choice: ThemeChoice) -> Theme:
    if choice is ThemeChoice.SYSTEM:
        is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        choice = ThemeChoice.DARK if is_dark else ThemeChoice.LIGHT
    return theme(choice.value)


def apply_theme(colours: Theme, window: QWidget) -> None:
    """Set the application's palette and the window's style sheet."""
    palette = QPalette(colours["window"])
    for name, roles in _PALETTE.items():
        for role in roles:
            palette.setColor(role, colours[name])
    for role in _PALETTE["text"]:
        palette.setColor(QPalette.ColorGroup.Disabled, role, colours.tint("muted", 0.6))
    QApplication.setPalette(palette)
    window.setStyleSheet(_SHEET.format_map({name: colours[name].name() for name in _PALETTE}))


def set_tone(widget: QWidget, tone: Tone, colours: Theme) -> None:
    """Colour the text of a label."""
    widget.setStyleSheet(f"color: {colours[tone].name()}")


@cache
def draw_icon(icon: Icon, colour: str) -> QIcon:
    """Draw an icon in a colour such as #1f2328, for screens of each density."""
    strokes = tomllib.loads((ROOT / "icons" / "actions.toml").read_text(encoding="utf-8"))
    pen = (
        f'fill="none" stroke="{colour}" stroke-width="1.6" '
        'stroke-linecap="round" stroke-linejoin="round"'
    )
    svg = f'<svg viewBox="0 0 20 20"><path {pen} d="{strokes[icon]}"/></svg>'
    renderer = QSvgRenderer(svg.encode())
    result = QIcon()
    for size in (18, 36, 54):
        picture = QPixmap(size, size)
        picture.fill(Qt.GlobalColor.transparent)
        with QPainter(picture) as painter:
            renderer.render(painter)
        result.addPixmap(picture)
    return result


def application_icon() -> QIcon:
    return QIcon(str(ROOT / "icons" / "foldlight.svg"))


def magnify(widget: QWidget, scale: float) -> None:
    """Enlarge the type of a widget and of all that it holds. A scale of 1 undoes that."""
    size = QApplication.font().pointSizeF() * scale
    widget.setStyleSheet(f"* {{ font-size: {size:.1f}pt }}" if scale != 1 else "")
