"""Opens models, histories and lessons in the engine, with the user's rules.

The model that is open stays so until the next one has loaded, with all its steps.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from foldlight_app.engine.messages import ANY_LOSS, Checkpoint, Opened, Replayed, StepsDoNotApply
from foldlight_app.engine.pytorch import convert
from foldlight_app.engine.rule_note import RuleNote
from foldlight_passes.data.lessons import Handout, LessonPage
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.formats.model_file import TEXT_FORMATS
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.playing import Player
from foldlight_passes.ort.api import ort_worker
from foldlight_passes.steps import replay as replaying
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import read_text
from foldlight_passes.support.monitor import Monitor
from foldlight_passes.support.stamps import stamp
from foldlight_passes.workspace import Workspace

_LONGEST_TYPED = 200_000  # characters; a longer text opens without the scratchpad


class OpenWork(NamedTuple):
    """The open model, and where it came from."""

    workspace: Workspace
    opened: Opened
    stamp: tuple[int, int] | None  # of the model's file, when it was opened


class Opener:
    """Holds the open model, and what outlasts it from one model to the next. The Service owns it.

    `allowed_loss` is how many steps a replay may leave out. With more, nothing is opened.
    """

    def __init__(
        self, monitor: Monitor, note: RuleNote, on_opened: Callable[[OpenWork], None]
    ) -> None:
        self._monitor = monitor
        self._note = note
        self._on_opened = on_opened
        self._rule_files: list[Path] = []
        self._pass_names: dict[Path, str] = {}  # of the rule files that have loaded
        self._player: Player | None = None  # while the workspace is the one that it plays on
        self.current: OpenWork | None = None
        self.ort = ort_worker()  # each model takes its process over, which spares a start
        # Whether the Service should collect. A request sets it before it opens a model, which may
        # fail half way; only opening the very first model leaves nothing behind.
        self.has_garbage = False

    @property
    def _work(self) -> OpenWork:
        if self.current is None:
            raise FoldlightError("No model is open.")
        return self.current

    @property
    def workspace(self) -> Workspace:
        return self._work.workspace

    # The user's rules

    def use_rule_files(self, paths: list[Path]) -> None:
        """Load these files, now and into all later models. One that fails stops no other."""
        self._rule_files = paths
        if paths and (problems := self._load_all_rules_into(self._workspace_for_rules())):
            raise FoldlightError(" ".join(problems))

    def _workspace_for_rules(self) -> Workspace:
        """With no model open a file is still run, so that its faults show at once."""
        return self.workspace if self.current else Workspace.from_text("g () => () {}")

    def load_rules(self, path: Path) -> str:
        """Add the file's rules to this model and to all later ones. Gives the name of its pass."""
        name = self._load_rules_into(self._workspace_for_rules(), path)
        if path not in self._rule_files:
            self._rule_files = [*self._rule_files, path]
        self._player = None  # the pages that it has played did without these rules
        return name

    def unload_rules(self, path: Path) -> None:
        """Take the file's rules out of this model, and load them into no later one."""
        self._rule_files = [other for other in self._rule_files if other != path]
        name = self._pass_names.pop(path, None)
        if self.current and name and name not in self._pass_names.values():
            self.workspace.stepper.unload_rules(name)
        self._player = None

    def _load_rules_into(self, workspace: Workspace, path: Path) -> str:
        """Load them so that, if one of them kills the engine, the window can name the file."""
        name = self._note.run(path, workspace.load_rules, path)
        self._pass_names[path] = name
        passes = workspace.stepper.passes.by_name
        noted_rules = tuple(
            replace(rule, function=partial(self._note.run, path, rule.function))
            for rule in passes[name].rules
        )
        passes[name] = replace(passes[name], rules=noted_rules)
        return name

    # Requests that open a model

    def open(self, path: Path, allowed_loss: int = ANY_LOSS) -> Replayed:
        """Open a model, a history or a lesson."""
        self.has_garbage = True
        suffix = path.suffix.lower()
        if suffix == parsing.SUFFIX:
            return self._open_lesson(path, resumed=False)
        if suffix == history_file.SUFFIX:
            return self._open_history(path, path.name, allowed_loss)
        return self._adopt(*_open_model(path))

    def open_text(self, text: str, title: str, edited: bool) -> Replayed:
        """Open ONNX text. `edited` says that it is the open model's own text, changed."""
        self.has_garbage = True
        opened = Opened(title)
        if edited and self.current:
            before = self.current.opened
            opened = Opened(title, file=before.file, lesson=before.lesson, edited=True)
        return self._adopt(Workspace.from_text(text), opened)

    def convert(self, job: convert.Conversion) -> Replayed:
        """Export a PyTorch model, and open the result."""
        convert.convert(job, self._monitor.stop)
        return self.open(job.target)

    def restore(self, path: Path, allowed_loss: int) -> Replayed:
        """Open a recovery file. It is no save of the user's, so the work counts as unsaved."""
        self.has_garbage = True
        replayed = self._open_history(path, "that work", allowed_loss)
        self.workspace.saver.saved_work.changed()
        return replayed

    def reload(self, allowed_loss: int) -> Replayed:
        """Read the model's file again, and replay the history that is in memory."""
        self.has_garbage = True
        path = self.workspace.stepper.model.path
        if path is None:
            raise FoldlightError("The open model has no file to read again.")
        saved = self.workspace.saver.describe_history(hashed=False)
        return self._resume(*_open_model(path), saved, allowed_loss)

    def revive(self, checkpoint: Checkpoint) -> Replayed:
        """Take up the work of an engine that died."""
        self.has_garbage = True
        saved = checkpoint.history
        workspace, _ = _open_original(saved, "the history")
        opened = checkpoint.opened._replace(revived=True)
        replayed = self._resume(workspace, opened, saved, ANY_LOSS)
        if self._work.stamp == checkpoint.stamp:
            return replayed
        changed = f"{opened.title} has changed on disk, and is now shown as it is there."
        return replayed._replace(problems=(changed, *replayed.problems))

    def turn_to(self, page: int, afresh: bool = False) -> tuple[LessonPage, tuple[str, ...]]:
        """Go to a page of the open lesson. Also gives the faults of rule files that were read.

        `afresh` reads the lesson and the rules again, as it also does once the text was edited.
        """
        problems: tuple[str, ...] = ()
        if afresh or self._player is None:
            problems = self._open_lesson(self._lesson_file(), resumed=True).problems
        assert self._player is not None
        return self._player.turn_to(page), problems

    def handout(self) -> Handout:
        """Play a copy of the open lesson, so that the student's place and steps stay."""
        self.has_garbage = True
        player = Player(self._lesson_file())
        with player.workspace as workspace:
            workspace.stepper.monitor.follow(self._monitor)
            self._load_all_rules_into(workspace)
            return player.handout()

    def _lesson_file(self) -> Path:
        opened = self.current.opened if self.current else None
        if opened is None or not opened.lesson or opened.file is None:
            raise FoldlightError("No lesson is open.")
        return opened.file

    def _open_lesson(self, path: Path, resumed: bool) -> Replayed:
        player = Player(path)
        opened = Opened(player.lesson.title, file=path, lesson=True, resumed=resumed)
        replayed = self._adopt(player.workspace, opened)
        self._player = player
        return replayed

    def _open_history(self, path: Path, name: str, allowed_loss: int) -> Replayed:
        saved = history_file.read(path)
        workspace, opened = _open_original(saved, name)

        def replay() -> Replayed:
            return _judge_replay(workspace, saved, workspace.replay(path), allowed_loss)

        return self._adopt(workspace, opened, replay)

    def _resume(
        self, workspace: Workspace, opened: Opened, saved: SavedHistory, allowed_loss: int
    ) -> Replayed:
        def replay() -> Replayed:
            # A model with faults takes no steps, but it can be opened if there are none to take.
            problems = replaying.replay(workspace.stepper, saved) if saved.step_count else []
            return _judge_replay(workspace, saved, problems, allowed_loss)

        return self._adopt(workspace, opened, replay)

    def _adopt(
        self, workspace: Workspace, opened: Opened, replay: Callable[[], Replayed] | None = None
    ) -> Replayed:
        """Give a new workspace the rules and its steps. If that works, it replaces the open one."""
        workspace.stepper.monitor.follow(self._monitor)
        path = workspace.stepper.model.path
        try:
            model_stamp = stamp(path) if path else None
            rule_problems = self._load_all_rules_into(workspace)
            replayed = replay() if replay else Replayed()
            self._monitor.poll()
        except BaseException:
            workspace.close()
            raise
        self._hand_over_to(workspace)
        opened = opened._replace(path=path, text=opened.text or workspace.saver.text)
        self.current = OpenWork(workspace, opened, model_stamp)
        self._player = None
        self._on_opened(self.current)
        return replayed._replace(problems=(*rule_problems, *replayed.problems))

    def _load_all_rules_into(self, workspace: Workspace) -> list[str]:
        """Gives a sentence for each file that no longer loads."""
        problems = []
        for path in self._rule_files:
            try:
                self._load_rules_into(workspace, path)
            except FoldlightError as error:
                problems.append(str(error))
        return problems

    def _hand_over_to(self, workspace: Workspace) -> None:
        """Close the open model. The new one gets its onnxruntime process, unless it has its own."""
        new_ort = workspace.stepper.ort
        if new_ort.process is None:
            new_ort.take_over(self.ort)
        self.ort.close()
        self.ort = new_ort
        self.has_garbage = self.current is not None
        if self.current:
            self.current.workspace.close()


def _open_model(path: Path) -> tuple[Workspace, Opened]:
    workspace = Workspace(path)
    is_text = TEXT_FORMATS.get(path.suffix.lower()) == "onnxtxt"
    is_typed = is_text and path.stat().st_size < _LONGEST_TYPED
    return workspace, Opened(path.name, text=read_text(path) if is_typed else None, file=path)


def _open_original(saved: SavedHistory, history_name: str) -> tuple[Workspace, Opened]:
    """Open the model that a history starts from."""
    if saved.model is None:
        return Workspace.from_text(saved.text or ""), Opened("Scratchpad")
    if not saved.model.exists():
        raise FoldlightError(f"The model of {history_name} should be at {saved.model}, but is not.")
    return _open_model(saved.model)


def _judge_replay(
    workspace: Workspace, saved: SavedHistory, problems: list[str], allowed_loss: int
) -> Replayed:
    """Raise StepsDoNotApply if the workspace lacks more of the saved steps than is allowed."""
    kept = workspace.saver.describe_history(hashed=False).step_count
    replayed = Replayed(tuple(problems), lost=saved.step_count - kept, total=saved.step_count)
    if replayed.lost > allowed_loss:
        raise StepsDoNotApply(replayed)
    return replayed
