"""The Trend panel."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from foldlight_app.panels.panel import Panel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.state.traffic import TrafficLog
from foldlight_app.widgets.layouts import STRETCH, button, column, label, row
from foldlight_passes.data.results import RunResult
from foldlight_passes.data.speed import Ratio, Speed

if TYPE_CHECKING:
    from foldlight_app.widgets.plots import Plot

_MOST_RUNS = 24
_MIB = 2**20


class _Series(NamedTuple):
    """What one plot shows."""

    title: str
    points: dict[int, float]  # by position of the history


def _sizes(title: str, sizes: Mapping[int, int]) -> _Series:
    if max(sizes.values(), default=0) >= _MIB:
        return _Series(f"{title}, MiB", {at: size / _MIB for at, size in sizes.items()})
    return _Series(f"{title}, bytes", dict(sizes))


class TrendPanel(Panel):
    """Plots the model's size, its kernels, the bytes that it moves and its time, by step."""

    id = PanelId.TREND

    def __init__(self, session: Session, traffic: TrafficLog) -> None:
        super().__init__(session)
        self._traffic = traffic
        traffic.changed.connect(self.invalidate)
        self._plots: list[Plot] = []
        self._plot_row = row()
        hint = label("Steps run from left to right. The vertical line is the present.", muted=True)
        controls = row(button("Measure Along the History", self.measure), hint, STRETCH, margin=4)
        self.setLayout(column(self._plot_row, controls))
        session.runs_changed.connect(self.invalidate)
        session.restyled.connect(self.invalidate)

    def refresh(self) -> None:
        if not self._plots:
            self._make_plots()
        status = self.session.status
        self._traffic.ask_for(self._positions())
        for plot, series in zip(self._plots, self._series(), strict=True):
            plot.line(
                self.session.theme,
                series.title,
                series.points,
                here=status.position,
                last=status.entries[-1].end,
            )

    def _make_plots(self) -> None:
        from foldlight_app.widgets.plots import Plot  # slow to load

        self._plots = [Plot(series.title) for series in self._series()]
        for plot in self._plots:
            self._plot_row.addWidget(plot.widget)

    def _series(self) -> list[_Series]:
        entries = self.session.status.entries
        latencies = self.session.measurements.latencies
        traffic = self._traffic.known
        return [
            _Series("Nodes", {entry.end: entry.nodes for entry in entries}),
            _Series("Kernels launched", {at: each.kernels for at, each in traffic.items()}),
            _sizes("Moved", {at: each.bytes_moved for at, each in traffic.items()}),
            _Series("onnxruntime's kernels", dict(self.session.measurements.kernels)),
            _sizes("Constants", {entry.end: entry.bytes for entry in entries}),
            _Series("Latency, ms", {at: 1000 * seconds for at, seconds in latencies.items()}),
        ]

    def _positions(self) -> list[int]:
        """List the ends of the history's entries, or some of them if there are many."""
        ends = [entry.end for entry in self.session.status.entries]
        positions = ends[:: math.ceil(len(ends) / _MOST_RUNS)]
        if positions[-1] != ends[-1]:
            positions.append(ends[-1])
        return positions

    def measure(self) -> None:
        self.session.measurements.latencies.clear()
        self._measure_at(self._positions())

    def _measure_at(self, positions: Sequence[int]) -> None:
        """Each run starts the next, so that a failure or Cancel ends them all."""
        if not positions:
            return
        session = self.session
        position, *rest = positions
        options = session.run_options._replace(optimize=session.speed_options.optimize)

        def measured(result: RunResult) -> None:
            self.engine.command(
                "Counting kernels",
                lambda api: api.speedometer.kernels(device=options.device, position=position),
                then=lambda kernels: counted(Speed("", result.timing.median, Ratio(), kernels)),
            )

        def counted(speed: Speed) -> None:
            session.note_speed(position, speed)
            self._measure_at(rest)

        self.engine.command(
            "Measuring",
            lambda api: api.runner.run(inputs=session.inputs, options=options, position=position),
            then=measured,
        )
