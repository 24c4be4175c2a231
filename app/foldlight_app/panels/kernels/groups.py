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
from foldlight_viewer.wording import clip

_HINT = "Time All Groups compiles, checks and times each group of the model."


class GroupsView(QWidget):
    """The kernel pane owns it. A row selects its group."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.summary = label(wrap=True)
        self.summary.setMargin(4)
        self.table = Table[KernelRun](
            "Fused groups",
            Column(
                "Group", lambda run: clip(run.loops.operators, 40), tip=lambda run: run.loops.name
            ),
            Column("Separate", _separate_text, align_right=True),
            Column("Fused", _fused_text, align_right=True),
            Column("Saved", _saved_text, align_right=True),
            Column("Why", _reason, tip=lambda run: " ".join(run.findings) or run.loops.obstacle),
        )
        self.table.share_width(4)
        self.table.setTextElideMode(Qt.TextElideMode.ElideRight)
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


def _separate_text(run: KernelRun) -> str:
    return format_seconds(run.seconds.separate) if run.seconds else ""


def _fused_text(run: KernelRun) -> str:
    return format_seconds(run.seconds.fused) if run.seconds else ""


def _saved_text(run: KernelRun) -> str:
    if run.seconds is None:
        return ""
    return format_seconds(run.saved) if run.saved else "nothing"


def _reason(run: KernelRun) -> str:
    """The first finding only repeats the figures, unless it is the only one."""
    return " ".join(run.findings[1:] or run.findings) or run.loops.obstacle
