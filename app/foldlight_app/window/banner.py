"""Messages above the graph. They block nothing."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QSizePolicy

from foldlight_app.state.session import Notice, Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.common import button, clear, label, row
from foldlight_passes.support.wording import printable
from foldlight_viewer.paint.theme import theme

_SIGNS = {"good": "✓", "warning": "!", "bad": "×"}


class Banner(QFrame):
    """One message at a time. Sticky messages have a banner of their own."""

    def __init__(self, session: Session, sticky: bool = False) -> None:
        super().__init__()
        self._sticky = sticky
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
        self._lasting = False  # whether it stays when another model is opened
        self._tone = "good"
        session.restyled.connect(self._restyle)
        session.noticed.connect(self._announce)
        session.opened.connect(lambda: self.setVisible(self._lasting and not self.isHidden()))
        self.hide()

    def _restyle(self) -> None:
        colours = theme(self._session.theme)
        self._sign.setText(_SIGNS[self._tone])
        self._sign.setStyleSheet(
            f"background: {colours[self._tone].name()}; color: {colours['base'].name()}; "
            "font-weight: bold; border-radius: 3px; padding: 0 7px"
        )

    def _announce(self, notice: Notice) -> None:
        if notice.sticky != self._sticky:
            return
        self._tone = notice.tone
        self._restyle()
        self.text.setText(printable(notice.text[:1500]))
        clear(self._offers)
        for text, action in notice.offers:
            self._offers.addWidget(button(text, partial(self._accept, action)))
        if notice.report:
            show_report = partial(dialogs.report, self, notice.report)
            self._offers.addWidget(button("Show Report", show_report))
        if notice.logged:
            self._offers.addWidget(button("Show Log", partial(dialogs.log_file, self)))
        self._lasting = bool(self._offers.count()) or notice.sticky
        self._expiry.stop()
        if notice.tone == "good" and not self._lasting:
            self._expiry.start()
        self.show()

    def _accept(self, action: Callable[[], object]) -> None:
        self.hide()
        action()
