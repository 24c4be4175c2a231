"""Shows the Rows of the engine's answers as HTML."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from foldlight_app.state.notices import Action, Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, toned
from foldlight_app.widgets.page import Links
from foldlight_passes.data.reports import Row
from foldlight_viewer.wording import clip

_LONGEST_LINK = 70  # characters; a longer text is hard to read as a link


def _action(row: Row, session: Session) -> Action | None:
    if row.target:
        return partial(session.go_to, row.target)
    if row.position:
        return partial(session.jump, row.position)
    return None


def sentence_html(row: Row, session: Session, links: Links) -> str:
    """Write the row's text, followed by a link if the row leads anywhere."""
    action = _action(row, session)
    if action is None:
        return escape(row.text)
    return f"{escape(row.text)} {links.add('Show', action)}"


def table_html(rows: Iterable[Row], session: Session, links: Links) -> str:
    """Write the labels on the left, and the texts on the right."""
    lines = []
    for row in rows:
        text = _cell_html(row, session, links)
        if row.label:
            label = f"<td class=label>{escape(clip(row.label, 20))}&nbsp;&nbsp;</td>"
            lines.append(f"<tr>{label}<td width='100%'>{text}</td></tr>")
        else:
            lines.append(f"<tr><td colspan=2>{text}</td></tr>")
    return f"<table width='100%' cellspacing=0 cellpadding=2>{''.join(lines)}</table>"


def _cell_html(row: Row, session: Session, links: Links) -> str:
    action = _action(row, session)
    # A row with a detail names a value, and that name is the link however long it is.
    if action and (row.detail or len(row.text) <= _LONGEST_LINK):
        html = links.add(row.text, action)
    else:
        html = sentence_html(row, session, links)
    if row.detail:
        html += f"<br>{toned(row.detail, Tone.MUTED)}"
    return html
