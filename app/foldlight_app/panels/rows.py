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
_LONGEST_WORD = 19


class Folds:
    """Remembers which rows the user has opened. The panel that writes them owns it."""

    def __init__(self, rewrite: Action) -> None:
        """`rewrite` writes the page again."""
        self._rewrite = rewrite
        self._open: set[str] = set()

    def is_open(self, row: Row) -> bool:
        return _fold_name(row) in self._open

    def toggle(self, row: Row) -> None:
        self._open ^= {_fold_name(row)}
        self._rewrite()


def _fold_name(row: Row) -> str:
    """A labelled row, such as the stack, stays open from one node to the next."""
    return row.label or row.text


def _action(row: Row, session: Session) -> Action | None:
    if row.is_attribute and not session.status.is_in_trace:
        return partial(session.begin_edit, row.label)
    if row.target and row.position:
        return partial(session.jump, row.position - 1, then=partial(session.go_to, row.target))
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


def table_html(rows: Iterable[Row], session: Session, links: Links, folds: Folds) -> str:
    """Write the labels on the left, and the texts on the right."""
    lines = []
    for row in rows:
        text = _fold_html(row, links, folds) if row.folded else _cell_html(row, session, links)
        if row.detail:
            text += f"<br>{toned(row.detail, Tone.MUTED)}"
        if row.label and _needs_whole_width(row.text):
            label = toned(clip(row.label, 40), Tone.MUTED)
            lines.append(f"<tr><td colspan=2>{label}<br>{text}</td></tr>")
        elif row.label:
            label = f"<td class=label>{escape(clip(row.label, 20))}&nbsp;&nbsp;</td>"
            lines.append(f"<tr>{label}<td width='100%'>{text}</td></tr>")
        else:
            lines.append(f"<tr><td colspan=2>{text}</td></tr>")
        if row.folded and folds.is_open(row):
            inner = table_html(row.folded, session, links, folds)
            lines.append(f"<tr><td colspan=2 style='padding-left: 14px'>{inner}</td></tr>")
    return f"<table width='100%' cellspacing=0 cellpadding=2>{''.join(lines)}</table>"


def _needs_whole_width(text: str) -> bool:
    """Beside its label, a long word would be broken, and a sentence would be a narrow strip."""
    return len(text) > _LONGEST_LINK or any(len(word) > _LONGEST_WORD for word in text.split())


def _cell_html(row: Row, session: Session, links: Links) -> str:
    action = _action(row, session)
    # A row with a detail names a value, and that name is the link however long it is.
    if action and (row.detail or len(row.text) <= _LONGEST_LINK):
        return links.add(row.text, action)
    return sentence_html(row, session, links)


def _fold_html(row: Row, links: Links, folds: Folds) -> str:
    arrow = "▾" if folds.is_open(row) else "▸"
    return links.add(f"{arrow} {row.text}", partial(folds.toggle, row))
