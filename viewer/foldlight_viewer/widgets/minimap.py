"""A strip beside the canvas with the whole graph, its highlights, and the part on screen."""

from __future__ import annotations

from PySide6.QtCore import QRectF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent, QTransform
from PySide6.QtWidgets import QWidget

from foldlight_viewer.paint.shapes import shapes_of
from foldlight_viewer.paint.theme import LOOKS
from foldlight_viewer.widgets.canvas import Canvas

_MARGIN, _MOST_BLOCKS = 8, 1500


class Minimap(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._picture = canvas, QPixmap()
        # Drawn a moment later, so that it never delays the canvas.
        self._timer = QTimer(self, singleShot=True, interval=150)
        self._timer.timeout.connect(self.redraw)
        canvas.changed.connect(self._timer.start)
        canvas.moved.connect(self.update)
        self.setFixedWidth(76)
        self.setAccessibleName("Minimap")

    def _transform(self) -> QTransform:
        """Graphs are far higher than wide, so the two axes have scales of their own."""
        x, y, width, height = self._canvas.scene.bounds
        across = min((self.width() - 2 * _MARGIN) / max(width, 1), 0.2)
        down = min(max(self.height() - 2 * _MARGIN, 1) / max(height, 1), 4 * across, 0.2)
        return QTransform(
            across, 0, 0, down, self.width() / 2 - (x + width / 2) * across, _MARGIN - y * down
        )

    def redraw(self) -> None:
        canvas, ratio, transform = self._canvas, self.devicePixelRatioF(), self._transform()
        theme, parts = canvas.theme, canvas.scene.parts
        self._picture = QPixmap(self.size() * ratio)
        self._picture.setDevicePixelRatio(ratio)
        self._picture.fill(theme["window"])
        few = sum(len(part.band.boxes) for part in parts) <= _MOST_BLOCKS
        ticks: dict[tuple[int, int], str] = {}
        with QPainter(self._picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.tint("wire", 0.9 if few else 0.45))
            for x, y, band in (part for part in parts if part.band.boxes):
                shapes, marks = shapes_of(band), canvas.marks[band]
                placed = QTransform.fromTranslate(x, y) * transform
                painter.setTransform(placed)
                for rects in shapes.blocks.values() if few else [shapes.silhouette]:
                    painter.drawRects(rects)
                spots = [(rect, LOOKS[role].colour) for rect, role in marks.spots]
                across, down, left, top = placed.m11(), placed.m22(), placed.dx(), placed.dy()
                for rect, colour in spots + [
                    (rects[0], "purple") for rects in marks.regions.values()
                ]:
                    ticks[
                        int(left + rect.centre[0] * across) // 4, int(top + rect.y * down) // 2
                    ] = colour
            painter.resetTransform()
            for (column, row), colour in ticks.items():
                painter.fillRect(column * 4 - 1, row * 2, 6, 3, theme[colour])
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._canvas.theme
        shown = self._transform().mapRect(QRectF(*self._canvas.area))
        shown = shown.adjusted(0, -2, 0, 2).intersected(QRectF(self.rect().adjusted(1, 0, -1, -1)))
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(theme["accent"])
            painter.setBrush(theme.tint("accent", 0.12))
            painter.drawRect(shown)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._timer.start()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self._transform().inverted()[0].map(event.position())
        self._canvas.look_at(point.x(), point.y())
