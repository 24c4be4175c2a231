"""The Outline's table: a tree with a column for each cost, which sorts at every level."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidgetItem,
)

from foldlight_app.panels.outline_entries import OutlineEntry
from foldlight_app.state.session import Session
from foldlight_app.widgets.markup import tooltip
from foldlight_app.widgets.trees import RIGHT, Tree, TreeRow
from foldlight_passes.data.costs import Cost, Metric, format_share
from foldlight_viewer.paint.costs import HEAT_COLOUR

_NAME = 0
_KIND = 1  # the operator of a node, or else the number of nodes
_TITLES = ["Name", "Nodes", *(metric.value for metric in Metric)]
_ARROWS = {Qt.SortOrder.AscendingOrder: "▴", Qt.SortOrder.DescendingOrder: "▾"}
_METRICS = dict(enumerate(Metric, start=2))  # by column
_UNSORTED = -1
_SHARE = Qt.ItemDataRole.UserRole
_MOST_ROWS = 400  # below one parent; sorting brings the others
_FEW_ROWS = 8  # rows open by themselves until there are this many
_COLUMN_WIDTH = 96
_KIND_WIDTH = 130
_LEAST_BAR = 0.02  # a smaller share would be a speck
_BAR_HEIGHT = 2
_BAR_MARGIN = 4


class _Row(TreeRow):
    def __init__(self, entry: OutlineEntry, whole: Cost) -> None:
        cost = entry.cost
        figures = [cost.text(metric) if cost.has(metric) else "" for metric in Metric]
        kind = entry.op or f"{entry.size:,}"
        super().__init__([entry.title, kind, *figures], entry.title, numbers=(_KIND, *_METRICS))
        self.entry = entry
        for column, metric in _METRICS.items():
            if share := cost.share(metric, whole):
                self.setData(column, _SHARE, share)
                self.setToolTip(column, f"{format_share(share)} of the model's")
        if entry.children:
            self.allow_opening()


class _ShareBars(QStyledItemDelegate):
    """Underlines each figure with a bar for its share of the whole."""

    def __init__(self, tree: Tree, session: Session) -> None:
        super().__init__(tree)
        self._session = session

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        super().paint(painter, option, index)
        share = index.data(_SHARE) or 0
        if share >= _LEAST_BAR:
            cell = QRectF(option.rect).adjusted(_BAR_MARGIN, 0, -_BAR_MARGIN, -1)
            width = cell.width() * min(share, 1)
            bar = QRectF(cell.right() - width, cell.bottom() - _BAR_HEIGHT, width, _BAR_HEIGHT)
            painter.fillRect(bar, self._session.theme[HEAT_COLOUR])


class OutlineTree(Tree):
    """The Outline panel owns it. Rows are made as their parents open."""

    chosen = Signal(object)  # the entries come in a list, which keeps Qt from converting a tuple
    entered = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__("Outline", *_TITLES)
        self._entries: Sequence[OutlineEntry] = ()
        self._whole = Cost()
        self._is_open: dict[Hashable, bool] = {}  # by key, where the user has chosen
        self.setItemDelegate(_ShareBars(self, session))
        self.setExpandsOnDoubleClick(False)
        header = self.header()
        header.setSectionsClickable(True)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(_UNSORTED, Qt.SortOrder.AscendingOrder)
        for column in (_KIND, *_METRICS):
            header.setSectionResizeMode(column, QHeaderView.ResizeMode.Interactive)
            header.resizeSection(column, _KIND_WIDTH if column == _KIND else _COLUMN_WIDTH)
            self.headerItem().setTextAlignment(column, RIGHT)
            costliest_first = Qt.SortOrder.DescendingOrder.value
            self.headerItem().setData(column, Qt.ItemDataRole.InitialSortOrderRole, costliest_first)
        for column, metric in _METRICS.items():
            self.headerItem().setToolTip(column, tooltip(metric.meaning))
        header.sortIndicatorChanged.connect(self._sort)
        self.itemExpanded.connect(self._open)
        self.itemCollapsed.connect(self._close)
        self.itemClicked.connect(self._choose)
        self.currentItemChanged.connect(self._choose)
        self.itemActivated.connect(self._enter)

    def forget(self) -> None:
        """Drop all that belonged to the model before."""
        self._is_open = {}
        self.show_entries((), Cost(), metrics=())

    def show_entries(
        self, entries: Sequence[OutlineEntry], whole: Cost, metrics: Sequence[Metric]
    ) -> None:
        self._entries = entries
        self._whole = whole
        for column, metric in _METRICS.items():
            self.setColumnHidden(column, metric not in metrics)
        place = self.verticalScrollBar().value()
        self._refill()
        self.doItemsLayout()  # so that the scroll bar has its range again
        self.verticalScrollBar().setValue(place)

    def _sort(self, sorted_column: int, order: Qt.SortOrder) -> None:
        """Qt's own arrow would cover a title that is set to the right."""
        titles = list(_TITLES)
        if sorted_column != _UNSORTED:
            titles[sorted_column] = f"{_ARROWS[order]} {titles[sorted_column]}"
        self.setHeaderLabels(titles)
        self._refill()
        self.scrollToTop()

    def _refill(self) -> None:
        current = self.currentItem()
        with QSignalBlocker(self):
            key = current.entry.key if isinstance(current, _Row) else object()
            self.clear()
            rows = self._add_rows(self.invisibleRootItem(), self._entries)
            for row in rows:  # the list grows as rows open
                entry = row.entry
                is_first_look = len(rows) < _FEW_ROWS and _is_most_of(entry, self._entries)
                if entry.children and self._is_open.get(entry.key, is_first_look):
                    rows += self._add_rows(row, entry.children)
                    row.setExpanded(True)
                if entry.key == key:
                    self.setCurrentItem(row)

    def _add_rows(self, parent: QTreeWidgetItem, entries: Sequence[OutlineEntry]) -> list[_Row]:
        rows = [_Row(entry, self._whole) for entry in self._sorted(entries)[:_MOST_ROWS]]
        parent.addChildren(list(rows))
        if len(entries) > _MOST_ROWS:
            rest = TreeRow([f"and {len(entries) - _MOST_ROWS:,} more"], "Sort to see the others")
            rest.setDisabled(True)
            parent.addChild(rest)
        return rows

    def _sorted(self, entries: Sequence[OutlineEntry]) -> Sequence[OutlineEntry]:
        """While no column is chosen, modules and nodes come in the order in which they run."""
        column = self.header().sortIndicatorSection()
        if column == _UNSORTED:
            return entries

        def key(entry: OutlineEntry) -> Any:
            if column == _NAME:
                return entry.title.casefold()
            if column == _KIND:
                return entry.size, entry.op
            return entry.cost.amount(_METRICS[column])

        descending = self.header().sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        return sorted(entries, key=key, reverse=descending)

    def _open(self, row: _Row) -> None:
        self._is_open[row.entry.key] = True
        if row.childCount() == 0:
            self._add_rows(row, row.entry.children)

    def _close(self, row: _Row) -> None:
        self._is_open[row.entry.key] = False

    def _choose(self, row: QTreeWidgetItem | None) -> None:
        if isinstance(row, _Row):
            self.chosen.emit([row.entry])

    def _enter(self, row: QTreeWidgetItem) -> None:
        if isinstance(row, _Row):
            self.entered.emit([row.entry])


def _is_most_of(entry: OutlineEntry, everything: Sequence[OutlineEntry]) -> bool:
    """Whether it is a module that holds most of the model, such as a wrapper or an encoder."""
    is_one_module = entry.module is not None and len(entry.module.paths) == 1
    return is_one_module and 2 * entry.size > sum(other.size for other in everything)
