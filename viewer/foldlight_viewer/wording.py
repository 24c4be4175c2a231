"""Text that is short enough for a box or an edge."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from foldlight_passes.data.view import TypeView
from foldlight_viewer.symbols import FULL_NAMES, Symbols

_USUAL_ELEMENT = "float32"

# In characters.
_LONGEST_FORMULA = 22
_LONGEST_BRIEF_FORMULA = 8
_LONGEST_LABEL = 64

_FORMULA_LEFT_OUT = "(…)"
_SEPARATOR = re.compile(r"[/._ ]")
_INNERMOST_BRACKETS = re.compile(r"\([^()]*\)")


def clip(text: str, limit: int = 34) -> str:
    """Make a text one printable line of at most `limit` characters."""
    return _printable(_without_middle(text, limit))


def _without_middle(text: str, limit: int) -> str:
    """Leave whole words out of the middle of a text, until it has at most `limit` characters.

    `/model/layers.0/attention/Add` becomes `/model/…/Add`. A word is cut only if it is too long.
    """
    if len(text) <= limit:
        return text
    cuts = [found.start() for found in _SEPARATOR.finditer(text)]
    head = max((cut + 1 for cut in cuts if 0 < cut < limit // 3), default=0)
    earliest_tail = len(text) - (limit - head - len("…"))
    tail = min((cut for cut in cuts if cut >= earliest_tail), default=len(text))
    if head + len(text) - tail < limit // 3:  # too little would be left
        head = limit // 3
        tail = len(text) - (limit - head - len("…"))
    return f"{text[:head]}…{text[tail:]}"


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else "·" for char in text)


def edge_text(value_type: TypeView, symbols: Symbols = FULL_NAMES) -> str:
    """Write a type as briefly as possible: `n×3` for float32, and `int64[n×3]` for the others.

    Of a value with known elements, such as a shape, it gives those: `[n, 3]`, or `= n`.
    """
    return _edge_text(value_type, symbols, longest_formula=None)


@lru_cache(maxsize=4096)
def edge_texts(value_type: TypeView, symbols: Symbols) -> tuple[str, ...]:
    """List the labels that an edge may get, the fullest first. It has none if nothing is known.

    A label is never cut inside a dimension. One that is too long is left out whole.
    """
    limits = (_LONGEST_FORMULA, _LONGEST_BRIEF_FORMULA)
    texts = [clip(_edge_text(value_type, symbols, limit), _LONGEST_LABEL) for limit in limits]
    return tuple(dict.fromkeys(text for text in texts if text))


def _edge_text(value_type: TypeView, symbols: Symbols, longest_formula: int | None) -> str:
    def written(dimensions: Sequence[str]) -> list[str]:
        texts = [symbols.shorten(text).replace(", ", ",") for text in dimensions]
        if longest_formula is None:
            return texts
        return [_left_out_if_longer(text, longest_formula) for text in texts]

    if value_type.dimensions is None:
        return value_type.text
    if value_type.elements:
        elements = ", ".join(written(value_type.elements))
        return f"[{elements}]" if value_type.dimensions else f"= {elements}"
    lengths = written(value_type.dimensions)
    shape = "×".join(map(_as_factor, lengths)) if len(lengths) > 1 else "".join(lengths)
    if value_type.element == _USUAL_ELEMENT:
        return value_type.marked(shape or "scalar")
    return value_type.marked(f"{value_type.element}[{shape}]")


def _left_out_if_longer(dimension: str, limit: int) -> str:
    is_number = dimension.lstrip("-").isdecimal()
    return dimension if len(dimension) <= limit or is_number else _FORMULA_LEFT_OUT


def _as_factor(dimension: str) -> str:
    """Put brackets around a sum or a quotient, so that `2×(n+1)` is not read as `2×n+1`."""
    outside = dimension
    while _INNERMOST_BRACKETS.search(outside):
        outside = _INNERMOST_BRACKETS.sub("", outside)
    return f"({dimension})" if any(sign in outside for sign in "+-/") else dimension
