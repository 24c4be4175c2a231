"""The widget that shows a scene: pan, zoom, selection, and the change to the next scene."""

from __future__ import annotations

import html
from collections.abc import Iterable

from PySide6.QtCore import (
    QEasingCurve,
    QEvent,
    QPoint,
    QPointF,
    QRectF,
    Qt,
    QVariantAnimation,
    Signal,
)
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QToolTip

from foldlight_passes.data.view import Highlight
from foldlight_viewer.layout.geometry import Point
from foldlight_viewer.layout.scene import HEADER, Box, Hit, Kind, Rect, Scene
from foldlight_viewer.paint.legend import Legend
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.painting import TITLES, ScenePainter
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.viewport import Viewport
from foldlight_viewer.wording import clip

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_ARROWS: dict[int, tuple[int, int]] = {
    _Key.Key_Left: (-1, 0),
    _Key.Key_Right: (1, 0),
    _Key.Key_Up: (0, -1),
    _Key.Key_Down: (0, 1),
}
_MOST_NAMES = 6


def _tooltip(lines: Iterable[str]) -> str:
    return f"<p style='white-space:pre'>{'<br>'.join(map(html.escape, lines))}</p>"


class Canvas(Viewport):
    picked = Signal(tuple)  # the ids that the user has selected
    activated = Signal(object)  # the card that was double-clicked
    menu_wanted = Signal(QPoint)
    changed = Signal()  # the scene, the highlight or the theme

    def __init__(self) -> None:
        super().__init__()
        self.theme, self.animated = theme("light"), True
        self.index = Index(self.scene.view)
        self.marks = Marks(Highlight())
        self.selection: tuple[int, ...] = ()
        self._legend = Legend(self.marks, self.scene.view)
        self._press: QPointF | None = None
        self._pointer, self._dragged, self._banding = QPointF(), False, False
        self._ghosts: list[Box] = []
        self._fade = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=380)
        self._fade.setEasingCurve(QEasingCurve.Type.InOutQuad)
        self._fade.valueChanged.connect(lambda _: self.update())
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Graph")
        self.setMinimumSize(200, 120)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    # What is shown

    def set_scene(self, scene: Scene) -> None:
        """The boxes on screen keep their places, as far as they can."""
        old, shown = self.scene, self.scene.boxes_in(self.area) if self.zoom >= TITLES / 4 else []
        self.scene, self._ghosts = scene, []
        if scene.view is not self.index.view:
            self.index = Index(scene.view)
        was_whole, at_home = self.shows(old.bounds), self._at_home
        if not old.parts or old.root != scene.root:
            self.go_home()
        else:
            shown = [box for box in shown if box.card.kind in (Kind.NODE, Kind.INPUT, Kind.MODULE)]
            dx, dy = self._drift(shown, old)
            self.look_at(self.centre[0] + dx, self.centre[1] + dy)
            if 2 * sum(box.card.id in scene.view.nodes for box in shown) < len(shown):
                self._centre_across()
            if (at_home and not old.complete) or (was_whole and self.is_small):
                self.go_home()
            if self.animated and self.zoom >= TITLES:
                gone = [
                    b
                    for b in shown
                    if b.card.id in old.view.nodes and b.card.id not in scene.view.nodes
                ]
                self._ghosts = [
                    Box(card, rect.moved(dx, dy)) for card, rect in gone if not card.panes
                ]
        self._sought = None
        self._fade.stop()
        if self._ghosts:
            self._fade.start()
        self._changed()

    def _drift(self, shown: list[Box], old: Scene) -> Point:
        """How far the selected box, or else the one nearest the middle, has moved."""
        here = complex(*self.centre)
        selected = set(self.selection)
        shown.sort(
            key=lambda b: (
                b.card.id not in selected,
                abs(complex(b.rect.centre[0], b.rect.y) - here),
            )
        )
        for card, rect in shown[:200]:
            if now := self.scene.locate(card.id):
                return now.rect.centre[0] - rect.centre[0], now.rect.y - rect.y
        share = self.centre[1] / max(old.bounds.height, 1) if old.complete else 0
        return -self.centre[0], (self.scene.bounds.height - old.bounds.height) * min(share, 1)

    def set_highlight(self, highlight: Highlight) -> None:
        self.marks = Marks(highlight)
        self._legend = Legend(self.marks, self.scene.view)
        self._changed()

    def set_theme(self, name: str) -> None:
        self.theme = theme(name)
        self._changed()

    def set_selection(self, keys: Iterable[int]) -> None:
        self.selection = tuple(keys)
        self.update()

    def _changed(self) -> None:
        self.update()
        self.changed.emit()

    # Painting

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.theme["canvas"])
            area = self.area
            painter.translate(round(-area.x * self.zoom), round(-area.y * self.zoom))
            painter.scale(self.zoom, self.zoom)
            artist = ScenePainter(
                painter, self.scene, self.theme, self.marks, self.zoom, set(self.selection)
            )
            artist.paint(area)
            if self._fade.state() == QVariantAnimation.State.Running:
                done = float(self._fade.currentValue())
                painter.setOpacity(0.8 * (1 - done))
                for card, rect in self._ghosts:  # they sink into what replaced them
                    (x, y), (to_x, to_y) = rect.centre, self._sought or rect.centre
                    artist.card(Box(card, rect.moved((to_x - x) * done, (to_y - y) * done)))
                painter.setOpacity(1)
            painter.resetTransform()
            if self._banding and self._press is not None:
                painter.fillRect(
                    QRectF(self._press, self._pointer).normalized(), self.theme.tint("accent", 0.2)
                )
            self._legend.paint(painter, self.theme, 10, self.height() - self._legend.height - 10)

    # Mouse, trackpad and keys

    def hit(self, point: QPointF) -> Hit | None:
        return self.scene.hit(*self.to_scene(point), 6 / self.zoom) if self.zoom > 0.05 else None

    def _pick(self, keys: Iterable[int], show: bool = False) -> None:
        self.set_selection(keys)
        if show:
            self.reveal(self.selection)
        self.picked.emit(self.selection)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._press = self._pointer = event.position()
            self._dragged, self._banding = False, bool(event.modifiers() & _Modifier.ShiftModifier)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None or (
            not self._dragged and (event.position() - self._press).manhattanLength() < 5
        ):
            return
        step, self._pointer, self._dragged = (
            self._pointer - event.position(),
            event.position(),
            True,
        )
        if self._banding:
            self.update()
        else:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.pan(step.x(), step.y())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press = self._press, None
        self.unsetCursor()
        if press is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if self._dragged and self._banding:
            area = Rect(*self.to_scene(press), 0, 0).united(
                Rect(*self.to_scene(event.position()), 0, 0)
            )
            boxes = [
                b for b in self.scene.boxes_in(area) if b.rect._replace(height=HEADER).meets(area)
            ]
            self._pick(card.id for card, _ in boxes if card.kind == Kind.NODE)
        elif not self._dragged:
            hit = self.hit(press)
            keys = [hit.id] if hit and hit.id else []
            if event.modifiers() & (_Modifier.ControlModifier | _Modifier.ShiftModifier):
                toggled = set(keys).symmetric_difference(self.selection)
                keys = [key for key in (*self.selection, *keys) if key in toggled]
            self._pick(keys)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        hit, here = self.hit(event.position()), complex(*self.to_scene(event.position()))
        if hit is None:
            self.zoom_by(2, event.position())
        elif hit.box and hit.box.card.kind != Kind.OUTER:
            self.activated.emit(hit.box.card)
        else:  # to the far end of the edge
            readers = (
                []
                if hit.wire is None
                else [hit.wire.target]
                if hit.wire.target
                else self.index.below(hit.id)
            )
            ends = [box for key in (hit.id, *readers[:50]) if (box := self.scene.locate(key))]
            if ends:
                self._pick(
                    [max(ends, key=lambda box: abs(complex(*box.rect.centre) - here)).card.id],
                    show=True,
                )

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        hit = self.hit(QPointF(event.pos())) if event.reason() == event.Reason.Mouse else None
        if hit and hit.id and hit.id not in self.selection:
            self._pick([hit.id])
        self.menu_wanted.emit(event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta = event.angleDelta() if event.pixelDelta().isNull() else event.pixelDelta()
        if event.modifiers() & _Modifier.ControlModifier:
            self.zoom_by(1.0018 ** event.angleDelta().y(), event.position())
        elif event.modifiers() & _Modifier.ShiftModifier:
            self.pan(-delta.x() - delta.y(), 0)
        else:
            self.pan(-delta.x(), -delta.y())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in _ARROWS and self.selection and not event.modifiers() & _Modifier.ShiftModifier:
            self._follow(*_ARROWS[key])
        elif key in _ARROWS:
            self.pan(*(80 * way for way in _ARROWS[key]))
        elif key in (_Key.Key_PageUp, _Key.Key_PageDown):
            self.pan(0, self.height() * (0.85 if key == _Key.Key_PageDown else -0.85))
        elif key == _Key.Key_Home:
            self.go_home()
        elif key == _Key.Key_End:
            self.look_at(0, self.scene.bounds.height - self.area.height / 2 + 32)
        elif key in (_Key.Key_Return, _Key.Key_Enter):
            if box := self.scene.locate(self.selection[0]) if self.selection else None:
                self.activated.emit(box.card)
            elif boxes := self.scene.boxes_in(self.area):
                self._pick(
                    [
                        min(
                            boxes,
                            key=lambda b: abs(complex(*b.rect.centre) - complex(*self.centre)),
                        ).card.id
                    ]
                )
        else:
            super().keyPressEvent(event)

    def _follow(self, dx: int, dy: int) -> None:
        """Up and down follow edges; left and right go to the box beside."""
        here = self.scene.locate(self.selection[-1])
        if here is None:
            return
        x, y = here.rect.centre
        if dy:
            step = self.index.below if dy > 0 else self.index.above
            keys = {other for key in (here.card.id, *here.card.hidden) for other in step(key)} - {
                *here.card.hidden
            }
            boxes = [box for key in list(keys)[:200] if (box := self.scene.locate(key))]
        else:
            row = self.scene.bounds._replace(y=here.rect.y - HEADER, height=3 * HEADER)
            boxes = [
                b
                for b in self.scene.boxes_in(row)
                if (b.rect.centre[0] - x) * dx > 1 and not b.rect.meets(here.rect)
            ]
        if boxes:
            self._pick(
                [min(boxes, key=lambda b: abs(complex(*b.rect.centre) - complex(x, y))).card.id],
                show=True,
            )

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QNativeGestureEvent)
            and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
        elif isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), self.tip_at(QPointF(event.pos())), self)
        else:
            return super().event(event)
        return True

    def tip_at(self, point: QPointF) -> str:
        hit = self.hit(point)
        if hit is None:
            return ""
        if hit.wire is None or not hit.wire.bundle:
            return self.tip(hit.id)
        bundle = hit.wire.bundle
        values = self.scene.view.values
        lines = [
            clip(values[key].name, 120) for key in sorted(bundle)[:_MOST_NAMES] if key in values
        ]
        if len(bundle) > _MOST_NAMES:
            lines.append(f"and {len(bundle) - _MOST_NAMES:,} more")
        return _tooltip(["A bundle of", *lines])

    def tip(self, key: int) -> str:
        view = self.scene.view
        node, value, role = (
            view.nodes.get(key),
            view.values.get(key),
            self.marks.highlight.roles.get(key),
        )
        lines = (
            [node.op, node.name, *node.attributes[:8]]
            if node
            else [value.name, value.type.text]
            if value
            else []
        )
        return _tooltip(clip(line, 120) for line in (*lines, role or "") if line)
