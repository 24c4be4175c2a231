"""A tree whose rows have a second line, across all the columns."""

from __future__ import annotations

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QPainter, QPalette
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTreeWidgetItem

from foldlight_app.widgets.trees import LONGEST_CELL, Tree
from foldlight_viewer.wording import clip

_Index = QModelIndex | QPersistentModelIndex
_SUBTITLE = Qt.ItemDataRole.AccessibleDescriptionRole  # so that a screen reader reads it too
_PADDING = 3


def set_subtitle(row: QTreeWidgetItem, text: str, figure: str) -> None:
    """`figure` stands at the right end of the line."""
    row.setData(0, _SUBTITLE, clip(text, LONGEST_CELL))
    row.setData(1, _SUBTITLE, figure)


class _UpperLine(QStyledItemDelegate):
    """Makes each cell two lines high, and keeps its text on the first."""

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        return super().sizeHint(option, index) + QSize(0, option.fontMetrics.height())

    def initStyleOption(self, option: QStyleOptionViewItem, index: _Index) -> None:
        super().initStyleOption(option, index)
        across = option.displayAlignment & Qt.AlignmentFlag.AlignHorizontal_Mask
        option.displayAlignment = across | Qt.AlignmentFlag.AlignTop


class SubtitledTree(Tree):
    """Shows what `set_subtitle` gave each row. Names differ at their ends, so its middle is cut."""

    def __init__(self, name: str, *headers: str) -> None:
        super().__init__(name, *headers)
        self.setItemDelegate(_UpperLine(self))

    def drawRow(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        super().drawRow(painter, option, index)
        area = self.visualRect(index).adjusted(_PADDING, 0, 0, -_PADDING)
        area.setRight(self.viewport().width() - _PADDING)
        subtitle = index.data(_SUBTITLE) or ""
        figure = index.sibling(index.row(), 1).data(_SUBTITLE) or ""
        metrics = self.fontMetrics()
        room = area.width() - metrics.horizontalAdvance(f"  {figure}")
        text = metrics.elidedText(subtitle, Qt.TextElideMode.ElideMiddle, room)
        role = QPalette.ColorRole.PlaceholderText
        if self.selectionModel().isSelected(index):
            role = QPalette.ColorRole.HighlightedText
        painter.save()
        painter.setPen(self.palette().color(role))
        painter.drawText(area, Qt.AlignmentFlag.AlignBottom, text)
        painter.drawText(area, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignRight, figure)
        painter.restore()
