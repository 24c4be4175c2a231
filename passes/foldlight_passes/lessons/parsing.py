"""Reads a lesson file: Markdown pages, one model, and lines that start with `do:` or `expect:`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.files import read_text
from foldlight_passes.support.wording import shorten, suggest

SUFFIX = ".lesson"

# For each verb, the words that follow it. After "..." there may be more.
_ACTIONS = {
    "preview": "PASS",
    "step": "PASS",
    "run": "PASS",
    "optimize": "",
    "set": "OPTION ...",
    "select": "NODE",
    "why": "NODE",
    "restart": "",
}
_CLAIMS = {
    "nodes": "N",
    "ops": "OP ...",
    "rewrites": "PASS N",
    "cause": "NODE CODE",
    "says": "NODE WORD ...",
    "input": "NODE INDEX NUMBER ...",
    "same-outputs": "",
}


class Directive(NamedTuple):
    """One `do:` or `expect:` line."""

    verb: str
    words: tuple[str, ...]
    line: int


@dataclass
class Page:
    """A heading and what follows it."""

    title: str
    text: str = ""
    actions: list[Directive] = field(default_factory=list)
    claims: list[Directive] = field(default_factory=list)


class Lesson(NamedTuple):
    """A parsed lesson file."""

    model: str  # blank lines stand for the text before it, so that errors name the file's line
    pages: list[Page]

    @property
    def title(self) -> str:
        return self.pages[0].title


def read(path: Path) -> Lesson:
    try:
        return parse(read_text(path))
    except TextError as error:
        raise FoldlightError(f"{path} is not a lesson: {error}") from error


def parse(text: str) -> Lesson:
    pages: list[Page] = []
    model_lines: list[str] = []
    is_in_model = False
    for number, line in enumerate(text.split("\n"), 1):
        if is_in_model and line.strip() == "```":
            is_in_model = False
        elif is_in_model:
            model_lines.append(line)
        elif line.strip().lower() == "```onnx":
            if model_lines:
                raise TextError("a lesson has only one model.", number)
            is_in_model = True
            model_lines = [""] * number
        elif line.startswith("#"):
            pages.append(Page(line.lstrip("#").strip()))
        elif pages:
            _add_line(pages[-1], line, number)
        elif line.strip():
            raise TextError("a lesson starts with its title, as '# Title'.", number)
    if is_in_model or not model_lines or not pages:
        raise TextError("it needs a title, and a model between a line ```onnx and a line ```.")
    return Lesson("\n".join(model_lines), pages)


def _add_line(page: Page, line: str, number: int) -> None:
    if line.startswith("do:"):
        page.actions.append(_parse_directive(line, _ACTIONS, number))
    elif line.startswith("expect:"):
        page.claims.append(_parse_directive(line, _CLAIMS, number))
    else:
        page.text += line.rstrip() + "\n"


def _parse_directive(line: str, forms: dict[str, str], number: int) -> Directive:
    keyword, _, rest = line.partition(":")
    verb, *words = rest.split() or [""]
    if verb not in forms:
        raise TextError(
            f"'{shorten(verb)}' cannot follow '{keyword}:'.{suggest(verb, forms)}", number
        )
    form = forms[verb]
    required = len(form.removesuffix("...").split())
    allows_more = form.endswith("...")
    if len(words) < required or (len(words) > required and not allows_more):
        usage = f"{keyword}: {verb} {form}".strip()
        raise TextError(f"write it as '{usage}'.", number)
    return Directive(verb, tuple(words), number)
