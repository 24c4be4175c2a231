"""The Problems panel."""

from __future__ import annotations

from foldlight_app.panels.panel import Panel
from foldlight_app.panels.rows import sentence_html
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.reports import Row
from foldlight_passes.support.wording import plural

_MOST_PROBLEMS = 300


class ProblemsPanel(Panel):
    """Lists what is wrong with the model. It opens by itself, once for each model."""

    id = PanelId.PROBLEMS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.page = Page(session, "Problems")
        self.setLayout(column(self.page))
        self._has_opened = False
        session.opened.connect(self._reset)
        session.changed.connect(self._fill)

    def _reset(self) -> None:
        self._has_opened = False

    def _fill(self) -> None:
        status = self.session.status
        if not status.problems:
            self.page.hint("No problems were found in this model.")
            return
        heading = f"<b>{plural(len(status.problems), 'problem')}.</b>"
        if not status.editable and not status.is_in_trace:
            heading += " You can view, edit and save this model, but not optimize or run it."
        links = Links()
        lines = [heading]
        for problem in status.problems[:_MOST_PROBLEMS]:
            lines.append(sentence_html(Row("", problem.text, problem.id), self.session, links))
        self.page.put("".join(f"<p>{line}</p>" for line in lines), links)
        if not self._has_opened:
            self._has_opened = True
            self.session.show_panel(self.id)
