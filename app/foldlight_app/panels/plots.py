"""Plots, by pyqtgraph. It is slow to load, so this module is imported when one is first shown."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph
from PySide6.QtWidgets import QWidget

from foldlight_viewer.paint.theme import Theme


class Plot:
    def __init__(self, name: str) -> None:
        self._plot: Any = pyqtgraph.PlotWidget(enableMenu=False)
        self._plot.setMouseEnabled(False, False)
        self._plot.hideButtons()
        self._plot.setMinimumSize(110, 80)
        self.widget: QWidget = self._plot
        self.widget.setAccessibleName(name)

    def _begin(self, theme: Theme, title: str) -> None:
        self._plot.clear()
        self._plot.setBackground(theme["base"])
        self._plot.setTitle(title, color=theme["muted"], size="9pt")
        for side in ("left", "bottom"):
            self._plot.getAxis(side).setPen(theme["border"])
            self._plot.getAxis(side).setTextPen(theme["muted"])

    def line(
        self, theme: Theme, title: str, points: Sequence[tuple[int, float]], here: int, last: int
    ) -> None:
        self._begin(theme, title)
        self._plot.setXRange(0, max(last, 1))
        self._plot.setYRange(0, max((y for _, y in points), default=0) * 1.05 or 1)
        self._plot.addLine(x=here, pen=theme["orange"])
        if points:
            xs, ys = zip(*points, strict=True)
            self._plot.plot(
                xs,
                ys,
                pen=theme["accent"],
                symbol="o",
                symbolSize=5,
                symbolBrush=theme["accent"],
                symbolPen=None,
                antialias=True,
            )

    def histogram(self, theme: Theme, edges: Sequence[float], counts: Sequence[int]) -> None:
        self._begin(theme, "")
        self._plot.setTitle(None)
        if counts:
            self._plot.addItem(
                pyqtgraph.BarGraphItem(
                    x0=edges[:-1],
                    x1=edges[1:],
                    height=counts,
                    brush=theme["accent"],
                    pen=pyqtgraph.mkPen(None),
                )
            )

    def heat_map(
        self, theme: Theme, rows: Sequence[Sequence[float]], size: tuple[int, int]
    ) -> None:
        self._begin(theme, "")
        self._plot.setTitle(None)
        self._plot.invertY(True)
        data = np.array(rows, float)
        if (finite := data[np.isfinite(data)]).size:
            low, high = np.clip(np.percentile(finite, [0.5, 99.5]), -1e30, 1e30)
            scaled = np.nan_to_num(np.clip((data - low) / (high - low or 1), 0, 1))
            image = pyqtgraph.ImageItem(scaled.T, levels=(0, 1), colorMap="viridis")
            image.setRect(0, 0, size[1], size[0])
            self._plot.addItem(image)
