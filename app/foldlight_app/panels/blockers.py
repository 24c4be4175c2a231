"""The Blockers panel."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QCheckBox

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, label
from foldlight_app.widgets.tables import Column, Table
from foldlight_passes.data.causes import Cause
from foldlight_passes.data.reports import Blocker
from foldlight_passes.data.view import Highlight, Role
from foldlight_viewer.wording import clip

_MOST_ROWS = 500
_ROLES: dict[str, Role] = {Cause.RUNTIME_INPUT: Role.DATA, Cause.SYMBOLIC_DIM: Role.SIZES}


class BlockersPanel(Panel):
    """Ranks the root causes of the whole model by how many nodes each keeps from folding."""

    id = PanelId.BLOCKERS

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table: Table[Blocker] = Table(
            "Blockers",
            Column("Subject", lambda blocker: blocker.subject, tip=lambda blocker: blocker.subject),
            Column("Cause", lambda blocker: str(blocker.code)),
            Column("Nodes", lambda blocker: f"{len(blocker.nodes):,}", align_right=True),
        )
        self._hint = label(wrap=True, muted=True)
        self.by_foldability = QCheckBox("Colour every node by its foldability")
        below = column(self._hint, self.by_foldability, margin=8, spacing=6)
        self.setLayout(column(self.table, below))
        self.table.on_current(self._highlight)
        self.table.on_click(self._highlight)
        self.by_foldability.toggled.connect(self._colour_nodes)
        session.settled.connect(self._colour_nodes)
        session.opened.connect(lambda: self.table.set_rows([]))

    def refresh(self) -> None:
        self._hint.setText("Tracing every node…")
        self.table.set_rows([])
        self.engine.query(
            Topic.BLOCKERS,
            lambda api: api.explainer.blockers(),
            then=self._fill,
            failed=lambda error: self._hint.setText(clip(str(error), 200)),
        )

    def _fill(self, blockers: list[Blocker]) -> None:
        self.table.set_rows(blockers[:_MOST_ROWS])
        if blockers:
            self._hint.setText("Select a row to see the nodes that it keeps from folding.")
        else:
            self._hint.setText("Nothing keeps any node from folding.")

    def _highlight(self, blocker: Blocker) -> None:
        roles = dict.fromkeys(blocker.nodes, _ROLES.get(blocker.code, Role.HELD))
        roles[blocker.source] = Role.CAUSE
        self.session.show_overlay(self, Highlight(f"Blocked by {blocker.subject}", roles))
        self.session.bring_into_view(blocker.nodes[:1], gently=True)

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
