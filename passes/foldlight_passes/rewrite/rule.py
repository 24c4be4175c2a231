"""A rule looks at a node and returns a Rewrite, a Refusal, or None. It changes nothing."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.steps import Accuracy
from foldlight_passes.data.view import Role
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.rewrite.edits import Edit, Replace, can_stand_in

if TYPE_CHECKING:
    from foldlight_passes.rewrite.facts import Facts

ANY_NODE, CONSTANTS, FUNCTIONS = "*", "::constant", "::function"


class Refusal(NamedTuple):
    code: Cause
    message: str  # continues "Not applied, because ..."
    blockers: Sequence[Value | Node | None] = ()
    matched: Sequence[Node] = ()  # how far a pattern got


class Mark(NamedTuple):
    """What a preview should point out, beyond the matched nodes."""

    role: Role
    items: Sequence[Node | Value]
    label: str = ""


class Rewrite(NamedTuple):
    summary: str
    matched: Sequence[Node]
    edits: Sequence[Edit]
    marks: Sequence[Mark] = ()
    accuracy: Accuracy = Accuracy.EXACT
    from_shapes: bool = False  # a fold that rests on known shapes, not on constant inputs


Outcome = Rewrite | Refusal | None
NO_MATCH = None


@dataclass(frozen=True)
class Rule:
    name: str
    kinds: frozenset[str]
    function: Callable[[Any, Facts], Outcome]
    doc: str
    is_users: bool = False  # it comes from a file that the user loaded


def rule(*kinds: str | Iterable[str]) -> Callable[[Callable[[Any, Facts], Outcome]], Rule]:
    """Declare a rule for nodes of these operators. Its docstring is its entry in the manual."""
    flat = frozenset(k for entry in kinds for k in ([entry] if isinstance(entry, str) else entry))

    def declare(function: Callable[[Any, Facts], Outcome]) -> Rule:
        name = function.__name__.strip("_").replace("_", "-")
        return Rule(name, flat or frozenset({ANY_NODE}), function, inspect.getdoc(function) or "")

    return declare


@dataclass(frozen=True)
class Pass:
    name: str
    doc: str
    rules: tuple[Rule, ...]
    made: Role = Role.NEW  # how its results stay marked
    in_functions: bool = False
    spends_growth: bool = False
    default: bool = True
    _by_kind: dict[str, list[Rule]] = field(default_factory=dict, compare=False)

    def rules_for(self, kind: str) -> list[Rule]:
        if kind not in self._by_kind:
            wanted = {kind} if kind in (CONSTANTS, FUNCTIONS) else {kind, ANY_NODE}
            self._by_kind[kind] = [rule for rule in self.rules if rule.kinds & wanted]
        return self._by_kind[kind]


def rules_in(*modules: ModuleType) -> tuple[Rule, ...]:
    """List the rules that these modules define, in order."""
    rules: list[Rule] = []
    for module in modules:
        rules += [item for item in vars(module).values() if isinstance(item, Rule)]
    return tuple(rules)


def producer(value: Value | None, *kinds: str) -> Node | None:
    """The node that makes this value, if it is of one of these operators."""
    node = value.producer if value else None
    return node if node and node.kind in kinds else None


def only_for(value: Value, *users: Node) -> Refusal | None:
    """A refusal if anything but these nodes needs the value."""
    other = min((user for user in value.uses if user not in users), key=by_rank, default=None)
    if other is None:
        return None
    return Refusal(Cause.USED_ELSEWHERE, f"{value} is also needed by {other}", [other])


def replace(
    node: Node, new: Value | Sequence[Value | None], summary: str = "", also: Sequence[Node] = ()
) -> Rewrite | Refusal:
    """Replace the node's outputs by position. `also` are the other nodes that the rule matched."""
    values = [new] if isinstance(new, Value) else new
    edits = [Replace(old, v) for old, v in zip(node.outputs, values, strict=False) if old and v]
    if node.kind == "Identity" and edits[0].new.id and not can_stand_in(edits[0].new, node.output):
        return Refusal(
            Cause.NO_GAIN, f"{node.output} is an output of its graph and needs a node of its own"
        )
    if not summary:
        made = edits[0].new.producer
        summary = f"Replaced {node} by {f'a {made.op}' if made and not made.id else edits[0].new}."
    return Rewrite(summary, [*also, node], edits)
