"""Splits ONNX text into names, numbers, strings and symbols. Comments are left out."""

from __future__ import annotations

import re
from enum import StrEnum, auto
from typing import NamedTuple

from onnx import TensorProto

# The element types, by the names that ONNX text has for them.
DTYPES = {name.lower(): number for name, number in TensorProto.DataType.items() if number}
TYPE_NAMES = {number: name for name, number in DTYPES.items()}

_TOKEN = re.compile(
    r"""\#[^\n]*
    | (?P<string>"(?:\\.|[^"\\])*+"|'[^'"\\\n]*')
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>[A-Za-z_][A-Za-z_0-9]*)
    | (?P<symbol>=>|[=<>]=|\*\*|\S)""",
    re.VERBOSE | re.DOTALL,
)


class Kind(StrEnum):
    STRING = auto()
    NUMBER = auto()
    NAME = auto()
    SYMBOL = auto()
    END = auto()


class Token(NamedTuple):
    """A word of the text. `start` counts characters from 0, and `line` counts from 1."""

    kind: Kind
    text: str
    start: int
    line: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        """In double quotes, any text is a name."""
        return self.kind is Kind.NAME or (self.kind is Kind.STRING and self.text[0] == '"')

    @property
    def unquoted(self) -> str:
        if self.kind is not Kind.STRING:
            return self.text
        return re.sub(r"\\(.)", r"\1", self.text[1:-1], flags=re.DOTALL)


class Lost(Exception):
    """The text cannot be followed any further."""


def tokenize(text: str) -> list[Token]:
    """The last token is always of the kind END."""
    tokens = []
    line = 1
    counted_to = 0
    for match in _TOKEN.finditer(text):
        line += text.count("\n", counted_to, match.start())
        counted_to = match.start()
        if match.lastgroup:
            tokens.append(Token(Kind(match.lastgroup), match[0], match.start(), line))
    return [*tokens, Token(Kind.END, "", len(text), line + 1)]


class Stream:
    """The tokens of a text, and how far they have been read."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.position = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    @property
    def previous(self) -> Token:
        return self.tokens[self.position - 1]

    def take(self) -> Token:
        if self.peek().kind is Kind.END:
            raise Lost
        self.position += 1
        return self.previous

    def accept(self, symbol: str) -> bool:
        """Take the symbol if it comes next."""
        if self.peek().text != symbol:
            return False
        self.position += 1
        return True

    def expect(self, symbol: str) -> None:
        if not self.accept(symbol):
            raise Lost

    def skip_past(self, symbol: str) -> None:
        while not self.accept(symbol):
            self.take()

    def text_since(self, first: Token) -> str:
        return self.text[first.start : self.previous.end]
