"""What one group measures: its three times, and its gain at other sizes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import row
from foldlight_app.widgets.markup import escape, paragraph, toned
from foldlight_app.widgets.page import Page
from foldlight_passes.data.kernel_words import bandwidth_sentence, check_sentence, speed_rows
from foldlight_passes.data.kernels import KernelRun

if TYPE_CHECKING:
    from foldlight_app.widgets.plots import Plot

_HINT = (
    "Measure compiles both forms, checks them against onnxruntime on the tensors of a real run, "
    "and times all three."
)


class SpeedView(QWidget):
    """A page of findings, and the plot beside it. The kernel pane owns it."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.run: KernelRun | None = None
        self.page = Page(session, "Speed of the group")
        self._plot: Plot | None = None
        self._row = row(self.page, spacing=0)
        self._row.setStretchFactor(self.page, 3)
        self.setLayout(self._row)
        self.show_message()
        session.restyled.connect(self._draw)

    def show_message(self, text: str = _HINT) -> None:
        self.run = None
        self.page.hint(text)
        self._draw()

    def show_run(self, run: KernelRun) -> None:
        if run.seconds is None:
            self.show_message(f"This group cannot be measured. {run.loops.obstacle}")
            return
        self.run = run
        self.page.put(_run_html(run))
        self._draw()

    def _draw(self) -> None:
        gains = self.run.gains if self.run else ()
        if gains and self._plot is None:
            from foldlight_app.widgets.plots import Plot  # slow to load

            self._plot = Plot("Gain by size")
            self._row.addWidget(self._plot.widget, 2)
        if self._plot:
            self._plot.widget.setVisible(bool(gains))
        if self._plot and gains:
            self._plot.gains(self._session.theme, dict(gains), self.page.font())


def _run_html(run: KernelRun) -> str:
    verdict, *reasons = run.findings
    if run.is_wrong:
        return paragraph(" ".join(run.findings), Tone.BAD)
    headline = toned(verdict, Tone.GOOD) if run.saved else escape(verdict)
    titles, *rows = speed_rows(run)
    cells = [_row_html([toned(title, Tone.MUTED) for title in titles])]
    cells += [_row_html([escape(text) for text in each]) for each in rows]
    return (
        f"<p><b>{headline}</b> {escape(' '.join(reasons))}</p>"
        f"<table cellspacing=0 style='margin-bottom: 6px'>{''.join(cells)}</table>"
        + paragraph(f"{bandwidth_sentence(run)} {check_sentence(run)}", Tone.MUTED)
    )


def _row_html(cells: list[str]) -> str:
    title, *figures = cells
    right = "<td align=right class=figure style='padding-left: 18px'>"
    return f"<tr><td>{title}</td>{''.join(f'{right}{figure}</td>' for figure in figures)}</tr>"
