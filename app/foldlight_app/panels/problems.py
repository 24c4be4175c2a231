"""What is wrong with the file, each fault leading to its node."""

from __future__ import annotations

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, Panel, column
from foldlight_app.widgets.markup import escape, link
from foldlight_passes.support.wording import plural


class ProblemsPanel(Panel):
    title = "Problems"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.page = Page(session, "Problems")
        self.setLayout(column(self.page))
        self._announced = False
        session.opened.connect(lambda: setattr(self, "_announced", False))
        session.changed.connect(self._fill)

    def _fill(self) -> None:
        status = self.session.status
        if not status.problems:
            self.page.hint("No fault was found in this model.")
            return
        effect = (
            "" if status.editable else " It can be viewed and saved, but passes and runs are off."
        )
        lines = [
            f"<p>{escape(p.text)} {link(p.id, 'Show' * bool(p.id))}</p>"
            for p in status.problems[:300]
        ]
        self.page.put(
            f"<p><b>{plural(len(status.problems), 'problem')}.</b>{effect}</p>{''.join(lines)}"
        )
        if not self._announced:
            self._announced = True
            self.session.wanted.emit(self.title)
