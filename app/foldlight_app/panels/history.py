"""The history: a click goes to any step, down to one rewrite within a pass."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import (
    QMenu,
    QTreeWidgetItem,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.common import DATA, Panel, column, item, table
from foldlight_passes.data.reports import Change, EntryInfo
from foldlight_passes.data.results import DIFFERENT, IDENTICAL, NOT_CHECKED, ROUNDING
from foldlight_passes.support.wording import format_bytes
from foldlight_viewer.paint.theme import theme

_MOST_CHILDREN = 500
_BADGES = {
    IDENTICAL: ("=", "good"),
    ROUNDING: ("≈", "good"),
    DIFFERENT: ("≠", "bad"),
    NOT_CHECKED: ("?", "muted"),
}


def _span(entry: QTreeWidgetItem) -> tuple[int, int]:
    """A branch has its index, from -1 down, at both ends."""
    start, end = entry.data(0, DATA)
    return start, end


class HistoryPanel(Panel):
    title = "History"
    compared = Signal(int, int, str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = table("History", "Step", "", "Nodes", "Bytes", nested=True)
        self.tree.header().setMinimumSectionSize(14)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setLayout(column(self.tree))
        self._steps: tuple[EntryInfo, ...] = ()
        self._position = 0
        self._badged: dict[int, str] = {}
        self.tree.itemClicked.connect(self._go)
        self.tree.itemActivated.connect(self._go)
        self.tree.itemExpanded.connect(self._unfold)
        self.tree.customContextMenuRequested.connect(self._pop_up)
        session.opened.connect(self._reset)
        session.changed.connect(self._fill)
        session.measured.connect(self._badge)
        session.restyled.connect(lambda: self._mark(0, 1 << 30))

    def _reset(self) -> None:
        self.tree.clear()
        self._steps, self._badged = (), {}

    def _row(
        self, text: str, start: int, end: int, nodes: int, size: int, tip: str
    ) -> QTreeWidgetItem:
        entry = item([text, "", f"{nodes:,}", format_bytes(size)], [start, end], tip, numbers=2)
        if end - start > 1:
            entry.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
        return entry

    def _fill(self) -> None:
        status, tree = self.session.status, self.tree
        pairs = enumerate(zip(self._steps, status.entries, strict=False))
        kept = next(
            (i for i, (a, b) in pairs if a != b), min(len(self._steps), len(status.entries))
        )
        while tree.topLevelItemCount() > kept:
            tree.takeTopLevelItem(tree.topLevelItemCount() - 1)
        for step in status.entries[kept:]:
            count = f" ×{step.end - step.start:,}" if step.end - step.start > 1 else ""
            text = f"{'✎ ' * bool(step.note)}{step.title}{count}"
            tree.addTopLevelItem(self._row(text, *step[1:5], f"{step.summary}\n\n{step.note}"))
        for index, branch in enumerate(status.branches):
            tip = (
                f"A line that leaves this one after step {branch.fork}: {branch.title}. Click to "
                "go to it; this one is kept."
            )
            tree.addTopLevelItem(
                self._row(
                    f"↳ from {branch.fork or 'the original'}: {branch.title}",
                    -1 - index,
                    -1 - index,
                    branch.nodes,
                    branch.bytes,
                    tip,
                )
            )
        low, high = sorted((self._position, status.position))
        self._steps, self._position = status.entries, status.position
        self._mark(
            *(
                (min(low, status.entries[kept].start), 1 << 30)
                if kept < len(status.entries)
                else (low, high)
            )
        )
        self._badge()

    def _within(self, low: int, high: int) -> list[QTreeWidgetItem]:
        """The rows that touch these positions, each before its children."""
        found = [
            e
            for i, s in enumerate(self._steps)
            if s.end >= low and s.start <= high and (e := self.tree.topLevelItem(i))
        ]
        for entry in found:
            children = (entry.child(index) for index in range(entry.childCount()))
            found += [
                child
                for child in children
                if child and _span(child)[1] >= low and _span(child)[0] <= high
            ]
        return found

    def _mark(self, low: int, high: int) -> None:
        """What is undone is grey and italic, and the present is selected."""
        colours, position = theme(self.session.theme), self._position
        for entry in self._within(low, high):
            start, end = _span(entry)
            undone, font = end > 0 and start >= position, entry.font(0)
            font.setItalic(undone)
            entry.setFont(0, font)
            for cell in (0, 2, 3):
                entry.setForeground(cell, colours["muted" if undone else "text"])
            parent = entry.parent()
            if (start < position <= end or position == end == 0) and (
                parent is None or parent.isExpanded()
            ):
                self.tree.setCurrentItem(entry)

    def _badge(self) -> None:
        verdicts, colours = self.session.verdicts, theme(self.session.theme)
        for position in {key for key, _ in verdicts.items() ^ self._badged.items()}:
            sign, tone = _BADGES.get(verdicts.get(position, ""), ("", "muted"))
            for entry in (
                entry for entry in self._within(position, position) if _span(entry)[1] == position
            ):
                entry.setText(1, sign)
                entry.setForeground(1, colours[tone])
                entry.setToolTip(1, f"Outputs {verdicts[position]}" if sign else "")
        self._badged = dict(verdicts)

    def _unfold(self, entry: QTreeWidgetItem) -> None:
        (start, end), steps = _span(entry), self._steps

        def fill(changes: list[Change]) -> None:
            if steps != self._steps or entry.childCount():
                return
            if len(changes) > _MOST_CHILDREN:
                for first in range(0, len(changes), _MOST_CHILDREN):
                    last = changes[first : first + _MOST_CHILDREN][-1]
                    entry.addChild(
                        self._row(
                            f"{start + first + 1:,} to {last.position:,}",
                            start + first,
                            last.position,
                            last.nodes,
                            last.bytes,
                            "",
                        )
                    )
            else:
                entry.addChildren(
                    [
                        self._row(
                            c.summary.replace("`", ""),
                            c.position - 1,
                            c.position,
                            c.nodes,
                            c.bytes,
                            c.summary,
                        )
                        for c in changes
                    ]
                )
            self._mark(start, end)

        self.engine.query(
            Topic.HISTORY_STEPS,
            lambda api: api.stepper.changes(start=start, end=end),
            then=fill,
            subject=(start, end),
        )

    def _go(self, entry: QTreeWidgetItem) -> None:
        end = _span(entry)[1]
        if end >= 0:
            self.session.jump(end)
        elif not self.engine.busy_with:  # a double click must not switch back
            self.engine.command("Switching", lambda api: api.stepper.switch_branch(index=-1 - end))

    def annotate(self, position: int) -> None:
        step = next(step for step in self._steps if step.start < position <= step.end)
        if (text := dialogs.note(self, step.note)) is not None:
            self.engine.command(
                "Noting", lambda api: api.saver.annotate(position=position, note=text)
            )

    def _pop_up(self, at: QPoint) -> None:
        entry = self.tree.itemAt(at)
        if entry and _span(entry)[1] > 0:
            (start, end), menu = _span(entry), QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction(
                "Before and After", partial(self.compared.emit, start, end, entry.text(0))
            )
            menu.addAction("Note…", partial(self.annotate, end))
            if end - start == 1:
                menu.addAction("Replay Without It", partial(self.session.replay_without, end))
            menu.popup(self.tree.viewport().mapToGlobal(at))
