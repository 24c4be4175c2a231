"""Trees whose rows open, are ticked or are edited. For a flat list, see `tables`."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHeaderView, QTreeView, QTreeWidget, QTreeWidgetItem

from foldlight_app.widgets.markup import tooltip
from foldlight_viewer.wording import clip

LONGEST_CELL = 300
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


def set_up(view: QTreeView, name: str, wide_column: int = 0, nested: bool = False) -> None:
    """Give a table or tree the window's look. `name` is what a screen reader calls it."""
    view.setAccessibleName(name)
    view.setUniformRowHeights(True)
    view.setRootIsDecorated(nested)
    view.setIndentation(14)
    view.setFrameShape(QFrame.Shape.NoFrame)
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    header = view.header()
    header.setStretchLastSection(False)
    header.setResizeContentsPrecision(0)  # measure only the rows in view
    header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
    header.setSectionResizeMode(wide_column, QHeaderView.ResizeMode.Stretch)


class Tree(QTreeWidget):
    """A tree of TreeRows."""

    def __init__(self, name: str, *headers: str, nested: bool = True) -> None:
        super().__init__()
        self.setHeaderLabels(headers)
        set_up(self, name, nested=nested)


class TreeRow(QTreeWidgetItem):
    """A row of a Tree. Each panel derives a class whose fields say what the row stands for."""

    def __init__(self, cells: Sequence[str], tip: str = "", numbers: Sequence[int] = ()) -> None:
        """`numbers` lists the columns that are aligned to the right."""
        super().__init__([clip(cell, LONGEST_CELL) for cell in cells])
        self.setToolTip(0, tooltip(tip))
        for column in numbers:
            self.setTextAlignment(column, RIGHT)

    @property
    def is_ticked(self) -> bool:
        return self.checkState(0) == Qt.CheckState.Checked

    def tick(self, is_on: bool) -> None:
        self.setCheckState(0, Qt.CheckState.Checked if is_on else Qt.CheckState.Unchecked)

    def allow_opening(self) -> None:
        """Show the arrow now, for a row that gets its children only when it is opened."""
        self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
