"""Changes where a model starts and ends. Each function gives the summary of its step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.hand_edits.directory import Directory
from foldlight_passes.hand_edits.stored_types import declared_type
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import EXIT, Node, Value
from foldlight_passes.model.tensor import INT64
from foldlight_passes.rewrite.build import constant, ints, op
from foldlight_passes.rewrite.edits import (
    AddInput,
    AddOutput,
    DropInput,
    DropOutput,
    Edit,
    Remove,
    Replace,
)
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, plural, quote


def add_outputs(work: Surgery, names: Sequence[str]) -> str:
    values = _values_of_main_graph(work, names, "an output")
    work.apply([AddOutput(value, declared_type(value, work.facts)) for value in values])
    work.interface.added = {value.name: value for value in values}
    return f"The model now also returns {_typed(values, work)}."


def drop_outputs(work: Surgery, names: Sequence[str]) -> str:
    values = _values_of_main_graph(work, names, "an output")
    needed = _needed_inputs(work)
    work.apply([DropOutput(value) for value in values])
    work.interface.dropped = [value.name for value in values]
    return f"The model no longer returns {_named(values)}.{_tidy_up(work, needed)}"


def end_at(work: Surgery, names: Sequence[str]) -> str:
    graph = work.model.graph
    values = _values_of_main_graph(work, names, "an output")
    if values == graph.outputs:
        raise FoldlightError(f"The model ends at {_named(values)} already.")
    needed = _needed_inputs(work)
    types = [declared_type(value, work.facts) for value in values]
    edits: list[Edit] = [DropOutput(value) for value in dict.fromkeys(graph.outputs)]
    edits += map(AddOutput, values, types)
    work.apply(edits)
    _remove_dead_nodes(work)
    return f"The model now ends at {_typed(values, work)}.{_tidy_up(work, needed)}"


def start_at(work: Surgery, names: Sequence[str]) -> str:
    values = _values_of_main_graph(work, names, "an input")
    for value in values:
        if value.is_input:
            raise FoldlightError(f"{value} is an input already.")
        if value.is_output and work.model.is_interface(value):
            raise FoldlightError(f"{value} is an output, so the model cannot start there.")
    needed = _needed_inputs(work)
    inputs = {value: Value(value.name) for value in values}
    edits: list[Edit] = []
    for old, new in inputs.items():
        edits += [AddInput(new, declared_type(old, work.facts)), Replace(old, new)]
    edits += _sizes_from_new_inputs(work, inputs)
    work.apply(edits)
    _remove_dead_nodes(work)
    rest = _tidy_up(work, [*needed, *inputs.values()])
    started = [value for value in inputs.values() if value.alive]
    if not started:
        raise FoldlightError(f"No output depends on {_named(values)}.")
    if kept := [value for value in needed if value.alive]:
        rest += f" It still needs {_named(kept)}."
    return f"The model now starts at {_typed(started, work)}.{rest}"


def delete(work: Surgery, names: Sequence[str]) -> str:
    directory = Directory(work.model)
    chosen = [directory.node(name) for name in names]
    doomed, outputs = _dependents(chosen)
    if outputs and set(outputs) == set(work.model.graph.outputs):
        raise FoldlightError(
            f"Every output depends on {_named(chosen)}. Bypass it, or end the model before it."
        )
    needed = _needed_inputs(work)
    work.apply([*map(DropOutput, outputs), *map(Remove, doomed)])
    lost = f" The model no longer returns {_named(outputs)}." if outputs else ""
    return f"Deleted {_named(chosen)}.{lost}{_tidy_up(work, needed)}"


def _dependents(nodes: Sequence[Node]) -> tuple[list[Node], list[Value]]:
    """Find these nodes and all that need them, and the model's outputs among their results."""
    doomed = list(dict.fromkeys(nodes))
    seen = set(doomed)
    outputs = []
    for node in doomed:  # the list grows
        for value in node.results:
            for user in value.users():
                reader = user.ancestor_in(node.graph)
                if reader.kind != EXIT and reader not in seen:
                    seen.add(reader)
                    doomed.append(reader)
                elif reader.kind == EXIT and (node.graph.owner or node.graph.function):
                    holder = node.graph.owner or f"the function {quote(node.graph.name)}"
                    raise FoldlightError(f"{holder} would lack its result {value}.")
                elif reader.kind == EXIT and value not in outputs:
                    outputs.append(value)
    return doomed, outputs


