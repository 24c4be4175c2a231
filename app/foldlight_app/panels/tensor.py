"""The Tensor panel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit, QSplitter, QStackedWidget, QTableView

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.state.notices import Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, holder, label, row
from foldlight_app.widgets.markup import escape, toned
from foldlight_app.widgets.page import Page
from foldlight_passes.data.results import TensorReport
from foldlight_viewer.wording import clip

if TYPE_CHECKING:
    from foldlight_app.widgets.plots import Plot

_Index = QModelIndex | QPersistentModelIndex
_TEXT = Qt.ItemDataRole.DisplayRole
_TOP = QModelIndex()


class _Elements(QAbstractTableModel):
    """The elements of one slice, as text. Rows and columns count from 0, as indices do."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._cells: Sequence[Sequence[str]] = ()

    def set_cells(self, cells: Sequence[Sequence[str]]) -> None:
        self.beginResetModel()
        self._cells = cells
        self.endResetModel()

    def rowCount(self, parent: _Index = _TOP) -> int:
        return len(self._cells)

    def columnCount(self, parent: _Index = _TOP) -> int:
        return len(self._cells[0]) if self._cells else 0

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _TEXT) -> Any:
        return str(section) if role == _TEXT else None

    def data(self, index: _Index, role: int = _TEXT) -> Any:
        return self._cells[index.row()][index.column()] if role == _TEXT else None


class _Plots(NamedTuple):
    histogram: Plot
    heat_map: Plot


class TensorPanel(Panel):
    """Shows the numbers in the selected weight, or those that a value holds in a run."""

    id = PanelId.TENSOR

    def __init__(self, session: Session) -> None:
        super().__init__(session, follows_selection=True)
        self.report: TensorReport | None = None
        self._plots: _Plots | None = None
        self.page = Page(session, "Statistics")
        self.elements = _Elements(self)
        self.slice = QLineEdit(placeholderText="0, 0")
        self.slice.setAccessibleName("Index of the slice")
        self.as_heat_map = QCheckBox("Heat map")
        self._remark = label(muted=True)

        table = QTableView()
        table.setModel(self.elements)
        table.setAccessibleName("Elements")
        table.horizontalHeader().setDefaultSectionSize(88)
        table.verticalHeader().setDefaultSectionSize(22)
        self._views = QStackedWidget()  # the table, and then the heat map
        self._views.addWidget(table)
        controls = row(label("Slice"), self.slice, self.as_heat_map, self._remark, margin=4)
        self._slice_area = holder(column(self._views, controls))
        self._split = QSplitter(childrenCollapsible=False)
        self._split.addWidget(self.page)
        self._split.addWidget(self._slice_area)
        self.setLayout(column(self._split))

        self.slice.returnPressed.connect(self._ask_for_typed_slice)
        self.as_heat_map.toggled.connect(lambda is_on: self._views.setCurrentIndex(int(is_on)))
        session.restyled.connect(self._restyle)

    def refresh(self) -> None:
        self._show_only("Loading…")
        self._ask(index=())

    def _ask_for_typed_slice(self) -> None:
        words = self.slice.text().replace(",", " ").split()
        self._ask([int(word) if word.isascii() and word.isdigit() else 0 for word in words])

    def _selected_value(self) -> int | None:
        """A selected node stands for its first output."""
        nodes = self.session.selected_nodes
        values = nodes[-1].outputs if nodes else self.session.selection
        return values[0] if values else None

    def _ask(self, index: Sequence[int]) -> None:
        session = self.session
        key = self._selected_value()
        if not key:
            self.engine.forget(Topic.TENSOR)
            self._show_only("Click a weight to see its data, or an edge to see its value in a run.")
            return
        self.engine.query(
            Topic.TENSOR,
            lambda api: api.presenter.tensor(
                key=key, inputs=session.inputs, options=session.run_options, index=index
            ),
            then=self._show,
            failed=lambda error: self._show_only(str(error)),
        )

    def _show_only(self, text: str) -> None:
        self.report = None
        self.page.hint(text)
        self._slice_area.hide()
        if self._plots:
            self._plots.histogram.widget.hide()

    def _restyle(self) -> None:
        if self.report:
            self._show(self.report)

    def _make_plots(self) -> _Plots:
        from foldlight_app.widgets.plots import Plot  # slow to load

        plots = _Plots(Plot("Histogram"), Plot("Heat map"))
        self._split.insertWidget(1, plots.histogram.widget)
        self._views.addWidget(plots.heat_map.widget)
        self._split.setSizes([270, 240, 420])
        return plots

    def _show(self, report: TensorReport) -> None:
        if self._plots is None:
            self._plots = self._make_plots()
        self.report = report
        self.page.put(_summary_html(report))

        edges, counts = report.histogram
        self._plots.histogram.histogram(self.session.theme, edges, counts)
        self._plots.histogram.widget.setVisible(bool(counts))

        # A slice is the last two axes. A vector is one row, and a scalar one cell.
        rows, columns = (1, 1, *report.shape)[-2:]
        self._plots.heat_map.heat_map(self.session.theme, report.heat, rows, columns)
        self.elements.set_cells(report.cells)
        shown_rows = self.elements.rowCount()
        shown_columns = self.elements.columnCount()
        if shown_rows and (shown_rows, shown_columns) != (rows, columns):
            self._remark.setText(f"The table shows the first {shown_rows}×{shown_columns}")
        else:
            self._remark.clear()
        self.slice.setText(", ".join(map(str, report.index)))
        self.slice.setEnabled(bool(report.index))
        self._slice_area.show()


def _summary_html(report: TensorReport) -> str:
    figures = [f"{toned(name, Tone.MUTED)}&nbsp;{value}" for name, value in report.statistics]
    lines = [
        f"<b>{escape(clip(report.name, 120))}</b>",
        f"{report.dtype}{list(report.shape)}",
        toned(report.source, Tone.MUTED),
    ]
    return f"<p>{'<br>'.join(lines)}</p><p>{' &nbsp; '.join(figures)}</p>"
