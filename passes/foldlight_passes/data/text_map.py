"""Where the nodes and values of a model stand in the text that it was read from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple


class Span(NamedTuple):
    """A statement or a declaration. Characters count from 0, and lines from 1."""

    start: int
    end: int  # just after its last character
    first_line: int
    last_line: int

    @property
    def lines(self) -> range:
        return range(self.first_line, self.last_line + 1)

    def distance(self, offset: int) -> int:
        """Count the characters between it and a text cursor."""
        return max(self.start - offset, offset - self.end, 0)


class Caution(NamedTuple):
    """Text that parses, but probably not as it was meant."""

    line: int
    message: str


class TextMap(NamedTuple):
    """The links between a text and the model as it is now."""

    spans: Mapping[int, tuple[Span, ...]]  # by id; what a pass made has those of its origins
    owners: Mapping[Span, int]  # the id that each span stands for now, or 0 if nothing is left
    cautions: tuple[Caution, ...]

    def owner_at(self, offset: int, line: int) -> int:
        """Find the node or value at a text cursor, or 0.

        A line belongs first to what starts or ends on it, and only then to a node around it.
        """
        around = [span for span in self.owners if line in span.lines]
        own = [span for span in around if line in (span.first_line, span.last_line)]
        if not around:
            return 0
        best = min(own or around, key=lambda span: (span.distance(offset), span.end - span.start))
        return self.owners[best]
