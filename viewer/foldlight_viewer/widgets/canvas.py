"""The widget that shows the graph, and what the mouse, the trackpad and the keys do in it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QToolTip

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Box, Hit, Kind
from foldlight_viewer.widgets import picking
from foldlight_viewer.widgets.scene_view import SceneView
from foldlight_viewer.widgets.tooltips import bundle_tip, item_tip, module_tip
from foldlight_viewer.widgets.viewport import END_MARGIN

_SHIFT = Qt.KeyboardModifier.ShiftModifier
_CONTROL = Qt.KeyboardModifier.ControlModifier
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}

# In pixels of the screen.
_LEAST_DRAG = 5  # a shorter move is still a click
_WIRE_REACH = 6  # a click this near to a wire hits it
_ARROW_STEP = 80

_PAGE_SHARE = 0.85  # of the widget's height
_ZOOM_PER_WHEEL_UNIT = 1.0018  # a notch of a wheel is 120 units
_SPECK_ZOOM = 0.05  # up to this, boxes are too small to be aimed at


@dataclass
class _Press:
    """A mouse button that is held down on a Canvas."""

    start: QPointF
    pointer: QPointF  # where the last move ended
    selects: bool  # dragging selects an area, and does not pan
    is_drag: bool = False


class Canvas(SceneView):
    """The graph on screen. A page of the window owns it, gives it scenes, and hears its signals."""

    picked = Signal(tuple)  # the ids that the user has selected
    activated = Signal(object)  # the card that was double-clicked
    menu_wanted = Signal(QPoint)

    def __init__(self) -> None:
        super().__init__()
        self._press: _Press | None = None
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Graph")
        self.setMinimumSize(200, 120)
        self.changed.connect(QToolTip.hideText)  # its node may be gone
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def hit(self, point: QPointF) -> Hit | None:
        """Find the box or the wire at a point of the widget."""
        if self.zoom <= _SPECK_ZOOM:
            return None
        return self.scene.hit(*self.to_scene(point), reach=_WIRE_REACH / self.zoom)

    def tip_at(self, point: QPointF) -> str:
        """Return the tooltip for a point of the widget, or "" if nothing is there."""
        hit = self.hit(point)
        if hit is None:
            return ""
        if hit.wire and hit.wire.bundle:
            return bundle_tip(self.scene.view, hit.wire.bundle)
        if hit.box and hit.box.card.module:
            return module_tip(hit.box.card)
        if hit.box and len(hit.box.card.values) > 1:
            return bundle_tip(self.scene.view, set(hit.box.card.values))
        return self.tip(hit.id)

    def tip(self, key: int) -> str:
        """Return the tooltip of a node or a value."""
        return item_tip(self.scene.view, key, self.marks.roles.get(key))

    def go_to(self, key: int) -> None:
        """Bring a node or value into view, and pick it as the user would."""
        self._go_to(self.scene.locate(key))

    def _pick(self, keys: Iterable[int]) -> None:
        self.set_selection(keys)
        self.picked.emit(self.selection)

    def _go_to(self, box: Box | None) -> None:
        if box is not None:
            self.reveal([box.card.id])
            self._pick([box.card.id])

    # Mouse and trackpad

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            point = event.position()
            self._press = _Press(point, point, selects=bool(event.modifiers() & _SHIFT))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        press = self._press
        if press is None:
            return
        point = event.position()
        if not press.is_drag and (point - press.start).manhattanLength() < _LEAST_DRAG:
            return
        press.is_drag = True
        if press.selects:
            self._rubber_band = QRectF(press.start, point).normalized()
            self.update()
        else:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            shift = press.pointer - point
            self.pan(shift.x(), shift.y())
        press.pointer = point

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press = self._press
        self._press = None
        self._rubber_band = None
        self.unsetCursor()
        self.update()
        if press is None or event.button() != Qt.MouseButton.LeftButton:
            return
        if not press.is_drag:
            self._click(press.start, toggles=bool(event.modifiers() & (_CONTROL | _SHIFT)))
        elif press.selects:
            corner = Rect.at(*self.to_scene(press.start))
            opposite_corner = Rect.at(*self.to_scene(event.position()))
            self._pick(picking.nodes_in(self.scene, corner.united(opposite_corner)))

    def _click(self, point: QPointF, toggles: bool) -> None:
        hit = self.hit(point)
        clicked = hit.keys if hit else []
        if toggles:
            kept = [key for key in self.selection if key not in clicked]
            added = [key for key in clicked if key not in self.selection]
            self._pick(kept + added)
        else:
            self._pick(clicked)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = event.position()
        hit = self.hit(point)
        if hit is None:
            self.zoom_by(2, point)
        elif hit.box and hit.box.card.kind not in (Kind.OUTER, Kind.STUB):
            self.activated.emit(hit.box.card)
        else:
            self._go_to(picking.far_end(self.scene, self.index, hit, self.to_scene(point)))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Mouse:
            hit = self.hit(QPointF(event.pos()))
            if hit and hit.id and hit.id not in self.selection:
                self._pick([hit.id])
        self.menu_wanted.emit(event.globalPos())

    def wheelEvent(self, event: QWheelEvent) -> None:
        # A trackpad reports pixels, and a wheel only an angle.
        delta = event.angleDelta() if event.pixelDelta().isNull() else event.pixelDelta()
        if event.modifiers() & _CONTROL:
            self.zoom_by(_ZOOM_PER_WHEEL_UNIT ** event.angleDelta().y(), event.position())
        elif event.modifiers() & _SHIFT:
            self.pan(-delta.x() - delta.y(), 0)
        else:
            self.pan(-delta.x(), -delta.y())

    def event(self, event: QEvent) -> bool:
        """Handle pinching and tooltips, for which Qt has no methods of their own."""
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self.zoom_by(1 + event.value(), event.position())
            return True
        if isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), self.tip_at(QPointF(event.pos())), self)
            return True
        return super().event(event)

    # Keys

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in _ARROWS:
            dx, dy = _ARROWS[key]
            if self.selection and not event.modifiers() & _SHIFT:
                self._move_selection(dx, dy)
            else:
                self.pan(dx * _ARROW_STEP, dy * _ARROW_STEP)
        elif key == Qt.Key.Key_PageUp:
            self.pan(0, -self.height() * _PAGE_SHARE)
        elif key == Qt.Key.Key_PageDown:
            self.pan(0, self.height() * _PAGE_SHARE)
        elif key == Qt.Key.Key_Home:
            self.go_home()
        elif key == Qt.Key.Key_End:
            self.look_at(0, self.scene.bounds.height - self.area.height / 2 + END_MARGIN)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._enter()
        else:
            super().keyPressEvent(event)

    def _move_selection(self, dx: int, dy: int) -> None:
        """Up and down follow the edges. Left and right go to the box beside."""
        start = self.scene.locate(self.selection[-1])
        if start is None:
            return
        if dy:
            self._go_to(picking.along_edges(self.scene, self.index, start, downward=dy > 0))
        else:
            self._go_to(picking.beside(self.scene, start, direction=dx))

    def _enter(self) -> None:
        """Activate the selected box. If there is none, select the one in the middle."""
        selected = self.scene.locate(self.selection[0]) if self.selection else None
        if selected is not None:
            self.activated.emit(selected.card)
            return
        middle = picking.nearest(self.scene.boxes_in(self.area), self.centre)
        if middle is not None:
            self._pick([middle.card.id])
