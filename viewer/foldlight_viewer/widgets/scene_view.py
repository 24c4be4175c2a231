"""Shows a scene with its highlight and selection, and keeps the user's place when it changes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent

from foldlight_passes.data.costs import Costs, Metric
from foldlight_passes.data.view import Highlight
from foldlight_viewer.layout.geometry import Point
from foldlight_viewer.layout.scene import Box, Kind, Scene
from foldlight_viewer.paint.heat import NO_HEAT, Heat
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.painting import paint_scene
from foldlight_viewer.paint.surface import Surface
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.paint.zoom import TITLES
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.fading import Fading
from foldlight_viewer.widgets.viewport import Viewport

# A landmark is a box on screen that the camera can follow into the next scene.
_LANDMARK_KINDS = (Kind.NODE, Kind.INPUT, Kind.MODULE)
_LEAST_LANDMARK_ZOOM = TITLES / 4  # further out, nobody can follow a single box
_MOST_LANDMARKS = 200


class SceneView(Viewport):
    """A viewport that paints its scene. It is the base of the Canvas, and takes no input."""

    changed = Signal()  # the scene, the highlight or the theme

    def __init__(self) -> None:
        super().__init__()
        self.theme = theme("light")
        self.animated = True
        self.index = Index(self.scene.view)
        self.marks = Marks(Highlight(), self.scene.view)
        self.heat = NO_HEAT
        self.selection: tuple[int, ...] = ()
        self._fading = Fading(self)
        self._rubber_band: QRectF | None = None  # what the user is dragging over, in pixels
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    def set_highlight(self, highlight: Highlight) -> None:
        """Show a highlight, in place of the last."""
        self.marks = Marks(highlight, self.scene.view)
        self._announce_change()

    def set_costs(self, costs: Costs | None, colouring: Metric | None) -> None:
        """Write these costs on the closed modules, and colour all boxes by one of them."""
        self.heat = Heat(costs, colouring, self.scene)
        self._announce_change()

    def set_theme(self, name: str) -> None:
        """Switch to the theme "light" or "dark"."""
        self.theme = theme(name)
        self._announce_change()

    def set_selection(self, keys: Iterable[int]) -> None:
        """Show these nodes and values as selected. No signal is sent."""
        self.selection = tuple(keys)
        self.update()

    def set_scene(self, scene: Scene) -> None:
        """Show another scene. The boxes on screen keep their places, as far as they can."""
        old = self.scene
        landmarks = self._landmarks()
        self.scene = scene
        if scene.view is not self.index.view:
            self.index = Index(scene.view)
        self.marks = Marks(self.marks.highlight, scene.view)
        self.heat = self.heat.on(scene)
        removed = []
        if not old.parts or old.root != scene.root:
            self.go_home()
        else:
            dx, dy = self._keep_place(old, landmarks)
            if self.animated and self.zoom >= TITLES:
                removed = [box.moved(dx, dy) for box in landmarks if self._fades(box, old)]
        self._last_revealed = None
        self._fading.begin(removed)
        self._announce_change()

    def _announce_change(self) -> None:
        self.update()
        self.changed.emit()

    def _landmarks(self) -> list[Box]:
        """List the landmarks, the best first: those selected, then those nearest the middle."""
        if self.zoom < _LEAST_LANDMARK_ZOOM:
            return []
        selected = set(self.selection)

        def preference(box: Box) -> tuple[bool, float]:
            distance = math.dist((box.rect.centre_x, box.rect.y), self.centre)
            return box.card.id not in selected, distance

        boxes = [box for box in self.scene.boxes_in(self.area) if box.card.kind in _LANDMARK_KINDS]
        frames = self.scene.module_frames_in(self.area)
        boxes += [frame for frame in frames if frame.card.id in selected]
        return sorted(boxes, key=preference)

    def _keep_place(self, old: Scene, landmarks: Sequence[Box]) -> Point:
        """Move the camera as far as the landmarks have moved since `old`. Return that shift."""
        # Opening a box moves nothing else, even if the graph would then fit at another zoom.
        showed_all = self.shows(old.bounds) and not self._has_toggled_a_module(old)
        waited_for_rest = self._at_home and not old.complete
        x, y = self.centre
        dx, dy = self._drift(old, landmarks)
        self.look_at(x + dx, y + dy)
        survivors = [
            box for box in landmarks if box.card.module or box.card.id in self.scene.view.nodes
        ]
        if len(survivors) < len(landmarks) / 2:
            self._centre_across()
        if waited_for_rest or (showed_all and self.is_small):
            self.go_home()
        return dx, dy

    def _has_toggled_a_module(self, old: Scene) -> bool:
        return old.view is self.scene.view and old.open_modules() != self.scene.open_modules()

    def _drift(self, old: Scene, landmarks: Sequence[Box]) -> Point:
        """Measure how far the best landmark that is still drawn has moved.

        If there is none, the camera goes to the middle line, at the same share of the height.
        """
        for card, before in landmarks[:_MOST_LANDMARKS]:
            now = self.scene.locate(card.id)
            if now is None and card.module:  # a closed layer may have joined its repeats
                now = self.scene.locate(card.module.nodes[0])
            if now is not None:
                return now.rect.centre_x - before.centre_x, now.rect.y - before.y
        x, y = self.centre
        share = min(y / max(old.bounds.height, 1), 1) if old.complete else 0
        return -x, (self.scene.bounds.height - old.bounds.height) * share

    def _fades(self, box: Box, old: Scene) -> bool:
        node = box.card.id
        was_removed = node in old.view.nodes and node not in self.scene.view.nodes
        return was_removed and not box.card.panes

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.area
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.theme["canvas"])
            # Whole pixels, so that lines do not shimmer as the user scrolls.
            painter.translate(round(-area.x * self.zoom), round(-area.y * self.zoom))
            painter.scale(self.zoom, self.zoom)
            surface = Surface(painter, self.theme, self.marks, self.zoom, self.heat)
            paint_scene(surface, self.scene, area, self.selection)
            self._fading.paint(surface, target=self._last_revealed)

            painter.resetTransform()
            if self._rubber_band is not None:
                painter.fillRect(self._rubber_band, self.theme.tint("accent", 0.2))
