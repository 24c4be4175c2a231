"""The Profile panel."""

from __future__ import annotations

from PySide6.QtCore import Qt, Signal

from foldlight_app.panels.panel import Panel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_app.widgets.tables import Column, Table
from foldlight_passes.data.results import NodeTime, RunResult
from foldlight_passes.data.view import member_id
from foldlight_passes.support.wording import format_seconds
from foldlight_viewer.wording import clip

_MOST_ROWS = 3000
_TIME_COLUMN = 3


def _seconds(time: NodeTime) -> float:
    return time.seconds


class ProfilePanel(Panel):
    """Shows the time that each node took, as a table and as a heat map on the graph."""

    id = PanelId.PROFILE
    run_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._total_seconds = 0.0
        self.table: Table[NodeTime] = Table(
            "Profile",
            Column("Node", lambda time: time.name),
            Column("Operator", lambda time: clip(time.op)),
            Column("Ran on", lambda time: time.provider),
            Column(
                "Time",
                lambda time: format_seconds(time.seconds),
                align_right=True,
                sort_key=_seconds,
            ),
            Column(
                "Share",
                lambda time: f"{self._share(time):.1%}",
                align_right=True,
                sort_key=_seconds,
            ),
        )
        self._hint = label(muted=True)
        controls = row(button("Profile", self.run_wanted.emit), self._hint, STRETCH, margin=4)
        self.setLayout(column(self.table, controls))
        self.table.on_click(self._go_to)
        session.opened.connect(self._reset)

    def _reset(self) -> None:
        self.table.set_rows([])
        self._hint.setText("Measures the time of each node on the selected device.")

    def _go_to(self, time: NodeTime) -> None:
        """A member of a fused group is found in its group, since equal groups share their nodes."""
        member = member_id(time.calls[-1], time.id) if time.calls else 0
        self.session.go_to(member if member in self.session.view.nodes else time.id)

    def _share(self, time: NodeTime) -> float:
        return time.seconds / self._total_seconds if self._total_seconds else 0.0

    def show_result(self, result: RunResult) -> None:
        nodes = self.session.view.nodes
        # The time of an If or a Loop includes that of the nodes in it, so it is not added.
        with_bodies = {key for key, node in nodes.items() if node.bodies}
        self._total_seconds = sum(
            time.seconds for time in result.profile if time.id not in with_bodies
        )

        self.table.set_rows(result.profile[:_MOST_ROWS])
        self.table.setSortingEnabled(True)
        self.table.sortByColumn(_TIME_COLUMN, Qt.SortOrder.DescendingOrder)
        self._hint.setText(
            f"At step {self.session.status.position:,} on {result.device.name}: "
            f"all nodes together took {format_seconds(self._total_seconds)}."
        )
        self.session.costing.add_profile(result, self.session.inputs)
        self.session.show_panel(self.id)
