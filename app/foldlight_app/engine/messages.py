"""What the engine sends the window. The window sends calls of `api.EngineApi`, and CANCEL."""

from __future__ import annotations

import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

from foldlight_passes.data.reports import Change, Status
from foldlight_passes.data.view import Highlight, ViewUpdate
from foldlight_passes.formats.history_file import SavedHistory
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.guard import Protected
from foldlight_passes.support.stamps import Holders

CANCEL = "cancel"
ANY_LOSS = sys.maxsize  # as the number of steps that a replay may leave out


class Reply(NamedTuple):
    """The answer to a request: its result, or the error that it raised."""

    value: Any = None
    error: FoldlightError | None = None


class Progress(NamedTuple):
    """How far the request in hand has come."""

    text: str


class Recorded(NamedTuple):
    """A recovery file was written, or could not be."""

    failure: str = ""  # such as "No space left on device"

    @classmethod
    def failed(cls, error: FoldlightError) -> Recorded:
        cause = error.__cause__
        return cls(cause.strerror if isinstance(cause, OSError) and cause.strerror else str(error))


class Opened(NamedTuple):
    """What the open model came from."""

    title: str
    path: Path | None = None  # of the model
    text: str | None = None  # if it was typed
    file: Path | None = None  # the model or lesson that was opened, even once its text is edited
    lesson: bool = False
    edited: bool = False  # it is the text before, changed
    resumed: bool = False  # it is the lesson's own model again
    revived: bool = False  # it is the work that the window already shows, in a new engine


class Checkpoint(NamedTuple):
    """All that a new engine needs to take the work up."""

    opened: Opened
    stamp: tuple[int, int] | None  # of the model's file, when it was opened
    pickled: bytes  # the history; unpacking a long one after every step would stall the window

    @property
    def history(self) -> SavedHistory:
        history: SavedHistory = pickle.loads(self.pickled)
        return history


class Update(NamedTuple):
    """The model has changed. `opened` is given if it is another model."""

    view: ViewUpdate
    status: Status
    marks: Highlight
    last: Change | None
    checkpoint: Checkpoint
    protected: Protected
    holders: Holders
    opened: Opened | None = None


class Replayed(NamedTuple):
    """How opening a model went, with its rules and the steps that were to be replayed on it."""

    problems: tuple[str, ...] = ()
    lost: int = 0
    total: int = 0

    @property
    def loss(self) -> str:
        """The number of lost steps, as a sentence."""
        if self.total == 1:
            return "The only step no longer applies."
        if self.lost == self.total:
            return f"None of the {self.total:,} steps applies any longer."
        verb = "applies" if self.lost == 1 else "apply"
        return f"{self.lost:,} of the {self.total:,} steps no longer {verb}."


class StepsDoNotApply(FoldlightError):
    """A replay would leave out more steps than the user has agreed to. Nothing was changed."""

    def __init__(self, replayed: Replayed) -> None:
        super().__init__(replayed)
        self.replayed = replayed

    def __str__(self) -> str:
        return self.replayed.loss


class Unexpected(FoldlightError):
    """A fault of ours, which the window offers to report."""

    def __init__(self, error: str, traceback: str) -> None:
        super().__init__(error, traceback)
        self.error = error
        self.traceback = traceback

    def __str__(self) -> str:
        return f"Foldlight met an unexpected error: {self.error}"
