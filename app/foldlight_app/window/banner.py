"""Messages above the graph. They block nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QSizePolicy

from foldlight_app.window import dialogs
from foldlight_app.window.session import Notice, Session
from foldlight_app.window.widgets import button, clear, label, row
from foldlight_passes.text import printable
from foldlight_viewer.theme import theme

_SIGNS = {"good": "✓", "warning": "!", "bad": "×"}


class Banner(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._session = session
        self._sign, self.text, self._offers = label(), label(wrap=True), row()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = row(
            self._sign, self.text, self._offers, button("Dismiss", self.hide), margin=6, spacing=8
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._expiry = QTimer(self, singleShot=True, interval=6000)
        self._expiry.timeout.connect(self.hide)
        self._offering = False
        session.noticed.connect(self._announce)
        session.opened.connect(lambda: self.setVisible(self._offering and not self.isHidden()))
        self.hide()

    def _announce(self, notice: Notice) -> None:
        colours, offers = theme(self._session.theme), list(notice.offers)
        if notice.report:
            offers.append(("Show Report", lambda: dialogs.report(self, notice.report)))
        self._sign.setText(_SIGNS[notice.tone])
        self._sign.setStyleSheet(
            f"background: {colours[notice.tone].name()}; color: {colours['base'].name()}; "
            "font-weight: bold; border-radius: 3px; padding: 0 7px"
        )
        self.text.setText(printable(notice.text[:1500]))
        clear(self._offers)
        for text, action in offers:
            self._offers.addWidget(button(text, partial(self._accept, action)))
        self._offering = bool(offers)
        self._expiry.stop()
        if notice.tone == "good" and not offers:
            self._expiry.start()
        self.show()

    def _accept(self, action: Callable[[], object]) -> None:
        self.hide()
        action()
