"""The Run panel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QGridLayout, QSplitter

from foldlight_app.engine.client import Request
from foldlight_app.engine.topics import Topic
from foldlight_app.panels.inputs import InputsForm
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.run_saving import RunSaving
from foldlight_app.panels.run_text import details_html, optimizer_check_html, run_html, verdict_html
from foldlight_app.panels.speed_text import benchmark_html, headline_html, tuning_html
from foldlight_app.panels.timing_controls import TimingControls
from foldlight_app.state.notices import Offer, Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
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
from foldlight_passes.data.speed import Benchmark, Tuning
from foldlight_passes.data.trace import OptimizerCheck
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import Cancelled, FoldlightError

T = TypeVar("T")
_SAVE_OUTPUTS = "Save the outputs…"


class _Basis(NamedTuple):
    """What a result depends on. Once any of it changes, the result is out of date."""

    last_step: Change | None
    inputs: InputSpec
    device: str


class _Report(NamedTuple):
    """What a run has shown of the outputs, as HTML. The times go between the two parts."""

    verdict: str
    details: str
    links: Links
    is_timed: bool = True


class RunPanel(Panel):
    """Starts runs, comparisons and the search for what changed an output, and shows the results."""

    id = PanelId.RUN
    profiled = Signal(object)  # a RunResult

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._basis: _Basis | None = None  # of the result on the page
        self._is_brief = False
        self.inputs = InputsForm(session)
        self.page = Page(session, "Results")
        self.timing = TimingControls(session)
        self.saving = RunSaving(session, self)
        self.each_step = QCheckBox("Check every step")
        self.each_step.setToolTip(
            "After each step, compare the outputs with the original's, and mark it in the history."
        )
        self._lay_out()
        self.each_step.toggled.connect(self._check_quietly)
        session.opened.connect(self._reset)
        session.runs_changed.connect(self._warn_if_outdated)
        session.settled.connect(self._warn_if_outdated)
        session.settled.connect(self._check_quietly)

    def _lay_out(self) -> None:
        timing = self.timing
        tip = "Try the ways to optimize this model on this device, and keep those that are faster."
        buttons = QGridLayout()
        buttons.addWidget(button("Run and Compare", self.check), 0, 0)
        buttons.addWidget(timing.seconds, 0, 1)
        buttons.addWidget(button("Tune", self.tune, tip), 1, 0)
        buttons.addWidget(timing.budget, 1, 1)
        controls = column(
            buttons, timing.threads, timing.optimizing, self.each_step, STRETCH, margin=6, spacing=5
        )
        split = QSplitter(childrenCollapsible=False)
        split.addWidget(self.inputs)
        split.addWidget(self.page)
        split.setSizes([250, 700])
        split.setStretchFactor(1, 1)
        self._controls = holder(controls)
        layout = row(split, self._controls, spacing=0)
        layout.setStretchFactor(split, 1)
        self.setLayout(layout)

    def set_brief(self, is_brief: bool) -> None:
        """For large type: hide the controls, and leave the tables out of later results."""
        self._is_brief = is_brief
        self.inputs.setVisible(not is_brief)
        self._controls.setVisible(not is_brief)

    def _reset(self) -> None:
        self._basis = None
        self.page.hint(
            "Run and Compare runs the original and the present model on the selected device, and "
            "compares their outputs and times.\n\n"
            "Tune tries the ways to optimize the model, and keeps those that measure faster."
        )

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

    def _note_run(self, result: RunResult) -> None:
        """Show the lengths that it used, and the nodes that fell back to the CPU."""
        self.inputs.show_used(result.lengths)
        if result.on_cpu:
            roles = dict.fromkeys(result.on_cpu, Role.ON_CPU)
            self.session.show_overlay(self, Highlight("Placement", roles))

    # Running and comparing

    def check(self) -> None:
        """Compare the model with the original. The original itself is only run."""
        session = self.session
        options = session.run_options._replace(repeats=0)
        if session.status.position:
            self._start(
                "Running",
                lambda api: api.runner.check(inputs=session.inputs, options=options),
                self._show_check,
            )
        else:
            self._start(
                "Running",
                lambda api: api.runner.run(inputs=session.inputs, options=options),
                self._show_run,
            )

    def check_device(self) -> None:
        session = self.session
        options = session.run_options._replace(repeats=0)

        def compared(comparison: Comparison) -> None:
            search = Offer("Find the first node that differs", self.find_divergence)
            self._time(
                self._report_of(comparison, search),
                lambda api: api.speedometer.bench_device(
                    inputs=session.inputs, options=session.speed_options
                ),
                names=["The CPU", "The device"],
            )

        self._start(
            "Running",
            lambda api: api.runner.check_device(inputs=session.inputs, options=options),
            compared,
        )

    def profile(self, optimize: bool = False) -> None:
        def show(result: RunResult) -> None:
            self.page.hint(f"Profiled on {result.device.name}.")
            self.profiled.emit(result)

        options = self.session.run_options._replace(profile=True, optimize=optimize)
        self._start(
            "Profiling",
            lambda api: api.runner.run(inputs=self.session.inputs, options=options),
            show,
        )

    def tune(self) -> None:
        def show(tuning: Tuning) -> None:
            code = tuning.session_code()
            links = Links()
            copy = links.add("Copy", lambda: QGuiApplication.clipboard().setText(code))
            self.page.put(tuning_html(tuning, code, copy), links)
            if tuning.helped and tuning.check:
                self.session.note_comparison(self.session.status.position, tuning.check)

        options = self.session.speed_options._replace(seconds=self.timing.budget.value())
        self._start(
            "Tuning",
            lambda api: api.speedometer.tune(inputs=self.session.inputs, options=options),
            show,
        )

    def _show_run(self, result: RunResult) -> None:
        links = Links()
        details = run_html(result, links.add(_SAVE_OUTPUTS, self.saving.save_outputs))
        self._note_run(result)
        self._time_history(_Report("", details, links))

    def _show_check(self, comparison: Comparison) -> None:
        position = self.session.status.position
        self.session.note_comparison(position, comparison)
        report = self._report_of(comparison, Offer("Find the first bad step", self.find_bad_step))
        self._time_history(report)

    def _report_of(self, comparison: Comparison, search: Offer) -> _Report:
        """`search` is offered if the outputs differ."""
        links = Links()
        offers = []
        if comparison.verdict == DIFFERENT:
            offers.append(links.add(search.label, search.action))
        if comparison.after:
            offers.append(links.add(_SAVE_OUTPUTS, self.saving.save_outputs))
            self._note_run(comparison.after)
        # The speed of a model that is wrong, or does not run, is of no interest.
        is_right = comparison.verdict != DIFFERENT or comparison.is_lossy
        is_timed = comparison.after is not None and is_right
        return _Report(verdict_html(comparison, offers), details_html(comparison), links, is_timed)

    def _time_history(self, report: _Report) -> None:
        """Time the reference and the present model."""
        session = self.session
        compared = (session.status.reference, session.status.position)
        names = {at: f"Step {at:,}" if at else "The original" for at in compared}

        def note(benchmark: Benchmark) -> None:
            for position, speed in zip(names, benchmark.models, strict=True):
                session.note_speed(position, speed)

        self._time(
            report,
            lambda api: api.speedometer.bench(inputs=session.inputs, options=session.speed_options),
            list(names.values()),
            then=note,
        )

    def _time(
        self,
        report: _Report,
        request: Request[Benchmark],
        names: Sequence[str],
        then: Callable[[Benchmark], None] = lambda benchmark: None,
    ) -> None:
        """Show the verdict at once, and add the times when they are measured."""

        def show(headline: str, times: str = "") -> None:
            html = headline + report.verdict + times + report.details
            if self._is_brief:
                html = report.verdict + paragraph("Speed:", Tone.MUTED) + headline
            self.page.put(html, report.links)

        def timed(benchmark: Benchmark) -> None:
            show(headline_html(benchmark), benchmark_html(benchmark, names))
            then(benchmark)

        def failed(error: FoldlightError) -> None:
            show(paragraph(f"Not timed. {error}", Tone.MUTED))

        # A command that is waiting may change the model, and the times would be another's.
        if not report.is_timed or self.engine.busy_with:
            show("")
            return
        show(paragraph("Timing…", Tone.MUTED))
        self.engine.command("Timing", request, then=timed, failed=failed)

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
            save = partial(self.saving.save_around, culprit.node)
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

    def check_optimizer(self) -> None:
        session = self.session
        self._start(
            "Checking onnxruntime's optimizer",
            lambda api: api.tracer.check(inputs=session.inputs, options=session.trace_options),
            self._show_optimizer_check,
        )

    def _show_optimizer_check(self, check: OptimizerCheck) -> None:
        links = Links()
        copy = links.add("Copy", lambda: QGuiApplication.clipboard().setText(check.session_code))
        offers = [links.add("Save a reproducer for a bug report…", self.saving.save_reproducer)]
        if check.node:
            offers.insert(
                0, links.add("Show the node", partial(self._show_in_own_model, check.node))
            )
        self.page.put(optimizer_check_html(check, copy, offers), links)

    def _show_in_own_model(self, node: int) -> None:
        point = partial(self._point_at, Culprit("", node=node))
        if self.session.status.is_in_trace:
            self.session.jump(self.session.status.trace_start, then=point)
        else:
            point()
