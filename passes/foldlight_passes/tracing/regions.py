"""Which old nodes each new node of a stage stands for.

A fusion keeps the values at the edges of what it replaces. So the search starts at a new node's
results, and walks up the old graph until it meets values that the stage still has. New nodes that
pass each other values which the old graph lacks form one region.

In the example of `pairing`, the new Conv gives `b`. The walk starts at the old `b`, passes the
BatchNormalization and the Conv, and stops at `x`. So those two became the new Conv.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.model import Model
from foldlight_passes.tracing.pairing import Pairing

_NEVER_FOLDED = ("DequantizeLinear", "Identity")


class Kind(Enum):
    FUSED = auto()
    REPLACED = auto()  # one node gave way to others, as when onnxruntime has no kernel for it
    INLINED = auto()  # a call or an If gave way to its body
    REBUILT = auto()  # the same operators, with other attributes or for another layout
    ADDED = auto()
    FOLDED = auto()
    REMOVED = auto()


class Region(NamedTuple):
    """Nodes of the model, and the nodes of the stage that take their place."""

    kind: Kind
    old: list[Node]
    new: list[Node]


class Regions:
    """All that one stage changes. Each node that goes is in exactly one region."""

    def __init__(self, model: Model, pairing: Pairing, originals: dict[Node, Node]) -> None:
        """`originals` has, for each inlined node, the one that it is a copy of."""
        self._model = model
        self._pairing = pairing
        self.gone = pairing.gone
        self.added = pairing.added
        self.originals = originals
        # For each value of the stage, the old one that held the same. The walks stop at those.
        self._counterparts = {**pairing.namesakes, **pairing.values}
        self._folded: set[Value] = set()  # old results that are constants now
        self.folded_constants: set[Value] = set()  # what the stage has in their place
        self._follow_readers()
        self._constant_results = self._computed_from_constants()
        self._edges = {*self._counterparts.values(), *self._folded, *self._constant_results}
        self._unclaimed = set(self.gone) - set(pairing.rebuilt.values())
        self.all = [self._region_of(group) for group in self._groups()]
        self.all += self._the_rest()

    def _follow_readers(self) -> None:
        """A value with a new name is known by the paired node that reads it."""
        pairing = self._pairing
        surviving = set(self._counterparts.values())
        pairs = list(pairing.namesakes.items())
        exits = {new.exit: old.exit for new, old in pairing.graphs.items()}
        for new, old in (pairing.kept | exits | pairing.rebuilt).items():
            slots = list(zip(new.inputs, old.inputs, strict=False))
            if new.kind != old.kind:
                slots = slots[:1]  # only the data is sure to have kept its place
            pairs += [(after, before) for after, before in slots if after and before]
        for after, before in pairs:
            if before.producer is None:
                continue
            if after.tensor is None:
                # A rebuilt node may keep the name of its result, though it took in the next node.
                is_open = after not in self._counterparts or after.producer in pairing.rebuilt
                if is_open and before not in surviving:
                    self._counterparts[after] = before
            elif not _is_passed_on(pairing.values.get(after), before):
                self._folded.add(before)
                self.folded_constants.add(after)

    def _computed_from_constants(self) -> set[Value]:
        """A weight that is folded and then fused in one stage leaves no constant to know it by."""
        constant: set[Value] = set()
        for node in self.gone:
            reads = node.needs()
            is_constant = all(value.tensor or value in constant for value in reads)
            is_call = self._model.callee(node) is not None
            if reads and is_constant and not is_call and node.kind not in _NEVER_FOLDED:
                constant.update(node.results)
        return constant

    def _groups(self) -> list[list[Node]]:
        """Join the new nodes that pass each other a value with no counterpart."""
        group_of = {node: [node] for node in self.added}
        for node in self.added:
            for value in node.needs():
                if value in self._counterparts or value.producer not in group_of:
                    continue
                if len(value.uses) > 1 and self._is_helper(value.producer):
                    continue  # such as the Cast of a mask that every layer reads
                larger, smaller = group_of[node], group_of[value.producer]
                if len(larger) < len(smaller):
                    larger, smaller = smaller, larger
                if larger is not smaller:
                    larger += smaller
                    group_of.update(dict.fromkeys(smaller, larger))
        groups = {id(group): group for group in group_of.values()}
        return [sorted(group, key=by_rank) for group in groups.values()]

    def _is_helper(self, node: Node) -> bool:
        return node not in self.originals and node not in self._pairing.rebuilt

    def _region_of(self, new: list[Node]) -> Region:
        rebuilt = {
            node: self._pairing.rebuilt[node] for node in new if node in self._pairing.rebuilt
        }
        results = [self._counterparts.get(value) for node in new for value in node.results]
        last = [value.producer for value in results if value and value.producer in self._unclaimed]
        ends = [node for node in last if node] + list(rebuilt.values())
        if any(node in self.originals for node in new):
            opened = [node for node in ends if node.kind == "If" or self._model.callee(node)]
            if opened or not ends:
                self._unclaimed.difference_update(opened)
                return Region(Kind.INLINED, list(dict.fromkeys(opened)), new)
        old = self._claim_from(ends, lambda value: value not in self._edges)
        if not old:
            return Region(Kind.ADDED, old, new)
        if Counter(node.op for node in old) <= Counter(node.op for node in new):
            return Region(Kind.REBUILT, old, new)
        return Region(Kind.FUSED if len(old) > 1 else Kind.REPLACED, old, new)

    def _claim_from(self, ends: Iterable[Node], passes: Callable[[Value], bool]) -> list[Node]:
        """Take these nodes, and those above them that are gone and in no region yet."""
        claimed = list(dict.fromkeys(ends))
        self._unclaimed.difference_update(claimed)
        for node in claimed:  # the list grows
            for value in node.needs():
                if value.producer in self._unclaimed and passes(value):
                    self._unclaimed.remove(value.producer)
                    claimed.append(value.producer)
        return sorted(claimed, key=by_rank)

    def _the_rest(self) -> list[Region]:
        """What has no new node in its place was folded if a constant has, and else removed."""
        left = [node for node in self.gone if node in self._unclaimed]
        ifs = [node for node in left if node.kind == "If"]
        self._unclaimed.difference_update(ifs)
        read = [value for region in self.all for node in region.old for value in node.operands]
        conditions = [node.operand() for node in self.gone if node.kind == "If"]
        constants = self._folded.union(self._constant_results.intersection(read), conditions)
        frontier = [
            node for node in left if node not in ifs and constants.intersection(node.results)
        ]
        folded = self._claim_from(frontier, lambda value: True)
        removed = [node for node in left if node in self._unclaimed]
        found = {Kind.INLINED: ifs, Kind.FOLDED: folded, Kind.REMOVED: removed}
        return [Region(kind, nodes, []) for kind, nodes in found.items() if nodes]


def _is_passed_on(constant: Value | None, result: Value) -> bool:
    """Whether the result only was this constant, behind nodes such as Identity and Cast."""
    while result.producer and result.producer.operands:
        result = result.producer.operand()
    return result is constant
