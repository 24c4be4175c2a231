"""All about the selected node or value; with none, about the model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, Panel, column, rows_html
from foldlight_app.widgets.markup import escape, link, paragraphs
from foldlight_passes.data.reports import Details, Row
from foldlight_viewer.wording import clip


class InspectorPanel(Panel):
    title = "Inspector"

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.page = Page(session, "Inspector")
        self.setLayout(column(self.page))
        self.page.chosen.connect(session.wanted.emit)
        self._details: Details | None = None
        session.opened.connect(lambda: self.page.hint("Working out the shapes…"))

    def refresh(self) -> None:
        self.engine.forget(Topic.INSPECTOR, Topic.INSPECTOR_RULES)
        key = next(reversed(self.session.selection), 0)
        self.engine.query(
            Topic.INSPECTOR,
            lambda api: api.presenter.details(key=key),
            then=self._show,
            failed=lambda error: self.page.hint(str(error)),
        )

    def _show(self, details: Details, answers: Sequence[Row] | None = None) -> None:
        is_node, editable = details.id in self.session.view.nodes, self.session.status.editable
        links = [link("Why", "Why is it not folded?")] * (is_node and editable) + [
            link("Tensor", "Show its data")
        ] * bool(details.id)
        parts = [
            (
                f"<h3>{escape(clip(details.title, 80))}</h3><p>"
                f"{' · '.join(links) or escape(clip(details.subtitle, 200))}</p>"
            )
        ]
        parts += [
            f"<h4>{escape(section.title)}</h4>{rows_html(section.rows)}"
            for section in details.sections
        ]
        if answers:
            parts.append("<h4>What the rules say</h4>")
            parts += [
                (
                    f"<p><span class=muted>{escape(a.label)}</span><br>{escape(a.text)} "
                    f"{link(a.target, 'Show' * bool(a.target))}</p>"
                )
                for a in answers
            ]
        if details.documentation:
            parts.append(f"<h4>Documentation</h4>{paragraphs(details.documentation[:8000])}")
        self.page.put(
            "".join(parts), keep_place=bool(self._details and self._details.id == details.id)
        )
        self._details = details
        if is_node and editable and answers is None:
            self.engine.query(
                Topic.INSPECTOR_RULES,
                lambda api: api.presenter.rule_answers(node=details.id),
                then=partial(self._show, details),
            )
