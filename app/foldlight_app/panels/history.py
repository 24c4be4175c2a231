"""The History panel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QMenu

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.traffic_label import TrafficLabel
from foldlight_app.state.notices import Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.state.traffic import TrafficLog
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.layouts import column
from foldlight_app.widgets.markup import without_quotes
from foldlight_app.widgets.subtitles import SubtitledTree, set_subtitle
from foldlight_app.widgets.trees import TreeRow
from foldlight_passes.data.reports import BranchInfo, Change, EntryInfo, Status
from foldlight_passes.data.results import DIFFERENT, IDENTICAL, NOT_CHECKED, ROUNDING, Verdict
from foldlight_passes.support.wording import format_bytes

_MOST_CHILDREN = 500
_TITLE, _VERDICT, _NODES = range(3)  # the columns


class _Badge(NamedTuple):
    sign: str
    tone: Tone


_BADGES = {
    IDENTICAL: _Badge("=", Tone.GOOD),
    ROUNDING: _Badge("≈", Tone.GOOD),
    DIFFERENT: _Badge("≠", Tone.BAD),
    NOT_CHECKED: _Badge("?", Tone.MUTED),
}


class _Row(TreeRow):
    """A row that shows the size of the model at some point."""

    def __init__(
        self, title: str, subtitle: str, size: EntryInfo | Change | BranchInfo, tip: str
    ) -> None:
        cells = [title, "", f"{size.nodes:,}"]
        super().__init__(cells, tip, numbers=(_NODES,))
        set_subtitle(self, without_quotes(subtitle), format_bytes(size.bytes))


class _StepsRow(_Row):
    """The steps from position `start` to `end`: an entry, a part of a long one, or one step."""

    def __init__(
        self, title: str, subtitle: str, start: int, end: int, size: EntryInfo | Change, tip: str
    ) -> None:
        super().__init__(f"{_numbers(start, end)}{title}", subtitle, size, tip)
        self.summary = f"{title}: {subtitle}"
        self.start = start
        self.end = end
        self.is_runtimes = False  # it is a step of onnxruntime
        self.parts: list[_StepsRow] = []  # filled when the row is first opened
        if end - start > 1:
            self.allow_opening()

    def holds(self, position: int) -> bool:
        """Whether the step that led to this position is here. The first row holds position 0."""
        return self.start < position <= self.end or position == self.end == 0


class _BranchRow(_Row):
    """A line of steps that the user left by undoing and then doing something else."""

    def __init__(self, index: int, branch: BranchInfo) -> None:
        fork = f"step {branch.fork}" if branch.fork else "the original"
        tip = (
            f"A branch that starts after {fork}: {branch.title}. "
            "Click to switch to it. The present steps are then kept as a branch."
        )
        super().__init__(f"↳ from {fork}", branch.title, branch, tip)
        self.index = index


def _numbers(start: int, end: int) -> str:
    """Number a row by its steps, as the caption does."""
    if end == 0:
        return ""
    return f"{end:,}  " if end - start == 1 else f"{start + 1:,}–{end:,}  "


def _entry_row(entry: EntryInfo, status: Status) -> _StepsRow:
    if status.trace and entry.end > status.trace_start:
        tip = (
            f"{entry.summary}\n\nA step of onnxruntime's optimizer. It is read-only, and not saved."
        )
        row = _StepsRow(entry.title, entry.subject, entry.start, entry.end, entry, tip)
        row.setText(_TITLE, f"ort: {entry.title}")
        row.is_runtimes = True
        return row
    title = f"✎ {entry.title}" if entry.note else entry.title
    tip = f"{entry.summary}\n\n{entry.note}"
    return _StepsRow(title, entry.subject, entry.start, entry.end, entry, tip)


def _step_row(change: Change) -> _StepsRow:
    end = change.position
    return _StepsRow(change.rule, change.subject, end - 1, end, change, tip=change.summary)


def _part_rows(changes: Sequence[Change]) -> list[_StepsRow]:
    """Make a row for each step, or for each few hundred steps if there are many."""
    if len(changes) <= _MOST_CHILDREN:
        return [_step_row(change) for change in changes]
    rows = []
    for index in range(0, len(changes), _MOST_CHILDREN):
        part = changes[index : index + _MOST_CHILDREN]
        first = part[0]
        last = part[-1]
        subtitle = f"from {first.subject}"
        rows.append(_StepsRow("", subtitle, first.position - 1, last.position, last, tip=""))
    return rows


def _touching(rows: Sequence[_StepsRow], low: int, high: int) -> Iterator[_StepsRow]:
    """Walk the rows that touch the positions from `low` to `high`, each before its parts."""
    for row in rows:
        if row.end >= low and row.start <= high:
            yield row
            yield from _touching(row.parts, low, high)


def _shared_length(old: Sequence[EntryInfo], new: Sequence[EntryInfo]) -> int:
    for index, (before, after) in enumerate(zip(old, new, strict=False)):
        if before != after:
            return index
    return min(len(old), len(new))


class HistoryPanel(Panel):
    """Lists the entries of the history, and then its branches. A click goes to a row.

    A history can be long, so each update touches only the rows that have changed.
    """

    id = PanelId.HISTORY
    comparison_wanted = Signal(int, int, str)  # two positions, and a title

    def __init__(self, session: Session, traffic: TrafficLog) -> None:
        super().__init__(session)
        self.tree = SubtitledTree("History", "Step", "", "Nodes")
        self.tree.header().setMinimumSectionSize(14)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.traffic = TrafficLabel(session, traffic)
        self.setLayout(column(self.tree, self.traffic))
        # What the tree shows now.
        self._entries: tuple[EntryInfo, ...] = ()
        self._rows: list[_StepsRow] = []  # one for each entry
        self._position = 0
        self._verdicts: dict[int, Verdict] = {}

        self.tree.itemClicked.connect(self._go_to)
        self.tree.itemActivated.connect(self._go_to)
        self.tree.itemExpanded.connect(self._open)
        self.tree.customContextMenuRequested.connect(self._pop_up)
        session.opened.connect(self._reset)
        session.changed.connect(self._update)
        session.runs_changed.connect(self._update_badges)
        session.restyled.connect(self._restyle)

    def annotate(self, position: int) -> None:
        """Let the user edit the note of the entry that holds this step."""
        text = dialogs.note(self, self.session.entry_at(position).note)
        if text is not None:
            self.engine.command(
                "Adding the note", lambda api: api.saver.annotate(position=position, note=text)
            )

    # Following the session

    def _reset(self) -> None:
        self.tree.clear()
        self._entries = ()
        self._rows = []
        self._verdicts = {}

    def _update(self) -> None:
        status = self.session.status
        kept = _shared_length(self._entries, status.entries)
        while self.tree.topLevelItemCount() > kept:
            self.tree.takeTopLevelItem(self.tree.topLevelItemCount() - 1)
        new_rows = [_entry_row(entry, status) for entry in status.entries[kept:]]
        self._rows[kept:] = new_rows
        for row in new_rows:
            self.tree.addTopLevelItem(row)
        for index, branch in enumerate(status.branches):
            self.tree.addTopLevelItem(_BranchRow(index, branch))

        low, high = sorted((self._position, status.position))
        if new_rows:
            low = min(low, new_rows[0].start)
            high = new_rows[-1].end
        self._entries = status.entries
        self._position = status.position
        self._mark(low, high)
        self._update_badges()

    def _restyle(self) -> None:
        if self._rows:
            self._mark(0, self._rows[-1].end)

    def _mark(self, low: int, high: int) -> None:
        """Between these positions, make undone rows grey and italic, and select the present."""
        for row in _touching(self._rows, low, high):
            is_undone = row.end > 0 and row.start >= self._position
            font = row.font(_TITLE)
            font.setItalic(is_undone)
            row.setFont(_TITLE, font)
            usual = "accent" if row.is_runtimes else "text"
            colour = self.session.theme[Tone.MUTED if is_undone else usual]
            for cell in (_TITLE, _NODES):
                row.setForeground(cell, colour)
            parent = row.parent()
            if row.holds(self._position) and (parent is None or parent.isExpanded()):
                self.tree.setCurrentItem(row)

    def _update_badges(self) -> None:
        verdicts = self.session.measurements.verdicts
        for position in verdicts.keys() | self._verdicts.keys():
            verdict = verdicts.get(position)
            if verdict != self._verdicts.get(position):
                self._set_badge(position, verdict)
        self._verdicts = dict(verdicts)

    def _set_badge(self, position: int, verdict: Verdict | None) -> None:
        badge = _BADGES[verdict] if verdict else _Badge("", Tone.MUTED)
        for row in _touching(self._rows, position, position):
            if row.end == position:
                row.setText(_VERDICT, badge.sign)
                row.setForeground(_VERDICT, self.session.theme[badge.tone])
                row.setToolTip(_VERDICT, f"Outputs {verdict}" if verdict else "")

    # What the user does

    def _open(self, row: _StepsRow) -> None:
        start = row.start
        end = row.end

        def fill(changes: list[Change]) -> None:
            is_listed = any(other is row for other in _touching(self._rows, start, end))
            if is_listed and not row.parts:
                row.parts = _part_rows(changes)
                row.addChildren(list(row.parts))
                self._mark(start, end)

        self.engine.query(
            Topic.HISTORY_STEPS,
            lambda api: api.stepper.changes(start=start, end=end),
            then=fill,
            subject=(start, end),
        )

    def _go_to(self, row: _StepsRow | _BranchRow) -> None:
        if isinstance(row, _StepsRow):
            self.session.jump(row.end)
        elif not self.engine.busy_with:  # a double click must not switch back
            self.engine.command(
                "Switching to the branch", lambda api: api.stepper.switch_branch(index=row.index)
            )

    def _pop_up(self, at: QPoint) -> None:
        row = self.tree.itemAt(at)
        if not isinstance(row, _StepsRow) or row.end == 0:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        compare = partial(self.comparison_wanted.emit, row.start, row.end, row.summary)
        menu.addAction("Before and After", compare)
        if not row.is_runtimes:
            menu.addAction("Note…", partial(self.annotate, row.end))
        if row.end - row.start == 1 and not row.is_runtimes:
            menu.addAction("Replay Without It", partial(self.session.replay_without, row.end))
        menu.popup(self.tree.viewport().mapToGlobal(at))
