"""What the window and the engine send each other."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from foldlight_passes.errors import FoldlightError
from foldlight_passes.reports import Change, Status, StepInfo
from foldlight_passes.view import Highlight, ViewUpdate

CANCEL = "cancel"


class Request(NamedTuple):
    name: str  # of a method of the Service, or else of the Workspace
    arguments: tuple[Any, ...]


class Reply(NamedTuple):
    value: Any = None
    error: FoldlightError | None = None


class Progress(NamedTuple):
    text: str


class Opened(NamedTuple):
    title: str
    path: Path | None = None  # of the model
    text: str | None = None  # if it was typed
    lesson: bool = False
    edited: bool = False  # it is the text before, changed
    resumed: bool = False  # it is the lesson's own model again


class Update(NamedTuple):
    view: ViewUpdate
    status: Status
    marks: Highlight
    last: Change | None
    opened: Opened | None = None


class Frame(NamedTuple):
    """One step of a walkthrough."""

    step: StepInfo
    view: ViewUpdate
    before: Highlight
    after: Highlight
    doc: str


class Unexpected(FoldlightError):
    """A fault of ours. The second argument is the traceback."""

    def __str__(self) -> str:
        return f"Foldlight met an unexpected error: {self.args[0]}"
