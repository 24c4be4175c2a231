"""A strip beside the canvas with the whole graph, its highlights, and the part on screen."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent, QTransform
from PySide6.QtWidgets import QWidget

from foldlight_viewer.layout.scene import Part
from foldlight_viewer.paint.costs import HEAT_COLOUR
from foldlight_viewer.paint.shapes import shapes_of
from foldlight_viewer.paint.theme import REGION_COLOUR
from foldlight_viewer.widgets.canvas import Canvas

_WIDTH = 76
_MARGIN = 8
_DELAY_MILLISECONDS = 150  # so that drawing the map never delays the canvas
_MOST_BLOCKS = 1500  # a graph with more boxes is shown as a silhouette
_MOST_SCALE = 0.2
_MOST_STRETCH = 4  # how much more it may be scaled down the map than across it

# The map is a grid of cells, each of which shows at most one highlight, as a tick.
_CELL_WIDTH = 4
_CELL_HEIGHT = 2
_LONGEST_HEAT_BAR = 16


class Minimap(QWidget):
    """The map of one canvas, which it follows and can move. The canvas's page owns it."""

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._picture = QPixmap()  # the graph, without the frame that moves over it
        self._timer = QTimer(self, singleShot=True, interval=_DELAY_MILLISECONDS)
        self._timer.timeout.connect(self.redraw)
        canvas.changed.connect(self._timer.start)
        canvas.moved.connect(self.update)
        self.setFixedWidth(_WIDTH)
        self.setAccessibleName("Minimap")

    def redraw(self) -> None:
        """Draw the graph and its highlights again."""
        ratio = self.devicePixelRatioF()
        self._picture = QPixmap(self.size() * ratio)
        self._picture.setDevicePixelRatio(ratio)
        self._picture.fill(self._canvas.theme["window"])
        parts = [part for part in self._canvas.scene.parts if part.band.boxes]
        with QPainter(self._picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint_boxes(painter, parts)
            self._paint_heat(painter, parts)
            self._paint_ticks(painter, parts)
        self.update()

    def _scene_to_map(self) -> QTransform:
        """Graphs are far higher than wide, so the two axes have scales of their own."""
        bounds = self._canvas.scene.bounds
        fits_across = (self.width() - 2 * _MARGIN) / max(bounds.width, 1)
        fits_down = max(self.height() - 2 * _MARGIN, 1) / max(bounds.height, 1)
        across = min(fits_across, _MOST_SCALE)
        down = min(fits_down, _MOST_STRETCH * across, _MOST_SCALE)
        left = self.width() / 2 - bounds.centre_x * across
        top = _MARGIN - bounds.y * down
        return QTransform.fromTranslate(left, top).scale(across, down)

    def _paint_boxes(self, painter: QPainter, parts: Sequence[Part]) -> None:
        scene_to_map = self._scene_to_map()
        shows_blocks = sum(len(part.band.boxes) for part in parts) <= _MOST_BLOCKS
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self._canvas.theme.tint("wire", 0.9 if shows_blocks else 0.45))
        for x, y, band in parts:
            painter.setTransform(QTransform.fromTranslate(x, y) * scene_to_map)
            if shows_blocks:
                for rects in shapes_of(band).blocks.values():
                    painter.drawRects(rects)
            else:
                painter.drawRects(shapes_of(band).silhouette)
        painter.resetTransform()

    def _paint_heat(self, painter: QPainter, parts: Sequence[Part]) -> None:
        """Give each row of cells a bar at the edge, for the costliest box at its height."""
        scene_to_map = self._scene_to_map()
        down = scene_to_map.m22()
        top = scene_to_map.dy()
        strengths: dict[int, float] = {}
        for _, y, band in parts:
            for rect, strength in self._canvas.heat.spots(band):
                row = int(top + (y + rect.centre[1]) * down) // _CELL_HEIGHT
                strengths[row] = max(strength, strengths.get(row, 0))
        for row, strength in strengths.items():
            bar = QRectF(0, row * _CELL_HEIGHT, _LONGEST_HEAT_BAR * strength, _CELL_HEIGHT)
            painter.fillRect(bar, self._canvas.theme[HEAT_COLOUR])

    def _paint_ticks(self, painter: QPainter, parts: Sequence[Part]) -> None:
        scene_to_map = self._scene_to_map()
        colours: dict[tuple[int, int], str] = {}  # by the column and row of a cell
        for x, y, band in parts:
            marks = self._canvas.marks[band]
            spots = marks.spots()
            spots += [(rects[0], REGION_COLOUR) for rects in marks.regions.values()]
            # There may be many thousands of spots, so they are mapped without calling Qt.
            band_to_map = QTransform.fromTranslate(x, y) * scene_to_map
            across = band_to_map.m11()
            down = band_to_map.m22()
            left = band_to_map.dx()
            top = band_to_map.dy()
            for rect, colour in spots:
                column = int(left + rect.centre_x * across) // _CELL_WIDTH
                row = int(top + rect.y * down) // _CELL_HEIGHT
                colours[column, row] = colour
        for (column, row), colour in colours.items():
            # A tick is a little larger than its cell, so that a single one can be seen.
            left = column * _CELL_WIDTH - 1
            top = row * _CELL_HEIGHT
            size = (_CELL_WIDTH + 2, _CELL_HEIGHT + 1)
            painter.fillRect(QRectF(left, top, *size), self._canvas.theme[colour])

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._canvas.theme
        frame = self._scene_to_map().mapRect(QRectF(*self._canvas.area))
        frame.adjust(0, -2, 0, 2)  # in a long graph it would be less than a pixel high
        inside = QRectF(self.rect().adjusted(1, 0, -1, -1))
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(theme["accent"])
            painter.setBrush(theme.tint("accent", 0.12))
            painter.drawRect(frame.intersected(inside))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._timer.start()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        map_to_scene, _ = self._scene_to_map().inverted()
        point = map_to_scene.map(event.position())
        self._canvas.look_at(point.x(), point.y())
