"""Paints a scene on any QPainter, in as much detail as the zoom lets one see."""

from __future__ import annotations

from collections.abc import Sequence, Set
from functools import lru_cache, reduce
from math import inf

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPainterPath, QPen

from foldlight_passes.data.view import Role
from foldlight_viewer.layout.scene import (
    HEADER,
    LINE,
    PADDING,
    Band,
    Box,
    Card,
    Kind,
    Rect,
    Scene,
    Wire,
)
from foldlight_viewer.paint.marks import BandMarks, Marks
from foldlight_viewer.paint.shapes import shapes_of
from foldlight_viewer.paint.theme import LABEL_PIXELS, LINE_PIXELS, LOOKS, TITLE_PIXELS, Theme, font
from foldlight_viewer.wording import clip, edge_text

BLOCKS, TITLES, DETAILS, FINERY = 0.03, 0.34, 0.55, 0.7  # the zooms from which each is drawn
_BUNDLE_WIDTH = 4
_MOST_BOLD = 150  # wires; bold ones are slow to draw
_NO_PEN, _NO_BRUSH = Qt.PenStyle.NoPen, Qt.BrushStyle.NoBrush
_CENTRED = Qt.AlignmentFlag.AlignCenter


@lru_cache(maxsize=4096)
def _elided(text: str, room: int) -> tuple[str, float]:
    metrics = QFontMetricsF(font(LABEL_PIXELS))
    fitted = metrics.elidedText(clip(text, 90), Qt.TextElideMode.ElideMiddle, room)
    return (
        (fitted, metrics.horizontalAdvance(fitted))
        if fitted == text or len(fitted) > 5
        else ("", 0)
    )


@lru_cache(maxsize=512)
def _header(width: float) -> QPainterPath:
    path, lower = QPainterPath(), QPainterPath()
    path.addRoundedRect(QRectF(0, 0, width, HEADER), 5, 5)
    lower.addRect(QRectF(0, HEADER / 2, width, HEADER / 2))
    return path.united(lower)


def _region(rects: tuple[Rect, ...], band: Band) -> QPainterPath:
    outlines = shapes_of(band).regions
    if rects not in outlines:
        outlines[rects] = _outline(rects, band)
    return outlines[rects]


def _outline(rects: tuple[Rect, ...], band: Band) -> QPainterPath:
    """One box around all; if others lie between, each by itself, with a bridge to the next."""
    path, whole = QPainterPath(), reduce(Rect.united, rects).grown(8)
    if not any(rect.meets(whole) and rect not in rects for _, rect in band.boxes):
        path.addRoundedRect(QRectF(*whole), 9, 9)
        return path
    path.setFillRule(Qt.FillRule.WindingFill)
    for rect in rects:
        path.addRoundedRect(QRectF(*rect.grown(8)), 9, 9)
        below = [other for other in rects if other.y > rect.y + rect.height]
        if near := min(
            below, key=lambda o: abs(complex(*o.centre) - complex(*rect.centre)), default=None
        ):
            (x0, y0), (x1, y1) = (rect.centre[0], rect.y + rect.height), (near.centre[0], near.y)
            if y1 - y0 < 90:
                half = min(rect.width, near.width) / 2
                path.moveTo(x0 - half, y0)
                for corner in ((x0 + half, y0), (x1 + half, y1), (x1 - half, y1), (x0 - half, y0)):
                    path.lineTo(*corner)
    return path.simplified()


def draw_badge(
    painter: QPainter, theme: Theme, role: Role, x: float, y: float, count: int = 0
) -> None:
    text = f"{LOOKS[role].sign} {count:,}" if count else LOOKS[role].sign
    width = 15 + 6.5 * (len(text) - 1)
    rect = QRectF(x - width / 2, y - 7.5, width, 15)
    painter.setPen(_NO_PEN)
    painter.setBrush(theme[LOOKS[role].colour])
    painter.drawRoundedRect(rect, 7.5, 7.5)
    painter.setPen(theme["base"])
    painter.setFont(font(LABEL_PIXELS, bold=True))
    painter.drawText(rect, _CENTRED, text)


