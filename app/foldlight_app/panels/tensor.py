"""The numbers in a weight, or in a value of a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtWidgets import (
    QAbstractItemView,
    QCheckBox,
    QLineEdit,
    QSplitter,
    QStackedWidget,
    QTableWidget,
    QTableWidgetItem,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, Panel, column, holder, label, row
from foldlight_app.widgets.markup import escape
from foldlight_passes.data.results import TensorReport
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.wording import clip

if TYPE_CHECKING:
    from foldlight_app.panels.plots import Plot


class TensorPanel(Panel):
    title = "Tensor"

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.page, self.cells, self._views = (
            Page(session, "Statistics"),
            QTableWidget(),
            QStackedWidget(),
        )
        self.cells.setAccessibleName("Elements")
        self.cells.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.cells.horizontalHeader().setDefaultSectionSize(88)
        self.cells.verticalHeader().setDefaultSectionSize(22)
        self.slice, self.as_heat = QLineEdit(placeholderText="0, 0"), QCheckBox("Heat map")
        self.slice.setAccessibleName("Index of the slice")
        self._corner = label(muted=True)
        self._views.addWidget(self.cells)
        self._data = holder(
            column(
                self._views, row(label("Slice"), self.slice, self.as_heat, self._corner, margin=4)
            )
        )
        self._split = QSplitter(childrenCollapsible=False)
        self._split.addWidget(self.page)
        self._split.addWidget(self._data)
        self.setLayout(column(self._split))
        self._plots: tuple[Plot, Plot] | None = None
        self.report: TensorReport | None = None
        self.slice.returnPressed.connect(self._reslice)
        self.as_heat.toggled.connect(lambda on: self._views.setCurrentIndex(int(on)))
        session.restyled.connect(lambda: self.report and self._show(self.report))

    def _say(self, text: str) -> None:
        self.report = None
        self.page.hint(text)
        for index in range(1, self._split.count()):
            self._split.widget(index).hide()  # type: ignore[union-attr]

    def refresh(self, index: Sequence[int] = ()) -> None:
        session = self.session
        key = next(iter(session.nodes[-1].outputs if session.nodes else session.selection), 0)
        self.engine.forget(Topic.TENSOR)
        if not key:
            self._say("Click a weight to see its data, or an edge to see what it holds in a run.")
            return
        if not index:
            self._say("Loading…")
        self.engine.query(
            Topic.TENSOR,
            lambda api: api.presenter.tensor(
                key=key, inputs=session.inputs, options=session.run_options, index=index
            ),
            then=self._show,
            failed=lambda error: self._say(str(error)),
        )

    def _reslice(self) -> None:
        words = self.slice.text().replace(",", " ").split()
        self.refresh(
            [int(word) if word.isascii() and word.isdigit() else 0 for word in words] or [0]
        )

    def _show(self, report: TensorReport) -> None:
        if self._plots is None:
            from foldlight_app.panels.plots import Plot

            self._plots = Plot("Histogram"), Plot("Heat map")
            self._split.insertWidget(1, self._plots[0].widget)
            self._views.addWidget(self._plots[1].widget)
            self._split.setSizes([270, 240, 420])
        self.report, colours = report, theme(self.session.theme)
        figures = " &nbsp; ".join(
            f"<span class=muted>{name}</span>&nbsp;{value}" for name, value in report.statistics
        )
        self.page.put(
            f"<p><b>{escape(clip(report.name, 120))}</b><br>{report.dtype}"
            f"{list(report.shape)}<br><span class=muted>{escape(report.source)}</span></p><p>"
            f"{figures}</p>"
        )
        plane = (1, 1, *report.shape)[-2:]
        self._plots[0].histogram(colours, *report.histogram)
        self._plots[1].heat_map(colours, report.heat, (plane[0], plane[1]))
        shown = len(report.cells), len(report.cells[0]) if report.cells else 0
        self.cells.setRowCount(shown[0])
        self.cells.setColumnCount(shown[1])
        self.cells.setVerticalHeaderLabels([str(n) for n in range(shown[0])])
        self.cells.setHorizontalHeaderLabels([str(n) for n in range(shown[1])])
        for y, line in enumerate(report.cells):
            for x, text in enumerate(line):
                self.cells.setItem(y, x, QTableWidgetItem(text))
        self._corner.setText(
            "The table has the first {}×{}".format(*shown) if shown != plane and shown[0] else ""
        )
        self.slice.setText(", ".join(map(str, report.index)))
        self.slice.setEnabled(bool(report.index))
        self._plots[0].widget.setVisible(bool(report.histogram[1]))
        self._data.show()
