"""The Inspector panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.cost_text import cost_html
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.rows import Folds, sentence_html, table_html
from foldlight_app.state.notices import Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column
from foldlight_app.widgets.markdown import markdown
from foldlight_app.widgets.markup import escape, paragraphs, toned
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.reports import Details, Row
from foldlight_viewer.wording import clip

_LONGEST_DOCUMENTATION = 8000


class InspectorPanel(Panel):
    """Describes the selected node, value or module, or the model if nothing is selected."""

    id = PanelId.INSPECTOR

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.page = Page(session, "Inspector")
        self.setLayout(column(self.page))
        self._shown_id: int | None = None
        self._rewrite: Callable[[], None] | None = None  # the page, while that is up to date
        session.changed.connect(self._outdate)
        session.costing.changed.connect(self._write_again)
        self._folds = Folds(self._write_again)
        session.opened.connect(lambda: self.page.hint("Inferring the shapes…"))

    def refresh(self) -> None:
        self.engine.forget(Topic.INSPECTOR_RULES)
        if module := self.session.module:
            self.engine.query(
                Topic.INSPECTOR,
                lambda api: api.presenter.module_details(module=module),
                then=lambda details: self._show_details(replace(details, id=module.id)),
            )
            return
        key = self.session.selection[-1] if self.session.selection else 0
        self.engine.query(
            Topic.INSPECTOR,
            lambda api: api.presenter.details(key=key),
            then=self._show_details,
            failed=lambda error: self.page.hint(str(error)),
        )

    def _rules_can_apply(self, details: Details) -> bool:
        return details.id in self.session.view.nodes and self.session.status.editable

    def _show_details(self, details: Details) -> None:
        """The answers of the rules take longer, so they are added when they come."""
        self._write(details, [])
        if self._rules_can_apply(details):
            self.engine.query(
                Topic.INSPECTOR_RULES,
                lambda api: api.presenter.rule_answers(node=details.id),
                then=partial(self._write, details),
            )

    def _write(self, details: Details, rule_answers: Sequence[Row]) -> None:
        links = Links()
        parts = [self._heading(details, links)]
        for index, section in enumerate(details.sections):
            parts.append(f"<h4>{escape(section.title)}</h4>")
            parts.append(table_html(section.rows, self.session, links, self._folds))
            if index == 0:
                parts.append(cost_html(self.session, details.id, links))
        if rule_answers:
            parts.append("<h4>What the rules say</h4>")
        for answer in rule_answers:
            sentence = sentence_html(answer, self.session, links)
            parts.append(f"<p>{toned(answer.label, Tone.MUTED)}<br>{sentence}</p>")
        if details.documentation:
            text = details.documentation[:_LONGEST_DOCUMENTATION]
            parts.append("<h4>Documentation</h4>")
            parts.append(markdown(text) if details.is_markdown else paragraphs(text))
        self.page.put("".join(parts), links, keep_place=details.id == self._shown_id)
        self._shown_id = details.id
        self._rewrite = partial(self._write, details, rule_answers)

    def _outdate(self) -> None:
        self._rewrite = None

    def _write_again(self) -> None:
        if self._rewrite:
            self._rewrite()

    def _heading(self, details: Details, links: Links) -> str:
        show_panel = self.session.show_panel
        below = []
        if self._rules_can_apply(details):
            below.append(links.add("Why is it not folded?", partial(show_panel, PanelId.WHY)))
        if details.id > 0:
            below.append(links.add("Show its data", partial(show_panel, PanelId.TENSOR)))
        elif not details.id:
            below.append(escape(clip(details.subtitle, 200)))
        if not self.session.status.is_in_trace:
            below.append(links.add("Edit…", self.session.begin_edit))
        return f"<h3>{escape(clip(details.title, 80))}</h3><p>{' · '.join(below)}</p>"
