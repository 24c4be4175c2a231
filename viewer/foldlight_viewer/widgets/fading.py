"""The animation of the boxes that a step has removed."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import QEasingCurve, QVariantAnimation
from PySide6.QtWidgets import QWidget

from foldlight_viewer.layout.geometry import Point
from foldlight_viewer.layout.scene import Box
from foldlight_viewer.paint.boxes import paint_box
from foldlight_viewer.paint.surface import Surface

_MILLISECONDS = 380
_FIRST_OPACITY = 0.8


class Fading(QVariantAnimation):
    """Boxes that fade away as they sink into what replaced them. It repaints its owner."""

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner, startValue=0.0, endValue=1.0, duration=_MILLISECONDS)
        self._boxes: Sequence[Box] = ()
        self.setEasingCurve(QEasingCurve.Type.InOutQuad)
        self.valueChanged.connect(lambda _: owner.update())

    def begin(self, boxes: Sequence[Box]) -> None:
        """Let these boxes fade. Any earlier ones vanish at once."""
        self.stop()
        self._boxes = boxes
        if boxes:
            self.start()

    def paint(self, surface: Surface, target: Point | None) -> None:
        """Paint the boxes on their way to `target`. Without one, they fade where they are."""
        if self.state() != QVariantAnimation.State.Running:
            return
        progress = float(self.currentValue())
        surface.painter.setOpacity(_FIRST_OPACITY * (1 - progress))
        for box in self._boxes:
            x, y = box.rect.centre
            target_x, target_y = target or (x, y)
            paint_box(surface, box.moved((target_x - x) * progress, (target_y - y) * progress))
        surface.painter.setOpacity(1)
