"""The size of the model in the status bar: its nodes, its kernels and its constants."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLabel

from foldlight_app.engine.topics import Topic
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.support.wording import format_bytes, plural

_PAUSE_MS = 600  # someone who is stepping quickly should not wait for counts
_LARGEST_COUNTED = 256 * 2**20  # a count writes the weights to disk twice
_TIP = (
    "Kernels are the nodes that onnxruntime runs on the selected device, after its own "
    "optimizations. The change is since the last earlier step at which they were counted. If it is "
    "a rise, a step may have cost a fusion."
)


class ModelSize(QLabel):
    """Counts onnxruntime's kernels whenever the model is at rest. The main window owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText)
        self._session = session
        self.setProperty("muted", True)
        self.setToolTip(tooltip(_TIP))
        self.pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self.pause.timeout.connect(self._count_if_cheap)
        self.linkActivated.connect(lambda _: self.count())
        session.changed.connect(self._update)
        session.runs_changed.connect(self._update)
        session.restyled.connect(self._show)

    def _update(self) -> None:
        self._show()
        if self._session.status.position not in self._session.measurements.kernels:
            self.pause.start()

    def _show(self) -> None:
        if self._session.source is None:
            return
        status = self._session.status
        parts = [
            plural(status.nodes, "node"),
            self._kernels_html(),
            f"{format_bytes(status.bytes)} of constants",
        ]
        self.setText(" · ".join(filter(None, parts)) + "&nbsp;")

    def _kernels_html(self) -> str:
        session = self._session
        position = session.status.position
        count = session.measurements.kernels.get(position)
        if count is None:
            if session.status.bytes <= _LARGEST_COUNTED:
                return ""
            return (
                f"<a href=count style='color: {session.theme['accent'].name()}'>count kernels</a>"
            )
        text = plural(count, "onnxruntime kernel")
        gained = session.measurements.kernels_gained(position)
        if gained > 0:
            return (
                f"<b style='color: {session.theme[Tone.WARNING].name()}'>{text} (+{gained:,})</b>"
            )
        return f"{text} (−{-gained:,})" if gained else text

    def _count_if_cheap(self) -> None:
        session = self._session
        if session.source and session.status.editable and session.status.bytes <= _LARGEST_COUNTED:
            self.count()

    def count(self) -> None:
        """Count at the present step, and first at the original, so that a change can be shown."""
        session = self._session
        device = session.run_options.device
        missing = [
            at for at in (0, session.status.position) if at not in session.measurements.kernels
        ]
        if not missing:
            return
        position = missing[0]

        def counted(kernels: int | None) -> None:
            if kernels is not None and device == session.run_options.device:
                session.note_kernels(position, kernels)
                self.count()

        session.engine.query(
            Topic.KERNELS,
            lambda api: api.speedometer.kernels(device=device, position=position),
            then=counted,
            idle=True,
        )
