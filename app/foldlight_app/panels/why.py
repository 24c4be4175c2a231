"""The Why panel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QPalette

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.remedy import RemedyForm
from foldlight_app.panels.rows import sentence_html
from foldlight_app.state.notices import Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, clear, column
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Explanation, InputRow, RootCause, Row
from foldlight_passes.data.view import Highlight, NodeView, Role
from foldlight_passes.support.errors import FoldlightError
from foldlight_viewer.wording import clip

_MOST_CAUSES = 8
_MOST_INPUTS = 30
_MOST_REMEDIES = 3
_CHAIN_END = 4  # of a long chain, so many nodes are named at each end


class WhyPanel(Panel):
    """Says why the selected node is not folded, or why two selected nodes are not fused."""

    id = PanelId.WHY

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.page = Page(session, "Why")
        self._remedies = column(spacing=1)
        self._shown_id: int | None = None
        layout = column(self.page, self._remedies, STRETCH)
        layout.setStretchFactor(self.page, 1000)
        self.setLayout(layout)
        self.setAutoFillBackground(True)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        resized = self.page.document().documentLayout().documentSizeChanged
        resized.connect(self._fit_page, Qt.ConnectionType.QueuedConnection)
        session.opened.connect(self.refresh)

    def _fit_page(self) -> None:
        """Make the page only as high as its text, so that the remedies come right after it."""
        self.page.setMaximumHeight(int(self.page.document().size().height()) + 4)

    def hideEvent(self, event: QHideEvent) -> None:
        self._withdraw()
        self.invalidate()

    def _withdraw(self) -> None:
        self.engine.forget(Topic.WHY, Topic.WHY_REMEDIES)
        self.session.withdraw_overlay(self)

    def refresh(self) -> None:
        self._withdraw()
        clear(self._remedies)
        nodes = self.session.selected_nodes
        if len(nodes) == 2:
            self._ask_about_pair(*nodes)
        elif nodes:
            self._ask_about(nodes[-1])
        else:
            self.page.hint(
                "Select a node to see why it is not folded or fused.\n\n"
                "Ctrl+click a second node to see why the two are not fused or merged."
            )

    def _show_error(self, error: FoldlightError) -> None:
        self.page.hint(str(error))

    # Two nodes

    def _ask_about_pair(self, first: NodeView, second: NodeView) -> None:
        def show(rows: list[Row]) -> None:
            links = Links()
            parts = [f"<h3>{escape(clip(first.op))} and {escape(clip(second.op))}</h3>"]
            for row in rows:
                parts.append(f"<h4>{escape(row.label)}</h4>")
                parts.append(f"<p>{sentence_html(row, self.session, links)}</p>")
            self.page.put("".join(parts), links)

        self.engine.query(
            Topic.WHY,
            lambda api: api.explainer.explain_pair(first=first.id, second=second.id),
            then=show,
            failed=self._show_error,
        )

    # One node

    def _ask_about(self, node: NodeView) -> None:
        self.page.hint("Tracing its inputs…")
        self.engine.query(
            Topic.WHY,
            lambda api: api.explainer.explain(node=node.id, with_remedies=False),
            then=self._show_causes,
            failed=self._show_error,
        )

    def _show_causes(self, answer: Explanation) -> None:
        """Each remedy must be tried, which takes long, so a second query asks for them."""
        if not answer.causes:
            self._write(answer)
            return
        self._write(answer, footer="Trying remedies…")
        self._highlight(answer.causes[:_MOST_CAUSES])
        self.engine.query(
            Topic.WHY_REMEDIES,
            lambda api: api.explainer.explain(node=answer.id, with_remedies=True),
            then=self._show_remedies,
            idle=True,
        )

    def _show_remedies(self, answer: Explanation) -> None:
        if answer.remedies or answer.later:
            self._write(answer)
        else:
            self._write(answer, footer="No option would let this node fold.")
        for remedy in answer.remedies[:_MOST_REMEDIES]:
            self._remedies.addWidget(RemedyForm(self.session, remedy))

    def _write(self, answer: Explanation, footer: str = "") -> None:
        links = Links()
        parts = [
            f"<h3>{escape(clip(answer.op, 60))}</h3>",
            paragraph(clip(answer.node, 200), Tone.MUTED),
            f"<p><b>{escape(answer.sentence)}</b></p>",
        ]
        if answer.later:
            parts.append(paragraph(answer.later, Tone.GOOD))
        if answer.patterns:
            parts.append("<h4>Fusion</h4>")
            parts += [
                f"<p>{sentence_html(row, self.session, links)}</p>" for row in answer.patterns
            ]
        if len(answer.inputs) > 1:
            parts.append(self._inputs_html(answer.inputs, links))
        if answer.causes:
            parts.append(self._causes_html(answer.causes, links))
        if footer:
            parts.append(paragraph(footer, Tone.MUTED))
        self.page.put("".join(parts), links, keep_place=answer.id == self._shown_id)
        self._shown_id = answer.id

    def _inputs_html(self, inputs: Sequence[InputRow], links: Links) -> str:
        def link(row: InputRow) -> str:
            return links.add(row.label, partial(self.session.go_to, row.target))

        constants = [row for row in inputs if row.is_constant]
        others = [row for row in inputs if not row.is_constant]
        parts = ["<h4>Its inputs</h4>"]
        for row in others[:_MOST_INPUTS]:
            parts.append(f"<p>{link(row)}: {escape(row.text)}</p>")
        if constants:
            names = ", ".join(link(row) for row in constants[:_MOST_INPUTS])
            parts.append(f"<p>{names}: constant.</p>")
        return "".join(parts)

    def _causes_html(self, causes: Sequence[RootCause], links: Links) -> str:
        parts = ["<h4>Root cause</h4>" if len(causes) == 1 else "<h4>Root causes</h4>"]
        for cause in causes[:_MOST_CAUSES]:
            html = f"{self._chain_html(cause, links)} {toned(f'({cause.code})', Tone.MUTED)}"
            # The chain from an input of the model needs no more words.
            if not cause.is_in_sentence and cause.code != Cause.RUNTIME_INPUT:
                html = f"{escape(cause.message)}<br>{html}"
            parts.append(f"<p>{html}</p>")
        if len(causes) > _MOST_CAUSES:
            parts.append(paragraph(f"and {len(causes) - _MOST_CAUSES:,} more", Tone.MUTED))
        return "".join(parts)

    def _chain_html(self, cause: RootCause, links: Links) -> str:
        """Write the nodes that lead from a cause to the selected node."""

        def link(text: str, key: int) -> str:
            return links.add(clip(text), partial(self._visit, cause, key))

        nodes = self.session.view.nodes
        chain = []
        for member in cause.path:
            text = nodes[member.id].op if member.id in nodes else member.text
            chain.append(link(text, member.id))
        left_out = len(chain) - 2 * _CHAIN_END
        if left_out > 1:
            chain[_CHAIN_END:-_CHAIN_END] = [f"{left_out:,} more"]
        if not cause.path or cause.path[0].id != cause.source:
            chain.insert(0, link(cause.subject, cause.source))
        return " → ".join(chain)

    def _visit(self, cause: RootCause, key: int) -> None:
        """Scroll to a member of a chain. It is not selected, since that would change the answer."""
        self._highlight([cause])
        self.session.bring_into_view([key])

    def _highlight(self, causes: Sequence[RootCause]) -> None:
        nodes = self.session.view.nodes
        roles = {}
        for cause in causes:
            for member in cause.path:
                if member.id not in nodes:
                    continue
                roles[member.id] = Role.CHAIN
                if member.id != cause.path[-1].id:
                    roles.update(dict.fromkeys(nodes[member.id].outputs, Role.CHAIN))
        for cause in causes:
            roles[cause.source] = Role.CAUSE
        self.session.show_overlay(self, Highlight("Why", roles))
