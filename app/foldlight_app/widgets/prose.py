"""Turns the Markdown of lessons and of the manual into HTML. HTML in it stays text."""

from __future__ import annotations

import re
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_TABLE = "<table class=prose border=1 cellspacing=0 cellpadding=4>"


@cache
def _parser(with_pictures: bool) -> MarkdownIt:
    from markdown_it import MarkdownIt  # here, since most starts show no prose

    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    return parser if with_pictures else parser.disable("image")


def anchor_of(title: str) -> str:
    """Give the name by which a link finds a heading, as in `#dead-code`."""
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def prose_html(text: str, with_pictures: bool = False) -> str:
    parser = _parser(with_pictures)
    tokens = parser.parse(text)
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", anchor_of(following.content))
    html: str = parser.renderer.render(tokens, parser.options, {})
    # Qt would show the last line break of a block of code as an empty line.
    return html.replace("<table>", _TABLE).replace("\n</code></pre>", "</code></pre>")
