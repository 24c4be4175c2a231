"""Short ways to make labels and buttons, and to put widgets in rows and columns."""

from __future__ import annotations

from collections.abc import Iterable

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontDatabase
from PySide6.QtWidgets import (
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from foldlight_app.state.notices import Action
from foldlight_app.widgets.markup import tooltip


class _Stretch:
    """Empty space that takes whatever room is left in a row or column."""


STRETCH = _Stretch()
_Piece = QWidget | QLayout | _Stretch


def row(*pieces: _Piece, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    layout = QHBoxLayout()
    _fill(layout, pieces, margin, spacing)
    return layout


def column(*pieces: _Piece, margin: int = 0, spacing: int = 0) -> QVBoxLayout:
    layout = QVBoxLayout()
    _fill(layout, pieces, margin, spacing)
    return layout


def _fill(layout: QBoxLayout, pieces: Iterable[_Piece], margin: int, spacing: int) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for piece in pieces:
        if isinstance(piece, _Stretch):
            layout.addStretch(1)
        elif isinstance(piece, QWidget):
            layout.addWidget(piece)
        else:
            layout.addLayout(piece)


def holder(layout: QLayout) -> QWidget:
    """Wrap a layout in a widget, so that it can be hidden or put in a splitter."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def clear(layout: QLayout) -> None:
    """Remove and delete all the widgets of a layout."""
    while item := layout.takeAt(0):
        widget = item.widget()
        if widget:
            widget.hide()
            widget.deleteLater()


def label(text: str = "", wrap: bool = False, muted: bool = False) -> QLabel:
    """Make a label that never reads its text as HTML."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("muted", muted)  # for the style sheet
    return widget


def button(text: str, action: Action, tip: str = "") -> QPushButton:
    widget = QPushButton(text, autoDefault=False)
    widget.setToolTip(tooltip(tip))
    widget.clicked.connect(lambda: action())
    return widget


def fixed_font() -> QFont:
    return QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
