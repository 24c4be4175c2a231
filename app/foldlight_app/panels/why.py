"""The Why panel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QPalette
from PySide6.QtWidgets import QRadioButton

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.remedy import RemedyForm
from foldlight_app.panels.rows import sentence_html
from foldlight_app.panels.why_text import MOST_CAUSES, Answer, AnswerWriter, plain_sentences
from foldlight_app.state.notices import Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, clear, column, holder, row
from foldlight_app.widgets.markup import escape, paragraph
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.reports import Explanation, RootCause, Row, RuntimeExplanation
from foldlight_passes.data.view import Highlight, NodeView, Role
from foldlight_passes.support.errors import FoldlightError
from foldlight_viewer.wording import clip

_MOST_REMEDIES = 3
_TRYING = "Trying remedies…"


class WhyPanel(Panel):
    """Says why our passes or onnxruntime leave the selected node, or why two are not fused."""

    id = PanelId.WHY

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.by_foldlight = QRadioButton("Foldlight")
        self.by_foldlight.setChecked(True)
        self.by_runtime = QRadioButton("onnxruntime")
        self.page = Page(session, "Why")
        self._remedies = column(spacing=1)
        self._shown_id: int | None = None
        self._had_trace = False
        choice = row(self.by_foldlight, self.by_runtime, STRETCH, spacing=10)
        choice.setContentsMargins(8, 6, 8, 0)
        layout = column(choice, self.page, self._remedies, STRETCH)
        layout.setStretchFactor(self.page, 1000)
        self.setLayout(layout)
        self.setAutoFillBackground(True)
        self.setBackgroundRole(QPalette.ColorRole.Base)
        resized = self.page.document().documentLayout().documentSizeChanged
        resized.connect(self._fit_page, Qt.ConnectionType.QueuedConnection)
        self.by_runtime.toggled.connect(self.invalidate)
        session.opened.connect(self.refresh)
        session.changed.connect(self._follow_trace)

    def _fit_page(self) -> None:
        """Make the page only as high as its text, so that the remedies come right after it."""
        self.page.setMaximumHeight(int(self.page.document().size().height()) + 4)

    def _follow_trace(self) -> None:
        """Our passes have nothing to say about onnxruntime's graph."""
        status = self.session.status
        if status.is_in_trace or (status.trace and not self._had_trace):
            self.by_runtime.setChecked(True)
        self.by_foldlight.setEnabled(not status.is_in_trace)
        self._had_trace = status.trace is not None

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
        if self.by_runtime.isChecked() and nodes:
            self._ask_runtime(nodes[-1])
        elif self.by_runtime.isChecked():
            self.page.hint("Select a node to see what onnxruntime does with it, and why.")
        elif len(nodes) == 2:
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
            for each in rows:
                parts.append(f"<h4>{escape(each.label)}</h4>")
                parts.append(f"<p>{sentence_html(each, self.session, links)}</p>")
            self.page.put("".join(parts), links)

        self.engine.query(
            Topic.WHY,
            lambda api: api.explainer.explain_pair(first=first.id, second=second.id),
            then=show,
            failed=self._show_error,
        )

    # One node, for our passes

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
        self._write(answer, footer=_TRYING)
        self._highlight(answer.causes[:MOST_CAUSES])
        inputs = self.session.inputs
        self.engine.query(
            Topic.WHY_REMEDIES,
            lambda api: api.explainer.explain(node=answer.id, with_remedies=True, inputs=inputs),
            then=self._show_remedies,
            idle=True,
        )

    def _show_remedies(self, answer: Explanation) -> None:
        is_hopeless = not (answer.remedies or answer.later)
        self._write(answer, footer="No option that was tried removes it." if is_hopeless else "")
        if answer.later_pass:
            apply = button(f"Apply {answer.later_pass}", partial(self._rewrite, answer.id))
            self._remedies.addWidget(holder(row(STRETCH, apply, margin=8)))
        self._offer_remedies(answer)

    def _rewrite(self, node: int) -> None:
        self.engine.command("Applying", lambda api: api.stepper.rewrite_node(node=node))

    def _write(self, answer: Explanation, footer: str = "") -> None:
        writer = self._writer()
        self._put(answer, writer, writer.lead(answer) + writer.details(answer), footer)

    # One node, for onnxruntime

    def _ask_runtime(self, node: NodeView, with_remedies: bool = False) -> None:
        def show(answer: RuntimeExplanation) -> None:
            if answer.may_go and not with_remedies:
                self._write_runtime(answer, footer=_TRYING)
                self._highlight([each for each in answer.causes if each.source != answer.id])
                self._ask_runtime(node, with_remedies=True)
                return
            is_hopeless = answer.may_go and not answer.remedies
            self._write_runtime(answer, "Nothing that was tried removes it." if is_hopeless else "")
            self._offer_remedies(answer)

        if not with_remedies:
            self.page.hint("Asking onnxruntime…")
        inputs = self.session.inputs
        options = self.session.trace_options
        self.engine.query(
            Topic.WHY_REMEDIES if with_remedies else Topic.WHY,
            lambda api: api.tracer.explain(
                node=node.id, options=options, with_remedies=with_remedies, inputs=inputs
            ),
            then=show,
            failed=self._show_error,
            idle=with_remedies,
        )

    def _write_runtime(self, answer: RuntimeExplanation, footer: str) -> None:
        writer = self._writer()
        parts = [f"<p><b>{escape(answer.sentence)}</b></p>"]
        if answer.step:
            link = writer.links.add("Go to that step", partial(self._go_to_step, answer.step))
            parts.append(f"<p>{link}</p>")
        if answer.replaces:
            parts.append("<h4>It replaces</h4>")
            parts += [
                f"<p>{sentence_html(each, self.session, writer.links)}</p>"
                for each in answer.replaces
            ]
        self._put(answer, writer, "".join(parts) + writer.evidence(answer), footer)

    def _go_to_step(self, step: int) -> None:
        session = self.session
        if session.status.is_in_trace:
            session.jump(session.status.trace_start + step)
        else:
            session.open_trace(then=lambda _: session.jump(session.status.trace_start + step))

    # What all answers share

    def _writer(self) -> AnswerWriter:
        return AnswerWriter(self.session.view, self.session.go_to, self._visit)

    def _put(self, answer: Answer, writer: AnswerWriter, body: str, footer: str) -> None:
        html = writer.title(answer) + body + (paragraph(footer, Tone.MUTED) if footer else "")
        if footer != _TRYING:
            html += (
                f"<p>{writer.links.add('Add to the walkthrough', partial(self._pick, answer))}</p>"
            )
        self.page.put(html, writer.links, keep_place=answer.id == self._shown_id)
        self._shown_id = answer.id

    def _offer_remedies(self, answer: Answer) -> None:
        for remedy in answer.remedies[:_MOST_REMEDIES]:
            self._remedies.addWidget(RemedyForm(self.session, remedy))

    def _pick(self, answer: Answer) -> None:
        whose = "onnxruntime" if isinstance(answer, RuntimeExplanation) else "Foldlight"
        position = self.session.status.position
        place = f"after step {position:,}" if position else "in the original"
        title = f"{answer.op} `{clip(answer.node, 120)}` {place}, for {whose}"
        self.session.picked_answers[title] = plain_sentences(answer)
        self.session.notify("The answer will be in the page that File › Export Walkthrough writes.")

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
            if cause.source in nodes or cause.source in self.session.view.values:
                roles[cause.source] = Role.CAUSE
        if roles:
            self.session.show_overlay(self, Highlight("Why", roles))
