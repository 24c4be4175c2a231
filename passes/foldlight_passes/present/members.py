"""The members of one call of a fused group, with the names and types that they have in that call.

Equal groups share a function, which has neither. So a view gives each call a body of its own, which
the model does not have. Its ids come from `member_id`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from foldlight_passes.data.view import GraphView, NodeView, Port, ValueView, member_id
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.schemas import GROUP_DOMAIN
from foldlight_passes.present.labels import inferred_type_view
from foldlight_passes.rules.fuse_groups import fuse_group
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import UNKNOWN, Fact

T = TypeVar("T")


def group_body(call: Node, model: Model) -> Graph | None:
    """Give the body of a fused group's function, if it is as plain as fuse-groups makes them."""
    function = model.callee(call) if call.domain == GROUP_DOMAIN else None
    if function is None:
        return None
    body = function.body
    if (len(call.operands), len(call.results)) != (len(body.inputs), len(body.outputs)):
        return None
    if body.constants or not all(value.producer for value in body.outputs):
        return None
    if any(node.bodies or node.domain or node.forwards_attributes for node in body.nodes):
        return None
    return body


class Members:
    """The nodes of a group's function, as they are in one call."""

    def __init__(self, call: Node, body: Graph) -> None:
        self.call = call
        self.body = body
        self.arguments = dict(zip(body.inputs, call.operands, strict=True))
        nodes = body.ordered()
        # A group that was fused before the model was saved has only the function's names.
        self.originals = dict(zip(nodes, _fused_nodes(call, nodes) or nodes, strict=True))
        self.names: dict[Value, str] = {}  # of the values that are made inside
        for node, original in self.originals.items():
            names = [value.name for value in original.results]
            self.names.update(zip(node.results, names, strict=True))
        for inner, outer in zip(body.outputs, call.results, strict=True):
            self.names[inner] = outer.name

    def id_of(self, item: Node | Value | Graph) -> int:
        """Give the id that a part of the function has in a view of this call."""
        if isinstance(item, Value) and item in self.arguments:
            return self.arguments[item].id
        return member_id(self.call.id, item.id)

    def facts(self, analysis: Analysis) -> dict[Value, Fact]:
        """Infer all values of the function from the arguments of this call."""
        return self.facts_from(analysis, analysis.__getitem__)

    def facts_from(self, analysis: Analysis, fact: Callable[[Value], Fact]) -> dict[Value, Fact]:
        """Infer all values of the function from what `fact` says of each argument."""
        known = {formal: fact(argument) for formal, argument in self.arguments.items()}
        for node in self.originals:
            given = {value: known.get(value, UNKNOWN) for value in node.operands}
            known.update(zip(node.results, analysis.predict(node, given), strict=True))
        return known


def _fused_nodes(call: Node, nodes: list[Node]) -> tuple[Node, ...]:
    """Find the nodes that were fused into a call, or into the call that it is a copy of."""
    for version in lineage(call):
        if version.origin and version.origin.rule == fuse_group.name:
            sources = version.origin.sources
            if list(map(_outline, sources)) == list(map(_outline, nodes)):
                return sources
    return ()


def _outline(node: Node) -> tuple[str, int, int]:
    return node.op, len(node.operands), len(node.results)


class Inside(NamedTuple):
    """The parts of a view that lie inside fused groups. In a change, None is what has gone."""

    nodes: dict[int, NodeView | None]
    values: dict[int, ValueView | None]
    graphs: dict[int, GraphView | None]


class MemberViews:
    """Keeps up the views of all members for one ViewSource, and remembers what it has sent."""

    def __init__(self, analysis: Analysis, describe: Callable[[Node], NodeView]) -> None:
        """`describe` makes the view of a node by itself, whether it is in the model or not."""
        self._analysis = analysis
        self._describe = describe
        self._sent: dict[Node, Inside] = {}  # by call

    def changes(self, nodes: Iterable[Node], values: Iterable[Value], with_types: bool) -> Inside:
        """Return what has changed inside groups, given the nodes and values that may have."""
        calls = {node for node in nodes if node.domain == GROUP_DOMAIN}
        if self._sent:
            for value in values:
                calls.update(node for node in (value.producer, *value.uses) if node in self._sent)
        before = Inside({}, {}, {})
        after = Inside({}, {}, {})
        for call in calls:
            if call in self._sent:
                _add(self._sent.pop(call), to=before)
            body = group_body(call, self._analysis.model) if call.alive else None
            if body:
                self._sent[call] = self._inside(Members(call, body), with_types)
                _add(self._sent[call], to=after)
        return Inside(
            nodes=_difference(before.nodes, after.nodes),
            values=_difference(before.values, after.values),
            graphs=_difference(before.graphs, after.graphs),
        )

    def _inside(self, members: Members, with_types: bool) -> Inside:
        inside = Inside({}, {}, {})
        graph = members.id_of(members.body)
        constants = {port.value: port.constant for port in self._describe(members.call).inputs}
        for node, original in members.originals.items():
            plain = self._describe(original)
            keys = map(members.id_of, node.operands)
            ports = [
                Port(key, port.slot, constants.get(key))
                for key, port in zip(keys, plain.inputs, strict=True)
            ]
            inside.nodes[members.id_of(node)] = plain._replace(
                id=members.id_of(node),
                graph=graph,
                rank=(*members.call.rank, len(inside.nodes)),
                inputs=tuple(ports),
                outputs=tuple(map(members.id_of, node.results)),
                scope=(),  # the call stands for them in its module
            )
        facts = members.facts(self._analysis) if with_types else {}
        for value, name in members.names.items():
            value_type = inferred_type_view(facts.get(value, UNKNOWN))
            inside.values[members.id_of(value)] = ValueView(name, value_type)
        outputs = tuple(Port(members.id_of(value), slot="") for value in members.body.outputs)
        inside.graphs[graph] = GraphView(graph, "one kernel", members.call.id, (), outputs)
        return inside


def _add(parts: Inside, to: Inside) -> None:
    to.nodes.update(parts.nodes)
    to.values.update(parts.values)
    to.graphs.update(parts.graphs)


def _difference(
    before: Mapping[int, T | None], after: Mapping[int, T | None]
) -> dict[int, T | None]:
    keys = [*before, *after]
    return {key: after.get(key) for key in keys if before.get(key) != after.get(key)}
