"""Progress and Cancel, in the status bar."""

from __future__ import annotations

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from foldlight_app.state.background import Background
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, label, row
from foldlight_viewer.wording import clip


class Activity(QWidget):
    """Says what the user is waiting for, and lets them stop it. The main window owns it."""

    def __init__(self, session: Session, drawing: Background) -> None:
        super().__init__()
        self._session = session
        self._drawing = drawing
        self._work = ""  # the label of what is running
        self._offers_force = False
        self._text = label()
        bar = QProgressBar(maximum=0, textVisible=False)
        bar.setFixedSize(110, 12)
        bar.setAccessibleName("Progress")
        self.stop = button("Cancel", self.cancel)
        self.stop.setFixedHeight(20)
        self.setLayout(row(STRETCH, self._text, bar, self.stop))

        self._delay = QTimer(self, singleShot=True, interval=200)  # quick work shows nothing
        self._delay.timeout.connect(self.show)
        self._patience = QTimer(self, singleShot=True, interval=2000)
        self._patience.timeout.connect(lambda: self._offer_force(True))
        session.engine.busy_changed.connect(self._follow)
        session.exports.busy_changed.connect(self._follow)
        drawing.busy_changed.connect(self._follow)
        session.engine.progressed.connect(lambda text: self._text.setText(clip(text, 80)))
        self.hide()

    @property
    def offers_cancel(self) -> bool:
        return self.stop.isVisible()

    def cancel(self) -> None:
        """Ask the work to stop. If it has not after two seconds, another press kills the engine."""
        engine = self._session.engine
        if self._offers_force:
            engine.kill()
            return
        self._session.exports.cancel()
        engine.cancel()
        if engine.busy_with and not self._patience.isActive():
            self._patience.start()

    def _follow(self) -> None:
        if self._session.engine.busy_with:
            self._show_work(self._session.engine.busy_with, can_cancel=True)
        elif self._session.exports.busy:
            self._show_work("Exporting", can_cancel=True)
        elif self._drawing.busy:
            self._show_work("Laying out", can_cancel=False)
        else:
            self._show_work("", can_cancel=False)

    def _show_work(self, work: str, can_cancel: bool) -> None:
        if work == self._work:
            return
        self._work = work
        self._text.setText(f"{work}…")
        self._patience.stop()
        self._offer_force(False)
        self.stop.setVisible(can_cancel)
        if not work:
            self._delay.stop()
            self.hide()
        elif not self._delay.isActive():
            self._delay.start()

    def _offer_force(self, is_offered: bool) -> None:
        self._offers_force = is_offered
        self.stop.setText("Force Stop" if is_offered else "Cancel")
