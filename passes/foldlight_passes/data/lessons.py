"""The pages of a lesson, once they are played. Plain data, like `view`."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from foldlight_passes.data.kernels import Loops
from foldlight_passes.data.view import Highlight, ViewUpdate


class Exhibit(StrEnum):
    """What a page shows beside the graph. These are the words after `do: show`."""

    GRAPH = "graph"  # nothing else
    INSPECTOR = "inspector"
    WHY = "why"
    WHY_RUNTIME = "why-onnxruntime"
    PASSES = "passes"
    HISTORY = "history"
    BLOCKERS = "blockers"
    TEXT = "text"
    RUN = "run"
    LOOPS = "loops"
    SPEED = "speed"
    GROUPS = "groups"


class Result(NamedTuple):
    """How one `do:` or `expect:` line went."""

    line: int
    text: str  # as it was written
    is_claim: bool
    failure: str = ""  # as in "expected 2 nodes, found 3"

    def __str__(self) -> str:
        return f"Line {self.line}, `{self.text}`: {self.failure or 'it holds.'}"


class LessonPage(NamedTuple):
    """One page of a lesson, and what the window should show with it."""

    lesson: str
    number: int
    titles: tuple[str, ...]  # of all pages
    text: str  # Markdown
    preview: str = ""  # the pass to preview
    highlight: Highlight | None = None  # in place of a preview
    node: int = 0  # to select
    exhibit: Exhibit = Exhibit.GRAPH
    results: tuple[Result, ...] = ()

    @property
    def pages(self) -> int:
        return len(self.titles)

    @property
    def title(self) -> str:
        return self.titles[self.number]

    @property
    def faults(self) -> tuple[str, ...]:
        return tuple(str(result) for result in self.results if result.failure)


class Sheet(NamedTuple):
    """A page of a handout."""

    page: LessonPage
    view: ViewUpdate
    highlight: Highlight
    loops: Loops | None


class Handout(NamedTuple):
    """All that a lesson shows without a run."""

    model_text: str
    sheets: list[Sheet]
