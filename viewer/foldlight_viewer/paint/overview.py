"""Paints a band from so far away that no text could be read.

Thousands of boxes are then on screen, so each kind of shape is drawn in one batch.
"""

from __future__ import annotations

from PySide6.QtCore import QRectF

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import HEADER, Band
from foldlight_viewer.paint.boxes import paint_frame
from foldlight_viewer.paint.costs import paint_hot_spots
from foldlight_viewer.paint.marks import Spot
from foldlight_viewer.paint.selection import Selection
from foldlight_viewer.paint.shapes import shapes_of
from foldlight_viewer.paint.surface import ANTIALIASING, Surface
from foldlight_viewer.paint.theme import REGION_COLOUR
from foldlight_viewer.paint.zoom import BLOCKS, SMOOTH

_HIGHEST_SPOT = 4 * HEADER  # or a marked frame would hide all that is in it

# In pixels of the screen, whatever the zoom.
_SPOT_MARGIN = 1.5
_SPOT_SPACING = 3


def paint_overview(surface: Surface, band: Band, selection: Selection) -> None:
    """Paint a band as blocks or as a silhouette, with a spot on all that is marked or selected."""
    for frame in band.frames:
        paint_frame(surface, frame, left_edge=frame.rect.x)
    if surface.zoom >= BLOCKS:
        _paint_blocks(surface, band)
        paint_hot_spots(surface, band)
        _paint_spots(surface, band, selection)
    elif band.boxes:
        _paint_silhouette(surface, band)
        paint_hot_spots(surface, band)
        _paint_spots(surface, band, selection)


def _paint_silhouette(surface: Surface, band: Band) -> None:
    surface.painter.setPen(surface.pen("wire"))
    surface.painter.setBrush(surface.theme["wire"])
    surface.painter.drawRects(shapes_of(band).silhouette)


def _paint_blocks(surface: Surface, band: Band) -> None:
    painter = surface.painter
    shapes = shapes_of(band)
    painter.setPen(surface.pen(surface.theme.tint("wire", 0.6)))
    painter.drawLines(shapes.straight_wires)
    painter.setRenderHint(ANTIALIASING, False)
    for colour, rects in shapes.blocks.items():
        painter.setBrush(surface.theme[colour])
        painter.drawRects(rects)
    painter.setRenderHint(ANTIALIASING, surface.zoom >= SMOOTH)


def _paint_spots(surface: Surface, band: Band, selection: Selection) -> None:
    marks = surface.marks[band]
    spots = marks.spots()
    for rects in marks.regions.values():
        spots += [(rect, REGION_COLOUR) for rect in rects]
    if surface.zoom < BLOCKS:
        spots = _thinned_out(spots, surface.zoom)
    for key in band.keys & selection.keys:
        if key in band.index:
            spots.append((band.index[key].rect, "accent"))

    margin = _SPOT_MARGIN / surface.zoom
    for (x, y, width, height), colour in spots:
        spot = Rect(x, y, width, min(height, _HIGHEST_SPOT)).grown(margin)
        surface.painter.fillRect(QRectF(*spot), surface.theme[colour])


def _thinned_out(spots: list[Spot], zoom: float) -> list[Spot]:
    """Of the spots of one colour that would fall on the same few rows of pixels, keep the last."""
    kept = {}
    for rect, colour in spots:
        row = int(rect.y * zoom / _SPOT_SPACING)
        kept[colour, row] = rect, colour
    return list(kept.values())
