"""Models on disk for the onnxruntime process, with nodes named by id and values tapped."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import onnx
from onnx import helper

from foldlight_passes.formats.save import Serialize
from foldlight_passes.formats.serialize import Serializer, Store
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.ort.call_copies import copy_functions_for_calls
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.support.errors import FoldlightError

# onnxruntime reports by node name, and a file's names may be missing or repeated.
NODE_TAG = re.compile(r"(?:_inlfunc_\S*)?foldlight_node_(\d+)\w*")
_TAPPABLE = ("If", "Loop", "Scan")


def tag_of(node: Node) -> str:
    return f"foldlight_node_{node.id}"


def node_id(name: str) -> int:
    """Give the id of the node that onnxruntime calls by this name, or 0 if it made that node."""
    tag = NODE_TAG.search(name)
    return int(tag[1]) if tag else 0


def is_tag(name: str) -> bool:
    return name == f"foldlight_node_{node_id(name)}"


def untagged(name: str, label: Callable[[int], str]) -> str:
    """Put the nodes' own labels back into a name that onnxruntime made from their tags."""
    return re.sub(r"foldlight_node_(\d+)", lambda tag: label(int(tag[1])), name)


class Tap(NamedTuple):
    """A value to bring out as an output, as it is seen from `scope`."""

    value: Value
    scope: Graph
    only_peak: bool = False  # its largest magnitude, in place of all its elements

    @classmethod
    def of(cls, value: Value) -> Tap:
        return cls(value, value.graph)

    @property
    def name(self) -> str:
        return f"foldlight_tap_{self.value.id}_in_{self.scope.id}"

    @property
    def is_possible(self) -> bool:
        owners = (graph.owner for graph in self.scope.scopes() if graph.owner)
        return not self.scope.function and all(owner.kind in _TAPPABLE for owner in owners)

    @property
    def is_stacked(self) -> bool:
        """Whether it comes out with a first axis that counts iterations."""
        owners = (graph.owner for graph in self.scope.scopes())
        return any(owner and owner.kind != "If" for owner in owners)


class Override(NamedTuple):
    """A result in the main graph whose users read a new input instead. A tap gets the result."""

    value: Value
    dtype: int

    @property
    def name(self) -> str:
        return f"foldlight_override_{self.value.id}"


def for_running(
    analysis: Analysis,
    taps: Sequence[Tap] = (),
    overrides: Sequence[Override] = (),
    tell_calls_apart: bool = False,
) -> Serialize:
    """Give the way to write the model as it is now, with these added outputs and inputs."""
    model = analysis.model

    def serialize(store: Store) -> onnx.ModelProto:
        correction = analysis.corrected_shape if model.rewritten else None
        serializer = Serializer(model, store, correction, node_name=tag_of)
        proto = serializer.model()
        by_name = {serializer.name(override.value): override for override in overrides}
        own_names = _override(proto.graph, by_name)
        for tap in taps:
            name = own_names.get(tap.value) or serializer.name(tap.value)
            _tap(proto.graph, tap, name, analysis[tap.value].dtype)
        if tell_calls_apart:
            calls = {tag_of(node): node.id for node in model.nodes() if model.callee(node)}
            copy_functions_for_calls(proto, calls)
        return proto

    return serialize


def _override(main: onnx.GraphProto, overrides: Mapping[str, Override]) -> dict[Value, str]:
    """Hand each name over to a new input. Gives the names that the results have instead."""
    own_names = {override.value: f"{override.name}_own" for override in overrides.values()}
    for node in main.node:
        for index, name in enumerate(node.output):
            if name in overrides:
                node.output[index] = own_names[overrides[name].value]
    for name, override in overrides.items():
        main.input.append(helper.make_tensor_value_info(override.name, override.dtype, None))
        main.node.insert(0, helper.make_node("Identity", [override.name], [name]))
    return own_names


def _tap(main: onnx.GraphProto, tap: Tap, name: str, dtype: int) -> None:
    """Make a value an output of the model, by making it one of each graph around it.

    It leaves a loop stacked by iteration. It leaves an If empty if its branch does not run.
    """
    levels = _levels_around(main, tap, dtype)
    if tap.only_peak:
        nodes = (levels[-1][1] if levels else main).node
        nodes.append(helper.make_node("Abs", [name], [f"{tap.name}abs"]))
        name = f"{tap.name}peak"
        nodes.append(helper.make_node("ReduceMax", [f"{tap.name}abs"], [name], keepdims=0))
    for depth in range(len(levels), 0, -1):
        owner, body = levels[depth - 1]
        inner_name = tap.name + "_" * (2 * depth)  # a name may not be used in two scopes
        _add_output(body, helper.make_node("Identity", [name], [inner_name]))
        name = inner_name[:-1]
        owner.output.append(name)
        for attribute in owner.attribute:
            if attribute.name in ("scan_output_axes", "scan_output_directions"):
                attribute.ints.append(0)
            elif attribute.HasField("g") and attribute.g is not body:
                empty = helper.make_tensor("empty", dtype, [0], [])
                _add_output(
                    attribute.g, helper.make_node("Constant", [], [inner_name], value=empty)
                )
    _add_output(main, helper.make_node("Identity", [name], [tap.name]))


def _levels_around(
    main: onnx.GraphProto, tap: Tap, dtype: int
) -> list[tuple[onnx.NodeProto, onnx.GraphProto]]:
    """List the bodies that the tap lies in, outermost first, each after the node that owns it."""
    if tap.scope.function:
        raise FoldlightError(f"{tap.value} is inside a function. Inline the call to see its value.")
    levels = []
    outer = main
    for graph in reversed(list(tap.scope.scopes())[:-1]):
        if graph.owner is None or graph.owner.kind not in _TAPPABLE or not dtype:
            raise FoldlightError(f"{tap.value} cannot be brought out of {graph.owner}.")
        owner = next(node for node in outer.node if node.name == tag_of(graph.owner))
        outer = next(attribute.g for attribute in owner.attribute if attribute.name == graph.slot)
        levels.append((owner, outer))
    return levels


def _add_output(graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
    graph.node.append(node)
    graph.output.add(name=node.output[0])
