"""Flat tables, each row of which shows one Python object through a Qt item model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeView

from foldlight_app.widgets.markup import tooltip
from foldlight_app.widgets.trees import LONGEST_CELL, RIGHT, set_up
from foldlight_viewer.wording import clip

T = TypeVar("T")
_Index = QModelIndex | QPersistentModelIndex
_Role = Qt.ItemDataRole
_TOP = QModelIndex()


@dataclass(frozen=True)
class Column(Generic[T]):
    """One column of a Table. Each function gets the object of a row."""

    title: str
    text: Callable[[T], str]
    align_right: bool = False
    sort_key: Callable[[T], float] | None = None  # without it, the text is sorted
    tip: Callable[[T], str] | None = None
    colour: Callable[[T], QColor] | None = None


class _Model(QAbstractTableModel, Generic[T]):
    """The rows of a Table, which owns it. Qt asks only for the cells that are in view."""

    def __init__(self, columns: Sequence[Column[T]], parent: QObject) -> None:
        super().__init__(parent)
        self._columns = columns
        self.rows: list[T] = []

    def set_rows(self, rows: Sequence[T]) -> None:
        self.beginResetModel()
        self.rows = list(rows)
        self.endResetModel()

    def rowCount(self, parent: _Index = _TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: _Index = _TOP) -> int:
        return len(self._columns)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> Any:
        column = self._columns[section]
        if role == _Role.TextAlignmentRole and column.align_right:
            return RIGHT
        return column.title if role == _Role.DisplayRole else None

    def data(self, index: _Index, role: int = _Role.DisplayRole) -> Any:
        row = self.rows[index.row()]
        column = self._columns[index.column()]
        if role == _Role.DisplayRole:
            return clip(column.text(row), LONGEST_CELL)
        if role == _Role.TextAlignmentRole and column.align_right:
            return RIGHT
        if role == _Role.ToolTipRole and column.tip:
            return tooltip(column.tip(row))
        if role == _Role.ForegroundRole and column.colour:
            return column.colour(row)
        return None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        chosen = self._columns[column]
        key: Callable[[T], Any] = chosen.sort_key or chosen.text
        self.set_rows(sorted(self.rows, key=key, reverse=order == Qt.SortOrder.DescendingOrder))


class Table(QTreeView, Generic[T]):
    """A list of objects with a column for each thing to say about them."""

    def __init__(self, name: str, *columns: Column[T], wide_column: int = 0) -> None:
        super().__init__()
        self._model = _Model(columns, self)
        self.setModel(self._model)
        set_up(self, name, wide_column=wide_column)

    @property
    def rows(self) -> Sequence[T]:
        return self._model.rows

    @property
    def current(self) -> T | None:
        index = self.currentIndex()
        return self.rows[index.row()] if index.isValid() else None

    def set_rows(self, rows: Sequence[T]) -> None:
        self._model.set_rows(rows)

    def share_width(self, *columns: int) -> None:
        """Let these columns take equal parts of the width that the others leave."""
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        for column in columns:
            self.header().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)

    def make_current(self, row: int) -> None:
        self.setCurrentIndex(self._model.index(row, 0))

    def on_click(self, receiver: Callable[[T], object]) -> None:
        self.clicked.connect(lambda index: receiver(self.rows[index.row()]))

    def on_current(self, receiver: Callable[[T], object]) -> None:
        """Call `receiver` when the mouse, a key or `make_current` moves to another row."""

        def moved(index: QModelIndex, _previous: QModelIndex) -> None:
            if index.isValid():
                receiver(self.rows[index.row()])

        self.selectionModel().currentRowChanged.connect(moved)
