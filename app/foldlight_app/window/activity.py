"""Progress and Cancel, in the status bar."""

from __future__ import annotations

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from foldlight_app.state.background import Background
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import button, label, row
from foldlight_viewer.wording import clip


class Activity(QWidget):
    def __init__(self, session: Session, drawing: Background) -> None:
        super().__init__()
        self._session, self._drawing = session, drawing
        self._text, bar = label(), QProgressBar(maximum=0, textVisible=False)
        bar.setFixedSize(110, 12)
        bar.setAccessibleName("Progress")
        self.stop = button("Cancel", self.cancel)
        self.stop.setFixedHeight(20)
        self.setLayout(row(None, self._text, bar, self.stop))
        # Quick work is over before anything shows.
        self._delay = QTimer(self, singleShot=True, interval=200)
        self._delay.timeout.connect(self.show)
        self._patience = QTimer(self, singleShot=True, interval=2000)
        self._patience.timeout.connect(lambda: self._offer_force(True))
        self._forcing = False
        self._doing = ""
        for signal in (
            session.engine.busy_changed,
            session.exports.busy_changed,
            drawing.busy_changed,
        ):
            signal.connect(self._follow)
        session.engine.progressed.connect(lambda text: self._text.setText(clip(text, 80)))
        self.hide()

    def _follow(self) -> None:
        work = self._session.engine.busy_with or "Exporting" * self._session.exports.busy
        doing = work or "Laying out" * self._drawing.busy
        if doing == self._doing:
            return
        self._doing = doing
        self._text.setText(f"{doing}…")
        self._patience.stop()
        self._offer_force(False)
        self.stop.setVisible(bool(work))
        if not doing:
            self._delay.stop()
            self.hide()
        elif not self._delay.isActive():
            self._delay.start()

    def _offer_force(self, forcing: bool) -> None:
        self._forcing = forcing
        self.stop.setText("Force Stop" if forcing else "Cancel")

    def cancel(self) -> None:
        """Work that has not stopped after two seconds can be forced to, by a second press."""
        if self._forcing:
            self._session.engine.kill()
            return
        self._session.exports.cancel()
        self._session.engine.cancel()
        if self._session.engine.busy_with and not self._patience.isActive():
            self._patience.start()
