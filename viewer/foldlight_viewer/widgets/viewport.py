"""The camera: which part of a scene a widget shows, and how large."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from foldlight_viewer.layout.geometry import Point, Rect, clamp
from foldlight_viewer.layout.scene import HEADER, Scene
from foldlight_viewer.paint.zoom import DETAILS, EVERYTHING

_MOST_ZOOM = 4.0
_LEAST_ZOOM = 0.25  # unless the graph is too large to fit at that zoom
_MOST_FITTED_ZOOM = 1.25  # times the reading zoom
_READABLE_ZOOM = DETAILS + 0.05

_FIT_MARGIN = 24  # in pixels of the screen
END_MARGIN = 32  # what is shown above the start of a graph and below its end
_SIDE_MARGIN = 40  # what is shown at least beside the start, and around revealed boxes
_MOST_REVEALED = 12


class Viewport(QWidget):
    """A widget that looks at a part of a scene. It is the base of the Canvas, and paints nothing.

    `centre` is the point of the scene in the middle of the widget, and `zoom` is the number of
    pixels for one unit of the scene. Every move goes through `look_at`.
    """

    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.scene = Scene()
        self.centre: Point = (0.0, 0.0)
        self.zoom = 1.0
        self._reading_zoom = 1.0
        self._at_home = False  # until the camera is moved, it stays home when the widget is resized
        self._last_revealed: Point | None = None

    @property
    def area(self) -> Rect:
        """The part of the scene that is on screen."""
        x, y = self.centre
        width = self.width() / self.zoom
        height = self.height() / self.zoom
        return Rect(x - width / 2, y - height / 2, width, height)

    @property
    def is_small(self) -> bool:
        """Whether all of the graph can be read at once."""
        return self.scene.complete and self._zoom_to_fit(self.scene.bounds) >= _READABLE_ZOOM

    def to_scene(self, point: QPointF) -> Point:
        """Convert a point of the widget to one of the scene."""
        area = self.area
        return area.x + point.x() / self.zoom, area.y + point.y() / self.zoom

    def to_widget(self, x: float, y: float) -> QPointF:
        """Convert a point of the scene to one of the widget."""
        area = self.area
        return QPointF((x - area.x) * self.zoom, (y - area.y) * self.zoom)

    def shows(self, rect: Rect, margin: float = 0) -> bool:
        """Whether all of a rectangle is on screen, at least `margin` pixels from the edges."""
        inner = self.area.grown(-margin / self.zoom)
        return QRectF(*inner).contains(QRectF(*rect.grown(0.5)))  # Qt ignores an empty rectangle

    def look_at(self, x: float, y: float, zoom: float | None = None) -> None:
        """Put a point in the middle of the widget, or else the nearest point of the scene."""
        bounds = self.scene.bounds
        self.centre = clamp(x, bounds.x, bounds.right), clamp(y, bounds.y, bounds.bottom)
        if zoom:
            self.zoom = zoom
        self._at_home = False
        self.update()
        self.moved.emit()

    def pan(self, dx: float, dy: float) -> None:
        """Move the camera by some pixels."""
        x, y = self.centre
        self.look_at(x + dx / self.zoom, y + dy / self.zoom)

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        """Zoom in or out. The point `at`, by default the middle, stays where it is on screen."""
        least = min(self._zoom_to_fit(self.scene.bounds), _LEAST_ZOOM)
        zoom = clamp(self.zoom * factor, least, _MOST_ZOOM)
        x, y = self.centre
        fixed_x, fixed_y = self.centre if at is None else self.to_scene(at)
        ratio = self.zoom / zoom
        self.look_at(fixed_x + (x - fixed_x) * ratio, fixed_y + (y - fixed_y) * ratio, zoom)

    def fit(self) -> None:
        """Show the whole graph."""
        bounds = self.scene.bounds
        zoom = min(self._zoom_to_fit(bounds), _MOST_FITTED_ZOOM * self._reading_zoom)
        self.look_at(*bounds.centre, zoom)

    def magnify(self, scale: float) -> None:
        """Change the zoom that counts as readable, for a projector."""
        self._reading_zoom = scale
        self.go_home()

    def go_home(self) -> None:
        """Show all of a small graph. Of a large one show the inputs, at a size that can be read."""
        if self.is_small:
            self.fit()
        else:
            self._look_at_start()
        self._at_home = True

    def reveal(self, keys: Sequence[int]) -> None:
        """Bring the first of these nodes or values into view, with as many of the next as fit."""
        boxes = self.scene.locate_all(keys[:_MOST_REVEALED])
        if not boxes:
            return
        zoom = self.zoom if self.zoom >= DETAILS else self._reading_zoom
        first, *others = [self._part_to_reveal(box.rect, zoom) for box in boxes]
        target = first
        for rect in others:
            larger = target.united(rect)
            if self._zoom_to_fit(larger.grown(_SIDE_MARGIN)) >= zoom:
                target = larger
        if zoom != self.zoom or not self.shows(target, margin=20):
            if self.is_small and self._zoom_to_fit(self.scene.bounds) >= EVERYTHING:
                self.go_home()
            else:
                self.look_at(*target.centre, zoom)
        self._last_revealed = first.centre

    def nudge_into_view(self, rect: Rect) -> None:
        """Move as little as possible to show the top left part of a rectangle, at this zoom."""
        inner = self.area.grown(-_FIT_MARGIN / self.zoom)
        bottom = rect.y + min(rect.height, inner.height / 2)
        dx = clamp(0, rect.right - inner.right, rect.x - inner.x)
        dy = clamp(0, bottom - inner.bottom, rect.y - inner.y)
        x, y = self.centre
        self.look_at(x + dx, y + dy)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._at_home:
            self.go_home()

    def _zoom_to_fit(self, rect: Rect) -> float:
        across = (self.width() - 2 * _FIT_MARGIN) / max(rect.width, 1)
        down = (self.height() - 2 * _FIT_MARGIN) / max(rect.height, 1)
        return min(across, down)

    def _part_to_reveal(self, rect: Rect, zoom: float) -> Rect:
        """Of a frame that is larger than the screen, it is the middle of the header."""
        if self._zoom_to_fit(rect) >= zoom:
            return rect
        return Rect(rect.centre_x, rect.y, 0, HEADER)

    def _look_at_start(self) -> None:
        """Put the start of the graph near the top, and centre the boxes around it if it allows."""
        self.zoom = self._reading_zoom
        start = self.scene.start()
        screen = self.area

        # Boxes that lie a little higher than the start are shown too.
        just_above = self.scene.stripe(start.y - screen.height / 4, screen.height / 4)
        highest = min([start.y, *(box.rect.y for box in self.scene.boxes_in(just_above))])
        shown = self.scene.stripe(max(highest, just_above.y) - END_MARGIN, screen.height)

        xs = self._box_centres(shown)
        middle = (xs[0] + xs[-1]) / 2 if xs else 0
        slack = max(screen.width - start.width - 2 * _SIDE_MARGIN, 0) / 2
        _, y = shown.centre
        self.look_at(clamp(middle, start.centre_x - slack, start.centre_x + slack), y)

    def _centre_across(self) -> None:
        """Move sideways to the middle one of the boxes at this height."""
        xs = self._box_centres(self.scene.stripe(self.area.y, self.area.height))
        if xs:
            _, y = self.centre
            self.look_at(xs[len(xs) // 2], y)

    def _box_centres(self, area: Rect) -> list[float]:
        return sorted(box.rect.centre_x for box in self.scene.boxes_in(area))
