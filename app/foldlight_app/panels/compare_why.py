"""Why, for the second model of a comparison: what another optimizer has left."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.compare_pane import Pane
from foldlight_app.panels.why_text import AnswerWriter
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.reports import Blocker, Explanation, Leftover
from foldlight_passes.support.errors import FoldlightError

_MOST_ROWS = 12
_TITLE = "<h3>Why, for the model on the right</h3>"


class CompareWhy(Page):
    """Explains the selected node of the right pane, or else all of it. The compare page owns it."""

    def __init__(self, session: Session, pane: Pane, go_to: Callable[[int], None]) -> None:
        super().__init__(session, "Why")
        self._engine = session.engine
        self._pane = pane
        self._go_to = go_to
        self._node = 0
        self._overview = ""
        self._overview_links = Links()
        self.hide()

    def begin(self) -> None:
        """The engine has just opened the second model."""
        self.show()
        self._overview_links = Links()
        self._overview = _TITLE + paragraph("Trying our passes on it…", Tone.MUTED)
        self.explain(0)
        self._engine.query(
            Topic.WHY_OTHER_MODEL,
            lambda api: api.other_explainer.leftovers(),
            then=self._ask_for_blockers,
            failed=self._show_error,
            idle=True,
        )

    def end(self) -> None:
        if not self.isHidden():
            self.hide()
            self._engine.forget(Topic.WHY_OTHER, Topic.WHY_OTHER_MODEL)
            self._engine.command("Closing", lambda api: api.close_other(), by_user=False)

    def _show_error(self, error: FoldlightError) -> None:
        self.hint(str(error))

    # The whole model

    def _ask_for_blockers(self, leftovers: list[Leftover]) -> None:
        inputs = self._session.inputs
        self._engine.query(
            Topic.WHY_OTHER_MODEL,
            lambda api: api.other_explainer.ranked_blockers(inputs=inputs),
            then=partial(self._write_overview, leftovers),
            failed=self._show_error,
            idle=True,
        )

    def _write_overview(self, leftovers: Sequence[Leftover], blockers: Sequence[Blocker]) -> None:
        links = Links()

        def marking(text: str, nodes: Sequence[int]) -> str:
            return links.add(text, partial(self._mark, nodes))

        parts = [_TITLE, "<h4>What we would fold, fuse or remove</h4>"]
        for row in leftovers[:_MOST_ROWS]:
            rule = toned(" ".join([row.rule, *row.remedy.option_flags]), Tone.MUTED)
            parts.append(f"<p>{marking(row.operators, row.nodes)} {rule}</p>")
        if not leftovers:
            parts.append(paragraph("Nothing."))
        parts.append("<h4>Why the rest stays</h4>")
        for blocker in blockers[:_MOST_ROWS]:
            remedy = toned(blocker.remedy.message, Tone.MUTED) if blocker.remedy else ""
            show = marking("Show", blocker.nodes)
            parts.append(f"<p>{escape(blocker.sentence)} {show} {remedy}</p>")
        self._overview = "".join(parts)
        self._overview_links = links
        if not self._node:
            self.explain(0)

    def _mark(self, nodes: Sequence[int]) -> None:
        self._pane.mark_found(nodes)
        self._pane.canvas.reveal(nodes[:1])

    # One node

    def explain(self, node: int) -> None:
        """With no node of the right pane, show the whole model's lists."""
        if self.isHidden():
            return
        self._node = node if node in self._pane.side.view.nodes else 0
        if self._node:
            self._ask(with_remedies=False)
        else:
            self._engine.forget(Topic.WHY_OTHER)
            self.put(self._overview, self._overview_links)

    def _ask(self, with_remedies: bool) -> None:
        def show(answer: Explanation) -> None:
            self._write(answer)
            if answer.causes and not with_remedies:
                self._ask(with_remedies=True)

        node = self._node
        self._engine.query(
            Topic.WHY_OTHER,
            lambda api: api.other_explainer.explain(node=node, with_remedies=with_remedies),
            then=show,
            failed=self._show_error,
        )

    def _write(self, answer: Explanation) -> None:
        canvas = self._pane.canvas
        writer = AnswerWriter(
            self._pane.side.view, self._go_to, lambda _, key: canvas.reveal([key])
        )
        back = writer.links.add("‹ The whole model", partial(self.explain, 0))
        remedies = "".join(paragraph(remedy.message, Tone.GOOD) for remedy in answer.remedies)
        body = writer.title(answer) + writer.lead(answer) + remedies + writer.details(answer)
        self.put(f"<p>{back}</p>{body}", writer.links)
