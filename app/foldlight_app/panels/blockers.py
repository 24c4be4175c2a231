"""Root causes for the whole model, ranked by the nodes that each holds back."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import (
    QCheckBox,
    QTreeWidgetItem,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import DATA, Panel, column, item, label, table
from foldlight_passes.data.reports import Blocker
from foldlight_passes.data.view import Highlight, Role
from foldlight_viewer.wording import clip

_MOST_ROWS = 500


class BlockersPanel(Panel):
    title = "Blockers"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree, self.by_verdict = (
            table("Blockers", "Subject", "Cause", "Nodes"),
            QCheckBox("Colour every node by its verdict"),
        )
        self._hint = label(wrap=True, muted=True)
        self.setLayout(column(self.tree, column(self._hint, self.by_verdict, margin=8, spacing=6)))
        self._blockers: list[Blocker] = []
        self.tree.currentItemChanged.connect(self._light)
        self.tree.itemClicked.connect(self._light)
        self.by_verdict.toggled.connect(self._colour)
        session.settled.connect(self._colour)
        session.opened.connect(self.tree.clear)

    def refresh(self) -> None:
        self._hint.setText("Tracing every node…")
        self.tree.clear()
        self.engine.query(
            Topic.BLOCKERS,
            lambda api: api.explainer.blockers(),
            then=self._fill,
            failed=lambda error: self._hint.setText(clip(str(error), 200)),
        )

    def _fill(self, blockers: list[Blocker]) -> None:
        self._blockers = blockers
        self.tree.addTopLevelItems(
            [
                item([b.subject, b.code, f"{len(b.nodes):,}"], i, b.subject, numbers=1)
                for i, b in enumerate(blockers[:_MOST_ROWS])
            ]
        )
        self._hint.setText(
            "Select a row to see the nodes that it keeps from folding."
            if blockers
            else "Nothing is held back."
        )

    def _light(self, entry: QTreeWidgetItem | None) -> None:
        if entry:
            blocker = self._blockers[entry.data(0, DATA)]
            role = {"runtime-input": Role.DATA, "symbolic-dim": Role.SIZES}.get(
                blocker.code, Role.HELD
            )
            self.session.show(
                self,
                Highlight(
                    f"Held by {blocker.subject}",
                    dict.fromkeys(blocker.nodes, role) | {blocker.source: Role.CAUSE},
                ),
            )
            self.session.sought.emit(blocker.nodes[:1], False)

    def _colour(self) -> None:
        if self.by_verdict.isChecked():
            self.engine.query(
                Topic.FOLDABILITY,
                lambda api: api.explainer.foldability(),
                then=partial(self.session.show, self.by_verdict),
            )
        else:
            self.engine.forget(Topic.FOLDABILITY)
            self.session.withdraw(self.by_verdict)
