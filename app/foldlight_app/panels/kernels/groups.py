"""The table of all groups, with the time that each would save."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, label
from foldlight_app.widgets.tables import Column, Table
from foldlight_passes.data.kernel_words import total_sentence
from foldlight_passes.data.kernels import KernelRun
from foldlight_passes.support.wording import format_seconds

_HINT = "Time All Groups compiles, checks and times each group of the model."
_SAVED = 3  # the column that the rows are first sorted by


class GroupsView(QWidget):
    """The kernel pane owns it. A row selects its group."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.summary = label(wrap=True)
        self.summary.setMargin(4)
        self.table = Table[KernelRun](
            "Fused groups",
            Column("Group", lambda run: run.loops.operators, tip=lambda run: run.loops.name),
            Column("Separate", _separate_text, align_right=True, sort_key=_separate),
            Column("Fused", _fused_text, align_right=True, sort_key=_fused),
            Column("Saved", _saved_text, align_right=True, sort_key=lambda run: run.saved),
            Column("Why", _reason, tip=lambda run: " ".join(run.findings) or run.loops.obstacle),
        )
        self.table.share_width(0, 4)
        self.table.setSortingEnabled(True)
        self.table.sortByColumn(_SAVED, Qt.SortOrder.DescendingOrder)
        self.table.on_current(lambda run: session.go_to(run.loops.group))
        self.setLayout(column(self.summary, self.table))
        self.show_message()

    def show_message(self, text: str = _HINT) -> None:
        self.summary.setText(text)
        self.table.set_rows([])

    def show_runs(self, runs: Sequence[KernelRun]) -> None:
        advice = "" if runs else " The pass fuse-groups makes them."
        self.summary.setText(total_sentence(runs) + advice)
        self.table.set_rows(runs)


def _separate(run: KernelRun) -> float:
    return run.seconds.separate if run.seconds else 0


def _fused(run: KernelRun) -> float:
    return run.seconds.fused if run.seconds else 0


def _separate_text(run: KernelRun) -> str:
    return format_seconds(_separate(run)) if run.seconds else ""


def _fused_text(run: KernelRun) -> str:
    return format_seconds(_fused(run)) if run.seconds else ""


def _saved_text(run: KernelRun) -> str:
    return format_seconds(run.saved) if run.saved else "–"


def _reason(run: KernelRun) -> str:
    """The first finding only repeats the figures, unless it is the only one."""
    return " ".join(run.findings[1:] or run.findings) or run.loops.obstacle
