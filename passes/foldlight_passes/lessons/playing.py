"""Takes a workspace through a lesson's pages."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.data.reports import LessonPage
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.claims import check_claim
from foldlight_passes.lessons.parsing import Directive
from foldlight_passes.rewrite.record import Record
from foldlight_passes.support.errors import Cancelled, FoldlightError, TextError
from foldlight_passes.workspace import Workspace


@dataclass
class _Display:
    """What the window should show with a page. The page's lines fill it in."""

    preview: str = ""
    selected: int = 0
    explained: int = 0
    faults: list[str] = field(default_factory=list)


class _PlayedPage(NamedTuple):
    page: LessonPage
    state: Record | None  # of the history, after the page's actions


class Player:
    """An open lesson and its workspace. Each page is played once, and then found in the history."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lesson = parsing.read(path)
        try:
            self.workspace = Workspace.from_text(self.lesson.model)
        except TextError as error:
            raise FoldlightError(f"The model in {path} has a fault: {error}") from error
        self._played: list[_PlayedPage] = []

    def turn_to(self, number: int) -> LessonPage:
        """Go to the state after a page. What the student did meanwhile is kept as a branch."""
        history = self.workspace.stepper.history
        number = min(max(number, 0), len(self.lesson.pages) - 1)
        while len(self._played) <= number:
            history.return_to(self._played[-1].state if self._played else None)
            page = self._play(len(self._played))
            self._played.append(_PlayedPage(page, history.state))
        history.return_to(self._played[number].state)
        return self._played[number].page

    def _play(self, number: int) -> LessonPage:
        page = self.lesson.pages[number]
        display = _Display()
        for action in page.actions:
            with _noting_faults(action, display.faults):
                self._act(action, display)
        for claim in page.claims:
            with _noting_faults(claim, display.faults):
                finding = check_claim(claim, self.workspace)
                if not finding.holds:
                    display.faults.append(
                        f"Line {claim.line} does not hold: it is {finding.found}."
                    )
        return LessonPage(
            lesson=self.lesson.title,
            number=number,
            pages=len(self.lesson.pages),
            title=page.title,
            text=page.text.strip(),
            preview=display.preview,
            node=display.explained or display.selected,
            why=bool(display.explained),
            faults=tuple(display.faults),
        )

    def _act(self, action: Directive, display: _Display) -> None:
        workspace = self.workspace
        words = action.words
        match action.verb:
            case "preview":
                display.preview = workspace.stepper.passes.find(words[0]).name
            case "select":
                display.selected = workspace.stepper.node(words[0]).id
            case "why":
                display.explained = workspace.stepper.node(words[0]).id
            case "set":
                workspace.set(words[0], " ".join(words[1:]))
            case "restart":
                workspace.jump(0)
            case "optimize":
                workspace.optimize()
            case "step" | "run":
                apply = workspace.step if action.verb == "step" else workspace.run_pass
                if not apply(words[0]):
                    raise FoldlightError(f"{words[0]} has nothing to do.")


@contextmanager
def _noting_faults(directive: Directive, faults: list[str]) -> Iterator[None]:
    """A line that fails is reported to the lesson's author, and the page goes on."""
    try:
        yield
    except Cancelled:
        raise
    except (FoldlightError, ValueError, IndexError) as error:
        faults.append(f"Line {directive.line}: {error}")
