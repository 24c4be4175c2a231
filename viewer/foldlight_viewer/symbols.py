"""Short names for a model's symbols, so that a shape fits beside its edge.

A symbol has the same short name all over the picture, and the legend has the key.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from foldlight_passes.data.view import View

_LONGEST_KEPT = 6  # in characters
_LONGEST_STEM = 5
_FUNCTIONS = frozenset({"min", "max"})  # of a dimension such as `min(512, n)`
_FILLERS = frozenset({"size", "length", "len", "dim", "dimension", "dynamic", "num", "of", "axis"})

_NAME = re.compile(r"[^\W\d][\w.]*(?::\d+)?")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_LAST_NUMBER = re.compile(r"\d*$")
_FIRST_SYLLABLE = re.compile(r"[^aeiouy]*[aeiouy]*[^aeiouy]*")


class Symbols:
    """The short names of some symbols. No two have the same. Get a model's with `symbols_of`."""

    def __init__(self, names: frozenset[str] = frozenset()) -> None:
        self.short_names: dict[str, str] = {}  # only of the symbols that are shortened
        taken = set(names | _FUNCTIONS)
        # The plainest name chooses first: `sequence` is `seq`, before `sequence_out` can be.
        for name in sorted(names, key=lambda name: (len(name), name)):
            if len(name) > _LONGEST_KEPT:
                free = (short for short in _proposals(name) if short not in taken)
                short = next(free, name)
                if len(short) < len(name):
                    self.short_names[name] = short
                    taken.add(short)

    def shorten(self, dimension: str) -> str:
        """Write a dimension, which may be a formula, with the short names."""
        return _NAME.sub(lambda name: self.short_names.get(name[0], name[0]), dimension)


FULL_NAMES = Symbols()


def symbols_of(view: View) -> Symbols:
    """Return the symbols of a model's inputs. Views with the same symbols get the same object."""
    graph = view.graphs.get(view.main)
    inputs = graph.inputs if graph else ()
    dimensions: set[str] = set()
    for port in inputs:
        if not port.constant and port.value in view.values:
            dimensions.update(view.values[port.value].type.dimensions or ())
    return _symbols_in(frozenset(dimensions))


@lru_cache(maxsize=16)
def _symbols_in(dimensions: frozenset[str]) -> Symbols:
    # Exporters also name dimensions by formulas, such as `past_length + 1`.
    return Symbols(frozenset(name for text in dimensions for name in _NAME.findall(text)))


def _proposals(name: str) -> Iterator[str]:
    """Yield short names, the shortest first: `past_key_length` gives `past`, then `past_key`."""
    words = [word.lower() for word in _WORD.findall(name)]
    stems = [_stem(word) for word in words if word not in _FILLERS] or ["d"]
    number = _LAST_NUMBER.findall(name)[0]
    yield stems[0] + number
    if len(stems) > 1:
        yield f"{stems[0]}_{stems[-1]}{number}"
        yield "_".join(stems) + number
    yield "_".join(map(_stem, words)) + number


def _stem(word: str) -> str:
    """Cut a long word before its second vowel: `sequence` gives `seq`, and `encoder` `enc`."""
    if len(word) <= _LONGEST_KEPT:
        return word
    syllable: str = _FIRST_SYLLABLE.findall(word)[0]
    return syllable[:_LONGEST_STEM]
