"""Runs, comparisons, and the search for what changed a result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QSplitter,
)

from foldlight_app.actions.registry import a_sound_model, a_step, command
from foldlight_app.engine.client import Request
from foldlight_app.engine.topics import Topic
from foldlight_app.panels.inputs import InputsForm
from foldlight_app.panels.verdicts import comparison_html, run_html
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_app.widgets.common import Page, Panel, button, column, holder, row
from foldlight_app.widgets.markup import escape, link
from foldlight_passes.data.results import (
    DIFFERENT,
    NOT_CHECKED,
    Comparison,
    Culprit,
    RunResult,
)
from foldlight_passes.data.view import Highlight, Role
from foldlight_passes.support.errors import Cancelled, FoldlightError

T = TypeVar("T")
_MOST_REMARKS = 3


def _on_another_device(session: Session) -> bool:
    return a_sound_model(session) and session.run_options.device != "cpu"


class RunPanel(Panel):
    title = "Run"
    profiled = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.inputs, self.page = InputsForm(session), Page(session, "Results")
        self.optimizing, self.each_step = (
            QCheckBox("onnxruntime's optimizations"),
            QCheckBox("Check every step"),
        )
        self.optimizing.setToolTip(
            "Off, the times show our rewrites alone. On, they show what you would ship."
        )
        self.each_step.setToolTip(
            "After each step, compare with the original and put a badge in the history"
        )
        split = QSplitter(childrenCollapsible=False)
        split.addWidget(self.inputs)
        split.addWidget(
            holder(
                column(
                    self.page,
                    row(
                        button("Run and Compare", self.check),
                        self.optimizing,
                        self.each_step,
                        None,
                        margin=4,
                    ),
                )
            )
        )
        split.setSizes([250, 700])
        split.setStretchFactor(1, 1)
        self.setLayout(column(split))
        self._culprit = Culprit("")
        self._basis: object = None  # what the results on show were for
        session.opened.connect(lambda: setattr(self, "_basis", None))
        session.measured.connect(self._outdate)
        session.settled.connect(self._outdate)
        self.optimizing.toggled.connect(
            lambda on: setattr(session, "run_options", session.run_options._replace(optimize=on))
        )
        self.each_step.toggled.connect(self._check_quietly)
        self.page.chosen.connect(lambda name: getattr(self, name)())
        session.settled.connect(self._check_quietly)
        session.opened.connect(
            lambda: self.page.hint(
                "Run executes the original and the present model on the selected device, and "
                "compares their outputs and times."
            )
        )

    def _start(
        self,
        doing: str,
        request: Request[T],
        then: Callable[[T], None],
    ) -> None:
        def answered(result: T | FoldlightError) -> None:
            self._basis = self._circumstances()
            if isinstance(result, FoldlightError):
                self.page.put(
                    f"<p class={'muted' if isinstance(result, Cancelled) else 'bad'}>"
                    f"{escape(str(result))}</p>"
                )
            else:
                then(result)

        self.inputs.commit()
        self.session.wanted.emit(self.title)
        self._basis = None
        self.page.hint(f"{doing}…")
        self.engine.command(
            doing,
            request,
            then=answered,
            failed=answered,
        )

    def _circumstances(self) -> object:
        return self.session.last, self.session.inputs, self.session.run_options.device

    def _outdate(self) -> None:
        if self._basis not in (None, self._circumstances()):
            self._basis = None
            self.page.prefix(
                "<p class=warning>The model, inputs or device have changed since this.</p>"
            )

    def _note(self, position: int, comparison: Comparison) -> None:
        session = self.session
        session.verdicts[position] = comparison.verdict
        for place, result in ((0, comparison.before), (position, comparison.after)):
            if result and result.timing.runs:
                session.latencies[place] = result.timing.median
        session.measured.emit()

    def _present(self, comparison: Comparison, names: tuple[str, str], search: str) -> None:
        offers = []
        if comparison.verdict == DIFFERENT:
            offers.append(search)
        if comparison.after:
            offers.append(link("save_outputs", "Save the outputs…"))
        self.page.put(comparison_html(comparison, names, offers))
        self._mark_fallback(comparison.after)

    @command("Run", "&Run and Compare with the Original", "F5", needs=a_sound_model, icon="run")
    def check(self) -> None:
        """Execute the original and the present model, and compare outputs and times"""

        def present(comparison: Comparison) -> None:
            position = self.session.status.position
            self._note(position, comparison)
            self._present(
                comparison,
                ("The original", f"Step {position:,}"),
                link("find_bad_step", "Find the first bad step"),
            )

        def present_alone(result: RunResult) -> None:
            self.page.put(run_html(result, link("save_outputs", "Save the outputs…")))
            self._mark_fallback(result)

        if self.session.status.position:
            self._start(
                "Running",
                lambda api: api.runner.check(
                    inputs=self.session.inputs, options=self.session.run_options
                ),
                present,
            )
        else:
            self._start(
                "Running",
                lambda api: api.runner.run(
                    inputs=self.session.inputs, options=self.session.run_options
                ),
                present_alone,
            )

    def _mark_fallback(self, result: RunResult | None) -> None:
        if result and result.on_cpu:
            self.session.show(
                self,
                Highlight("Placement", dict.fromkeys(result.on_cpu, Role.ON_CPU)),
            )

    def _check_quietly(self) -> None:
        session, position = self.session, self.session.status.position
        if self.each_step.isChecked() and position and position not in session.verdicts:
            options = session.run_options._replace(repeats=0)
            self.engine.query(
                Topic.CHECK_EACH_STEP,
                lambda api: api.runner.check(
                    inputs=session.inputs, options=options, position=position
                ),
                then=partial(self._note, position),
                failed=lambda error: self._note(position, Comparison(NOT_CHECKED, str(error))),
                idle=True,
            )

    @command("Run", "Compare the &Device with the CPU", needs=_on_another_device)
    def check_device(self) -> None:
        search = link("find_divergence", "Find the first node that differs")
        self._start(
            "Running",
            lambda api: api.runner.check_device(
                inputs=self.session.inputs, options=self.session.run_options
            ),
            lambda found: self._present(found, ("The CPU", "The device"), search),
        )

    @command("Run", "&Profile", "Ctrl+F5", needs=a_sound_model)
    def profile(self) -> None:
        """Time each node, as a heat map and a table"""

        def present(result: RunResult) -> None:
            self.page.hint(f"Profiled on {result.device.name}.")
            self.profiled.emit(result)

        options = self.session.run_options._replace(profile=True)
        self._start(
            "Profiling",
            lambda api: api.runner.run(inputs=self.session.inputs, options=options),
            present,
        )

    @command("-Run", "Find the First &Bad Step", needs=a_step)
    def find_bad_step(self) -> None:
        """Bisect the history to the one rewrite that changed the outputs"""
        self._start(
            "Bisecting",
            lambda api: api.runner.first_bad_step(
                inputs=self.session.inputs, options=self.session.run_options
            ),
            self._blame,
        )

    @command("Run", "Find Where the Device &Diverges", needs=_on_another_device)
    def find_divergence(self) -> None:
        self._start(
            "Comparing each node",
            lambda api: api.runner.first_divergence(
                inputs=self.session.inputs, options=self.session.run_options
            ),
            self._blame,
        )

    def _blame(self, culprit: Culprit) -> None:
        session = self.session
        self._culprit = culprit
        offers = []
        if culprit.position:
            offers.append(link("drop_culprit", "Replay the history without it"))
        if culprit.node:
            offers.append(link("save_culprit", "Save the nodes around it, with their inputs…"))
        self.page.put(f"<p>{escape(culprit.sentence)}</p><p>{' · '.join(offers)}</p>")

        def point(_: object = None) -> None:
            self._basis = self._circumstances()
            if culprit.node:
                session.show(self, Highlight("First difference", {culprit.node: Role.DIVERGES}))
                session.follow(culprit.node)

        if culprit.position:
            self._note(culprit.position, Comparison(DIFFERENT))
            self.engine.command(
                "Moving in the history",
                lambda api: api.stepper.jump(position=culprit.position),
                then=point,
            )
        else:
            point()

    def drop_culprit(self) -> None:
        self._basis = None
        self.page.hint("Run again to check the new line.")
        self.session.replay_without(self._culprit.position)

    def save_culprit(self) -> None:
        if path := dialogs.file_to_save(
            self, "Save the nodes", Path("repro.onnx"), "ONNX (*.onnx)"
        ):
            done = f"Saved {path}, and its inputs as {path.with_suffix('.npz').name}."
            self.engine.command(
                "Saving",
                lambda api: api.runner.save_part(
                    nodes=[self._culprit.node], path=path, inputs=self.session.inputs
                ),
                then=partial(self._announce_saved, done),
            )

    def _announce_saved(self, done: str, remarks: list[str] | None) -> None:
        """`remarks` name the arrays that a .npz file cannot hold as they are."""
        if remarks:
            self.session.notify(" ".join([done, *remarks[:_MOST_REMARKS]]), "warning")
        else:
            self.session.notify(done)

    @command("-Run", "Save the &Outputs…", needs=a_sound_model)
    def save_outputs(self) -> None:
        """Of the last run, as .npz"""
        if path := dialogs.file_to_save(
            self, "Save the outputs", Path("outputs.npz"), "NumPy (*.npz)"
        ):
            self.engine.command(
                "Saving",
                lambda api: api.runner.save_outputs(path=path),
                then=partial(self._announce_saved, f"Saved {path}."),
            )
