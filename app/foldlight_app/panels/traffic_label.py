"""The foot of the History panel: what a run of the present model launches and moves."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from foldlight_app.state.session import Session
from foldlight_app.state.traffic import TrafficLog
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data.kernels import Traffic
from foldlight_passes.support.wording import format_bytes

_TIP = (
    "One run of the original and of the present model, at the sizes in the Run panel, in a runtime "
    "that does not optimize. Each node launches a kernel that reads its inputs and writes its "
    "results. A fused group launches one, and a Reshape none."
)


class TrafficLabel(QLabel):
    """The History panel owns it."""

    def __init__(self, session: Session, log: TrafficLog) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, margin=4, wordWrap=True)
        self._session = session
        self._log = log
        self.setProperty("muted", True)  # for the style sheet
        self.setToolTip(tooltip(_TIP))
        log.changed.connect(self._update)
        session.opened.connect(self.clear)
        session.settled.connect(self._update)

    def _update(self) -> None:
        known = self._log.known
        position = self._session.status.position
        if position not in known:
            self.setText("Kernels launched: …\nBytes moved: …" if self.text() else "")
            return
        self._log.ask_for([0])
        shown = [known[at] for at in sorted({0, position}) if at in known]
        kernels = " → ".join(f"{traffic.kernels:,}" for traffic in shown)
        self.setText(f"Kernels launched: {kernels}\nBytes moved: {' → '.join(map(_moved, shown))}")


def _moved(traffic: Traffic) -> str:
    size = format_bytes(traffic.bytes_moved)
    return size if traffic.is_complete else f"≥ {size}"
