"""Reads the right side of a statement, with all that someone who knows Python might write there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from foldlight_passes.formats.typed.tokens import DTYPES, Kind, Lost, Stream, Token

# Each sign has its operator, and how tightly it binds.
_INFIX = {
    "|": ("Or", 1),
    "&": ("And", 2),
    "==": ("Equal", 3),
    "<": ("Less", 3),
    ">": ("Greater", 3),
    "<=": ("LessOrEqual", 3),
    ">=": ("GreaterOrEqual", 3),
    "+": ("Add", 4),
    "-": ("Sub", 4),
    "*": ("Mul", 5),
    "/": ("Div", 5),
    "%": ("Mod", 5),
    "@": ("MatMul", 5),
    "**": ("Pow", 6),
    "^": ("Pow", 6),
}
_TIGHTEST = 6
_PREFIX = {"-": "Neg", "!": "Not", "~": "Not"}


@dataclass
class Word:
    """A name, or a string."""

    token: Token


@dataclass
class Number:
    text: str


@dataclass
class Items:
    """A list in square or round brackets."""

    items: list[Expression]


@dataclass
class TensorLiteral:
    """Such as `float[2] {1, 2}`."""

    text: str
    dtype: int


@dataclass
class Call:
    op: str  # as it was written, with its domain
    inputs: list[Expression]
    keywords: dict[str, Expression] = field(default_factory=dict)
    attributes: str = ""  # what stood between < and >
    is_sign: bool = False  # it was written as a + b, or as -a


Expression = Word | Number | Items | TensorLiteral | Call


class ExpressionReader:
    """Reads by precedence climbing. `read_body` is called for each graph in an attribute."""

    def __init__(self, stream: Stream, read_body: Callable[[], None]) -> None:
        self._stream = stream
        self._read_body = read_body

    def read(self, loosest: int = 0) -> Expression:
        left = self._operand()
        while self._stream.peek().text in _INFIX:
            op, binding = _INFIX[self._stream.peek().text]
            if binding < loosest:
                break
            self._stream.take()
            right = self.read(min(binding + 1, _TIGHTEST))  # only powers group to the right
            left = Call(op, [left, right], is_sign=True)
        return left

    def _operand(self) -> Expression:
        stream = self._stream
        if stream.accept("+"):
            return self._operand()
        token = stream.take()
        if token.text in _PREFIX:
            return _with_prefix(token.text, self.read(_TIGHTEST))
        if token.text == "[":
            return Items(self._items("]"))
        if token.text == "(":
            return self._in_parentheses()
        if token.kind is Kind.NUMBER:
            return Number(f"0{token.text}" if token.text.startswith(".") else token.text)
        if token.kind is Kind.SYMBOL:
            raise Lost
        if token.text in DTYPES and stream.peek().text in ("[", "{"):
            stream.skip_past("}")
            return TensorLiteral(stream.text_since(token), DTYPES[token.text])
        if stream.peek().text in ("(", ".", ":") or self._attributes_follow():
            return self._call(token)
        return Word(token)

    def _items(self, closing: str) -> list[Expression]:
        items = []
        while not self._stream.accept(closing):
            items.append(self.read())
            if self._stream.peek().text != closing:
                self._stream.expect(",")
        return items

    def _in_parentheses(self) -> Expression:
        first = self.read()
        if self._stream.accept(")"):
            return first
        self._stream.expect(",")
        return Items([first, *self._items(")")])

    def _call(self, first: Token) -> Call:
        stream = self._stream
        while stream.accept(".") or stream.accept(":"):
            stream.take()
        call = Call(stream.text_since(first), inputs=[])
        call.attributes = self._attributes()
        stream.expect("(")
        while not stream.accept(")"):
            self._argument(call)
            if stream.peek().text != ")":
                stream.expect(",")
        call.attributes = call.attributes or self._attributes()  # they may also come last
        return call

    def _argument(self, call: Call) -> None:
        stream = self._stream
        token = stream.peek()
        if token.text == ",":  # an optional input is left out
            call.inputs.append(Word(token._replace(kind=Kind.STRING, text='""')))
        elif token.kind is Kind.NAME and stream.peek(1).text == "=":
            stream.skip_past("=")
            call.keywords[token.text] = self.read()
        else:
            call.inputs.append(self.read())

    def _attributes_follow(self) -> bool:
        """Tell `Op<axis = 1>` from `a < b`."""
        stream = self._stream
        return stream.peek().text == "<" and stream.peek(2).text in ("=", ":")

    def _attributes(self) -> str:
        stream = self._stream
        if not self._attributes_follow():
            return ""
        stream.take()
        first = stream.peek()
        while stream.peek().text != ">":
            if _starts_graph(stream):
                self._read_body()
            else:
                stream.take()
        text = stream.text_since(first)
        stream.take()
        return text


def _starts_graph(stream: Stream) -> bool:
    """Whether an attribute's value begins here, and is a graph."""
    token = stream.peek()
    is_type = token.text in ("seq", "map", "optional", "sparse_tensor", "opaque")
    return token.is_name and not is_type and stream.peek(1).text in ("(", "=>")


def _with_prefix(sign: str, operand: Expression) -> Expression:
    if sign != "-":
        return Call(_PREFIX[sign], [operand], is_sign=True)
    if isinstance(operand, Number) and not operand.text.startswith("-"):
        return Number(f"-{operand.text}")
    if isinstance(operand, Word) and operand.token.text == "inf":
        return Number("-inf")
    return Call("Neg", [operand], is_sign=True)
