"""Takes a workspace through a lesson's pages."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.data.lessons import Exhibit, Handout, LessonPage, Result, Sheet
from foldlight_passes.data.results import InputSpec, whole_number
from foldlight_passes.data.trace import TraceOptions
from foldlight_passes.data.view import Highlight
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.claims import failure_of
from foldlight_passes.lessons.directives import EXPECT, Directive
from foldlight_passes.present import grouping
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import ANY_NODE
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import listing, suggest
from foldlight_passes.workspace import Workspace

# The highest level adds layouts that depend on the processor, so a lesson could claim nothing.
_TRACE = TraceOptions(level="extended")


class _PlayedPage(NamedTuple):
    page: LessonPage
    state: Record | None  # of the history, after the page's actions and before any trace
    transformer: str  # of onnxruntime, if the page shows the graph after it


class Player:
    """An open lesson and its workspace. Each page is played once, and then found in the history."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lesson = parsing.read(path)
        try:
            if self.lesson.model_file:
                self.workspace = Workspace(path.parent / self.lesson.model_file)
            else:
                self.workspace = Workspace.from_text(self.lesson.model)
        except FoldlightError as error:
            raise FoldlightError(f"The model in {path} has a fault: {error}") from error
        self._played: list[_PlayedPage] = []

    def turn_to(self, number: int) -> LessonPage:
        """Go to the state after a page. What the student did meanwhile is kept as a branch."""
        number = min(max(number, 0), len(self.lesson.pages) - 1)
        while len(self._played) <= number:
            self._return_to(self._played[-1].state if self._played else None)
            self._played.append(self._play(len(self._played)))
        played = self._played[number]
        self._return_to(played.state)
        if played.transformer:
            self._trace_to(played.transformer)
        return played.page

    def handout(self) -> Handout:
        """Play all pages, and keep what each one shows."""
        workspace = self.workspace
        sheets = []
        for number in range(len(self.lesson.pages)):
            page = self.turn_to(number)
            has_loops = page.exhibit is Exhibit.LOOPS and page.node in self._groups()
            loops = workspace.kernels.loops(page.node, InputSpec()) if has_loops else None
            view = workspace.presenter.view_at(workspace.position)
            sheets.append(Sheet(page, view, self._highlight_of(page), loops))
        return Handout(self.lesson.model.strip("\n"), sheets)

    def _groups(self) -> list[int]:
        return [group.id for group in self.workspace.kernels.groups()]

    def _highlight_of(self, page: LessonPage) -> Highlight:
        if page.preview:
            return self.workspace.preview(page.preview).highlight
        return page.highlight or self.workspace.presenter.marks()

    def _return_to(self, state: Record | None) -> None:
        self.workspace.tracer.close_trace()
        self.workspace.stepper.history.return_to(state)

    def _trace_to(self, transformer: str) -> None:
        workspace = self.workspace
        start = workspace.position
        names = [step.optimizer for step in workspace.tracer.open_trace(_TRACE).steps]
        if transformer not in names:
            workspace.tracer.close_trace()
            complaint = f"onnxruntime's {transformer} changes nothing here."
            raise FoldlightError(complaint + suggest(transformer, names))
        workspace.jump(start + names.index(transformer) + 1)

    def _play(self, number: int) -> _PlayedPage:
        lesson = self.lesson
        written = lesson.pages[number]
        titles = tuple(page.title for page in lesson.pages)
        page = LessonPage(lesson.title, number, titles, written.markdown)
        history = self.workspace.stepper.history
        state = history.state
        transformer = ""
        results = []

        def act(action: Directive) -> str:
            nonlocal page
            page = self._act(action, page)
            return ""

        for action in written.actions:
            results.append(_attempt(action, act))
            if not history.is_on_detour:
                state = history.state
            elif action.verb == "trace" and not results[-1].failure:
                transformer = action.words[0]
        for claim in written.claims:
            results.append(_attempt(claim, lambda each: failure_of(each, self.workspace)))
        return _PlayedPage(page._replace(results=tuple(results)), state, transformer)

    def _act(self, action: Directive, page: LessonPage) -> LessonPage:
        """Carry out a line, and give the page with what that line has it show."""
        stepper = self.workspace.stepper
        words = action.words
        match action.verb:
            case "preview":
                return page._replace(preview=stepper.passes.find(words[0]).name)
            case "select" if page.exhibit is Exhibit.WHY:
                return page
            case "select":
                return page._replace(node=stepper.node(words[0]).id, exhibit=Exhibit.INSPECTOR)
            case "why":
                return page._replace(node=stepper.node(words[0]).id, exhibit=Exhibit.WHY)
            case "show":
                return page._replace(exhibit=Exhibit(words[0]))
            case "merge":
                count = whole_number("a count", words[0])
                merges = grouping.merges_highlight(count, stepper.facts)
                return page._replace(highlight=merges)
        self._change(action)
        return page

    def _change(self, action: Directive) -> None:
        workspace = self.workspace
        words = action.words
        match action.verb:
            case "set":
                workspace.set(words[0], " ".join(words[1:]))
            case "edit":
                workspace.edit(words[0], *shlex.split(" ".join(words[1:])))
            case "trace":
                workspace.tracer.close_trace()
                self._trace_to(words[0])
            case "restart":
                workspace.jump(0)
            case "optimize":
                workspace.optimize()
            case "step" | "run":
                apply = workspace.step if action.verb == "step" else workspace.run_pass
                if not apply(words[0]):
                    raise FoldlightError(self._why_idle(words[0]))

    def _why_idle(self, pass_name: str) -> str:
        """For a student's pass, add what each of its rules did."""
        stepper = self.workspace.stepper
        sentences = [f"{pass_name} has nothing to do."]
        present = {node.kind for node in stepper.model.graph.walk()}
        for rule in stepper.passes.find(pass_name).rules:
            if not rule.is_users:
                continue
            if rule.name in stepper.driver.faults:
                sentences.append(f"{stepper.driver.faults[rule.name]}.")
            elif rule.kinds.isdisjoint({ANY_NODE, *present}):
                wanted = listing(sorted(rule.kinds))
                has = listing(sorted(present), 12)
                sentences.append(f"`{rule.name}` looks for {wanted}, and the model has {has}.")
            else:
                sentences.append(f"`{rule.name}` was asked, and returned no rewrite.")
        return " ".join(sentences)


def _attempt(directive: Directive, carry_out: Callable[[Directive], str]) -> Result:
    """A line that fails is reported, and the page goes on."""
    try:
        failure = carry_out(directive)
    except Cancelled:
        raise
    except (FoldlightError, ValueError, IndexError) as error:
        failure = str(error)
    return Result(directive.line, str(directive), directive.keyword == EXPECT, failure)
