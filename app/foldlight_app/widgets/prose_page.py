"""A page of Markdown, whose links lead to other pages, files or the web."""

from __future__ import annotations

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices

from foldlight_app.widgets.page import Page

_FOR_THE_BROWSER = ("http", "https", "mailto")


class ProsePage(Page):
    """A click on a web link opens the browser. Its owner follows any other link."""

    linked = Signal(str, str)  # a relative path or nothing, and the name of a heading or nothing
    extra_style = """
    p {{ margin-bottom: 10px }}
    pre {{ background: {window}; margin-top: 0; margin-bottom: 10px }}
    ul, ol {{ margin-top: 0; margin-bottom: 8px; margin-left: -14px }}
    li {{ margin-bottom: 4px }}
    h3 {{ margin-top: 14px; margin-bottom: 6px }}
    """

    def follow_link(self, url: QUrl) -> None:
        if url.scheme() in _FOR_THE_BROWSER:
            QDesktopServices.openUrl(url)
        elif url.isRelative():
            self.linked.emit(url.path(), url.fragment())
