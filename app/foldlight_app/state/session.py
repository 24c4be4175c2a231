"""What the window knows of the open model. Panels talk to this, never to each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from foldlight_app.engine.client import Engine
from foldlight_app.engine.messages import Opened, Unexpected, Update
from foldlight_app.engine.topics import ABOUT_THE_MODEL
from foldlight_app.state.background import Background
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes.data.reports import Change, Status
from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, InputSpec, RunOptions
from foldlight_passes.data.steps import SetOption
from foldlight_passes.data.view import Highlight, NodeView, View
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.guard import Protected
from foldlight_passes.support.log import logger
from foldlight_passes.support.stamps import Holders
from foldlight_viewer.layout.cards import Display

Offer = tuple[str, Callable[[], object]]


class Notice(NamedTuple):
    """A message for the banner."""

    text: str
    tone: str = "bad"  # a colour of the theme
    offers: Sequence[Offer] = ()
    report: str = ""  # a traceback
    logged: bool = False  # the log file has more about it
    sticky: bool = False  # it stays, beside later messages, until it is dismissed


class Session(QObject):
    opened = Signal()
    changed = Signal(object)  # the Update
    settled = Signal()  # no change for a moment: time for the questions that take long
    selected = Signal()
    highlighted = Signal()
    display_changed = Signal()
    sought = Signal(tuple, bool)  # ids to bring into view, and whether even if a mark is in view
    noticed = Signal(object)
    told = Signal(str, str)  # the caption's sentence and the rule's doc; empty for the last step's
    measured = Signal()
    wanted = Signal(str)  # the title of a panel to bring up
    preview_wanted = Signal(object)  # the name of a pass, or None
    restyled = Signal()

    def __init__(self, engine: Engine, placer: DotPlacer) -> None:
        super().__init__()
        self.engine, self.placer = engine, placer
        self.exports = Background(self)
        self.source: Opened | None = None
        self.view, self.status, self.display = View(), Status(), Display()
        self.last: Change | None = None
        self.protected = Protected()
        self.holders = Holders()
        self.marks = Highlight()
        self.selection: tuple[int, ...] = ()
        self.chosen_pass: str | None = None
        self.inputs, self.run_options = InputSpec(), RunOptions(repeats=10)
        self.verdicts: dict[int, str] = {}  # of checks, by position of the history
        self.latencies: dict[int, float] = {}
        self.theme = "light"
        self._overlay: tuple[object, Highlight] | None = None
        self.settling = QTimer(self, singleShot=True, interval=250)
        self.settling.timeout.connect(self._settle)
        engine.updated.connect(self._update)
        engine.failed.connect(self.complain)
        self.exports.failed.connect(self.complain)

    def _settle(self) -> None:
        if self.engine.busy_with:
            self.settling.start()
        else:
            self.settled.emit()

    def _update(self, update: Update) -> None:
        self.settling.start()
        self.protected = update.protected
        self.holders = update.holders
        old, new = self.status, update.status
        moved = bool(update.opened) or update.last != self.last or bool(update.view.nodes)
        self.view, self.status, self.marks, self.last = (
            self.view.updated(update.view),
            new,
            update.marks,
            update.last,
        )
        pairs = zip(old.entries, () if update.opened else new.entries, strict=False)
        same = next(
            (min(a.start, b.start) for a, b in pairs if a[:6] != b[:6]),
            -1 if update.opened else new.entries[-1].end,
        )
        self.verdicts = {position: v for position, v in self.verdicts.items() if position <= same}
        self.latencies = {position: v for position, v in self.latencies.items() if position <= same}
        if moved:
            self._overlay = None
            self.engine.forget(*ABOUT_THE_MODEL)
        self.selection = tuple(
            k
            for k in self.selection
            if not update.opened and (k in self.view.nodes or k in self.view.values)
        )
        if update.opened:
            self.source = update.opened
            shown = self.display
            self.display = Display(
                hide_sizes=shown.hide_sizes, names=shown.names, attributes=shown.attributes
            )
            if update.opened.revived:
                self.chosen_pass = None  # it may be gone, or be what killed the engine
            elif not update.opened.edited:
                self.chosen_pass, self.inputs = None, InputSpec()
            self.opened.emit()
        elif self.display.only is not None:  # what a step makes within the focus joins it
            self.display = replace(self.display, only=self.display.only.union(update.view.nodes))
        self.changed.emit(update)
        self.highlighted.emit()
        self.selected.emit()
        if fresh := [fault for fault in new.faults if fault not in old.faults]:
            self.notify(f"{' '.join(fresh)}. It changed nothing there.", "warning")

    @property
    def nodes(self) -> list[NodeView]:
        """Those that are selected."""
        return [self.view.nodes[key] for key in self.selection if key in self.view.nodes]

    @property
    def differs_at(self) -> int | None:
        """The position of the nearest check up to the present one, if it found other outputs."""
        checked = [
            position
            for position, verdict in self.verdicts.items()
            if position <= self.status.position and verdict != NOT_CHECKED
        ]
        if checked and self.verdicts[max(checked)] == DIFFERENT:
            return max(checked)
        return None

    def select(self, keys: Iterable[int], reveal: bool = False) -> None:
        known = tuple(key for key in keys if key in self.view.nodes or key in self.view.values)
        if reveal:
            self.sought.emit(known, True)
        self.selection = known
        self.selected.emit()

    def follow(self, target: int) -> None:
        """A link: an id, or if negative a position of the history."""
        if target < 0:
            self.jump(-target)
        else:
            self.select([target], reveal=True)

    def run_pass(self, then: Callable[[list[Change]], object] | None = None) -> None:
        """Run the chosen pass, or else the first that has anything to do."""
        name = self.chosen_pass
        label = "Running the pass"
        if name:
            self.engine.command(label, lambda api: api.stepper.run_pass(pass_name=name), then=then)
        else:
            self.engine.command(label, lambda api: api.stepper.run_next_pass(), then=then)

    def jump(self, position: int, then_select: int = 0) -> None:
        then = (lambda _: self.follow(then_select)) if then_select else None
        self.engine.command(
            "Moving in the history", lambda api: api.stepper.jump(position=position), then=then
        )

    def replay_without(self, position: int) -> None:
        def done(problems: list[str]) -> None:
            sentence = f"Replayed without step {position:,}; the old line is kept as a branch."
            self.notify(" ".join([sentence, *problems]), "warning" if problems else "good")

        self.engine.command(
            "Replaying", lambda api: api.saver.replay_without(position=position), then=done
        )

    def apply(self, *steps: SetOption) -> None:
        def refused(error: FoldlightError) -> None:
            self.complain(error)
            self.settled.emit()  # controls go back to what the model has

        self.engine.command(
            "Applying", lambda api: api.stepper.set_options(steps=steps), failed=refused
        )

    def set_display(self, **changes: Any) -> None:
        self.display = replace(self.display, **changes)
        self.display_changed.emit()

    @property
    def highlight(self) -> Highlight:
        return self._overlay[1] if self._overlay else self.marks

    @property
    def overlay_owner(self) -> object:
        return self._overlay[0] if self._overlay else None

    def show(self, owner: object, highlight: Highlight) -> None:
        """In place of the marks of the last step, until the model changes."""
        self._overlay = owner, highlight
        self.highlighted.emit()

    def withdraw(self, owner: object) -> None:
        if self._overlay and self._overlay[0] is owner:
            self._overlay = None
            self.highlighted.emit()

    def notify(self, text: str, tone: str = "good", *offers: Offer, sticky: bool = False) -> None:
        self.noticed.emit(Notice(text, tone, offers, sticky=sticky))

    def background(self, owner: QObject) -> Background:
        """For work that the user did not ask for by name: only a real failure is worth a word."""
        work = Background(owner)
        work.failed.connect(
            lambda error: None if isinstance(error, Cancelled) else self.complain(error)
        )
        return work

    def complain(self, error: FoldlightError) -> None:
        if isinstance(error, Cancelled):
            self.told.emit("Cancelled. What was done until then is in the history.", "")
        elif isinstance(error, Unexpected):
            report = error.traceback
            logger.error("Unexpected error\n%s", report)
            text = f"{error}. It is in the log file, which a bug report can attach."
            self.noticed.emit(Notice(text, report=report, logged=True))
        else:
            self.noticed.emit(Notice(str(error)))
