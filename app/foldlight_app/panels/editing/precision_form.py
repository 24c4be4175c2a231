"""The form that lowers the precision."""

from __future__ import annotations

from functools import partial
from itertools import islice

from PySide6.QtWidgets import QLineEdit

from foldlight_app.panels.editing.form import Form, choice, selected_keys, while_open
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.hand_edits import EditSubject
from foldlight_passes.data.precision import (
    PRECISIONS,
    Holdout,
    PrecisionOptions,
    PrecisionPlan,
)
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import counted, format_error, parse_share
from foldlight_viewer.wording import clip

_REPORT_LINES = 6
_MOST_WORST_NODES = 4


class PrecisionForm(Form):
    """Shows what would be converted and what stays. Each change of a field measures again."""

    def __init__(self, session: Session, by_node: bool) -> None:
        super().__init__()
        self._session = session
        self._keep: list[str] = []
        self._by_node = by_node
        self._budget: float | None = None
        self.plan: PrecisionPlan | None = None
        self.precision = choice("Precision", (each.title for each in PRECISIONS.values()))
        self.budget = QLineEdit(placeholderText="such as 1%")
        self.budget.setAccessibleName("Error budget")
        self.budget.setMaximumWidth(90)
        self.report = Page(session, "What stays in float32")
        self.report.document().setDocumentMargin(0)
        self.report.document().documentLayout().documentSizeChanged.connect(self._fit_report)
        self._fit_report()
        keep_tip = "Select nodes or a module in the graph first. They then stay in float32."
        colour_tip = "Measure the error that each node adds, and colour the graph by it."
        controls = row(
            self.precision,
            button("Keep the Selection", self.keep_selection, keep_tip),
            button("Colour by Error", self.colour_by_error, colour_tip),
            STRETCH,
            label("Budget"),
            self.budget,
        )
        self.setLayout(column(controls, self.report, spacing=6))
        self.precision.activated.connect(self.measure)
        self.budget.editingFinished.connect(self._take_budget)
        self.measure()

    def _fit_report(self) -> None:
        line = self.fontMetrics().lineSpacing()
        needed = round(self.report.document().size().height()) + 2
        self.report.setFixedHeight(min(max(needed, 2 * line), _REPORT_LINES * line))

    def steps(self) -> list[HandEdit]:
        return [self.plan.step] if self.plan and self.plan.converted else []

    def keep_selection(self) -> None:
        def keep(subject: EditSubject) -> None:
            self._keep += [node.reference for node in subject.nodes]
            self.measure()

        keys = selected_keys(self._session)
        if not keys:
            self._session.set_caption("Select the nodes or the module to keep in float32 first.")
            return
        self._session.engine.command(
            "Reading", lambda api: api.editor.subject(keys=keys), then=keep
        )

    def colour_by_error(self) -> None:
        self._by_node = True
        self.measure()

    def _keep_none(self) -> None:
        self._keep = []
        self.measure()

    def _take_budget(self) -> None:
        text = self.budget.text().strip()
        try:
            budget = parse_share(text) if text else None
        except FoldlightError as error:
            self._fail(error)
            return
        if budget != self._budget or self.plan is None:
            self._budget = budget
            self.measure()

    def measure(self) -> None:
        session = self._session
        options = PrecisionOptions(
            precision=list(PRECISIONS)[self.precision.currentIndex()],
            keep=tuple(self._keep),
            budget=self._budget,
            device=session.run_options.device,
            by_node=self._by_node,
        )
        self.plan = None
        self.changed.emit()
        self.report.hint("Measuring…")
        session.engine.command(
            "Measuring",
            lambda api: api.editor.plan_precision(options=options, inputs=session.inputs),
            then=while_open(self, self._show),
            failed=while_open(self, self._fail),
        )

    def _fail(self, error: FoldlightError) -> None:
        self.plan = None
        self.changed.emit()
        self.report.put(paragraph(str(error), Tone.BAD))

    def _show(self, plan: PrecisionPlan) -> None:
        self.plan = plan
        self.changed.emit()
        links = Links()
        lines = [f"<b>{escape(plan.headline)}</b>"]
        if plan.node_errors:
            lines.append(self._worst_html(plan, links))
        lines += [self._holdout_html(holdout, links) for holdout in plan.holdouts]
        if self._keep:
            lines.append(links.add("Convert the nodes that you kept after all", self._keep_none))
        lines += [toned(remark, Tone.MUTED) for remark in plan.remarks]
        self.report.put("<br>".join(lines), links)
        errors = {node.id: error for node, error in plan.node_errors.items() if node.id}
        self._session.costing.add_errors(errors)
        roles = plan.highlight.roles
        if errors:  # the colours must not compete with a mark on every node
            roles = {key: role for key, role in roles.items() if role is Role.STAYS}
        self._session.show_overlay(self, Highlight(plan.highlight.title, roles))

    def _holdout_html(self, holdout: Holdout, links: Links) -> str:
        operators = counted(node.op for node in holdout.nodes)
        keys = [node.id for node in holdout.nodes if node.id]
        named = links.add(operators, partial(self._go_to, keys)) if keys else escape(operators)
        return f"{named} in float32: {escape(holdout.reason)}."

    def _worst_html(self, plan: PrecisionPlan, links: Links) -> str:
        parts = []
        for node, error in islice(plan.node_errors.items(), _MOST_WORST_NODES):
            link = links.add(node.op, partial(self._go_to, [node.id]), clip(node.name, 200))
            parts.append(f"{link} {escape(format_error(error))}")
        return f"The most error comes from {', '.join(parts)}."

    def _go_to(self, keys: list[int]) -> None:
        self._session.go_to(keys[0])
        self._session.select(keys)
