"""What all the functions that paint a part of a scene are given."""

from __future__ import annotations

from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from foldlight_viewer.paint.heat import NO_HEAT, Heat
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.theme import Theme

NO_PEN = Qt.PenStyle.NoPen
NO_BRUSH = Qt.BrushStyle.NoBrush
CENTRED = Qt.AlignmentFlag.AlignCenter
ANTIALIASING = QPainter.RenderHint.Antialiasing

_ONE_PIXEL = 1.01  # with room for rounding


@dataclass(frozen=True, slots=True)
class Surface:
    """A QPainter, and how the scene is to look on it. It lasts for one painting.

    Nothing restores the painter's pen, brush or font, so each function sets those that it uses.
    """

    painter: QPainter
    theme: Theme
    marks: Marks
    zoom: float
    heat: Heat = NO_HEAT

    def pen(
        self, colour: str | QColor, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine
    ) -> QPen:
        """Make a pen that is never thinner than a pixel. A colour may be a name of the theme."""
        if isinstance(colour, str):
            colour = self.theme[colour]
        pen = QPen(colour, width, style)
        if width * self.zoom <= _ONE_PIXEL:
            pen.setWidth(0)  # to Qt this means one pixel at any zoom, which it draws much faster
        return pen
