"""What the window knows of the open model."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from foldlight_app.engine.client import Engine
from foldlight_app.engine.messages import Opened, Unexpected, Update
from foldlight_app.engine.topics import ABOUT_THE_MODEL
from foldlight_app.state.background import Background
from foldlight_app.state.costing import Costing
from foldlight_app.state.display import first_display
from foldlight_app.state.measurements import Measurements
from foldlight_app.state.notices import Notice, Offer, Tone
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.settings import ThemeChoice
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes.data.modules import ModuleChoice
from foldlight_passes.data.reports import Change, EntryInfo, Mention, Remedy, Status
from foldlight_passes.data.results import Comparison, InputSpec, RunOptions
from foldlight_passes.data.speed import Speed, SpeedOptions
from foldlight_passes.data.steps import SetOption
from foldlight_passes.data.trace import Level, Trace, TraceOptions
from foldlight_passes.data.view import Highlight, NodeView, View, call_of
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.guard import Protected
from foldlight_passes.support.log import logger
from foldlight_passes.support.stamps import Holders
from foldlight_viewer.layout.display import Display
from foldlight_viewer.paint.theme import Theme, theme

_TIMING_SECONDS = 3


class _Overlay(NamedTuple):
    """A highlight that is shown in place of the marks of the last step."""

    owner: object
    highlight: Highlight


class Session(QObject):
    """The window's copy of the open model, with the selection and all else that panels share.

    Each window has one. Panels talk to it, and never to each other. The model changes only when
    the engine sends an Update; only the methods of this class emit its signals.
    """

    # What has happened.
    opened = Signal()  # another model is open; `changed` follows
    changed = Signal(object)  # the Update
    settled = Signal()  # nothing has changed for a moment, so slow queries may start
    selected = Signal()
    highlighted = Signal()
    display_changed = Signal()
    runs_changed = Signal()  # the inputs, the run options or the measurements
    restyled = Signal()
    staleness_changed = Signal()
    # What one part of the window asks of another.
    noticed = Signal(object)  # a Notice
    caption_wanted = Signal(str, str, tuple)  # see `set_caption`
    view_wanted = Signal(tuple, bool)  # see `bring_into_view`
    panel_wanted = Signal(object)  # a PanelId
    edit_wanted = Signal(str)  # see `begin_edit`
    reload_wanted = Signal()  # of the lesson
    pass_wanted = Signal(object)  # the name of a pass, or None

    def __init__(self, engine: Engine, placer: DotPlacer) -> None:
        super().__init__()
        self.engine = engine
        self.placer = placer
        self.exports = Background(self)
        # These come from the engine.
        self.source: Opened | None = None
        self.view = View()
        self.status = Status()
        self.last: Change | None = None
        self.marks = Highlight()  # of the last step
        self.protected = Protected()  # the files that no save may overwrite
        self.holders = Holders()  # the files that hold the work
        # These are the window's own.
        self.display = Display()
        self.prefers_overview = True  # for the models that are opened from now on
        self.selection: tuple[int, ...] = ()  # ids of nodes and values
        self.module: ModuleChoice | None = None  # selected in place of nodes and values
        self.chosen_pass: str | None = None
        self.inputs = InputSpec()
        self.run_options = RunOptions(repeats=10)
        self._speed_options = SpeedOptions(seconds=_TIMING_SECONDS)
        self.trace_level: Level = "all"
        self.picked_answers: dict[str, list[str]] = {}  # of Why, for the walkthrough; by title
        self.measurements = Measurements()
        self.costing = Costing(engine)
        self.theme: Theme = theme(ThemeChoice.LIGHT.value)
        self.is_stale = False  # the scratchpad's text does not parse, so the model is an older one
        self._overlay: _Overlay | None = None

        self.settling = QTimer(self, singleShot=True, interval=250)
        self.settling.timeout.connect(self._settle)
        engine.updated.connect(self._update)
        engine.failed.connect(self.report_error)
        self.exports.failed.connect(self.report_error)

    # Following the engine

    def _update(self, update: Update) -> None:
        self.settling.start()
        old_status = self.status
        if update.opened or update.last != self.last or update.view.nodes:
            self._overlay = None
            self.engine.forget(*ABOUT_THE_MODEL)
            self.costing.outdate()
        self.view = self.view.updated(update.view)
        self.status = update.status
        self.last = update.last
        self.marks = update.marks
        self.protected = update.protected
        self.holders = update.holders
        if update.opened:
            self._start_afresh(update.opened)
            self.opened.emit()
        else:
            self._carry_over(old_status, update)
        self.changed.emit(update)
        self.highlighted.emit()
        self.selected.emit()
        new_faults = [fault for fault in update.status.faults if fault not in old_status.faults]
        if new_faults:
            self.notify(f"{' '.join(new_faults)}. It changed nothing there.", Tone.WARNING)

    def _start_afresh(self, source: Opened) -> None:
        """Drop all that belonged to the model before."""
        self.source = source
        self.selection = ()
        self.module = None
        self.measurements = Measurements()
        self.picked_answers = {}
        self.costing.forget()
        wants_overview = self.prefers_overview and not source.lesson
        self.display = first_display(self.view, self.display, wants_overview)
        if source.revived:
            self.chosen_pass = None  # it may be gone, or be what killed the engine
        elif not source.edited:
            self.chosen_pass = None
            self.inputs = InputSpec()

    def _carry_over(self, old_status: Status, update: Update) -> None:
        """Keep what still holds after a change of the same model."""
        self.selection = self._existing(self.selection)
        if self.module:
            self.module = self._updated(self.module, update)
        self.measurements.keep_valid(old_status.entries, update.status.entries)
        if self.display.only is not None:  # what a step makes within the focus joins it
            self.display = replace(self.display, only=self.display.only.union(update.view.nodes))

    def _updated(self, module: ModuleChoice, update: Update) -> ModuleChoice | None:
        """Follow the selected module through a change. It is gone when its last node is."""
        kept = self._existing(module.nodes)
        new = [node.id for node in update.view.nodes.values() if node and module.holds(node)]
        nodes = tuple(dict.fromkeys([*kept, *new]))
        return module._replace(nodes=nodes) if nodes else None

    def _settle(self) -> None:
        if self.engine.busy_with:
            self.settling.start()
        else:
            self._count_costs()
            self.settled.emit()

    def _count_costs(self) -> None:
        if self.source and not self.settling.isActive():
            self.costing.count(self.inputs)

    def refresh_panels(self) -> None:
        """Make the panels read the session again, though the model has not changed."""
        self.settled.emit()

    @property
    def model_path(self) -> Path | None:
        return self.source.path if self.source else None

    def entry_at(self, position: int) -> EntryInfo:
        """Find the entry of the history that holds this step. The position must be 1 or more."""
        return next(entry for entry in self.status.entries if entry.start < position <= entry.end)

    @property
    def has_steps(self) -> bool:
        """Whether the history has more than the original, even if all of it is undone."""
        return len(self.status.entries) > 1

    # Selection and highlights

    @property
    def selected_nodes(self) -> list[NodeView]:
        """The nodes that commands act on. A fused group stands in for its members."""
        nodes = self.view.nodes
        keys = dict.fromkeys(call_of(key) or key for key in self.selection if key in nodes)
        return [nodes[key] for key in keys]

    def _existing(self, keys: Iterable[int]) -> tuple[int, ...]:
        return tuple(key for key in keys if key in self.view.nodes or key in self.view.values)

    def select(self, keys: Iterable[int]) -> None:
        self.selection = self._existing(keys)
        self.module = None
        self.selected.emit()

    def select_module(self, module: ModuleChoice) -> None:
        self.selection = ()
        self.module = module
        self.selected.emit()

    def go_to(self, key: int) -> None:
        """Select a node or value, and bring it into view."""
        self.bring_into_view(self._existing([key]))
        self.select([key])

    def bring_into_view(self, keys: Iterable[int], gently: bool = False) -> None:
        """Scroll to these nodes or values, and open whatever hides the first.

        The first may also be the id of the selected module, which is then opened by one level.

        With `gently`, nothing is opened, and the view stays if it already shows a highlight.
        """
        self.view_wanted.emit(tuple(keys), gently)

    @property
    def highlight(self) -> Highlight:
        return self._overlay.highlight if self._overlay else self.marks

    @property
    def overlay_owner(self) -> object:
        return self._overlay.owner if self._overlay else None

    def show_overlay(self, owner: object, highlight: Highlight) -> None:
        """Show a highlight in place of the last step's marks, until the model changes."""
        self._overlay = _Overlay(owner, highlight)
        self.highlighted.emit()

    def withdraw_overlay(self, owner: object) -> None:
        """Go back to the last step's marks, unless the overlay is now someone else's."""
        if self.overlay_owner is owner:
            self._overlay = None
            self.highlighted.emit()

    # The window's own state

    def set_display(self, display: Display) -> None:
        self.display = display
        self.display_changed.emit()

    def set_stale(self, is_stale: bool) -> None:
        self.is_stale = is_stale
        self.staleness_changed.emit()

    def set_theme(self, colours: Theme) -> None:
        self.theme = colours
        self.restyled.emit()

    def set_inputs(self, inputs: InputSpec) -> None:
        self.inputs = inputs
        self._count_costs()
        self.runs_changed.emit()

    def set_run_options(self, options: RunOptions) -> None:
        if options.device != self.run_options.device:
            self.measurements.kernels.clear()
            self.measurements.latencies.clear()
        self.run_options = options
        self.runs_changed.emit()

    @property
    def speed_options(self) -> SpeedOptions:
        """How models are timed. The device is that of all runs."""
        return self._speed_options._replace(device=self.run_options.device)

    def set_speed_options(self, options: SpeedOptions) -> None:
        self._speed_options = options
        self.runs_changed.emit()

    @property
    def trace_options(self) -> TraceOptions:
        return TraceOptions(self.run_options.device, self.trace_level)

    def note_speed(self, position: int, speed: Speed) -> None:
        self.measurements.add_speed(position, speed)
        self.runs_changed.emit()

    def note_kernels(self, position: int, count: int) -> None:
        self.measurements.kernels[position] = count
        self.runs_changed.emit()

    def note_comparison(self, position: int, comparison: Comparison) -> None:
        self.measurements.add(position, comparison)
        self.runs_changed.emit()

    def show_panel(self, panel: PanelId) -> None:
        self.panel_wanted.emit(panel)

    def begin_edit(self, attribute: str = "") -> None:
        """Offer the hand edits of the selection, or go straight to one of its attributes."""
        self.edit_wanted.emit(attribute)

    def reload_lesson(self) -> None:
        self.reload_wanted.emit()

    def choose_pass(self, name: str | None) -> None:
        """Select a pass in the Passes panel, which then previews it."""
        self.pass_wanted.emit(name)

    # Commands that several panels and menus send

    def run_pass(self, then: Callable[[list[Change]], object] | None = None) -> None:
        """Run the chosen pass, or else the first that has anything to do."""
        name = self.chosen_pass
        label = "Running the pass"
        if name:
            self.engine.command(label, lambda api: api.stepper.run_pass(pass_name=name), then=then)
        else:
            self.engine.command(label, lambda api: api.stepper.run_next_pass(), then=then)

    def jump(self, position: int, then: Callable[[], object] | None = None) -> None:
        self.engine.command(
            "Moving in the history",
            lambda api: api.stepper.jump(position=position),
            then=(lambda _: then()) if then else None,
        )

    def replay_without(self, position: int) -> None:
        def done(problems: list[str]) -> None:
            sentence = f"Replayed without step {position:,}. The old steps are kept as a branch."
            self.notify_done(sentence, problems)

        self.engine.command(
            "Replaying", lambda api: api.saver.replay_without(position=position), then=done
        )

    def set_options(self, *steps: SetOption) -> None:
        def refused(error: FoldlightError) -> None:
            self.report_error(error)
            self.refresh_panels()  # the controls go back to the options that the model has

        self.engine.command(
            "Applying", lambda api: api.stepper.set_options(steps=steps), failed=refused
        )

    def apply_remedy(self, remedy: Remedy) -> None:
        """A remedy changes the user's own model, so it ends a trace."""

        def run_passes(_: object) -> None:
            if remedy.passes:
                self.engine.command(
                    "Optimizing", lambda api: api.stepper.optimize(passes=remedy.passes)
                )

        if self.status.trace:
            self.close_trace()
        self.engine.command(
            "Applying", lambda api: api.stepper.set_options(steps=remedy.steps), then=run_passes
        )

    def open_trace(
        self, level: Level | None = None, then: Callable[[Trace], object] | None = None
    ) -> None:
        """Put the steps of onnxruntime's optimizer at the end of the history."""
        self.trace_level = level or self.trace_level
        options = self.trace_options
        self.choose_pass(None)
        self.engine.command(
            "Tracing onnxruntime", lambda api: api.tracer.open_trace(options=options), then=then
        )

    def close_trace(self) -> None:
        self.engine.command("Closing the trace", lambda api: api.tracer.close_trace())

    # Messages

    def set_caption(
        self, sentence: str, detail: str = "", mentions: Iterable[Mention] = ()
    ) -> None:
        """Write under the graph. With no sentence, the caption describes the last step again."""
        self.caption_wanted.emit(sentence, detail, tuple(mentions))

    def post(self, notice: Notice) -> None:
        self.noticed.emit(notice)

    def notify(self, text: str, tone: Tone = Tone.GOOD, *offers: Offer) -> None:
        self.post(Notice(text, tone, offers))

    def notify_done(self, sentence: str, remarks: Iterable[str] = ()) -> None:
        """Report a success. Remarks are added to it, and make it a warning."""
        remarks = list(remarks)
        self.notify(" ".join([sentence, *remarks]), Tone.WARNING if remarks else Tone.GOOD)

    def report_error(self, error: FoldlightError) -> None:
        if isinstance(error, Cancelled):
            self.set_caption("Cancelled. The steps made so far are in the history.")
        elif isinstance(error, Unexpected):
            logger.error("Unexpected error\n%s", error.traceback)
            text = f"{error}. The log file has the details; please attach it to a bug report."
            self.post(Notice(text, report=error.traceback, logged=True))
        else:
            self.post(Notice(str(error)))

    def background(self, owner: QObject) -> Background:
        """Make a thread for work that the user did not ask for. Cancelling it shows no message."""

        def failed(error: FoldlightError) -> None:
            if not isinstance(error, Cancelled):
                self.report_error(error)

        work = Background(owner)
        work.failed.connect(failed)
        return work
