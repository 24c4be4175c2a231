"""Measures the text of a label, and breaks it into lines."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtGui import QFontMetricsF

from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.paint.theme import LABEL_PIXELS, font

LINE_HEIGHT = 11
ASCENT = 9  # from the top of a line to its baseline

_BREAK = re.compile(r"(?<=[×_])|(?<=, )|(?= ·)|(?= \()")


class Lettering(NamedTuple):
    """A text in lines, and the room that it needs."""

    lines: tuple[str, ...]
    width: float
    height: float


class Label(NamedTuple):
    """A text at its place in a band."""

    lines: tuple[str, ...]
    rect: Rect
    covers_a_line: bool = False
    is_in_region: bool = False


@lru_cache(maxsize=8192)
def text_width(text: str, pixels: int = LABEL_PIXELS) -> float:
    return QFontMetricsF(font(pixels)).horizontalAdvance(text)


@lru_cache(maxsize=8192)
def lettering(text: str, line_count: int = 1) -> Lettering:
    """Set a text in at most so many lines of about equal length. No name or number is broken."""
    words = [word for word in _BREAK.split(text) if word]
    longest = len(text) // line_count
    while len(lines := _filled(words, longest)) > line_count:
        longest += 1
    return Lettering(lines, max(map(text_width, lines)), len(lines) * LINE_HEIGHT)


def _filled(words: list[str], longest: int) -> tuple[str, ...]:
    lines = words[:1]
    for word in words[1:]:
        if len(lines[-1]) + len(word) <= longest:
            lines[-1] += word
        else:
            lines.append(word.removeprefix(" ·"))  # the new line already parts them
    return tuple(line.strip() for line in lines)