def _values_of_main_graph(work: Surgery, names: Sequence[str], role: str) -> list[Value]:
    directory = Directory(work.model)
    values = list(dict.fromkeys(map(directory.value, names)))
    for value in values:
        if value.graph.function:
            raise FoldlightError(
                f"{value} is inside a function. Inline its call to make it {role}."
            )
        if value.graph.owner:
            raise FoldlightError(
                f"{value} exists only inside {value.graph.owner}, so it cannot be {role} of the "
                "model."
            )
    return values


def _sizes_from_new_inputs(work: Surgery, inputs: dict[Value, Value]) -> list[Edit]:
    """Exports read the batch once, from their input. Let them read it from the new ones."""
    places: dict[Dim, tuple[Value, int]] = {}
    for old, new in inputs.items():
        for axis, length in enumerate(work.facts[old].shape or ()):
            places.setdefault(length, (new, axis))

    def element(length: Dim) -> Value:
        if isinstance(length, int):
            return ints([length])
        source, axis = places[length]
        return op.Gather(op.Shape(source), ints([axis]))

    edits: list[Edit] = []
    upstream = _upstream_of(inputs)
    for node in work.model.graph.ordered():
        if node.kind not in ("Shape", "Gather") or node.output in inputs:
            continue
        shape = node if node.kind == "Shape" else node.operand().producer
        fact = work.facts[node.output]
        if not shape or shape.kind != "Shape" or shape.operand() not in upstream:
            continue
        if fact.elements and all(isinstance(each, int) or each in places for each in fact.elements):
            sizes = op.Concat(*map(element, fact.elements), axis=0)
            if fact.rank == 0:
                sizes = op.Gather(sizes, constant(0, INT64))
            if fact.rank in (0, 1):
                edits.append(Replace(node.output, sizes))
    return edits


def _upstream_of(values: Iterable[Value]) -> set[Value]:
    found: set[Value] = set()
    waiting = [value.producer for value in values if value.producer]
    while waiting:
        for value in waiting.pop().needs():
            if value not in found and value.producer:
                waiting.append(value.producer)
            found.add(value)
    return found - set(values)


def _needed_inputs(work: Surgery) -> list[Value]:
    return [value for value in work.model.graph.inputs if value.uses]


def _remove_dead_nodes(work: Surgery) -> None:
    """A node that was dead before could keep the part that is cut off alive."""
    nodes = work.model.graph.ordered()
    dead = [node for node in nodes if not any(value.uses for value in node.results)]
    work.apply([Remove(node) for node in dead if node.id not in work.model.options.protected])


def _tidy_up(work: Surgery, once_needed: Sequence[Value]) -> str:
    """Drop the inputs that are no longer read, and give sentences on all that went."""
    unread = [value for value in once_needed if not value.uses]
    work.apply([DropInput(value) for value in unread])
    gone = [plural(len(work.removed), "node")] if work.removed else []
    if required := [value for value in unread if not value.default]:
        gone.append(f"the {'input' if len(required) == 1 else 'inputs'} {_named(required)}")
    return f" Removed {', and '.join(gone)}." if gone else ""


def _named(items: Iterable[Node | Value]) -> str:
    return listing(map(str, items))


def _typed(values: Iterable[Value], work: Surgery) -> str:
    return listing(f"{value} ({work.facts[value]})" for value in values)
