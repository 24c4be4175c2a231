"""Nodes, bytes and measured latency along the history."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Panel, button, column, label, row
from foldlight_passes.data.results import RunResult
from foldlight_viewer.paint.theme import theme

if TYPE_CHECKING:
    from foldlight_app.panels.plots import Plot
_MOST_RUNS = 24


class TrendPanel(Panel):
    title = "Trend"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._row = row()
        hint = label("Across: rewrites applied. The upright line is the present.", muted=True)
        self.setLayout(
            column(
                self._row,
                row(button("Measure Along the History", self.measure), hint, None, margin=4),
            )
        )
        self._plots: list[Plot] = []
        session.measured.connect(self.invalidate)
        session.restyled.connect(self.invalidate)

    def refresh(self) -> None:
        if not self._plots:
            from foldlight_app.panels.plots import Plot

            self._plots = [Plot(name) for name in ("Nodes", "Constants", "Latency")]
            for plot in self._plots:
                self._row.addWidget(plot.widget)
        session, steps = self.session, self.session.status.entries
        unit, size = ("MiB", 2**20) if steps[0].bytes >= 2**20 else ("bytes", 1)
        series = {
            "Nodes": [(step.end, float(step.nodes)) for step in steps],
            f"Constants, {unit}": [(step.end, step.bytes / size) for step in steps],
            "Latency, ms": [
                (position, 1e3 * seconds) for position, seconds in sorted(session.latencies.items())
            ],
        }
        for plot, (title, points) in zip(self._plots, series.items(), strict=True):
            plot.line(theme(session.theme), title, points, session.status.position, steps[-1].end)

    def measure(self, positions: list[int] | None = None) -> None:
        """One after another, so that a failure or Cancel ends it."""
        session = self.session
        if positions is None:
            ends = [step.end for step in session.status.entries]
            positions = list(dict.fromkeys([*ends[:: -(-len(ends) // _MOST_RUNS)], ends[-1]]))
            session.latencies.clear()

        def note(result: RunResult) -> None:
            session.latencies[positions[0]] = result.timing.median
            session.measured.emit()
            self.measure(positions[1:])

        if positions:
            self.engine.command(
                "Measuring",
                lambda api: api.runner.run(
                    inputs=session.inputs, options=session.run_options, position=positions[0]
                ),
                then=note,
            )
