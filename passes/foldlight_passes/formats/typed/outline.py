"""Finds the graphs of a text, and where each declaration and statement stands.

onnx's parser keeps no places, and stops at the first mistake. This reader goes on through the
mistakes that `expressions.py` knows, and keeps what it has found if it meets any other.
"""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from typing import NamedTuple

from foldlight_passes.data.text_map import Span
from foldlight_passes.formats.typed.expressions import Expression, ExpressionReader
from foldlight_passes.formats.typed.tokens import DTYPES, Kind, Lost, Stream, Token

DEFAULT_OPSET = 21  # of a text with no header

_OPENING = ("(", "[", "{")
_CLOSING = (")", "]", "}")
_AFTER_A_STATEMENT = ("}", "[", ",", "=", ";", "")


class Declaration(NamedTuple):
    """An input, an output, an initializer or a type, in the heading of a graph."""

    name: str
    dtype: int  # 0 unless it is a tensor
    span: Span


class Statement(NamedTuple):
    """One node."""

    left: str  # all before the =, as it was written
    outputs: list[str]
    right: Expression
    bodies: list[Block]
    span: Span


@dataclass
class Block:
    """The main graph, a function or a body."""

    name: str
    declarations: list[Declaration] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)


class Outline:
    """All that could be read of one text."""

    def __init__(self, text: str) -> None:
        self._stream = Stream(text)
        self.tokens = self._stream.tokens
        self.opset = DEFAULT_OPSET
        self.roots: list[Block] = []  # the main graph, and then the functions
        self.blocks: list[Block] = []  # with the bodies too
        with contextlib.suppress(Lost, RecursionError):
            while self._stream.peek().kind is not Kind.END:
                self._header()
                self._block(self.roots)

    @property
    def statements(self) -> list[Statement]:
        """Those of all blocks, in the order of the text."""
        found = [statement for block in self.blocks for statement in block.statements]
        return sorted(found, key=lambda statement: statement.span)

    def _header(self) -> None:
        stream = self._stream
        if not stream.accept("<"):
            return
        while not stream.accept(">"):
            domain = stream.take().text
            version = stream.peek(1).text
            if domain in ('""', '"ai.onnx"') and version.isdecimal() and len(version) < 4:
                self.opset = int(version)

    def _block(self, siblings: list[Block]) -> None:
        stream = self._stream
        block = Block(stream.take().unquoted)
        siblings.append(block)
        self.blocks.append(block)
        if stream.accept("<"):  # the attributes of a function
            stream.skip_past(">")
        if stream.accept("("):
            self._declarations(block, ")")
        stream.expect("=>")
        stream.expect("(")
        self._declarations(block, ")")
        if stream.accept("<"):
            self._declarations(block, ">")
        stream.expect("{")
        while not stream.accept("}"):
            block.statements.append(self._statement())

    def _declarations(self, block: Block, closing: str) -> None:
        stream = self._stream
        while not stream.accept(closing):
            first = stream.peek()
            name = ""
            while stream.peek().text not in (",", closing):
                if stream.peek().is_name:
                    name = stream.peek().unquoted
                self._skip_item()
            span = self._span_since(first)
            block.declarations.append(Declaration(name, DTYPES.get(first.text, 0), span))
            stream.accept(",")

    def _skip_item(self) -> None:
        """Skip one token, or a pair of brackets with all that is in them."""
        depth = 0
        while True:
            symbol = self._stream.take().text
            if symbol in _OPENING:
                depth += 1
            elif symbol in _CLOSING:
                depth -= 1
            if depth <= 0:
                return

    def _statement(self) -> Statement:
        stream = self._stream
        first = stream.peek()
        if stream.accept("["):
            stream.skip_past("]")
        outputs = []
        while True:
            if stream.peek().is_name:
                outputs.append(stream.take().unquoted)
            if not stream.accept(","):
                break
        left = stream.text_since(first)
        stream.expect("=")
        bodies: list[Block] = []
        right = ExpressionReader(stream, lambda: self._block(bodies)).read()
        if not stream.peek().is_name and stream.peek().text not in _AFTER_A_STATEMENT:
            raise Lost  # only a part of it was understood
        return Statement(left, outputs, right, bodies, self._span_since(first))

    def _span_since(self, first: Token) -> Span:
        last = self._stream.previous
        return Span(first.start, last.end, first_line=first.line, last_line=last.line)
