"""Plots, by pyqtgraph. It is slow to load, so import this module only when a plot is shown."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyqtgraph
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QWidget

from foldlight_passes.support.wording import format_bytes
from foldlight_viewer.paint.theme import Theme

_HUGE = 1e30  # keeps the range of a heat map finite


class Plot:
    """One plot, which each method draws anew. The panel that shows `widget` owns it."""

    def __init__(self, name: str) -> None:
        self._plot: Any = pyqtgraph.PlotWidget(enableMenu=False)
        self._plot.setMouseEnabled(x=False, y=False)
        self._plot.hideButtons()
        self._plot.setMinimumSize(110, 80)
        self.widget: QWidget = self._plot
        self.widget.setAccessibleName(name)

    def _clear(self, theme: Theme, title: str | None = None) -> None:
        self._plot.clear()
        self._plot.setBackground(theme["base"])
        self._plot.setTitle(title, color=theme["muted"], size="9pt")
        for side in ("left", "bottom"):
            self._plot.getAxis(side).setPen(theme["border"])
            self._plot.getAxis(side).setTextPen(theme["muted"])

    def line(
        self, theme: Theme, title: str, points: Mapping[int, float], here: int, last: int
    ) -> None:
        """Join the points, on an axis from 0 to `last`, and draw a vertical line at `here`."""
        self._clear(theme, title)
        highest = max(points.values(), default=0)
        self._plot.setXRange(0, max(last, 1))
        self._plot.setYRange(0, 1.05 * highest if highest else 1)
        self._plot.addLine(x=here, pen=theme["orange"])
        if not points:
            return
        xs = sorted(points)
        self._join(theme, xs, [float(points[x]) for x in xs])

    def _join(self, theme: Theme, xs: Sequence[float], ys: Sequence[float]) -> None:
        self._plot.plot(
            xs,
            ys,
            pen=pyqtgraph.mkPen(theme["accent"], width=2),
            symbol="o",
            symbolSize=5,
            symbolBrush=theme["accent"],
            symbolPen=None,
            antialias=True,
        )

    def gains(self, theme: Theme, gains: Mapping[int, float], font: QFont) -> None:
        """Plot factors against sizes in bytes, which are spaced by their logarithms."""
        self._clear(theme)
        title = "Times faster, by tensor size"
        self._plot.setTitle(title, color=theme["muted"], size=f"{0.9 * font.pointSizeF():.0f}pt")
        xs = [math.log2(size) for size in gains]
        labels = [(math.log2(size), format_bytes(size).replace(".0", "")) for size in gains]
        self._plot.getAxis("bottom").setTicks([labels[::2]])
        for side in ("left", "bottom"):
            self._plot.getAxis(side).setTickFont(font)
        self._plot.getAxis("left").setWidth(3 * font.pointSizeF())
        self._plot.getAxis("bottom").setHeight(2.4 * font.pointSizeF())
        self._plot.setXRange(xs[0] - 1, xs[-1] + 1.5)
        self._plot.setYRange(0, 1.1 * max(2, *gains.values()))
        self._plot.addLine(y=1, pen=theme["orange"])
        self._join(theme, xs, list(gains.values()))

    def histogram(self, theme: Theme, edges: Sequence[float], counts: Sequence[int]) -> None:
        self._clear(theme)
        if not counts:
            return
        no_outline = pyqtgraph.mkPen(None)
        bars = pyqtgraph.BarGraphItem(
            x0=edges[:-1], x1=edges[1:], height=counts, brush=theme["accent"], pen=no_outline
        )
        self._plot.addItem(bars)

    def heat_map(
        self, theme: Theme, samples: Sequence[Sequence[float]], rows: int, columns: int
    ) -> None:
        """Stretch the samples over a matrix of this size. Outliers do not set the colours."""
        self._clear(theme)
        self._plot.invertY(True)
        data = np.array(samples, float)
        finite = data[np.isfinite(data)]
        if finite.size == 0:
            return
        low, high = np.clip(np.percentile(finite, [0.5, 99.5]), -_HUGE, _HUGE)
        span = high - low if high > low else 1
        scaled = np.nan_to_num(np.clip((data - low) / span, 0, 1))
        image = pyqtgraph.ImageItem(scaled.T, levels=(0, 1), colorMap="viridis")
        image.setRect(0, 0, columns, rows)
        self._plot.addItem(image)
