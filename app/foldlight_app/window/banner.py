"""Messages above the graph. They block nothing."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame, QSizePolicy

from foldlight_app.state.notices import Notice, Offer, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets import diagnostics
from foldlight_app.widgets.layouts import button, clear, label, row
from foldlight_app.widgets.markup import without_quotes
from foldlight_passes.support.wording import printable

_SIGNS = {Tone.GOOD: "✓", Tone.WARNING: "!", Tone.BAD: "×", Tone.MUTED: "i"}
_LONGEST_TEXT = 1500


class Banner(QFrame):
    """Shows the newest notice. The main window owns two: one is for sticky notices alone."""

    def __init__(self, session: Session, sticky: bool = False) -> None:
        super().__init__()
        self._session = session
        self._sticky = sticky
        self._tone = Tone.GOOD
        self._is_lasting = False  # it stays when another model is opened
        self._sign = label()
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._buttons = row()
        dismiss = button("Dismiss", self.hide)
        layout = row(self._sign, self.text, self._buttons, dismiss, margin=6, spacing=8)
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        self.setObjectName("banner")  # for the style sheet
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

        self._expiry = QTimer(self, singleShot=True, interval=6000)
        self._expiry.timeout.connect(self.hide)
        session.restyled.connect(self._restyle)
        session.noticed.connect(self._show_notice)
        session.opened.connect(self._hide_unless_lasting)
        self.hide()

    def _restyle(self) -> None:
        colours = self._session.theme
        self._sign.setText(_SIGNS[self._tone])
        self._sign.setStyleSheet(
            f"background: {colours[self._tone].name()}; color: {colours['base'].name()}; "
            "font-weight: bold; border-radius: 3px; padding: 0 7px"
        )

    def _show_notice(self, notice: Notice) -> None:
        if notice.sticky != self._sticky:
            return
        self._tone = notice.tone
        self._restyle()
        self.text.setText(printable(without_quotes(notice.text[:_LONGEST_TEXT])))
        clear(self._buttons)
        for offer in notice.offers:
            self._buttons.addWidget(button(offer.label, partial(self._accept, offer)))
        if notice.report:
            show_report = partial(diagnostics.show_report, self, notice.report)
            self._buttons.addWidget(button("Show Report", show_report))
        if notice.logged:
            self._buttons.addWidget(button("Show Log", partial(diagnostics.show_log, self)))
        self._is_lasting = notice.sticky or self._buttons.count() > 0
        self._expiry.stop()
        if notice.tone is Tone.GOOD and not self._is_lasting:
            self._expiry.start()
        self.show()

    def _hide_unless_lasting(self) -> None:
        if not self._is_lasting:
            self.hide()

    def _accept(self, offer: Offer) -> None:
        self.hide()
        offer.action()
