"""The Blockers panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from typing import TypeVar

from PySide6.QtWidgets import QCheckBox, QComboBox, QTreeWidgetItem

from foldlight_app.engine.client import Request
from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.remedy import RemedyForm
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import clear, column, label, row
from foldlight_app.widgets.markup import without_quotes
from foldlight_app.widgets.subtitles import SubtitledTree, set_subtitle
from foldlight_app.widgets.trees import TreeRow
from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Blocker, ControlFlow, Leftover, Remedy
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural
from foldlight_viewer.wording import clip

T = TypeVar("T")
_MOST_ROWS = 500
_ROLES: dict[str, Role] = {Cause.RUNTIME_INPUT: Role.DATA, Cause.SYMBOLIC_DIM: Role.SIZES}


class Listing(StrEnum):
    CAUSES = "What keeps nodes from folding"
    CONTROL_FLOW = "Ifs and loops that stay"
    RUNTIME = "What onnxruntime leaves"


class _Row(TreeRow):
    """Something that stays in the model. The second line has its remedy, or else `instead`."""

    def __init__(
        self, title: str, highlight: Highlight, about: str, remedy: Remedy | None, instead: str
    ) -> None:
        super().__init__([title, f"{remedy.folds:,}" if remedy else ""], about, numbers=(1,))
        set_subtitle(self, " ".join(remedy.flags) if remedy else instead, "")
        self.highlight = highlight
        self.about = about
        self.remedy = remedy


def _blocker_row(blocker: Blocker) -> _Row:
    roles = dict.fromkeys(blocker.nodes, _ROLES.get(blocker.code, Role.HELD))
    roles[blocker.source] = Role.CAUSE
    highlight = Highlight(f"Blocked by {blocker.subject}", roles, focus=blocker.nodes[:1])
    instead = f"{blocker.code}, holds {plural(len(blocker.nodes), 'node')}"
    return _Row(blocker.subject, highlight, blocker.sentence, blocker.remedy, instead)


def _control_flow_row(flow: ControlFlow) -> _Row:
    highlight = Highlight(f"{flow.op} that stays", {flow.id: Role.HELD}, focus=(flow.id,))
    title = flow.name if flow.op in flow.name else f"{flow.op} {flow.name}"
    return _Row(title, highlight, flow.cause, flow.remedy, "no option removes it")


def _leftover_row(leftover: Leftover) -> _Row:
    roles = dict.fromkeys(leftover.nodes, Role.MATCH)
    highlight = Highlight(f"Left for {leftover.rule}", roles, focus=leftover.nodes[:1])
    about = f"onnxruntime keeps {leftover.operators}, which `{leftover.rule}` removes."
    found = _Row(leftover.operators, highlight, about, leftover.remedy, "")
    set_subtitle(found, " ".join([leftover.rule, *leftover.remedy.option_flags]), "")
    return found


class BlockersPanel(Panel):
    """Lists what stays in the whole model, first what a remedy would remove the most of."""

    id = PanelId.BLOCKERS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.listing = QComboBox()
        self.listing.setAccessibleName("What to list")
        self.listing.addItems(list(Listing))
        self.listing.setMinimumWidth(1)
        self.tree = SubtitledTree("Blockers", "Subject and remedy", "Removes")
        self.tree.setRootIsDecorated(False)
        self.hint = label(wrap=True, muted=True)
        self._remedy = column()
        self.by_foldability = QCheckBox("Colour every node by its foldability")
        self.setLayout(
            column(
                row(self.listing, margin=4),
                self.tree,
                column(self.hint, margin=8),
                self._remedy,
                row(self.by_foldability, margin=8),
            )
        )
        self.listing.currentIndexChanged.connect(self.invalidate)
        self.tree.currentItemChanged.connect(self._choose)
        self.tree.itemClicked.connect(self._choose)
        self.by_foldability.toggled.connect(self._colour_nodes)
        session.settled.connect(self._colour_nodes)
        session.opened.connect(lambda: self._fill([], ""))

    def refresh(self) -> None:
        session = self.session
        if session.status.is_in_trace:
            self.listing.setCurrentText(Listing.RUNTIME)
        self.listing.setEnabled(not session.status.is_in_trace)
        self._fill([], "Tracing every node…")
        inputs = session.inputs
        options = session.trace_options
        listing = self.listing.currentText()
        if listing == Listing.CONTROL_FLOW:
            self._ask(
                lambda api: api.explainer.control_flow(inputs=inputs), self._show_control_flow
            )
        elif listing == Listing.RUNTIME:
            self._ask(lambda api: api.tracer.leftovers(options=options), self._show_leftovers)
        else:
            self._ask(lambda api: api.explainer.blockers(), self._show_unranked, idle=False)

    def _ask(self, request: Request[T], then: Callable[[T], None], idle: bool = True) -> None:
        self.engine.query(Topic.BLOCKERS, request, then=then, failed=self._show_error, idle=idle)

    def _show_error(self, error: FoldlightError) -> None:
        self.hint.setText(clip(without_quotes(str(error)), 200))

    def _show_unranked(self, blockers: list[Blocker]) -> None:
        """Each remedy must be tried, which takes long, so a second query asks for them."""
        self._fill([_blocker_row(each) for each in blockers[:_MOST_ROWS]], "Trying remedies…")
        inputs = self.session.inputs
        self._ask(lambda api: api.explainer.ranked_blockers(inputs=inputs), self._show_ranked)

    def _show_ranked(self, blockers: list[Blocker]) -> None:
        hint = "Select a row to see the nodes that it keeps from folding."
        rows = [_blocker_row(each) for each in blockers[:_MOST_ROWS]]
        self._fill(rows, hint if rows else "Nothing keeps any node from folding.")

    def _show_control_flow(self, flows: list[ControlFlow]) -> None:
        hint = "Select a row for its cause." if flows else "The passes leave no If and no loop."
        self._fill([_control_flow_row(each) for each in flows[:_MOST_ROWS]], hint)

    def _show_leftovers(self, leftovers: list[Leftover]) -> None:
        hint = "onnxruntime keeps these nodes, and our rules would remove them."
        empty = "Our passes would remove none of the nodes that onnxruntime keeps."
        self._fill(list(map(_leftover_row, leftovers)), hint if leftovers else empty)

    def _fill(self, rows: Sequence[_Row], hint: str) -> None:
        self.tree.clear()
        clear(self._remedy)
        self.tree.addTopLevelItems(rows)
        self.hint.setText(hint)

    def _choose(self, chosen: QTreeWidgetItem | None) -> None:
        if not isinstance(chosen, _Row):
            return
        self.hint.setText(clip(without_quotes(chosen.about), 300))
        clear(self._remedy)
        if chosen.remedy:
            self._remedy.addWidget(RemedyForm(self.session, chosen.remedy))
        self.session.show_overlay(self, chosen.highlight)
        is_one_node = len(chosen.highlight.roles) == 1
        self.session.bring_into_view(chosen.highlight.focus, gently=not is_one_node)

    def _colour_nodes(self) -> None:
        if self.by_foldability.isChecked():
            self.engine.query(
                Topic.FOLDABILITY,
                lambda api: api.explainer.foldability(),
                then=partial(self.session.show_overlay, self.by_foldability),
            )
        else:
            self.engine.forget(Topic.FOLDABILITY)
            self.session.withdraw_overlay(self.by_foldability)
