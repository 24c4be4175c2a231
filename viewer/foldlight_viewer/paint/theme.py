"""Colours, fonts, and how each kind of highlight looks."""

from __future__ import annotations

import string
import tomllib
from functools import cache, lru_cache
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QGuiApplication

from foldlight_passes.data.view import Role
from foldlight_resources import ROOT
from foldlight_viewer.layout.cards import Measure

# The sizes of the fonts.
TITLE_PIXELS = 12
LINE_PIXELS = 11
LABEL_PIXELS = 10


class Look(NamedTuple):
    """How a role is shown. Each has a sign, so that no highlight depends on colour alone."""

    colour: str  # the name of a colour of the theme
    sign: str
    word: str  # follows a count, on the badge of a closed box
    line: Qt.PenStyle = Qt.PenStyle.SolidLine
    faded: bool = False


_DASHED = Qt.PenStyle.DashLine
_DOTTED = Qt.PenStyle.DotLine
LOOKS = {
    Role.MATCH: Look("purple", "»", "to rewrite"),
    Role.FOLDABLE: Look("blue", "○", "foldable"),
    Role.FRONTIER: Look("orange", "✂", "to store"),
    Role.TAKEN: Look("green", "✓", "taken"),
    Role.DEAD_BRANCH: Look("red", "×", "dead", _DASHED),
    Role.DEAD: Look("red", "×", "to remove", _DASHED, faded=True),
    Role.SKIPPED: Look("grey", "/", "skipped", _DASHED),
    Role.GROUP: Look("purple", "G", "fused"),
    Role.NEW: Look("green", "+", "new"),
    Role.FOLDED: Look("blue", "=", "folded"),
    Role.INLINED: Look("violet", "↑", "inlined"),
    Role.REWIRED: Look("teal", "→", "rewired", _DOTTED),
    Role.CAUSE: Look("red", "!", "at the root"),
    Role.CHAIN: Look("orange", "↓", "in the chain", _DASHED),
    Role.DATA: Look("grey", "d", "on data", _DOTTED),
    Role.SIZES: Look("orange", "n", "on sizes"),
    Role.HELD: Look("purple", "h", "held"),
    Role.FOUND: Look("orange", "•", "found"),
    Role.ADDED: Look("green", "+", "added"),
    Role.REMOVED: Look("red", "−", "removed", _DASHED),
    Role.STAYS: Look("blue", "=", "in float32"),
    Role.CHANGED: Look("teal", "~", "changed"),
    Role.ON_CPU: Look("purple", "C", "on the CPU", _DASHED),
    Role.DIVERGES: Look("red", "≠", "different"),
}
REGION_COLOUR = LOOKS[Role.GROUP].colour


class Theme:
    """The named colours of one theme file. Get it with `theme`, which reads each file once."""

    def __init__(self, name: str) -> None:
        self.name = name
        tables = tomllib.loads((ROOT / "themes" / f"{name}.toml").read_text(encoding="utf-8"))
        self._colours = {
            key: QColor(code) for table in tables.values() for key, code in table.items()
        }

    def __getitem__(self, name: str) -> QColor:
        return self._colours[name]

    def tint(self, name: str, opacity: float) -> QColor:
        """Return a colour that is partly transparent."""
        colour = QColor(self[name])
        colour.setAlphaF(opacity)
        return colour

    def wash(self, name: str, strength: float) -> QColor:
        """Return the opaque colour that a tint has on the canvas."""
        paper = self["canvas"]
        ink = self[name]
        red = paper.redF() + (ink.redF() - paper.redF()) * strength
        green = paper.greenF() + (ink.greenF() - paper.greenF()) * strength
        blue = paper.blueF() + (ink.blueF() - paper.blueF()) * strength
        return QColor.fromRgbF(red, green, blue)

    def pane(self, role: Role | None) -> QColor:
        """Return the background of a body with this role."""
        return self.wash(LOOKS[role].colour, 0.13) if role == Role.TAKEN else self["pane"]

    def codes(self) -> dict[str, str]:
        """Return each colour as a code such as "#1c2128"."""
        return {name: colour.name() for name, colour in self._colours.items()}


@cache
def theme(name: str) -> Theme:
    """Return the theme "light" or "dark"."""
    return Theme(name)


@cache
def font(pixels: int, bold: bool = False) -> QFont:
    """Return the application's font, set up so that a text's width is the sum of its characters'.

    That holds at every zoom, so a text that was measured once always fits its box.
    """
    chosen = QFont(QGuiApplication.font())
    chosen.setPixelSize(pixels)
    chosen.setBold(bold)
    chosen.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    chosen.setKerning(False)
    return chosen


@cache
def measure() -> Measure:
    """Return the function with which a Layout measures text.

    It adds up widths from a table, so it can be called from a thread that must not use Qt.
    """
    title_widths = _character_widths(TITLE_PIXELS)
    line_widths = _character_widths(LINE_PIXELS)

    @lru_cache(maxsize=1 << 14)
    def width(text: str, is_title: bool) -> float:
        widths = title_widths if is_title else line_widths
        # Any other character is taken to be square, as the widest ones are.
        return sum([widths.get(character, TITLE_PIXELS) for character in text])

    return width


def _character_widths(pixels: int) -> dict[str, float]:
    metrics = QFontMetricsF(font(pixels))
    characters = string.ascii_letters + string.digits + string.punctuation + " ×…›▾▸↑·"
    return {character: metrics.horizontalAdvance(character) for character in characters}
