"""The lines of a lesson that start with `do:` or `expect:`."""

from __future__ import annotations

import difflib
import re
from typing import NamedTuple

from foldlight_passes.data.lessons import Exhibit
from foldlight_passes.support.errors import TextError
from foldlight_passes.support.wording import shorten, suggest

DO = "do"
EXPECT = "expect"
# For each verb, the words that follow it. After "..." there may be more.
_FORMS = {
    DO: {
        "preview": "PASS",
        "step": "PASS",
        "run": "PASS",
        "optimize": "",
        "set": "OPTION ...",
        "edit": "EDIT ...",
        "select": "NODE",
        "why": "NODE",
        "merge": "N",
        "trace": "TRANSFORMER",
        "show": "WHAT",
        "restart": "",
    },
    EXPECT: {
        "nodes": "N",
        "ops": "OP ...",
        "rewrites": "PASS N",
        "cause": "NODE CODE",
        "says": "NODE WORD ...",
        "input": "NODE INDEX NUMBER ...",
        "same-outputs": "",
        "merge": "N OP ...",
        "kernels": "N",
        "moves": "SIZE ...",
    },
}
_KEYWORD_LINE = re.compile(r"\s*(?P<keyword>[A-Za-z]+)(?:\s*(?P<colon>[:;：])|\s)\s*(?P<rest>.*)")  # noqa: RUF001
_MARKER = re.compile(r"\s*([-*+>]|\d+[.)])+\s*")  # of a list, a quotation or bold text
_LIKE_DO = re.compile(r"d\w?\w?|od?|does")
_CLOSE_ENOUGH = 0.75


class Directive(NamedTuple):
    """One `do:` or `expect:` line."""

    keyword: str
    verb: str
    words: tuple[str, ...]
    line: int

    def __str__(self) -> str:
        return " ".join([f"{self.keyword}:", self.verb, *self.words])


def read_directive(line: str, number: int) -> Directive | None:
    """Give None for a line of prose. One that is nearly a directive raises TextError.

    A claim that passed for prose would never be checked, and nobody would notice.
    """
    if marker := _MARKER.match(line):
        if meant_one := _read_if_whole(line[marker.end() :], number):
            raise TextError(f"'{meant_one}' must stand alone on its line.", number)
        return None
    parts = _KEYWORD_LINE.fullmatch(line)
    if parts is None:
        return None
    written = parts["keyword"]
    keyword = written.lower()
    verb, *words = parts["rest"].split() or [""]
    verb = verb.lower()
    if keyword in _FORMS and parts["colon"] == ":":
        # A sentence may begin with "Expect:" too.
        is_sentence = written != keyword and not _is_close(verb, *_FORMS[DO], *_FORMS[EXPECT])
        return None if is_sentence else _checked(Directive(keyword, verb, tuple(words), number))
    meant = _keyword_like(keyword)
    is_marked = parts["colon"] or written == meant
    if meant and is_marked and _fits(Directive(meant, verb, tuple(words), number)):
        raise TextError(f"'{shorten(line.strip())}' should begin with '{meant}:'.", number)
    return None


def _read_if_whole(text: str, number: int) -> Directive | None:
    keyword, colon, rest = text.replace("**", "").partition(":")
    verb, *words = rest.split() or [""]
    directive = Directive(keyword.lower(), verb.lower(), tuple(words), number)
    return directive if colon and directive.keyword in _FORMS and _fits(directive) else None


def _is_close(word: str, *known: str) -> bool:
    return bool(difflib.get_close_matches(word, known, cutoff=_CLOSE_ENOUGH))


def _keyword_like(word: str) -> str | None:
    if _LIKE_DO.fullmatch(word):
        return DO
    is_shuffled = sorted(word) == sorted(EXPECT)
    return EXPECT if is_shuffled or _is_close(word, EXPECT) else None


def _fits(directive: Directive) -> bool:
    form = _FORMS[directive.keyword].get(directive.verb)
    if form is None:
        return False
    required = len(form.removesuffix("...").split())
    if form.endswith("..."):
        return len(directive.words) >= required
    return len(directive.words) == required


def _checked(directive: Directive) -> Directive:
    keyword, verb, words, number = directive
    forms = _FORMS[keyword]
    if verb not in forms:
        complaint = f"'{shorten(verb)}' cannot follow '{keyword}:'.{suggest(verb, forms)}"
        raise TextError(complaint, number)
    if not _fits(directive):
        usage = f"{keyword}: {verb} {forms[verb]}".strip()
        raise TextError(f"write it as '{usage}'.", number)
    if verb == "show" and words[0] not in list(Exhibit):
        complaint = f"a page cannot show '{shorten(words[0])}'.{suggest(words[0], Exhibit)}"
        raise TextError(complaint, number)
    return directive
