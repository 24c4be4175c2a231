"""A rule looks at a node and returns a Rewrite, a Refusal or NO_MATCH. It changes nothing."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.data.view import Role
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.edits import Edit, Replace, can_stand_in
from foldlight_passes.rewrite.facts import Facts

# What a rule can be declared for, besides the names of operators.
ANY_NODE = "*"
CONSTANTS = "::constant"
FUNCTIONS = "::function"


class Refusal(NamedTuple):
    """The answer of a rule that has found its nodes, but must not or need not rewrite them."""

    code: Cause
    message: str  # continues "Not applied, because ..."
    blockers: Sequence[Value | Node | None] = ()  # what stands in the way
    matched: Sequence[Node] = ()  # how far a pattern got
    opset: int = 0  # a later one in which this would be no obstacle


class Mark(NamedTuple):
    """What a preview should point out, besides the matched nodes."""

    role: Role
    items: Sequence[Node | Value]
    label: str = ""


class Rewrite(NamedTuple):
    """The change that a rule proposes. The driver may still refuse it: see `safeguards`."""

    summary: str  # a sentence for the history
    matched: Sequence[Node]  # the nodes that it rests on, with the root last
    edits: Sequence[Edit]
    marks: Sequence[Mark] = ()
    accuracy: Accuracy = Accuracy.EXACT  # `rounding` sets any other
    from_shapes: bool = False  # a fold that rests on known shapes, not on constant inputs

    @property
    def replacements(self) -> list[Replace]:
        return [edit for edit in self.edits if isinstance(edit, Replace)]


Outcome = Rewrite | Refusal | None
NO_MATCH = None  # the answer of a rule whose nodes are not there
RuleFunction = Callable[[Any, Facts], Outcome]  # it takes a node, a constant or a function


@dataclass(frozen=True)
class Rule:
    """A function that proposes rewrites, with its name and its entry in the manual."""

    name: str
    kinds: frozenset[str]  # the operators that it is asked about
    function: RuleFunction
    doc: str
    is_users: bool = False  # it comes from a file that the user loaded
    # For Why alone: it finds the rule's pattern even where one part of it is different.
    near_miss: Callable[[Node, Facts], Refusal | None] | None = None


def rule(*kinds: str | Iterable[str]) -> Callable[[RuleFunction], Rule]:
    """Declare a rule for nodes of these operators, or for all nodes if none is given.

    The rule has the function's name, with hyphens. The docstring is its entry in the manual.
    """
    operators: set[str] = set()
    for kind in kinds:
        if isinstance(kind, str):
            operators.add(kind)
        elif callable(kind):
            raise TypeError('write @rule("Op") or @rule(), with brackets')
        else:
            operators.update(kind)

    def declare(function: RuleFunction) -> Rule:
        return Rule(
            name=function.__name__.strip("_").replace("_", "-"),
            kinds=frozenset(operators or [ANY_NODE]),
            function=function,
            doc=inspect.getdoc(function) or "",
        )

    return declare


def rules_in(*modules: ModuleType) -> tuple[Rule, ...]:
    """List the rules that these modules define, in order, but not those that they import."""
    rules: list[Rule] = []
    for module in modules:
        for item in vars(module).values():
            if isinstance(item, Rule) and item.function.__module__ == module.__name__:
                rules.append(item)
    return tuple(rules)


@dataclass(frozen=True)
class Pass:
    """A group of rules that run together. `rules/__init__.py` lists the built-in ones."""

    name: str
    doc: str
    rules: tuple[Rule, ...]
    made: Role = Role.NEW  # how the picture marks the nodes that it has made
    in_functions: bool = False  # whether it also works in the bodies of local functions
    spends_growth: bool = False  # whether the bytes that it adds count against the growth limit
    default: bool = True  # whether `optimize` runs it without being asked to
    last: bool = False  # whether it runs only after the other passes have settled
    _by_kind: dict[str, list[Rule]] = field(default_factory=dict, compare=False)

    def rules_for(self, kind: str) -> list[Rule]:
        """List the rules to ask about an operator, or about CONSTANTS or FUNCTIONS."""
        if kind not in self._by_kind:
            wanted = {kind} if kind in (CONSTANTS, FUNCTIONS) else {kind, ANY_NODE}
            self._by_kind[kind] = [rule for rule in self.rules if rule.kinds & wanted]
        return self._by_kind[kind]


def producer(value: Value | None, *kinds: str) -> Node | None:
    """Give the node that makes this value, if it is of one of these operators."""
    node = value.producer if value else None
    return node if node and node.kind in kinds else None


def only_for(value: Value, *users: Node) -> Refusal | None:
    """Refuse if any node but these needs the value."""
    other = min((user for user in value.uses if user not in users), key=by_rank, default=None)
    if other is None:
        return None
    return Refusal(Cause.USED_ELSEWHERE, f"{value} is also needed by {other}", [other])


def replace(
    node: Node, new: Value | Sequence[Value | None], summary: str = "", also: Sequence[Node] = ()
) -> Rewrite | Refusal:
    """Replace the node's outputs by position. `also` are the other nodes that the rule matched."""
    values = [new] if isinstance(new, Value) else new
    edits = []
    for old, value in zip(node.outputs, values, strict=False):
        if old and value:
            edits.append(Replace(old, value))
    if node.kind == "Identity":
        # Where a graph needs an Identity, the transaction would only make a new one.
        first = edits[0].new
        if first.id and not can_stand_in(first, node.output):
            reason = f"{node.output} is an output of its graph and needs a node of its own"
            return Refusal(Cause.NO_GAIN, reason)
    return Rewrite(summary or _default_summary(node, edits[0].new), [*also, node], edits)


def _default_summary(node: Node, new: Value) -> str:
    if new.producer and not new.producer.id:
        return f"Replaced {node} by a {new.producer.op}."
    return f"Replaced {node} by {new}."
