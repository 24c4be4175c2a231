"""The two forms of a group's code, side by side."""

from __future__ import annotations

import re

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QPlainTextEdit, QSplitter, QWidget

from foldlight_app.state.session import Session
from foldlight_app.widgets.code_text import CodeText
from foldlight_app.widgets.layouts import column, holder, label
from foldlight_passes.data.kernels import INSTALL_NUMBA, Form, Loops
from foldlight_passes.support.wording import format_bytes, plural

_LINES_ABOVE = 4  # those that stay in view above a marked one
_PYTHON = re.compile(
    r"""(?P<muted>\#.*)
    | (?P<violet>\b(?:def|for|in|if|elif|else|and|or|not|return)\b)
    | (?P<accent>\b\w+(?=\())
    | (?P<warning>\b\d[\d.]*(?:e[-+]?\d+)?)""",
    re.VERBOSE,
)


class Listing(CodeText):
    """One form. Its cursor selects the node of a line, and a selected node marks its lines."""

    def __init__(self, session: Session, title: str) -> None:
        super().__init__(session, title, _PYTHON)
        self._session = session
        self._title = title
        self._form = Form()
        self.heading = label(muted=True)
        self.heading.setMargin(4)
        self.heading.setMinimumWidth(1)
        self.setReadOnly(True)
        self.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse
            | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.cursorPositionChanged.connect(self._select_node)
        session.selected.connect(self._mark_selection)
        session.restyled.connect(self._mark_selection)

    def show_form(self, form: Form) -> None:
        if form == self._form:
            return
        self._form = form
        with QSignalBlocker(self):
            self.setPlainText(form.source.rstrip())
        nests = plural(form.nests, "loop nest")
        self.heading.setText(f"{self._title}: {nests}, {format_bytes(form.bytes_moved)} moved")
        self._mark_selection()

    def _select_node(self) -> None:
        node = self._form.lines[self.textCursor().blockNumber()].node
        if node and self._session.selection != (node,):
            self._session.go_to(node)

    def _mark_selection(self) -> None:
        colour = self._session.theme.tint("accent", 0.18)
        lines = enumerate(self._form.lines, 1)
        selection = self._session.selection
        marked = [number for number, line in lines if line.node in selection]
        self.mark_lines(dict.fromkeys(marked, colour))
        if marked and not self.hasFocus():
            self.verticalScrollBar().setValue(marked[0] - 1 - _LINES_ABOVE)


class LoopsView(QWidget):
    """Both listings, and a line of remarks. The kernel pane owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.separate = Listing(session, "Separate")
        self.fused = Listing(session, "Fused")
        self.remark = label(wrap=True)
        self.remark.setMargin(4)
        self.remark.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.remark.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._listings = QSplitter(childrenCollapsible=False)
        for listing in (self.separate, self.fused):
            self._listings.addWidget(holder(column(listing.heading, listing)))
        self._listings.setSizes([1000, 1000])
        layout = column(self._listings, self.remark)
        layout.setStretchFactor(self._listings, 1)
        self.setLayout(layout)

    def show_loops(self, loops: Loops) -> None:
        if loops.obstacle:
            self.show_message(f"This group cannot be compiled. {loops.obstacle}")
            return
        self.separate.show_form(loops.separate)
        self.fused.show_form(loops.fused)
        missing = "" if loops.has_numba else f"To run this code, install Numba: {INSTALL_NUMBA}"
        self.remark.setText(f"{loops.remark} {missing}".strip())
        self.remark.setVisible(bool(self.remark.text()))
        self._listings.show()

    def show_message(self, text: str) -> None:
        self._listings.hide()
        self.remark.setText(text)
        self.remark.show()
