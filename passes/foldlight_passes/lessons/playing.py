"""Takes a workspace through a lesson's pages, and checks what each claims."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

from foldlight_passes.data.reports import LessonPage
from foldlight_passes.data.results import IDENTICAL, ROUNDING
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.parsing import Directive
from foldlight_passes.rewrite.record import Record
from foldlight_passes.support.errors import Cancelled, FoldlightError, TextError
from foldlight_passes.workspace import Workspace


class Player:
    def __init__(self, path: Path) -> None:
        self.path, self.lesson = path, parsing.read(path)
        try:
            self.workspace = Workspace.from_text(self.lesson.model)
        except TextError as error:
            raise FoldlightError(f"The model in {path} has a fault: {error}") from error
        self._played: list[tuple[Record | None, LessonPage]] = []

    def turn_to(self, number: int) -> LessonPage:
        """Whatever the student did meanwhile stays in the history, as a branch."""
        history, number = (
            self.workspace.stepper.history,
            min(max(number, 0), len(self.lesson.pages) - 1),
        )
        while len(self._played) <= number:
            history.return_to(self._played[-1][0] if self._played else None)
            page = self._play(len(self._played))
            self._played.append((history.state, page))
        history.return_to(self._played[number][0])
        return self._played[number][1]

    def _play(self, number: int) -> LessonPage:
        page, faults = self.lesson.pages[number], []
        shown: dict[str, str | int] = {}
        for directive in (*page.actions, *page.claims):
            try:
                if directive in page.actions:
                    shown |= self._act(directive)
                elif truth := self._contradiction(directive):
                    faults.append(f"Line {directive.line} does not hold: {truth}.")
            except Cancelled:
                raise
            except (FoldlightError, ValueError, IndexError) as error:
                faults.append(f"Line {directive.line}: {error}")
        node = int(shown.get("why") or shown.get("select") or 0)
        preview = str(shown.get("preview", ""))
        return LessonPage(
            self.lesson.title,
            number,
            len(self.lesson.pages),
            page.title,
            page.text.strip(),
            preview,
            node,
            "why" in shown,
            tuple(faults),
        )

    def _act(self, directive: Directive) -> dict[str, str | int]:
        """Gives what the window should show."""
        workspace, (verb, words, _) = self.workspace, directive
        match verb:
            case "preview":
                return {verb: workspace.stepper.passes.find(words[0]).name}
            case "select" | "why":
                return {verb: workspace.stepper.node(words[0]).id}
            case "set":
                workspace.set(words[0], " ".join(words[1:]))
            case "restart":
                workspace.jump(0)
            case "optimize":
                workspace.optimize()
            case _ if not (workspace.step if verb == "step" else workspace.run_pass)(words[0]):
                raise FoldlightError(f"{words[0]} has nothing to do.")
        return {}

    def _contradiction(self, claim: Directive) -> str:
        """What is so instead, or nothing if the claim holds."""
        workspace, (verb, words, _) = self.workspace, claim
        found: object
        match verb:
            case "nodes":
                holds = (found := workspace.node_count) == int(words[0])
            case "ops":
                ops = [node.op for node in workspace.stepper.model.graph.walk()]
                holds, found = Counter(ops) == Counter(words), " ".join(ops)
            case "rewrites":
                holds = (found := workspace.preview(words[0]).count) == int(words[1])
            case "cause":
                codes = [cause.code for cause in workspace.explain(words[0], False).causes] or [
                    "none"
                ]
                holds, found = words[1] in codes, " ".join(codes)
            case "says":
                found = " ".join(
                    f"{row.label}: {row.text}" for row in workspace.presenter.rule_answers(words[0])
                )
                holds = " ".join(words[1:]) in found
            case "input":
                data = workspace.stepper.facts.array(
                    workspace.stepper.node(words[0]).operand(int(words[1]))
                )
                wanted = np.array(words[2:], float)
                found = "no constant" if data is None else data.ravel().tolist()
                holds = (
                    data is not None
                    and data.size == wanted.size
                    and np.allclose(data.ravel(), wanted, 1e-3)
                )
            case _:
                found = workspace.check()
                holds = found.verdict in (IDENTICAL, ROUNDING)
        return "" if holds else f"it is {found}"
