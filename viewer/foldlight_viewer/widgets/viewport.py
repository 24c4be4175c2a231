"""The camera: which part of a scene a widget shows, and how large."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import (
    QPointF,
    QRectF,
    Signal,
)
from PySide6.QtGui import (
    QResizeEvent,
)
from PySide6.QtWidgets import QWidget

from foldlight_viewer.layout.geometry import Point
from foldlight_viewer.layout.scene import HEADER, Rect, Scene
from foldlight_viewer.paint.painting import DETAILS

_MOST_ZOOM = 4.0


class Viewport(QWidget):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.scene = Scene()
        self.centre: Point = (0.0, 0.0)
        self.zoom = self._reading_zoom = 1.0
        self._at_home = False  # until the camera is moved, it stays so when the widget is resized
        self._sought: Point | None = None  # what was last revealed

    @property
    def area(self) -> Rect:
        width, height = self.width() / self.zoom, self.height() / self.zoom
        return Rect(self.centre[0] - width / 2, self.centre[1] - height / 2, width, height)

    def to_scene(self, point: QPointF) -> Point:
        return self.area.x + point.x() / self.zoom, self.area.y + point.y() / self.zoom

    def to_widget(self, x: float, y: float) -> QPointF:
        return QPointF((x - self.area.x) * self.zoom, (y - self.area.y) * self.zoom)

    def _zoom_to_fit(self, rect: Rect) -> float:
        return min(
            (self.width() - 48) / max(rect.width, 1), (self.height() - 48) / max(rect.height, 1)
        )

    @property
    def is_small(self) -> bool:
        """Whether all of the graph can be read at once."""
        return self.scene.complete and self._zoom_to_fit(self.scene.bounds) >= DETAILS + 0.05

    def shows(self, rect: Rect, margin: float = 0) -> bool:
        return QRectF(*self.area.grown(-margin / self.zoom)).contains(QRectF(*rect.grown(0.5)))

    def look_at(self, x: float, y: float, zoom: float | None = None) -> None:
        left, top, width, height = self.scene.bounds
        self.zoom, self._at_home = zoom or self.zoom, False
        self.centre = min(max(x, left), left + width), min(max(y, top), top + height)
        self.update()
        self.moved.emit()

    def pan(self, dx: float, dy: float) -> None:
        self.look_at(self.centre[0] + dx / self.zoom, self.centre[1] + dy / self.zoom)

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        zoom = min(
            max(self.zoom * factor, min(self._zoom_to_fit(self.scene.bounds), 0.25)), _MOST_ZOOM
        )
        (x, y), kept = self.to_scene(at) if at is not None else self.centre, self.zoom / zoom
        self.look_at(x + (self.centre[0] - x) * kept, y + (self.centre[1] - y) * kept, zoom)

    def fit(self) -> None:
        self.look_at(
            *self.scene.bounds.centre,
            min(self._zoom_to_fit(self.scene.bounds), 1.25 * self._reading_zoom),
        )

    def magnify(self, scale: float) -> None:
        """Change the zoom that counts as readable, for a projector."""
        self._reading_zoom = scale
        self.go_home()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._at_home:
            self.go_home()

    def go_home(self) -> None:
        """All of a small graph; of a large one the inputs, at a size that can be read."""
        if self.is_small:
            self.fit()
        else:
            self._look_at_start()
        self._at_home = True

    def _look_at_start(self) -> None:
        self.zoom, start = self._reading_zoom, self.scene.start()
        bounds, height = self.scene.bounds, self.area.height
        just_above = Rect(bounds.x, start.y - height / 4, bounds.width, height / 4)
        highest = min([start.y, *(box.rect.y for box in self.scene.boxes_in(just_above))])
        top = Rect(bounds.x, max(highest, just_above.y) - 32, bounds.width, height)
        xs = sorted(box.rect.centre[0] for box in self.scene.boxes_in(top)) or [0]
        slack = max(self.area.width - start.width - 80, 0) / 2
        self.look_at(
            min(max((xs[0] + xs[-1]) / 2, start.centre[0] - slack), start.centre[0] + slack),
            top.centre[1],
        )

    def _centre_across(self) -> None:
        """On the boxes at this height."""
        row = self.scene.bounds._replace(y=self.area.y, height=self.area.height)
        if xs := sorted(box.rect.centre[0] for box in self.scene.boxes_in(row)):
            self.look_at(xs[len(xs) // 2], self.centre[1])

    def reveal(self, keys: Sequence[int]) -> None:
        """Bring the first of these into view, with as many of the next as fit."""
        rects = [box.rect for key in keys[:12] if (box := self.scene.locate(key))]
        if not rects:
            return
        zoom = self.zoom if self.zoom >= DETAILS else self._reading_zoom
        rects = [
            rect if self._zoom_to_fit(rect) >= zoom else Rect(rect.centre[0], rect.y, 0, HEADER)
            for rect in rects
        ]
        target = rects[0]
        for rect in rects[1:]:
            if self._zoom_to_fit(target.united(rect).grown(40)) >= zoom:
                target = target.united(rect)
        if zoom != self.zoom or not self.shows(target, 20):
            if self.is_small:
                self.go_home()
            else:
                self.look_at(*target.centre, zoom)
        self._sought = rects[0].centre
