"""Finds what matches a query in a view. The language is in foldlight_passes/data/search.py."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from foldlight_passes.data.search import Field, Term, matching, parse_query
from foldlight_passes.data.view import NodeView, View

# Given a regular expression and some texts, it returns the texts in which that is found.
Match = Callable[[str, set[str]], set[str]]


class _Entry(NamedTuple):
    """A node or an input of the model, with a text for each field. A text may have many lines."""

    key: int
    fields: dict[Field, str]

    def texts(self, field: Field | None) -> Iterable[str]:
        if field is None:
            return self.fields.values()
        return [self.fields.get(field, "")]


class SearchTable:
    """The texts of a view that a search looks through. An Index keeps one."""

    def __init__(self, view: View) -> None:
        self._entries = []
        for port in view.graphs[view.main].inputs:
            if not port.constant:
                value = view.values[port.value]
                fields = {Field.NAME: value.name, Field.SHAPE: value.type.text}
                self._entries.append(_Entry(port.value, fields))
        for node in sorted(view.nodes.values(), key=lambda node: node.rank):
            self._entries.append(_Entry(node.id, _node_fields(view, node)))

    def find(self, query: str, match: Match) -> list[int]:
        """List the ids of the entries that match every term of the query."""
        entries = self._entries
        for term in parse_query(query):
            # Many entries share a text, and each distinct text is tried only once.
            texts = {text for entry in entries for text in entry.texts(term.field)}
            if term.expression is None:
                found = matching(_word_pattern(term), texts)
            else:
                found = match(term.expression, texts)
            entries = [entry for entry in entries if not found.isdisjoint(entry.texts(term.field))]
        return [entry.key for entry in entries]


def _node_fields(view: View, node: NodeView) -> dict[Field, str]:
    """A node is also found by the names of its outputs and of the constants that it reads."""
    values = view.values
    outputs = [values[key] for key in node.outputs if key in values]
    constants = [values[p.value] for p in node.inputs if p.constant and p.value in values]
    names = [node.name, *(value.name for value in outputs + constants)]
    return {
        Field.OP: node.op,
        Field.NAME: "\n".join(names),
        Field.ATTRIBUTE: "\n".join(node.attributes),
        Field.SHAPE: "\n".join(value.type.text for value in outputs),
    }


def _word_pattern(term: Term) -> str:
    """Turn a plain word into a regular expression. That has no repeats, so it is always quick.

    A word has no spaces, so `axis=1` must find `axis = 1`, and `2,3` and `2×3` must find `2, 3`.
    """
    pattern = re.escape(term.text).replace("=", " ?= ?")
    separator = "[,×]"
    if term.field == Field.SHAPE:
        separator += "|(?<=[0-9])x"  # as in 2x3
    pattern = re.sub(separator, ", ?", pattern)
    if term.field == Field.OP:
        return f"^{pattern}$"
    return pattern
