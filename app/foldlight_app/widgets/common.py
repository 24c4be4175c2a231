"""The few widgets that panels share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from PySide6.QtCore import QSize, Qt, QUrl, Signal
from PySide6.QtGui import QFontDatabase, QShowEvent, QTextOption
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QPushButton,
    QTextBrowser,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, link, tooltip
from foldlight_passes.data.reports import Row
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.wording import clip

DATA = Qt.ItemDataRole.UserRole
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
Piece = QWidget | QLayout | None  # None stretches


def _fill(layout: QBoxLayout, pieces: Iterable[Piece], margin: int, spacing: int) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for piece in pieces:
        if piece is None:
            layout.addStretch(1)
        elif isinstance(piece, QWidget):
            layout.addWidget(piece)
        else:
            layout.addLayout(piece)


def row(*pieces: Piece, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    _fill(layout := QHBoxLayout(), pieces, margin, spacing)
    return layout


def column(*pieces: Piece, margin: int = 0, spacing: int = 0) -> QVBoxLayout:
    _fill(layout := QVBoxLayout(), pieces, margin, spacing)
    return layout


def holder(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def clear(layout: QLayout) -> None:
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def label(text: str = "", wrap: bool = False, muted: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("muted", muted)
    return widget


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    widget = QPushButton(text, autoDefault=False)
    widget.setToolTip(tooltip(tip))
    widget.clicked.connect(lambda: action())
    return widget


def table(
    name: str,
    *headers: str,
    stretch: int = 0,
    nested: bool = False,
    tree: QTreeWidget | None = None,
) -> QTreeWidget:
    tree = tree or QTreeWidget()
    tree.setUniformRowHeights(True)
    tree.setRootIsDecorated(nested)
    tree.setIndentation(14)
    tree.setAccessibleName(name)
    tree.setHeaderLabels(headers)
    tree.setFrameShape(QFrame.Shape.NoFrame)
    tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    tree.header().setStretchLastSection(False)
    tree.header().setResizeContentsPrecision(0)  # only the rows in view
    tree.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    tree.header().setSectionResizeMode(stretch, QHeaderView.ResizeMode.Stretch)
    return tree


def item(
    cells: Sequence[str], data: object = None, tip: str = "", numbers: int = 0
) -> QTreeWidgetItem:
    """The last `numbers` cells are set to the right."""
    entry = QTreeWidgetItem([clip(cell, 300) for cell in cells])
    entry.setData(0, DATA, data)
    entry.setToolTip(0, tooltip(tip))
    for index in range(len(cells) - numbers, len(cells)):
        entry.setTextAlignment(index, RIGHT)
    return entry


def rows_html(rows: Iterable[Row]) -> str:
    def cells(entry: Row) -> str:
        first, rest, target = entry.text, entry.detail, entry.target or -entry.position
        if target and len(first) > 70 and not rest:
            text = f"{escape(first)} {link(target, 'Show')}"
        else:
            text = link(target, first) + (
                f"<br><span class=muted>{escape(rest)}</span>" if rest else ""
            )
        return (
            (
                f"<td class=label>{escape(clip(entry.label, 20))}&nbsp;&nbsp;</td><td "
                f"width='100%'>{text}</td>"
            )
            if entry.label
            else f"<td colspan=2>{text}</td>"
        )

    return (
        "<table width='100%' cellspacing=0 cellpadding=2>"
        f"{''.join(f'<tr>{cells(entry)}</tr>' for entry in rows)}</table>"
    )


class Page(QTextBrowser):
    """Read-only HTML. A link is a number for `Session.follow`, or a word for its owner."""

    chosen = Signal(str)

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(openLinks=False)
        self._session, self._html = session, ""
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(8)
        self.anchorClicked.connect(self._clicked)
        session.restyled.connect(self._restyle)
        self._restyle()

    def _restyle(self) -> None:
        colours, fixed = (
            theme(self._session.theme),
            QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family(),
        )
        tones = "".join(
            f".{name} {{ color: {colours[name].name()} }}"
            for name in ("muted", "good", "warning", "bad")
        )
        self.document().setDefaultStyleSheet(
            f"{tones} a {{ color: {colours['accent'].name()}; text-decoration: none }}"
            f"code, pre {{ font-family: '{fixed}', monospace; white-space: pre-wrap }}"
            f".label {{ color: {colours['muted'].name()}; white-space: nowrap }}"
            "p { margin-top: 0; margin-bottom: 6px } h3 { margin: 0 } h4 { margin-top: 12px; "
            "margin-bottom: 2px }"
        )
        self.setHtml(self._html)

    def _clicked(self, url: QUrl) -> None:
        target = url.toString()
        if target.lstrip("-").isdigit():
            self._session.follow(int(target))
        else:
            self.chosen.emit(target)

    def put(self, html: str, keep_place: bool = False) -> None:
        if html != self._html:
            place, self._html = self.verticalScrollBar().value(), html
            self.setHtml(html)
            self.verticalScrollBar().setValue(place if keep_place else 0)

    def prefix(self, html: str) -> None:
        self.put(html + self._html)

    def hint(self, text: str) -> None:
        self.put(f"<p class=muted>{escape(text)}</p>")


class Panel(QWidget):
    """It asks the engine only while it can be seen, and only once the model has settled."""

    title = ""

    def __init__(self, session: Session, follows_selection: bool = False) -> None:
        super().__init__()
        self.session, self.engine = session, session.engine
        session.settled.connect(self.invalidate)
        if follows_selection:
            session.selected.connect(self.invalidate)
        self._stale = True

    def sizeHint(self) -> QSize:
        return QSize(270, 210)

    def invalidate(self) -> None:
        self._stale = True
        self.catch_up()

    def catch_up(self) -> None:
        if (
            self._stale
            and self.session.source
            and self.isVisible()
            and not self.session.settling.isActive()
        ):
            self._stale = False
            self.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.catch_up()

    def refresh(self) -> None:
        """Ask again for what it shows."""
