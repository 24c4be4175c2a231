"""The language of the search bar. The viewer and the engine both parse a query here.

A query is a list of terms with spaces between them, and a node must match every term. A term is
a word or a `/regular expression/`, and may start with the one field to look in, as in `op:Conv`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

_TERM = re.compile(
    r"""
    (?:\w+:)? /.+/ (?=\s|$)  # a regular expression, which may hold spaces
    | \S+                    # or a word
    """,
    re.VERBOSE,
)


class Field(StrEnum):
    """A part of a node that a term can be limited to, by the name that the user types."""

    OP = "op"
    NAME = "name"
    ATTRIBUTE = "attr"
    SHAPE = "shape"


_FIELDS = {field.value: field for field in Field}


class Term(NamedTuple):
    """One condition of a query."""

    field: Field | None  # None if any field may match
    text: str  # what follows the field, as it was typed
    expression: str | None = None  # what is between the slashes, if the text is in slashes


def parse_query(query: str) -> list[Term]:
    """Split a query into its terms. Every text is a valid query."""
    return [_parse_term(word) for word in _TERM.findall(query)]


def _parse_term(word: str) -> Term:
    prefix, _, rest = word.partition(":")
    field = _FIELDS.get(prefix)
    # Names may hold colons, as in `input:0`, so an unknown prefix stays part of the text.
    text = rest if field else word
    if len(text) > len("//") and text.startswith("/") and text.endswith("/"):
        return Term(field, text, expression=text[1:-1])
    return Term(field, text)


def matching(expression: str, texts: Iterable[str]) -> set[str]:
    """Return the texts in which a regular expression is found, in upper or lower case.

    There is no limit to the time that this takes.
    """
    pattern = re.compile(expression, re.IGNORECASE | re.MULTILINE)
    return set(filter(pattern.search, texts))
