"""The page that is shown until a model is opened, and again on request."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, holder, label, row
from foldlight_app.widgets.markup import toned
from foldlight_app.widgets.page import Links, Page
from foldlight_app.widgets.style import application_icon
from foldlight_resources import bundled
from foldlight_viewer.wording import clip

_MOST_RECENT = 4


class Welcome(QWidget):
    """Offers recent files, examples and lessons. The main window owns it, and opens them."""

    file_chosen = Signal(Path)
    open_wanted = Signal()
    scratchpad_wanted = Signal()
    back_wanted = Signal()

    def __init__(self, session: Session, recent: Sequence[Path]) -> None:
        super().__init__()
        self.files = Page(session, "Examples and recent files")
        self.lessons = Page(session, "Lessons")
        self._fill(recent[:_MOST_RECENT])
        self.back = button("‹ Back to the Model", self.back_wanted.emit)
        self.back.hide()
        session.opened.connect(self.back.show)
        ways_in = row(
            button("Open a Model…", self.open_wanted.emit),
            button("New Scratchpad", self.scratchpad_wanted.emit),
            label("or drop a file on this window.", muted=True),
            STRETCH,
            self.back,
        )
        lists = row(self.files, self.lessons, spacing=14)
        contents = column(_heading(), ways_in, lists, margin=24, spacing=16)
        contents.setStretchFactor(lists, 1)
        body = holder(contents)
        body.setMaximumSize(1080, 760)
        layout = row(STRETCH, body, STRETCH)
        layout.setStretchFactor(body, 100)
        layout.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setLayout(layout)

    def _fill(self, recent: Sequence[Path]) -> None:
        links = Links()
        described = [(path, path.name, clip(str(path.parent), 60)) for path in recent]
        recent_html = self._list_html("Recent", described, links)
        examples_html = self._list_html("Examples", bundled("examples"), links)
        lessons_html = self._course_html(links)
        for page, html in ((self.files, recent_html + examples_html), (self.lessons, lessons_html)):
            page.document().setDocumentMargin(16)
            page.put(html, links)

    def _course_html(self, links: Links) -> str:
        lessons = bundled("lessons")
        first, *_ = lessons[0]
        start = links.add("Start here", partial(self.file_chosen.emit, first))
        rows = []
        for number, (path, title, about) in enumerate(lessons, 1):
            link = links.add(title, partial(self.file_chosen.emit, path), tip=about)
            rows.append(
                f"<tr><td align=right class=label>{number}.</td><td><b>{link}</b></td></tr>"
            )
        return (
            "<h2 style='margin: 8px 0'>A course in graph optimization</h2>"
            f"<p>New to this? <b>{start}</b>. It needs no knowledge of compilers.</p>"
            f"<table cellpadding=3>{''.join(rows)}</table>"
        )

    def _list_html(self, title: str, files: Sequence[tuple[Path, str, str]], links: Links) -> str:
        """Each file comes with its name and a line about it."""
        if not files:
            return ""
        lines = [f"<h2 style='margin: 8px 0'>{title}</h2>"]
        for path, name, about in files:
            link = links.add(name, partial(self.file_chosen.emit, path))
            text = f"<b>{link}</b><br>{toned(about, Tone.MUTED)}"
            lines.append(f"<p style='margin-bottom: 11px'>{text}</p>")
        return "".join(lines)


def _heading() -> QHBoxLayout:
    logo = QLabel()
    logo.setPixmap(application_icon().pixmap(60, 60))
    title = label("Foldlight")
    title.setStyleSheet("font-size: 26px; font-weight: bold")
    subtitle = label("Watch an ONNX model being optimized, one rewrite at a time.", muted=True)
    return row(logo, column(STRETCH, title, subtitle, STRETCH), STRETCH, spacing=14)
