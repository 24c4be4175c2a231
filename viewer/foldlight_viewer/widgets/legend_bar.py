"""The strip below a canvas that holds its legend, and leads to the marks that are out of view."""

from __future__ import annotations

from PySide6.QtCore import QEvent, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QToolTip, QWidget

from foldlight_passes.data.view import Role
from foldlight_viewer.paint.census import Census
from foldlight_viewer.paint.legend import PADDING, ROW_HEIGHT, Entry, Legend
from foldlight_viewer.paint.legend_entries import legend_entries
from foldlight_viewer.widgets.canvas import Canvas
from foldlight_viewer.widgets.tooltips import lines_tip

_DELAY_MILLISECONDS = 40  # so that counting never delays the canvas
_MOST_ROWS = 3
_MOST_LINES_OF_TIP = 40


class LegendBar(QWidget):
    """The legend of one canvas, which it follows. The canvas's page owns it.

    It keeps one row even when it is empty, so that the graph does not jump as marks come and go.
    """

    wanted = Signal(int)  # the node or value that the user wants to go to

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._scale = 1.0
        self._census = Census(canvas.marks, canvas.scene)
        self._entries: list[Entry] = []
        self._in_view = Entry()  # the one entry that changes as the user scrolls
        self._visited = 0
        self.legend = Legend([], 0)
        self._changed = QTimer(self, singleShot=True, interval=_DELAY_MILLISECONDS)
        self._changed.timeout.connect(self.refresh)
        self._moved = QTimer(self, singleShot=True, interval=_DELAY_MILLISECONDS)
        self._moved.timeout.connect(self._arrange)
        canvas.changed.connect(self._changed.start)
        canvas.moved.connect(self._moved.start)
        self.setMouseTracking(True)
        self.setAccessibleName("Legend")
        self._arrange()

    def magnify(self, scale: float) -> None:
        """Enlarge it for a projector. A scale of 1 undoes that."""
        self._scale = scale
        self._arrange()

    def refresh(self) -> None:
        """Count the marks again, and list the entries."""
        canvas = self._canvas
        self._census = Census(canvas.marks, canvas.scene)
        self._entries = legend_entries(canvas.marks, canvas.scene, self._census, canvas.heat)
        self._arrange()

    def _arrange(self) -> None:
        entries = list(self._entries)
        if total := self._census.total:
            self._in_view = _in_view_entry(self._census.count_in(self._canvas.area), total)
            last_of_roles = max(index for index, entry in enumerate(entries) if entry.role)
            entries.insert(last_of_roles + 1, self._in_view)
        self.legend = self._fitted(entries)
        rows = max(self.legend.rows, 1)
        self.setFixedHeight(round((rows * ROW_HEIGHT + 2 * PADDING) * self._scale))
        self.setAccessibleDescription("; ".join(map(_words_of, entries)))
        self.update()

    def _fitted(self, entries: list[Entry]) -> Legend:
        """Lay out the entries. Those for which there is no row go into a tooltip."""
        width = self.width() / self._scale
        legend = Legend(entries, width)
        kept = sum(cell.y() < _MOST_ROWS * ROW_HEIGHT for _, cell in legend.cells)
        while legend.rows > _MOST_ROWS:
            rest = entries[kept:]
            tip = "\n".join(map(_words_of, rest[:_MOST_LINES_OF_TIP]))
            more = Entry(f"and {len(rest):,} more", is_muted=True, tip=tip)
            legend = Legend([*entries[:kept], more], width)
            kept -= 1
        return legend

    def go_to_next(self, role: Role | None = None) -> None:
        """Ask for the mark after the one last visited: of one role, or else of any."""
        tour = self._census.tour(role)
        if not tour:
            return
        following = tour.index(self._visited) + 1 if self._visited in tour else 0
        self._visited = tour[following % len(tour)]
        self.wanted.emit(self._visited)

    def _entry_at(self, point: QPointF) -> Entry:
        return self.legend.entry_at(point / self._scale) or Entry()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        entry = self._entry_at(event.position())
        if entry.goal or entry.role or entry is self._in_view:
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.unsetCursor()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        entry = self._entry_at(event.position())
        if entry.goal:
            self.wanted.emit(entry.goal)
        elif entry.role or entry is self._in_view:
            self.go_to_next(entry.role)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            tip = self._entry_at(QPointF(event.pos())).tip
            QToolTip.showText(event.globalPos(), lines_tip(tip.splitlines()) if tip else "", self)
            return True
        return super().event(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._arrange()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = self._canvas.theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme["window" if self.legend.rows else "canvas"])
            painter.scale(self._scale, self._scale)
            self.legend.paint(painter, theme)


def _in_view_entry(count: int, total: int) -> Entry:
    """Its width is the same for every count, so that scrolling never changes the rows."""
    return Entry(
        f"{count:,} of {total:,} in view ›",
        longest_text=f"{total:,} of {total:,} in view ›",
        is_muted=True,
        tip="Click to go to the next mark",
    )


def _words_of(entry: Entry) -> str:
    return f"{entry.term} {entry.text}".strip()
