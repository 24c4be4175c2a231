"""The buttons that appear at a previewed rewrite while the pointer is on one of its nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from PySide6.QtCore import QEvent, QObject, QPointF, QRect, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFrame, QToolButton

from foldlight_app.widgets.layouts import row
from foldlight_viewer.layout.geometry import clamp
from foldlight_viewer.layout.scene import HEADER, Box, Kind
from foldlight_viewer.paint.zoom import TITLES
from foldlight_viewer.widgets.canvas import Canvas

_GAP = 3  # in pixels, between the box and the buttons


class RewriteButtons(QFrame):
    """A row of buttons that floats on a canvas, which owns it. Each acts on the node above it."""

    def __init__(
        self,
        canvas: Canvas,
        has_rewrite: Callable[[int], bool],
        actions: Mapping[str, Callable[[int], None]],
    ) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._has_rewrite = has_rewrite
        self._node = 0
        self._reach = QRect()  # the box, and the way from it to the buttons
        self.buttons = {text: self._button(text, action) for text, action in actions.items()}
        self.setLayout(row(*self.buttons.values(), margin=0, spacing=0))
        self.setFrameShape(QFrame.Shape.Box)
        self.setObjectName("rewriteButtons")  # for the style sheet
        self.setAutoFillBackground(True)
        self.hide()
        canvas.setMouseTracking(True)
        canvas.installEventFilter(self)
        canvas.moved.connect(self.hide)
        canvas.changed.connect(self.hide)

    def _button(self, text: str, action: Callable[[int], None]) -> QToolButton:
        def press() -> None:
            self.hide()
            action(self._node)

        button = QToolButton(autoRaise=True)
        button.setText(text)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the menu has the same for the keyboard
        button.clicked.connect(press)
        return button

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            return self.isVisible()  # it would cover the buttons
        if event.type() in (QEvent.Type.Leave, QEvent.Type.ContextMenu):
            self.hide()
        elif isinstance(event, QMouseEvent) and not event.buttons():
            self._follow(event.position())
        return False

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """A click between the buttons must not reach the canvas."""

    def _follow(self, point: QPointF) -> None:
        if self.isVisible() and self._reach.contains(point.toPoint()):
            return
        box = self._box_at(point)
        if box is None:
            self.hide()
        else:
            self._show_at(box, point)

    def _box_at(self, point: QPointF) -> Box | None:
        canvas = self._canvas
        if canvas.zoom < TITLES or not canvas.marks.highlight.upcoming:
            return None
        hit = canvas.hit(point)
        box = hit.box if hit else None
        if box and box.card.kind == Kind.NODE and self._has_rewrite(box.card.id):
            return box
        return None

    def _show_at(self, box: Box, point: QPointF) -> None:
        """They go below the box, or below the header of a frame, where no other box is."""
        canvas = self._canvas
        card, rect = box
        corner = canvas.to_widget(rect.x, rect.y)
        opposite = canvas.to_widget(rect.right, rect.y + HEADER if card.panes else rect.bottom)
        middle = point.x() if card.panes else (corner.x() + opposite.x()) / 2
        self.adjustSize()
        x = clamp(middle - self.width() / 2, 0, canvas.width() - self.width())
        y = min(opposite.y() + _GAP, canvas.height() - self.height())
        self.move(round(x), round(y))
        self._reach = QRect(corner.toPoint(), opposite.toPoint()).adjusted(0, 0, 0, _GAP + 1)
        self._node = card.id
        self.show()
