"""Some nodes of a model as ONNX text, and the edit that puts other text in their place.

The text is a list of statements. It may read any value that those nodes could, by name. A statement
that is still as it was written keeps its node.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper

from foldlight_passes.formats.model_file import parse_text
from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.snippets import read_snippet
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import Graph, Node, Value, by_rank
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import BOOL, DOUBLE, FLOAT, INT32, INT64, Tensor
from foldlight_passes.rewrite.edits import Edit, Reconnect, Remove, Replace
from foldlight_passes.rewrite.extract import boundary
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, plural, printable, quote, suggest

_MOST_ELEMENTS_WRITTEN = 16
# ONNX text writes other types, such as float16, as bit patterns.
_WRITTEN_TYPES = (FLOAT, DOUBLE, INT64, INT32, BOOL)
_MOST_NAMES_LISTED = 12


def as_text(nodes: Sequence[Node], facts: Analysis) -> str:
    """Write the nodes, after comments on what they read and what they must define."""
    ordered = _in_order(nodes)
    inputs, outputs = boundary(ordered)
    needs = dict.fromkeys(value for node in ordered for value in node.needs())
    weights = [value for value in needs if value.tensor and not _is_written(value.tensor)]
    lines = []
    for title, values in (("Reads", inputs), ("Weight", weights), ("Must define", outputs)):
        for value in values[:_MOST_NAMES_LISTED]:
            lines.append(f"# {title} {_spelled(value.name)}: {facts[value]}".replace("\n", " "))
        if len(values) > _MOST_NAMES_LISTED:
            lines.append(f"# and {len(values) - _MOST_NAMES_LISTED:,} more")
    return "\n".join([*map(printable, lines), _statements(ordered, facts.model)])


def _spelled(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)


def _in_order(nodes: Sequence[Node]) -> list[Node]:
    if len({node.graph for node in nodes}) != 1:
        raise FoldlightError("Select one or more nodes of a single graph.")
    return sorted(set(nodes), key=by_rank)


def _is_written(tensor: Tensor) -> bool:
    return tensor.size <= _MOST_ELEMENTS_WRITTEN and tensor.dtype in _WRITTEN_TYPES


def _statements(nodes: Sequence[Node], model: Model) -> str:
    def store(target: TensorProto, tensor: Tensor, _in_main_graph: bool) -> None:
        if _is_written(tensor):
            target.CopyFrom(tensor.whole())

    serializer = Serializer(model, store, strip_origins=True)
    protos = []
    written: set[Value] = set()
    for node in nodes:
        for value in node.operands:
            if value.tensor and _is_written(value.tensor) and value not in written:
                written.add(value)
                data = Tensor.of(value.tensor.array()).whole()
                protos.append(helper.make_node("Constant", [], [value.name], value=data))
        protos.append(NodeProto())
        serializer.node(node, protos[-1], set())
        _make_brief(protos[-1])
    return "\n".join(onnx.printer.to_text(proto).strip() for proto in protos)


def _make_brief(node: NodeProto) -> None:
    """Leave out names of nodes, and the weights of bodies, which go by their names too."""
    node.ClearField("name")  # a new node takes the name of the one that it replaces
    for attribute in node.attribute:
        if attribute.HasField("t"):
            attribute.t.ClearField("name")  # onnx cannot read every name that it prints there
        if not attribute.HasField("g"):
            continue
        body = attribute.g
        small = [tensor for tensor in body.initializer if tensor.data_type]
        inner = [each for each in body.node if not _is_weight_node(each)]
        attribute.g.CopyFrom(
            GraphProto(
                name=body.name, input=body.input, output=body.output, initializer=small, node=inner
            )
        )
        for each in attribute.g.node:
            _make_brief(each)


def _is_weight_node(node: NodeProto) -> bool:
    tensors = [Tensor(attribute.t) for attribute in node.attribute if attribute.HasField("t")]
    return node.op_type == "Constant" and not all(map(_is_written, tensors))


def _parse(text: str, opsets: dict[str, int], facts: Analysis) -> onnx.ModelProto:
    def outer_types() -> dict[str, int]:
        values = Directory(facts.model).values
        return {name: facts[value].dtype for name, value in values.items()}

    header = f'<opset_import: ["" : {opsets.get("", 0)}], ir_version: 10>'
    proto = parse_text(f"{header} edited () => () {{ {text}\n}}", outer_types=outer_types)
    if proto.functions:
        raise FoldlightError("The text can hold only statements, such as `y = Relu(x)`.")
    del proto.opset_import[:]
    proto.opset_import.extend(helper.make_opsetid(*entry) for entry in opsets.items())
    return proto


def replace_by_text(work: Surgery, text: str, names: Sequence[str]) -> str:
    model = work.model
    directory = Directory(model)
    nodes = [directory.node(name) for name in names] or _nodes_defined_in(
        text, directory, work.facts
    )
    nodes = _in_order(nodes)
    graph = nodes[0].graph
    edited = _parse(text, graph.opsets, work.facts)
    original = _parse(_statements(nodes, model), graph.opsets, work.facts).graph.node
    unchanged = {statement.SerializeToString() for statement in original}
    statements = list(edited.graph.node)
    changed = [each for each in statements if each.SerializeToString() not in unchanged]
    kept_names = {name for each in statements if each not in changed for name in each.output}
    kept = [node for node in nodes if node.results and node.output.name in kept_names]
    dropped = [node for node in nodes if node not in kept]
    if not changed and not dropped:
        raise FoldlightError("The text changes nothing.")
    del edited.graph.node[:]
    edited.graph.node.extend(changed)

    scope = _Scope(graph, dropped)
    defined = read_snippet(edited, scope.find)
    for name in defined.keys() & kept_names:
        raise FoldlightError(f"The text defines {quote(name)} twice.")
    edits = scope.edits_for(defined, kept)
    work.apply([*edits, *map(Remove, dropped)], nodes[-1])
    for name, value in defined.items():
        if not value.alive and not value.tensor and not (value.producer and value.producer.alive):
            raise FoldlightError(f"Nothing reads {quote(name)}, which the text defines.")
    if not work.added and not work.removed:
        return f"Changed {listing(map(quote, defined))} in the text."
    old = listing(map(str, dropped), 3) or "no node"
    return f"Edited as text: {plural(len(work.added), 'new node')} in place of {old}."


def _nodes_defined_in(text: str, directory: Directory, facts: Analysis) -> list[Node]:
    statements = _parse(text, facts.model.graph.opsets, facts).graph.node
    names = [name for statement in statements for name in statement.output]
    values = [directory.values[name] for name in names if name in directory.values]
    nodes = [value.producer for value in values if value.producer]
    if not nodes:
        raise FoldlightError("The text defines no value that a node of the model computes.")
    return nodes


class _Scope:
    """The names that a text can use in one graph, once the `dropped` nodes are gone."""

    def __init__(self, graph: Graph, dropped: Sequence[Node]) -> None:
        self._graph = graph
        self._dropped = set(dropped)
        outermost_first = list(graph.scopes())[::-1]
        self._values = {value.name: value for each in outermost_first for value in each.values()}
        bodies = [inner for node in dropped for body in node.bodies for inner in body.graphs()]
        self._inner_weights = {value.name: value for body in bodies for value in body.constants}

    def find(self, name: str) -> Value:
        if name in self._inner_weights:
            return Value(name, self._inner_weights[name].tensor)
        value = self._values.get(name)
        if value is None:
            raise FoldlightError(f"There is no value {quote(name)}.{suggest(name, self._values)}")
        if value.producer in self._dropped:
            raise FoldlightError(f"The text reads {value}, but no longer defines it.")
        return value

    def edits_for(self, defined: dict[str, Value], kept: Sequence[Node]) -> list[Edit]:
        """Put each value that the text defines in the place of the one of that name."""
        edits: list[Edit] = []
        for name, new in defined.items():
            old = self._values.get(name)
            if old is None:
                continue
            if old.producer in self._dropped:
                edits.append(Replace(old, new))
            elif old.tensor:
                edits += self._for_constant(old, new, kept)
            else:
                owner = f"a result of {old.producer}" if old.producer else "an input"
                raise FoldlightError(f"{old} is {owner}, so the text needs another name for it.")
        for node in self._dropped:
            for value in node.results:
                readers = [user for user in value.users() if self._outlasts(user)]
                if readers and value.name not in defined:
                    raise FoldlightError(f"The text must define {value}, for {readers[0]}.")
        return edits

    def _outlasts(self, reader: Node) -> bool:
        return reader.ancestor_in(self._graph) not in self._dropped

    def _for_constant(self, old: Value, new: Value, kept: Sequence[Node]) -> list[Edit]:
        """Nodes outside the text keep the constant as it was."""
        readers = [user for user in old.users() if self._outlasts(user)]
        inside = [user for user in readers if user.ancestor_in(self._graph) in kept]
        if readers == inside and new.tensor:
            return [Replace(old, new)]
        return [Reconnect(user, slot, new) for user in inside for slot in user.slots_of(old)]
