"""The bar above the graph while onnxruntime's steps are in the history."""

from __future__ import annotations

from PySide6.QtWidgets import QComboBox, QFrame, QSizePolicy

from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_app.widgets.markup import without_quotes
from foldlight_passes.data.trace import LEVELS
from foldlight_viewer.wording import clip

_LONGEST_SUMMARY = 240
_LONGEST_REMARKS = 700


class TraceBar(QFrame):
    """Sums the trace up, and moves in it. The main window owns it."""

    def __init__(self, session: Session, check: Action) -> None:
        super().__init__()
        self._session = session
        self._is_covered = False
        self.summary = label(wrap=True)
        self.remarks = label(wrap=True)
        self.place = label(muted=True)
        self.level = QComboBox()
        self.level.setAccessibleName("Optimization level")
        self.level.addItems([f"Level: {level}" for level in LEVELS])
        self.level.activated.connect(lambda index: session.open_trace(LEVELS[index]))
        self.back = button("‹ Back", lambda: session.jump(session.status.position - 1))
        self.next = button("Next ›", lambda: session.jump(session.status.position + 1))
        tip = "Compare the outputs with onnxruntime's optimizations on and off."
        controls = row(
            self.back,
            self.next,
            self.place,
            STRETCH,
            self.level,
            button("Check", check, tip),
            button("Close", session.close_trace, "Go back to your own model."),
        )
        self.place.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        controls.setStretchFactor(self.place, 100)
        self.setLayout(column(self.summary, self.remarks, controls, margin=6, spacing=4))
        self.setObjectName("banner")  # for the style sheet
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Maximum)
        session.changed.connect(self._update)
        session.restyled.connect(self._update)
        self.hide()

    def cover(self, is_covered: bool) -> None:
        """Keep it hidden while a comparison hides the graph."""
        self._is_covered = is_covered
        self._update()

    def _update(self) -> None:
        status = self._session.status
        trace = status.trace
        self.setVisible(trace is not None and not self._is_covered)
        if trace is None:
            return
        made = f" It makes {clip(trace.operators_made, _LONGEST_SUMMARY)}."
        self.summary.setText(trace.headline + (made if trace.operators_made else ""))
        self.remarks.setText(clip(without_quotes(" ".join(trace.remarks)), _LONGEST_REMARKS))
        self.remarks.setStyleSheet(f"color: {self._session.theme[Tone.WARNING].name()}")
        self.remarks.setVisible(bool(trace.remarks))
        self.level.setCurrentIndex(LEVELS.index(trace.options.level))
        step = status.position - status.trace_start
        if step > 0:
            self.place.setText(f"{step} of {len(trace.steps)}, read-only")
        else:
            self.place.setText("Your own model")
        self.back.setEnabled(step > 0)
        self.next.setEnabled(step < len(trace.steps))
