"""The window that shows the manual."""

from __future__ import annotations

import re

from PySide6.QtCore import QByteArray, QSignalBlocker, Qt, QUrl
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QWidget

from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, row
from foldlight_app.widgets.prose import prose_html
from foldlight_app.widgets.prose_page import ProsePage
from foldlight_passes.support.files import read_text
from foldlight_resources import MANUAL

GLOSSARY = "glossary.md"
FIRST_PAGE = "tour.md"
_PAGES = (
    *(FIRST_PAGE, GLOSSARY, "teaching.md", "kernels.md", "passes.md", "causes.md", "speed.md"),
    *("onnxruntime.md", "editing.md", "costs.md", "devices.md", "command-line.md", "api.md"),
    *("files.md", "benchmarks.md", "architecture.md"),
)
_PICTURE_WIDTH = 700


def is_in_manual(name: str) -> bool:
    return name in _PAGES


class _ManualPage(ProsePage):
    def loadResource(self, kind: int, name: QUrl | str) -> QByteArray:
        """The manual is our own, so its pictures may be read."""
        path = MANUAL / QUrl(name).path()
        return QByteArray(path.read_bytes()) if path.is_file() else QByteArray()


class Manual(QDialog):
    """The pages of the manual, with a list of them and a search. The Help menu owns it."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Foldlight Manual")
        self.resize(min(1000, parent.width()), min(720, parent.height()))
        self.page = _ManualPage(session, "Manual")
        self.page.document().setDocumentMargin(18)
        self.contents = QListWidget()
        self.contents.setSpacing(2)
        self.contents.setAccessibleName("Pages")
        self.contents.setFixedWidth(220)
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.addItems([_title_of(name) for name in _PAGES])
        self.search = QLineEdit(placeholderText="Find on this page")
        self.search.setFixedWidth(220)
        side = column(self.search, self.contents, spacing=4)
        self.setLayout(row(side, self.page, margin=6))
        self.contents.currentRowChanged.connect(lambda index: self.go_to(_PAGES[index]))
        self.page.linked.connect(self.go_to)
        self.search.returnPressed.connect(self._find_next)

    def go_to(self, name: str, heading: str = "") -> None:
        """With no name, it stays on the page that it shows."""
        if is_in_manual(name):
            html = prose_html(_text_of(name), with_pictures=True)
            self.page.put(html.replace("<img ", f"<img width={_PICTURE_WIDTH} "))
            with QSignalBlocker(self.contents):
                self.contents.setCurrentRow(_PAGES.index(name))
        self.show()
        self.raise_()
        if heading:
            self.page.scrollToAnchor(heading)

    def _find_next(self) -> None:
        if not self.page.find(self.search.text()):
            self.page.moveCursor(self.page.textCursor().MoveOperation.Start)
            self.page.find(self.search.text())


def _text_of(name: str) -> str:
    """Its comments are for those who edit it."""
    return re.sub(r"<!--.*?-->\n", "", read_text(MANUAL / name)).lstrip()


def _title_of(name: str) -> str:
    return _text_of(name).partition("\n")[0].lstrip("# ")
