"""The Run panel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QSplitter

from foldlight_app.engine.client import Request
from foldlight_app.engine.topics import Topic
from foldlight_app.panels.inputs import InputsForm
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.run_text import Sides, comparison_html, run_html
from foldlight_app.state.notices import Offer, Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.dialogs import FileType
from foldlight_app.widgets.layouts import STRETCH, button, column, holder, row
from foldlight_app.widgets.markup import paragraph
from foldlight_app.widgets.page import Links, Page
from foldlight_passes.data.reports import Change
from foldlight_passes.data.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Culprit,
    InputSpec,
    RunResult,
)
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import Cancelled, FoldlightError

T = TypeVar("T")
_MOST_REMARKS = 3
_SAVE_OUTPUTS = "Save the outputs…"


class _Basis(NamedTuple):
    """What a result depends on. Once any of it changes, the result is out of date."""

    last_step: Change | None
    inputs: InputSpec
    device: str


class RunPanel(Panel):
    """Starts runs, comparisons and the search for what changed an output, and shows the results."""

    id = PanelId.RUN
    profiled = Signal(object)  # a RunResult

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._basis: _Basis | None = None  # of the result on the page
        self.inputs = InputsForm(session)
        self.page = Page(session, "Results")
        self.optimizing = QCheckBox("onnxruntime's optimizations")
        self.optimizing.setToolTip(
            "When off, the times show the effect of Foldlight's rewrites alone.\n"
            "When on, onnxruntime optimizes the model too, as it does in production."
        )
        self.each_step = QCheckBox("Check every step")
        self.each_step.setToolTip(
            "After each step, compare the outputs with the original's, and mark it in the history."
        )
        self._lay_out()
        self.optimizing.toggled.connect(self._set_optimizing)
        self.each_step.toggled.connect(self._check_quietly)
        session.opened.connect(self._reset)
        session.runs_changed.connect(self._warn_if_outdated)
        session.settled.connect(self._warn_if_outdated)
        session.settled.connect(self._check_quietly)

    def _lay_out(self) -> None:
        start = button("Run and Compare", self.check)
        controls = row(start, self.optimizing, self.each_step, STRETCH, margin=4)
        split = QSplitter(childrenCollapsible=False)
        split.addWidget(self.inputs)
        split.addWidget(holder(column(self.page, controls)))
        split.setSizes([250, 700])
        split.setStretchFactor(1, 1)
        self.setLayout(column(split))

    def _reset(self) -> None:
        self._basis = None
        self.page.hint(
            "Run and Compare runs the original and the present model on the selected device, and "
            "compares their outputs and times."
        )

    def _set_optimizing(self, is_on: bool) -> None:
        self.session.set_run_options(self.session.run_options._replace(optimize=is_on))

    # What all runs share

    def _start(self, label: str, request: Request[T], then: Callable[[T], None]) -> None:
        """Send a command, and show its error if it fails.

        `request` must read the session's inputs itself, so that it gets a value still being typed.
        """

        def answered(result: T) -> None:
            self._basis = self._present_basis()
            then(result)

        def failed(error: FoldlightError) -> None:
            self._basis = self._present_basis()
            tone = Tone.MUTED if isinstance(error, Cancelled) else Tone.BAD
            self.page.put(paragraph(str(error), tone))

        self.inputs.commit()
        self.session.show_panel(self.id)
        self._basis = None
        self.page.hint(f"{label}…")
        self.engine.command(label, request, then=answered, failed=failed)

    def _present_basis(self) -> _Basis:
        return _Basis(self.session.last, self.session.inputs, self.session.run_options.device)

    def _warn_if_outdated(self) -> None:
        if self._basis is not None and self._basis != self._present_basis():
            self._basis = None
            warning = "The model, the inputs or the device have changed since this run."
            self.page.put_above(paragraph(warning, Tone.WARNING))

    def _highlight_fallback(self, result: RunResult) -> None:
        if result.on_cpu:
            roles = dict.fromkeys(result.on_cpu, Role.ON_CPU)
            self.session.show_overlay(self, Highlight("Placement", roles))

    # Running and comparing

    def check(self) -> None:
        """Compare the model with the original. The original itself is only run."""
        session = self.session
        if session.status.position:
            self._start(
                "Running",
                lambda api: api.runner.check(inputs=session.inputs, options=session.run_options),
                self._show_check,
            )
        else:
            self._start(
                "Running",
                lambda api: api.runner.run(inputs=session.inputs, options=session.run_options),
                self._show_run,
            )

    def check_device(self) -> None:
        session = self.session
        sides = Sides("The CPU", "The device")
        search = Offer("Find the first node that differs", self.find_divergence)
        self._start(
            "Running",
            lambda api: api.runner.check_device(inputs=session.inputs, options=session.run_options),
            lambda comparison: self._show_comparison(comparison, sides, search),
        )

    def profile(self) -> None:
        def show(result: RunResult) -> None:
            self.page.hint(f"Profiled on {result.device.name}.")
            self.profiled.emit(result)

        options = self.session.run_options._replace(profile=True)
        self._start(
            "Profiling",
            lambda api: api.runner.run(inputs=self.session.inputs, options=options),
            show,
        )

    def _show_run(self, result: RunResult) -> None:
        links = Links()
        self.page.put(run_html(result, links.add(_SAVE_OUTPUTS, self.save_outputs)), links)
        self._highlight_fallback(result)

    def _show_check(self, comparison: Comparison) -> None:
        position = self.session.status.position
        self.session.note_comparison(position, comparison)
        sides = Sides("The original", f"Step {position:,}")
        search = Offer("Find the first bad step", self.find_bad_step)
        self._show_comparison(comparison, sides, search)

    def _show_comparison(self, comparison: Comparison, sides: Sides, search: Offer) -> None:
        """`search` is offered if the outputs differ."""
        links = Links()
        offers = []
        if comparison.verdict == DIFFERENT:
            offers.append(links.add(search.label, search.action))
        if comparison.after:
            offers.append(links.add(_SAVE_OUTPUTS, self.save_outputs))
            self._highlight_fallback(comparison.after)
        self.page.put(comparison_html(comparison, sides, offers), links)

    def _check_quietly(self) -> None:
        """Do the work of "Check every step", which only puts a badge in the history."""
        session = self.session
        position = session.status.position
        is_needed = position > 0 and position not in session.measurements.verdicts
        if not (self.each_step.isChecked() and is_needed):
            return
        options = session.run_options._replace(repeats=0)
        note = partial(session.note_comparison, position)
        self.engine.query(
            Topic.CHECK_EACH_STEP,
            lambda api: api.runner.check(inputs=session.inputs, options=options, position=position),
            then=note,
            failed=lambda error: note(Comparison(NOT_CHECKED, str(error))),
            idle=True,
        )

    # Finding what changed an output

    def find_bad_step(self) -> None:
        session = self.session
        self._start(
            "Searching the history",
            lambda api: api.runner.first_bad_step(
                inputs=session.inputs, options=session.run_options
            ),
            self._show_culprit,
        )

    def find_divergence(self) -> None:
        session = self.session
        self._start(
            "Comparing each node",
            lambda api: api.runner.first_divergence(
                inputs=session.inputs, options=session.run_options
            ),
            self._show_culprit,
        )

    def _show_culprit(self, culprit: Culprit) -> None:
        links = Links()
        offers = []
        if culprit.position:
            replay = partial(self._replay_without, culprit.position)
            offers.append(links.add("Replay the history without it", replay))
        if culprit.node:
            save = partial(self._save_around, culprit.node)
            offers.append(links.add("Save the nodes around it, with their inputs…", save))
        self.page.put(f"{paragraph(culprit.sentence)}<p>{' · '.join(offers)}</p>", links)
        if culprit.position:
            self.session.note_comparison(culprit.position, Comparison(DIFFERENT))
            self.session.jump(culprit.position, then=partial(self._point_at, culprit))
        else:
            self._point_at(culprit)

    def _point_at(self, culprit: Culprit) -> None:
        self._basis = self._present_basis()  # our own jump does not make the result outdated
        if culprit.node:
            highlight = Highlight("First difference", {culprit.node: Role.DIVERGES})
            self.session.show_overlay(self, highlight)
            self.session.go_to(culprit.node)

    def _replay_without(self, position: int) -> None:
        self._basis = None
        self.page.hint("Run again to check the new history.")
        self.session.replay_without(position)

    # Saving

    def save_outputs(self) -> None:
        types = [FileType("NumPy", ".npz")]
        path = dialogs.file_to_save(self, "Save the outputs", Path("outputs.npz"), types)
        if path:
            self._save(lambda api: api.runner.save_outputs(path=path), f"Saved {path}.")

    def _save_around(self, node: int) -> None:
        types = [FileType("ONNX", ".onnx")]
        path = dialogs.file_to_save(self, "Save the nodes", Path("repro.onnx"), types)
        if path:
            inputs = self.session.inputs
            self._save(
                lambda api: api.runner.save_part(nodes=[node], path=path, inputs=inputs),
                f"Saved {path}, and its inputs as {path.with_suffix('.npz').name}.",
            )

    def _save(self, request: Request[list[str]], message: str) -> None:
        def saved(remarks: list[str]) -> None:
            """The remarks name the arrays that a .npz file cannot hold as they are."""
            self.session.notify_done(message, remarks[:_MOST_REMARKS])

        self.engine.command("Saving", request, then=saved)
