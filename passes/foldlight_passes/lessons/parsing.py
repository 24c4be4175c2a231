"""Reads a lesson file: pages of Markdown, one model, and directives."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.lessons.directives import DO, Directive, read_directive
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.files import read_text

SUFFIX = ".lesson"
_FENCE = re.compile(r"\s*(?P<marks>`{3,}|~{3,})\s*(?P<language>[^`]*)")
_MODEL_FILE = re.compile(r"model:\s*(.+\.(?:onnx|onnxtxt))\s*", re.IGNORECASE)
_LIST_ITEM = re.compile(r"\s*([-*+]|\d+[.)]) ")
_NO_MODEL = "it needs a title, and a model between a line ```onnx and a line ```."


@dataclass
class Page:
    """A heading and what follows it."""

    title: str
    lines: list[str] = field(default_factory=list)
    actions: list[Directive] = field(default_factory=list)
    claims: list[Directive] = field(default_factory=list)

    @property
    def markdown(self) -> str:
        return "\n".join(self.lines).strip("\n")


class Lesson(NamedTuple):
    """A parsed lesson file. Its model is either text or the name of a file beside it."""

    model: str  # blank lines stand for the text before it, so that errors name the file's line
    model_file: str
    pages: list[Page]

    @property
    def title(self) -> str:
        return self.pages[0].title


def read(path: Path) -> Lesson:
    try:
        return _Reader(read_text(path)).lesson()
    except TextError as error:
        raise FoldlightError(f"{path} is not a lesson: {error}") from error


class _Reader:
    """Goes through the lines once. A fence is taken whole, so nothing in it starts a page."""

    def __init__(self, text: str) -> None:
        self._lines = text.splitlines()
        self._next = 0  # the index of the next line, and so the number of the last one
        self._pages: list[Page] = []
        self._model = ""
        self._model_file = ""
        self._is_in_list = False
        self._is_in_block = False  # of indented lines, which keep their layout

    def lesson(self) -> Lesson:
        while self._next < len(self._lines):
            line = self._lines[self._next].rstrip()
            self._next += 1
            self._take(line)
        if not self._pages or not (self._model or self._model_file):
            raise TextError(_NO_MODEL)
        return Lesson(self._model, "" if self._model else self._model_file, self._pages)

    def _take(self, line: str) -> None:
        fence = _FENCE.fullmatch(line)
        end = self._end_of_fence(fence["marks"]) if fence else None
        if fence and fence["language"].lower() == "onnx":
            self._take_model(end)
        elif line.startswith("#"):
            self._pages.append(Page(line.lstrip("#").strip()))
            self._is_in_list = False
            self._is_in_block = False
        elif not self._pages:
            if line:
                raise TextError("a lesson starts with its title, as '# Title'.", self._next)
        elif end is not None:
            self._pages[-1].lines += [line, *self._lines[self._next : end + 1]]
            self._next = end + 1
        else:
            self._take_line(self._pages[-1], line)

    def _end_of_fence(self, marks: str) -> int | None:
        for index in range(self._next, len(self._lines)):
            line = self._lines[index].strip()
            if line.startswith(marks) and not line.strip(marks[0]):
                return index
        return None

    def _take_model(self, end: int | None) -> None:
        if end is None:
            raise TextError(_NO_MODEL)
        if self._model:
            raise TextError("a lesson has only one model. Show other text in ```text.", self._next)
        lines_before = self._next
        padding = "\n" * lines_before  # so that an error names the line of the file
        self._model = padding + "\n".join(self._lines[self._next : end])
        self._next = end + 1

    def _take_line(self, page: Page, line: str) -> None:
        self._follow_layout(line, starts_paragraph=not self._lines[self._next - 2].strip())
        if self._is_in_block and line:
            page.lines.append(f"    {line}")  # Markdown wants four spaces, and we take two
        elif directive := read_directive(line, self._next):
            (page.actions if directive.keyword == DO else page.claims).append(directive)
        elif named := _MODEL_FILE.fullmatch(line):
            self._model_file = named[1]
        else:
            page.lines.append(line)

    def _follow_layout(self, line: str, starts_paragraph: bool) -> None:
        """Indented lines are a block, unless they belong to a list."""
        is_indented = line.startswith("  ")
        if line and not is_indented:
            self._is_in_block = False
        if _LIST_ITEM.match(line) and not self._is_in_block:
            self._is_in_list = True
        elif line and starts_paragraph:
            self._is_in_list = self._is_in_list and is_indented
            self._is_in_block = is_indented and not self._is_in_list
