"""Gathers operators that a compiler could run as one kernel, each group as a local function.

onnxruntime inlines local functions, so a group shows what could be fused and is no faster there.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum

from onnx import FunctionProto, helper

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.view import Role
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import EXIT, Graph, Node, Value, by_rank
from foldlight_passes.model.instance import Copier
from foldlight_passes.model.model import Function
from foldlight_passes.model.schemas import GROUP_DOMAIN, names
from foldlight_passes.rewrite.build import make
from foldlight_passes.rewrite.edits import Define, Edit, Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import NO_MATCH, Mark, Outcome, Refusal, Rewrite, rule
from foldlight_passes.rules.inline_functions import inline
from foldlight_passes.support.wording import format_bytes, listing

MAX_GROUP = 256


class Kind(IntEnum):
    ELEMENTWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    REDUCTION = 3
    ANCHOR = 4
    OPAQUE = 5

    def __str__(self) -> str:
        return self.name.lower()


_KINDS = {
    op: kind
    for kind, ops in {
        Kind.ELEMENTWISE: schemas.ELEMENTWISE,
        Kind.BROADCAST: schemas.BROADCASTING | names("Expand PRelu BatchNormalization"),
        Kind.INJECTIVE: schemas.RESHAPING
        | names("Transpose Concat Split Slice Gather Pad Tile DepthToSpace SpaceToDepth"),
        Kind.REDUCTION: schemas.REDUCTIONS | names("ArgMax ArgMin"),
        Kind.ANCHOR: names(
            "Conv ConvTranspose ConvInteger MatMul MatMulInteger Gemm MaxPool AveragePool LpPool "
            "GlobalAveragePool GlobalMaxPool GlobalLpPool"
        ),
    }.items()
    for op in ops
}


def kind_of(node: Node) -> Kind:
    training = node.kind == "BatchNormalization" and len(node.outputs) > 1
    return Kind.OPAQUE if training or node.schema is None else _KINDS.get(node.kind, Kind.OPAQUE)


class Grouping:
    """TVM's FuseOps on one graph. A group is known by its last node, which post-dominates it."""

    def __init__(self, facts: Facts, graph: Graph) -> None:
        self._facts = facts
        nodes = graph.ordered()
        self._users = {
            node: list(dict.fromkeys(u.ancestor_in(graph) for v in node.results for u in v.users()))
            for node in nodes
        }
        self.dominator = self._post_dominators(nodes)
        self.last = {node: node for node in nodes}
        self.members = {node: [node] for node in nodes}
        self._anchor = {node: node for node in nodes if kind_of(node) == Kind.ANCHOR}
        self.refusals: dict[Node, Refusal] = {}
        for sitting_out in (Kind.INJECTIVE, Kind.ANCHOR):  # the two rounds
            for node in nodes:
                if self.last[node] is node and self._kind(node) != sitting_out:
                    self._try(node)

    def _post_dominators(self, nodes: list[Node]) -> dict[Node, Node | None]:
        """Without cycles, a node's is the nearest common ancestor of its users in this tree."""
        parent: dict[Node, Node | None] = {}

        def meet(a: Node | None, b: Node | None) -> Node | None:
            while a and b and a is not b:
                a, b = (parent[a], b) if a.rank < b.rank else (a, parent[b])
            return a and b

        for node in reversed(nodes):
            users = [None if user.kind == EXIT else user for user in self._users[node]]
            common = users[0] if users else None
            for user in users[1:]:
                common = meet(common, user)
            parent[node] = common
        return parent

    def _kind(self, node: Node) -> Kind:
        if node.id in self._facts.model.options.protected:
            return Kind.OPAQUE
        return Kind.ANCHOR if self.last[node] in self._anchor else kind_of(node)

    def _between(self, start: Node, end: Node) -> list[Node]:
        found: dict[Node, None] = {}
        waiting = [start]
        while waiting and len(found) <= MAX_GROUP:
            fresh = [u for u in self._users[waiting.pop()] if u is not end and u not in found]
            found.update(dict.fromkeys(fresh))
            waiting += fresh
        return sorted(found, key=by_rank)

    def _try(self, node: Node) -> None:
        kind, end = self._kind(node), self.dominator[node]
        if kind in (Kind.REDUCTION, Kind.OPAQUE):
            reason = f"{node.op} is {_named(kind)}, and that never joins what follows it"
            self.refusals[node] = Refusal(Cause.CONDITION, reason, [node])
        elif end is None:
            reason = "no single later node lies on all paths from it to the outputs of its graph"
            self.refusals[node] = Refusal(Cause.USED_ELSEWHERE, reason, self._users[node])
        else:
            path = [*self._between(node, end), end]
            if refusal := self._obstacle(node, kind, path):
                self.refusals[node] = refusal
            else:
                self._merge([node, *path])

    def _obstacle(self, node: Node, kind: Kind, path: list[Node]) -> Refusal | None:
        end = path[-1]
        most = Kind.BROADCAST if kind == Kind.ANCHOR else Kind.INJECTIVE
        start = "an anchor's group" if kind == Kind.ANCHOR else _named(kind)
        for other in path:
            found = self._kind(other)
            if other is end and kind <= Kind.BROADCAST:
                joins_anchor = found == Kind.ANCHOR and kind_of(end) <= Kind.INJECTIVE
                if joins_anchor or found == Kind.REDUCTION:
                    continue
            where = (
                "its post-dominator" if other is end else f"on the way to its post-dominator {end},"
            )
            if found > most:
                anchor = self._anchor.get(self.last[other])
                what = (
                    f"in the group of the anchor {anchor}"
                    if anchor not in (None, other)
                    else _named(found)
                )
                reason = f"{where} {other} is {what}, and {start} joins only nodes up to {most}"
                return Refusal(Cause.CONDITION, reason, [other])
            if kind == Kind.ANCHOR and kind_of(other) == Kind.BROADCAST:
                shape = self._facts[node.output].shape
                if shape is None or shape != self._facts[other.output].shape:
                    reason = f"{where} {other} may broadcast the anchor's result to a larger shape"
                    return Refusal(Cause.UNKNOWN_SHAPE, reason, [other])
        if (
            sum(len(self.members[last]) for last in {self.last[n] for n in (node, *path)})
            > MAX_GROUP
        ):
            return Refusal(Cause.TOO_LARGE, f"a group has at most {MAX_GROUP} nodes", [end])
        return None

    def _merge(self, nodes: list[Node]) -> None:
        target = self.last[nodes[-1]]
        self.refusals.pop(nodes[0], None)
        for last in {self.last[node] for node in nodes} - {target}:
            for member in self.members[last]:
                self.last[member] = target
            self.members[target] += self.members.pop(last)
            if last in self._anchor:
                self._anchor[target] = self._anchor.pop(last)


