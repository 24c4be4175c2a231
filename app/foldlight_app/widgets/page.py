"""A page of rich text whose links call functions."""

from __future__ import annotations

import html

from PySide6.QtCore import QByteArray, QUrl
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QFrame, QTextBrowser

from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import fixed_font
from foldlight_app.widgets.markup import escape, paragraph, tooltip

_STYLE = """
a {{ color: {accent}; text-decoration: none }}
code, pre {{ font-family: '{fixed}', monospace; white-space: pre-wrap }}
.label {{ color: {muted}; white-space: nowrap }}
.figure {{ white-space: nowrap }}
p {{ margin-top: 0; margin-bottom: 6px }}
.grid {{ border-collapse: collapse; border-color: {border}; margin-bottom: 6px }}
.grid p {{ white-space: nowrap }}
.prose {{ border-collapse: collapse; border-color: {border}; margin-bottom: 8px }}
.prose th {{ text-align: left; white-space: nowrap }}
h5 {{ font-size: medium }}
h3 {{ margin: 0 }}
h4 {{ margin-top: 12px; margin-bottom: 2px }}
"""


class Links:
    """The links of one text. Whoever writes the HTML collects them, and gives both to a Page."""

    def __init__(self) -> None:
        self._actions: dict[str, Action] = {}

    def add(self, text: str, action: Action, tip: str = "") -> str:
        """Make the HTML of a link that calls `action`."""
        address = str(len(self._actions))
        self._actions[address] = action
        title = f' title="{html.escape(tooltip(tip))}"' if tip else ""
        return f'<a href="{address}"{title}>{escape(text)}</a>'

    def follow(self, url: QUrl) -> None:
        action = self._actions.get(url.toString())
        if action:
            action()


class Page(QTextBrowser):
    """Read-only HTML in the colours of the theme. It never opens a file or a web page."""

    extra_style = ""  # for subclasses

    def __init__(self, session: Session, name: str) -> None:
        """`name` is what a screen reader calls it."""
        super().__init__(openLinks=False)
        self._session = session
        self._html = ""
        self._links = Links()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.document().setDocumentMargin(8)
        self.anchorClicked.connect(self.follow_link)
        session.restyled.connect(self._restyle)
        self._restyle()

    def put(self, html: str, links: Links | None = None, keep_place: bool = False) -> None:
        """Replace the text. With `keep_place`, it stays scrolled to where it was."""
        self._links = links or Links()
        if html == self._html:
            return
        place = self.verticalScrollBar().value() if keep_place else 0
        self._html = html
        self.setHtml(html)
        self.verticalScrollBar().setValue(place)

    def put_above(self, html: str) -> None:
        self.put(html + self._html, self._links)

    def hint(self, text: str) -> None:
        """Replace the text by a plain one in grey."""
        self.put(paragraph(text, Tone.MUTED))

    def loadResource(self, kind: int, name: QUrl | str) -> QByteArray:
        """Read no picture or style sheet. With None, Qt would look for the file itself."""
        return QByteArray()

    def follow_link(self, url: QUrl) -> None:
        self._links.follow(url)

    def _restyle(self) -> None:
        colours = self._session.theme
        sheet = (_STYLE + self.extra_style).format(
            accent=colours["accent"].name(),
            muted=colours[Tone.MUTED].name(),
            border=colours["border"].name(),
            window=colours["window"].name(),
            fixed=fixed_font().family(),
        )
        for tone in Tone:
            sheet += f".{tone} {{ color: {colours[tone].name()} }}"
        self.document().setDefaultStyleSheet(sheet)
        self.setHtml(self._html)
