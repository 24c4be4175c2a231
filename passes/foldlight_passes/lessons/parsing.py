"""The lesson file, described in docs/lessons.md."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.files import read_text
from foldlight_passes.support.wording import shorten, suggest

SUFFIX = ".lesson"
_USAGE = {
    "do": (
        "preview PASS",
        "step PASS",
        "run PASS",
        "optimize",
        "set OPTION ...",
        "select NODE",
        "why NODE",
        "restart",
    ),
    "expect": (
        "nodes N",
        "ops OP ...",
        "rewrites PASS N",
        "cause NODE CODE",
        "says NODE WORD ...",
        "input NODE INDEX NUMBER ...",
        "same-outputs",
    ),
}


class Directive(NamedTuple):
    verb: str
    words: tuple[str, ...]
    line: int


@dataclass
class Page:
    title: str
    text: str = ""
    actions: list[Directive] = field(default_factory=list)
    claims: list[Directive] = field(default_factory=list)


class Lesson(NamedTuple):
    model: str  # blank lines stand for the text before it, so that errors name the file's line
    pages: list[Page]

    @property
    def title(self) -> str:
        return self.pages[0].title


def _directive(kind: str, text: str, line: int) -> Directive:
    verb, *words = text.split() or [""]
    forms = {form.split()[0]: form.split()[1:] for form in _USAGE[kind]}
    if verb not in forms:
        raise TextError(f"'{shorten(verb)}' cannot follow '{kind}:'.{suggest(verb, forms)}", line)
    needed = [word for word in forms[verb] if word != "..."]
    if len(words) < len(needed) or (len(words) > len(needed) and needed == forms[verb]):
        raise TextError(f"write it as '{kind}: {' '.join([verb, *forms[verb]])}'.", line)
    return Directive(verb, tuple(words), line)


def parse(text: str) -> Lesson:
    pages: list[Page] = []
    model: list[str] = []
    fence = ""
    for number, line in enumerate(text.split("\n"), 1):
        kind, colon, rest = line.partition(":")
        if fence == "onnx":
            fence = "" if line.strip() == "```" else fence
            model += [line] if fence else []
        elif line.strip().lower() == "```onnx":
            if model:
                raise TextError("a lesson has only one model.", number)
            fence, model = "onnx", [""] * number
        elif line.startswith("#"):
            pages.append(Page(line.lstrip("#").strip()))
        elif not pages:
            if line.strip():
                raise TextError("a lesson starts with its title, as '# Title'.", number)
        elif colon and kind in _USAGE:
            (pages[-1].actions if kind == "do" else pages[-1].claims).append(
                _directive(kind, rest, number)
            )
        else:
            pages[-1].text += line.rstrip() + "\n"
    if fence or not model or not pages:
        raise TextError("it needs a title, and a model between a line ```onnx and a line ```.")
    return Lesson("\n".join(model), pages)


def read(path: Path) -> Lesson:
    try:
        return parse(read_text(path))
    except TextError as error:
        raise FoldlightError(f"{path} is not a lesson: {error}") from error