def _named(kind: Kind) -> str:
    return {Kind.REDUCTION: "a reduction", Kind.ANCHOR: "an anchor"}.get(kind, str(kind))


@rule()
def fuse_group(node: Node, facts: Facts) -> Outcome:
    """A node joins its immediate post-dominator, with everything between, if all paths allow it.

    Operators have kinds: elementwise, broadcast, injective, reduction, anchor, opaque. An anchor
    (Conv, MatMul, Gemm, pooling) takes what follows up to broadcast, while its shape is unchanged.
    Elementwise and broadcast nodes pass through injective ones and may end in a reduction.
    Injective nodes join each other in a second round. A group has one anchor at most, and never
    crosses the edge of a branch or loop body.
    """
    for scope in node.graph.scopes():
        if scope.owner and scope.owner.kind not in ("If", "Loop", "Scan"):
            reason = f"onnxruntime may not find a local function inside {scope.owner}"
            return Refusal(Cause.CONTROL_FLOW, reason, [scope.owner])
    grouping = facts.shared(Grouping, node.graph)
    if grouping.last.get(node) is not node:
        return NO_MATCH
    members = sorted(grouping.members[node], key=by_rank)
    if len(members) == 1 or not any(value.uses for value in node.results):
        return grouping.refusals.get(node)
    arguments = list(
        dict.fromkeys(v for m in members for v in m.operands if v.producer not in members)
    )
    function = _function_for(members, arguments, facts)
    call = make(f"{GROUP_DOMAIN}::{function.key[1]}", *arguments, outputs=len(node.results))
    edits: list[Edit] = [] if function.key in facts.model.functions else [Define(function)]
    edits += map(Replace, node.results, call.results)
    sizes = [facts[value].nbytes for member in members[:-1] for value in member.results]
    saved = (
        f"{len(sizes)} of symbolic size"
        if None in sizes
        else format_bytes(sum(filter(None, sizes)))
    )
    parts = listing((f"{member.op} ({kind_of(member)})" for member in members), 5)
    return Rewrite(
        f"Grouped {parts}. Intermediate tensors kept out of memory: {saved}.",
        members,
        edits,
        [Mark(Role.GROUP, members, function.key[1] + ("" if None in sizes else f" · {saved}"))],
    )


@rule()
def ungroup(call: Node, facts: Facts) -> Outcome:
    """A fused group becomes its nodes again. No pass does this; the user asks for it."""
    function = facts.model.callee(call)
    return inline(call, function, facts) if function and call.domain == GROUP_DOMAIN else NO_MATCH


def _structure(nodes: Sequence[Node], arguments: Sequence[Value]) -> list[object]:
    place = {v: i for i, v in enumerate([*arguments, *(v for n in nodes for v in n.results)])}
    return [
        (n.kind, n.attributes, [v and place[v] for v in n.inputs], [v is None for v in n.outputs])
        for n in nodes
    ]


def _function_for(members: list[Node], arguments: list[Value], facts: Facts) -> Function:
    """An equal group's function, or a new one."""
    ops = [member.op for member in members]
    base = "_".join(ops if len(ops) <= 5 else [*ops[:4], f"and{len(ops) - 4}"])
    name, count, structure = base, 1, _structure(members, arguments)
    while existing := facts.model.functions.get((GROUP_DOMAIN, name, "")):
        body = existing.body
        if not body.constants and _structure(body.ordered(), body.inputs) == structure:
            return existing
        count += 1
        name = f"{base}_{count}"
    body = Graph(name, {"": members[0].opset})
    body.function = (GROUP_DOMAIN, name, "")
    body.inputs = tuple(Value(f"input{index}") for index in range(len(arguments)))
    copier = Copier(dict(zip(arguments, body.inputs, strict=True)))
    body.fill(copier.nodes(members), [])
    for index, copy in enumerate(body.nodes):
        copy.name = f"{copy.op}_{index}"
        for slot, value in enumerate(copy.results):
            value.name, value.info = copy.name.lower() + (f"_{slot}" if slot else ""), None
    body.exit.inputs = tuple(copier[value] for value in members[-1].results)
    imports = [helper.make_opsetid("", members[0].opset)]
    proto = FunctionProto(name=name, domain=GROUP_DOMAIN, opset_import=imports)
    return Function(body.function, body, proto, facts.model.last_id)
