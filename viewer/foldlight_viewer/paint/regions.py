"""Paints the outline around the nodes of a region, such as a group to be fused, and its label."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetricsF, QPainterPath

from foldlight_viewer.layout.geometry import Rect, clamp
from foldlight_viewer.layout.scene import Band
from foldlight_viewer.paint.shapes import shapes_of
from foldlight_viewer.paint.surface import CENTRED, Surface
from foldlight_viewer.paint.theme import LABEL_PIXELS, REGION_COLOUR, font
from foldlight_viewer.wording import clip

_MARGIN = 8  # between a box and the outline
_RADIUS = 9
_LONGEST_BRIDGE = 90
_TAG_RISE = 20  # from the highest box to the top of the tag
_TAG_HEIGHT = 13
_LONGEST_LABEL = 80  # in characters


def paint_regions(surface: Surface, band: Band, area: Rect) -> None:
    """Paint the regions near an area. They come first, so that they lie behind all else."""
    painter = surface.painter
    for rects in surface.marks[band].regions.values():
        if reduce(Rect.united, rects).grown(200).meets(area):
            painter.setPen(surface.pen(REGION_COLOUR, 1.5))
            painter.setBrush(surface.theme.tint(REGION_COLOUR, 0.16))
            painter.drawPath(_outline(rects, band))


def paint_region_labels(surface: Surface, band: Band, area: Rect) -> None:
    """Put a tag on the top of each region. It is no wider than the region, so no two overlap."""
    regions = surface.marks[band].regions
    if not regions:
        return
    painter = surface.painter
    metrics = QFontMetricsF(font(LABEL_PIXELS))
    painter.setFont(font(LABEL_PIXELS))
    for index, rects in regions.items():
        highest = min(rects, key=lambda rect: rect.y)
        if not highest.grown(100).meets(area):
            continue
        bounds = _outline(rects, band).boundingRect()
        label = clip(surface.marks.highlight.regions[index].label, _LONGEST_LABEL)
        text = metrics.elidedText(label, Qt.TextElideMode.ElideLeft, bounds.width() - 4)
        width = metrics.horizontalAdvance(text) + 8
        left = clamp(highest.centre_x - width / 2, bounds.left() - 2, bounds.right() + 2 - width)
        tag = QRectF(left, highest.y - _TAG_RISE, width, _TAG_HEIGHT)
        painter.fillRect(tag, surface.theme[REGION_COLOUR])
        painter.setPen(surface.theme["base"])
        painter.drawText(tag, CENTRED, text)


def _outline(rects: Sequence[Rect], band: Band) -> QPainterPath:
    known = shapes_of(band).region_outlines
    key = tuple(rects)
    if key not in known:
        known[key] = _make_outline(rects, band)
    return known[key]


def _make_outline(rects: Sequence[Rect], band: Band) -> QPainterPath:
    """Make one rectangle around all the boxes, unless other boxes would lie in it.

    In that case each box gets a rectangle of its own, with a bridge to the nearest one below.
    """
    path = QPainterPath()
    around_all = reduce(Rect.united, rects).grown(_MARGIN)
    if not any(box.rect.meets(around_all) and box.rect not in rects for box in band.boxes):
        path.addRoundedRect(QRectF(*around_all), _RADIUS, _RADIUS)
        return path
    path.setFillRule(Qt.FillRule.WindingFill)
    for rect in rects:
        path.addRoundedRect(QRectF(*rect.grown(_MARGIN)), _RADIUS, _RADIUS)
        below = _nearest_below(rect, rects)
        if below is not None and below.y - rect.bottom < _LONGEST_BRIDGE:
            _add_bridge(path, rect, below)
    return path.simplified()


def _nearest_below(rect: Rect, rects: Sequence[Rect]) -> Rect | None:
    below = [other for other in rects if other.y > rect.bottom]
    return min(below, key=lambda other: math.dist(other.centre, rect.centre), default=None)


def _add_bridge(path: QPainterPath, upper: Rect, lower: Rect) -> None:
    half_width = min(upper.width, lower.width) / 2
    path.moveTo(upper.centre_x - half_width, upper.bottom)
    path.lineTo(upper.centre_x + half_width, upper.bottom)
    path.lineTo(lower.centre_x + half_width, lower.y)
    path.lineTo(lower.centre_x - half_width, lower.y)
    path.lineTo(upper.centre_x - half_width, upper.bottom)
