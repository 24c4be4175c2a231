"""The first page: a way in, with examples and lessons."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLabel, QWidget

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, button, column, holder, label, row
from foldlight_app.widgets.markup import escape, link
from foldlight_app.widgets.style import application_icon
from foldlight_resources import bundled
from foldlight_viewer.wording import clip


class Welcome(QWidget):
    chosen = Signal(Path)
    browse = Signal()
    scratchpad = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        logo, title = QLabel(), label("Foldlight")
        logo.setPixmap(application_icon().pixmap(60, 60))
        title.setStyleSheet("font-size: 26px; font-weight: bold")
        subtitle = label("Watch an ONNX model being optimized, one rewrite at a time.", muted=True)
        ways = (
            button("Open a Model…", self.browse.emit),
            button("Type One", self.scratchpad.emit),
            label("or drop a file on this window.", muted=True),
        )
        self._pages = [Page(session, name) for name in ("Examples and recent files", "Lessons")]
        self._paths: list[Path] = []
        for page in self._pages:
            page.document().setDocumentMargin(16)
            page.chosen.connect(lambda target: self.chosen.emit(self._paths[int(target[1:])]))
        body = holder(
            column(
                row(logo, column(None, title, subtitle, None), None, spacing=14),
                row(*ways, None),
                lists := row(*self._pages, spacing=14),
                margin=24,
                spacing=16,
            )
        )
        body.setMaximumSize(1080, 760)
        body.layout().setStretchFactor(lists, 1)  # type: ignore[union-attr]
        self.setLayout(layout := row(None, body, None))
        layout.setStretch(1, 100)
        layout.setAlignment(Qt.AlignmentFlag.AlignTop)

    def list_files(self, recent: list[str]) -> None:
        self._paths = []

        def entries(title: str, found: list[tuple[Path, str, str]]) -> str:
            lines = [f"<h2 style='margin: 8px 0'>{title}</h2>"] * bool(found)
            for path, name, about in found:
                lines.append(
                    f"<p style='margin-bottom: 11px'><b>{link(f'n{len(self._paths)}', name)}"
                    f"</b><br><span class=muted>{escape(about)}</span></p>"
                )
                self._paths.append(path)
            return "".join(lines)

        files = [
            (Path(name), Path(name).name, clip(str(Path(name).parent), 60)) for name in recent[:4]
        ]
        self._pages[0].put(entries("Recent", files) + entries("Examples", bundled("examples")))
        self._pages[1].put(entries("Lessons", bundled("lessons")))
