"""Colours, fonts, and how each kind of highlight looks."""

from __future__ import annotations

import tomllib
from functools import cache, lru_cache
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QGuiApplication

from foldlight_passes.data.view import Role
from foldlight_resources import ROOT
from foldlight_viewer.layout.cards import Measure


class Look(NamedTuple):
    """Each role has a sign of its own, so none depends on colour."""

    colour: str
    sign: str
    line: Qt.PenStyle = Qt.PenStyle.SolidLine
    faded: bool = False


_DASHED, _DOTTED = Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
LOOKS = {
    Role.MATCH: Look("purple", "»"),
    Role.FOLDABLE: Look("blue", "f", _DASHED),
    Role.FRONTIER: Look("orange", "F"),
    Role.TAKEN: Look("green", "✓"),
    Role.DEAD: Look("red", "×", _DASHED, faded=True),
    Role.GROUP: Look("purple", "G"),
    Role.NEW: Look("green", "+"),
    Role.FOLDED: Look("blue", "="),
    Role.INLINED: Look("green", "i"),
    Role.REWIRED: Look("orange", "↓", _DOTTED),
    Role.CAUSE: Look("red", "!"),
    Role.CHAIN: Look("orange", "↓", _DASHED),
    Role.DATA: Look("grey", "d", _DOTTED),
    Role.SIZES: Look("orange", "n"),
    Role.HELD: Look("purple", "h"),
    Role.FOUND: Look("orange", "•"),
    Role.ADDED: Look("green", "+"),
    Role.REMOVED: Look("red", "−", _DASHED),
    Role.CHANGED: Look("orange", "~"),
    Role.ON_CPU: Look("purple", "C", _DASHED),
    Role.DIVERGES: Look("red", "≠"),
}


class Theme:
    def __init__(self, name: str) -> None:
        self.name = name
        tables = tomllib.loads((ROOT / "themes" / f"{name}.toml").read_text(encoding="utf-8"))
        self._colours = {
            key: QColor(code) for table in tables.values() for key, code in table.items()
        }

    def __getitem__(self, name: str) -> QColor:
        return self._colours[name]

    def tint(self, name: str, opacity: float) -> QColor:
        colour = QColor(self[name])
        colour.setAlphaF(opacity)
        return colour


@cache
def theme(name: str) -> Theme:
    return Theme(name)


@cache
def font(pixels: int, bold: bool = False) -> QFont:
    chosen = QFont(QGuiApplication.font())
    chosen.setPixelSize(pixels)
    chosen.setBold(bold)
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # widths then scale
    chosen.setKerning(False)
    return chosen


TITLE_PIXELS, LINE_PIXELS, LABEL_PIXELS = 12, 11, 10


@cache
def measure() -> Measure:
    """Widths from a table, so the layout's thread needs no Qt."""
    known = [*map(chr, range(32, 127)), *"×…›▾▸↑·"]
    tables = [
        {char: metrics.horizontalAdvance(char) for char in known}
        for metrics in (QFontMetricsF(font(LINE_PIXELS)), QFontMetricsF(font(TITLE_PIXELS)))
    ]

    @lru_cache(maxsize=1 << 14)
    def width(text: str, title: bool) -> float:
        return sum([tables[title].get(char, TITLE_PIXELS) for char in text])

    return width