class ScenePainter:
    def __init__(
        self,
        painter: QPainter,
        scene: Scene,
        theme: Theme,
        marks: Marks,
        zoom: float,
        selection: Set[int] = frozenset(),
    ) -> None:
        self._painter, self._scene, self._theme, self._marks = painter, scene, theme, marks
        self._zoom, self._selection, self._roles = zoom, selection, marks.highlight.roles
        nodes = [scene.view.nodes[key] for key in selection if key in scene.view.nodes]
        self._lit_values = {*selection, *(value for node in nodes for value in node.outputs)}
        self._lit_values.update(port.value for node in nodes for port in node.inputs)
        self._left_edge = -inf  # of the view; the titles of frames stay within it
        # These are lit on the way to every reader, selected or not.
        self._lit_sources = {*selection, *(value for node in nodes for value in node.outputs)}

    def _pen(
        self, colour: str | QColor, width: float = 1, style: Qt.PenStyle = Qt.PenStyle.SolidLine
    ) -> QPen:
        """A line never gets thinner than a pixel; and one of a pixel is drawn much faster."""
        pen = QPen(self._theme[colour] if isinstance(colour, str) else colour, width, style)
        if width * self._zoom <= 1.01:
            pen.setWidth(0)
        return pen

    def paint(self, area: Rect) -> None:
        painter, area = self._painter, area.grown(16)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._zoom >= TITLES / 2)
        base = painter.transform()
        for x, y, band in self._scene.parts_in(area.grown(260)):
            painter.setTransform(base)
            painter.translate(x, y)
            self._left_edge = area.x - x + 16
            if self._zoom >= TITLES:
                self._band_in_full(band, area.moved(-x, -y))
            else:
                self._band_from_afar(band)
        painter.setTransform(base)

    def _band_from_afar(self, band: Band) -> None:
        painter, theme, shapes = self._painter, self._theme, shapes_of(band)
        for box in band.frames:
            self._frame(box)
        if self._zoom < BLOCKS:
            if band.boxes:
                painter.setPen(self._pen("wire"))
                painter.setBrush(theme["wire"])
                painter.drawRects(shapes.silhouette)
        else:
            painter.setPen(self._pen(theme.tint("wire", 0.6)))
            painter.drawLines(shapes.lines)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            for colour, rects in shapes.blocks.items():
                painter.setBrush(theme[colour])
                painter.drawRects(rects)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._zoom >= TITLES / 2)
        marks, margin = self._marks[band], 1.5 / self._zoom
        spots = [(rect, LOOKS[role].colour) for rect, role in marks.spots]
        spots += [(rect, "purple") for rects in marks.regions.values() for rect in rects]
        if self._zoom < BLOCKS:  # they would fall on the same few pixels
            spots = list(
                {
                    (colour, int(rect.y * self._zoom / 3)): (rect, colour) for rect, colour in spots
                }.values()
            )
        spots += [
            (band.index[key].rect, "accent")
            for key in band.keys & self._selection
            if key in band.index
        ]
        for (x, y, width, height), colour in spots:
            painter.fillRect(
                QRectF(*Rect(x, y, width, min(height, 4 * HEADER)).grown(margin)), theme[colour]
            )
        self._heat(band.boxes if self._zoom >= BLOCKS else ())

    def _band_in_full(self, band: Band, area: Rect) -> None:
        marks = self._marks[band]
        boxes = [box for box in band.boxes if box.rect.meets(area)]
        self._regions(band, area)
        self._wires(band, area)
        for box in boxes:
            self.card(box)
        self._heat(boxes)
        if self._zoom >= FINERY:
            self._labels(band, area)
        if marks.regions and self._zoom >= DETAILS:
            self._region_labels(band, area)
        self._marked(marks, area)
        self._painter.setBrush(_NO_BRUSH)
        self._painter.setPen(self._pen("accent", 2.5))
        for card, rect in boxes if self._selection else ():
            if card.id in self._selection or any(key in self._selection for key in card.hidden):
                self._painter.drawRoundedRect(QRectF(*rect.grown(5)), 9, 9)
            for index, line in enumerate(card.lines):
                if line.value in self._selection:
                    self._painter.drawRoundedRect(_line_rect(rect, index), 3, 3)

    def _wires(self, band: Band, area: Rect) -> None:
        painter, special = self._painter, []
        wires = shapes_of(band).wires_in(area)
        painter.setBrush(_NO_BRUSH)
        painter.setPen(self._pen("wire"))
        for wire, path, head in wires:
            value = wire.value
            if wire.bundle:
                self._bundle(wire, path)
            elif value in self._lit_values and (
                value in self._lit_sources or wire.target in self._selection or not wire.target
            ):
                special.append(("accent", path, head))
            elif value in self._roles and (
                not wire.target
                or self._roles[value] not in (Role.CHAIN, Role.CAUSE)
                or wire.target in self._roles
            ):
                special.append((LOOKS[self._roles[value]].colour, path, head))
            else:
                painter.drawPath(path)
        if self._zoom >= FINERY:
            painter.setPen(_NO_PEN)
            painter.setBrush(self._theme["wire"])
            for *_, head in wires:
                if head is not None:
                    painter.drawConvexPolygon(head)
        for colour, path, head in special:
            painter.strokePath(path, self._pen(colour, 2 if len(special) < _MOST_BOLD else 0))
            if head is not None:
                painter.setPen(self._pen(colour))
                painter.setBrush(self._theme[colour])
                painter.drawConvexPolygon(head)

    def _bundle(self, wire: Wire, path: QPainterPath) -> None:
        """It is lit as the wire of any one of its values would be."""
        lit = self._lit_values
        if wire.target and wire.target not in self._selection:
            lit = self._lit_sources
        colour = "wire" if wire.bundle.isdisjoint(lit) else "accent"
        pen = self._pen(colour, _BUNDLE_WIDTH)
        pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        self._painter.strokePath(path, pen)

    def _left_of(self, frame: QRectF) -> float:
        return max(min(self._left_edge, frame.right() - 60), frame.x()) + PADDING

    def _frame(self, box: Box) -> None:
        painter, theme, (card, rect) = self._painter, self._theme, box
        painter.setPen(self._pen("wire"))
        painter.setBrush(theme.tint("control", 0.22))
        painter.drawRoundedRect(QRectF(*rect), 5, 5)
        for pane in card.panes:
            area = QRectF(*pane.rect.moved(rect.x, rect.y))
            role = self._roles.get(pane.graph)
            painter.setPen(
                self._pen(LOOKS[role].colour, 2, LOOKS[role].line) if role else self._pen("border")
            )
            painter.setBrush(theme["pane"])
            painter.drawRect(area)
            if self._zoom >= TITLES:
                painter.setPen(theme[LOOKS[role].colour if role else "muted"])
                painter.setFont(font(TITLE_PIXELS, bold=True))
                title = f"{pane.title} {LOOKS[role].sign}" if role else pane.title
                painter.drawText(QPointF(self._left_of(area), area.y() + 16), title)

    def card(self, box: Box) -> None:
        painter, theme, (card, (x, y, width, height)) = self._painter, self._theme, box
        rect, terminal = QRectF(x, y, width, height), card.kind not in (Kind.NODE, Kind.MODULE)
        role = self._roles.get(card.id)
        opacity = painter.opacity()
        if role and LOOKS[role].faded and not card.panes:
            painter.setOpacity(0.5 * opacity)
        if card.panes:
            self._frame(box)
        else:
            style = Qt.PenStyle.DashLine if card.kind == Kind.OUTER else Qt.PenStyle.SolidLine
            painter.setPen(self._pen("wire" if terminal or card.hidden else "border", 1, style))
            painter.setBrush(theme[_fill(card)])
            if card.hidden:
                painter.drawRoundedRect(rect.translated(3, 3), 5, 5)
            if self._zoom >= FINERY or terminal:
                radius = 12 if terminal else 5
                painter.drawRoundedRect(rect, radius, radius)
            else:
                painter.drawRect(rect)
        if (card.lines or card.panes) and not terminal:
            if self._zoom >= FINERY:
                painter.fillPath(_header(width).translated(x, y), theme[card.category])
            else:
                painter.fillRect(QRectF(x, y, width, HEADER), theme[card.category])
        painter.setPen(theme["muted" if card.kind == Kind.OUTER else "text"])
        painter.setFont(font(TITLE_PIXELS))
        if card.panes:
            painter.drawText(QPointF(self._left_of(rect), y + 16.5), card.title)
        else:
            painter.drawText(QRectF(x, y, width, HEADER), _CENTRED, card.title)
        if card.lines and self._zoom >= DETAILS:
            painter.setFont(font(LINE_PIXELS))
            for index, line in enumerate(card.lines):
                painter.setPen(theme["text" if line.value else "muted"])
                painter.drawText(QPointF(x + PADDING, y + HEADER + 13.5 + index * LINE), line.text)
        painter.setOpacity(opacity)

    def _labels(self, band: Band, area: Rect) -> None:
        values, backing = self._scene.view.values, self._theme.tint("canvas", 0.7)
        self._painter.setFont(font(LABEL_PIXELS))
        self._painter.setPen(self._theme["muted"])
        if not band.is_seam:
            for point, text in shapes_of(band).bundle_labels:
                width = _elided(text, 260)[1]
                self._painter.fillRect(QRectF(point.x(), point.y() - 9, width, 11), backing)
                self._painter.drawText(point, text)
        for value, x, y, room in shapes_of(band).labels:
            if area.y <= y <= area.y + area.height and value in values and room > 8:
                text, width = _elided(edge_text(values[value].type), int(room))
                self._painter.fillRect(
                    QRectF(x, y - 9, width, 11), backing
                )  # hides what crosses it
                self._painter.drawText(QPointF(x, y), text)

    def _regions(self, band: Band, area: Rect) -> None:
        painter, theme = self._painter, self._theme
        for rects in self._marks[band].regions.values():
            if reduce(Rect.united, rects).grown(200).meets(area):
                painter.setPen(self._pen("purple", 1.5))
                painter.setBrush(theme.tint("purple", 0.16))
                painter.drawPath(_region(tuple(rects), band))

    def _region_labels(self, band: Band, area: Rect) -> None:
        """A tag on the upper edge of each, no wider than it, so that no two overlap."""
        painter, metrics = self._painter, QFontMetricsF(font(LABEL_PIXELS))
        painter.setFont(font(LABEL_PIXELS))
        for index, rects in self._marks[band].regions.items():
            top = min(rects, key=lambda rect: rect.y)
            if top.grown(100).meets(area):
                whole = _region(tuple(rects), band).boundingRect()
                label = clip(self._marks.highlight.regions[index].label, 80)
                text = metrics.elidedText(label, Qt.TextElideMode.ElideLeft, whole.width() - 4)
                width = metrics.horizontalAdvance(text) + 8
                x = min(max(top.centre[0] - width / 2, whole.left() - 2), whole.right() + 2 - width)
                painter.fillRect(tag := QRectF(x, top.y - 20, width, 13), self._theme["purple"])
                painter.setPen(self._theme["base"])
                painter.drawText(tag, _CENTRED, text)

    def _marked(self, marks: BandMarks, area: Rect) -> None:
        painter, theme = self._painter, self._theme
        for (card, rect), role, count in marks.boxes:
            if rect.meets(area):
                look = LOOKS[role]
                painter.setPen(self._pen(look.colour, 2, look.line))
                painter.setBrush(_NO_BRUSH if card.panes else theme.tint(look.colour, 0.1))
                painter.drawRoundedRect(QRectF(*rect.grown(1.5)), 6, 6)
                if self._zoom >= DETAILS or count:
                    draw_badge(painter, theme, role, rect.x + rect.width, rect.y, count)
        for (_, rect), index, role in marks.constants:
            if rect.meets(area):
                line = _line_rect(rect, index)
                painter.fillRect(line, theme.tint(LOOKS[role].colour, 0.25))
                draw_badge(painter, theme, role, line.x() - 4, line.center().y())

    def _heat(self, boxes: Sequence[Box]) -> None:
        painter, heat = self._painter, self._marks.highlight.heat
        for card, rect in boxes if heat else ():
            share = sum(heat.get(key, 0) for key in card.hidden or [card.id])
            if share and not card.panes:
                strength = min(share / self._marks.hottest, 1) ** 0.5
                painter.fillRect(QRectF(*rect.grown(3)), self._theme.tint("red", 0.6 * strength))
                if self._zoom >= DETAILS and share >= 0.001:
                    painter.setPen(self._theme["red"])
                    painter.setFont(font(LABEL_PIXELS, bold=True))
                    painter.drawText(QPointF(rect.x, rect.y - 6), f"{share:.1%}")


def _fill(card: Card) -> str:
    if card.kind in (Kind.NODE, Kind.MODULE):
        return "base" if card.lines else card.category
    return "pane" if card.kind == Kind.OUTER else "terminal"


def _line_rect(rect: Rect, index: int) -> QRectF:
    return QRectF(rect.x + 2, rect.y + HEADER + 2 + index * LINE, rect.width - 4, LINE)
