"""The time that each node took."""

from __future__ import annotations

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QTreeWidgetItem,
)

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import DATA, Panel, button, column, label, row, table
from foldlight_passes.data.results import RunResult
from foldlight_passes.data.view import Highlight
from foldlight_passes.support.wording import format_seconds
from foldlight_viewer.wording import clip

_MOST_ROWS = 3000


class _TimeRow(QTreeWidgetItem):
    seconds = 0.0

    def __lt__(self, other: QTreeWidgetItem) -> bool:
        cell = self.treeWidget().sortColumn()
        if cell >= 3 and isinstance(other, _TimeRow):
            return self.seconds < other.seconds
        return self.text(cell) < other.text(cell)


class ProfilePanel(Panel):
    title = "Profile"
    wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = table("Profile", "Node", "Operator", "Ran on", "Time", "Share")
        self._hint = label(muted=True)
        self.setLayout(
            column(self.tree, row(button("Profile", self.wanted.emit), self._hint, None, margin=4))
        )
        self.tree.itemClicked.connect(lambda entry: session.follow(entry.data(0, DATA)))
        session.opened.connect(self.tree.clear)
        session.opened.connect(
            lambda: self._hint.setText(
                "Times each node of the present model on the selected device."
            )
        )

    def fill(self, result: RunResult) -> None:
        nodes = self.session.view.nodes
        # The time of an If or a Loop includes that of the nodes in it.
        leaves = [t for t in result.profile if t.id not in nodes or not nodes[t.id].bodies]
        total, rows, heat = sum(t.seconds for t in leaves) or 1.0, [], dict[int, float]()
        for time in leaves:
            heat[time.id] = heat.get(time.id, 0) + time.seconds / total
        for time in result.profile[:_MOST_ROWS]:
            entry = _TimeRow(
                [
                    clip(time.name, 200),
                    clip(time.op),
                    time.provider,
                    format_seconds(time.seconds),
                    f"{time.seconds / total:.1%}",
                ]
            )
            entry.seconds = time.seconds
            entry.setData(0, DATA, time.id)
            for cell in (3, 4):
                entry.setTextAlignment(cell, Qt.AlignmentFlag.AlignRight)
            rows.append(entry)
        self.tree.setSortingEnabled(False)
        self.tree.clear()
        self.tree.addTopLevelItems(rows)
        self.tree.header().setSortIndicator(3, Qt.SortOrder.DescendingOrder)
        self.tree.setSortingEnabled(True)
        self._hint.setText(
            f"At step {self.session.status.position:,} on {result.device.name}: "
            f"{format_seconds(total)} in all nodes."
        )
        self.session.show(self, Highlight("Redder is slower", heat=heat))
        self.session.wanted.emit(self.title)
