"""Writes a lesson as one HTML page, with its prose, its pictures and its code."""

from __future__ import annotations

import html
import re
from collections.abc import Callable

from foldlight_app.actions.walkthrough import document, figure
from foldlight_app.state.notices import Tone
from foldlight_app.widgets.markup import escape, paragraph
from foldlight_app.widgets.prose import anchor_of, prose_html
from foldlight_passes.data.kernels import Loops
from foldlight_passes.data.lessons import Handout
from foldlight_passes.data.view import View
from foldlight_viewer.layout.arrange import Layout

# Links to the manual or to other lessons would lead nowhere from a handout.
_LINK_TO_A_FILE = re.compile(r'<a href="(?!https?:|mailto:|#)[^"]*"[^>]*>(.*?)</a>', re.DOTALL)


def page(handout: Handout, layout: Layout, progress: Callable[[str], None]) -> str:
    """Each page is a section. It gets a picture unless that of the page before would do."""
    sections = []
    last_drawn: object = None
    for sheet in handout.sheets:
        progress(f"Drawing page {sheet.page.number + 1} of {sheet.page.pages}")
        view = View().updated(sheet.view)
        prose = _LINK_TO_A_FILE.sub(r"\1", prose_html(sheet.page.text))
        prose += "".join(paragraph(fault, Tone.BAD) for fault in sheet.page.faults)
        if sheet.page.number == 0 and handout.model_text:
            prose += _code(handout.model_text)
        drawn = (view.nodes, sheet.highlight)
        picture = figure(layout, view, sheet.highlight, "The graph") if drawn != last_drawn else ""
        last_drawn = drawn
        title = sheet.page.title
        heading = f'<h2 id="{anchor_of(title)}">{escape(title)}</h2>' if sheet.page.number else ""
        body = f'<div class="pictures"><div class="text">{prose}</div>{picture}</div>'
        sections.append(f"<section>{heading}{body}{_loops_html(sheet.loops)}</section>")
    return document(handout.sheets[0].page.lesson, sections)


def _code(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"


def _loops_html(loops: Loops | None) -> str:
    if loops is None or loops.obstacle:
        return ""
    return f'<div class="pictures">{_code(loops.separate.source)}{_code(loops.fused.source)}</div>'
