"""Which values depend on others: on a random node, or on the results of a rewrite."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from foldlight_passes.model import schemas
from foldlight_passes.model.graph import EXIT, FunctionKey, Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.helpers.evaluability import dropout_is_off
from foldlight_passes.shapes import dims

Source = TypeVar("Source")


def random_values(facts: Facts) -> dict[Value, Node]:
    """Those on which no two runs need agree, each with a random node that it depends on."""
    nodes = [node for node in facts.model.nodes() if _is_random(node, facts)]
    return _spread([(value, node) for node in nodes for value in node.results], facts)


def outputs_behind(values: Iterable[Value], facts: Facts) -> set[str]:
    """The names of the model's outputs that depend on these values."""
    reached = _spread([(value, None) for value in values], facts)
    return {value.name for value in facts.model.graph.outputs if value in reached}


def _spread(waiting: list[tuple[Value, Source]], facts: Facts) -> dict[Value, Source]:
    """Hand each value's source on to all that is computed from it."""
    calls: dict[FunctionKey, list[Node]] = {}
    for node in facts.model.nodes():
        if facts.model.callee(node):
            calls.setdefault(node.function_key, []).append(node)
    found: dict[Value, Source] = {}
    while waiting:
        value, source = waiting.pop()
        if value not in found:
            found[value] = source
            for user in value.users():
                waiting += [(result, source) for result in _affected(user, value, calls, facts)]
    return found


def _is_random(node: Node, facts: Facts) -> bool:
    if node.kind == "Dropout":
        return not dropout_is_off(node, facts)
    return node.kind in schemas.RANDOM


def _affected(
    user: Node, value: Value, calls: dict[FunctionKey, list[Node]], facts: Facts
) -> Iterator[Value]:
    """The values that this use passes its dependence on to."""
    if user.kind == EXIT:
        yield from _returned_as(user, value, calls)
    elif function := facts.model.callee(user):
        pairs = zip(user.inputs, function.body.inputs, strict=False)
        yield from (formal for actual, formal in pairs if actual is value)
    elif user.kind not in ("Shape", "Size") or not _has_sure_shape(value, facts):
        yield from _everything_of(user)


def _returned_as(
    exit_: Node, value: Value, calls: dict[FunctionKey, list[Node]]
) -> Iterator[Value]:
    graph = exit_.graph
    if graph.owner and graph.owner.kind != "If":  # a loop carries it into the next iteration
        yield from _everything_of(graph.owner)
        return
    receivers = [graph.owner] if graph.owner else []
    if graph.function and not graph.owner:
        receivers = calls.get(graph.function, [])
    for node in receivers:
        pairs = zip(exit_.inputs, node.outputs, strict=False)
        yield from (result for returned, result in pairs if returned is value and result)


def _everything_of(node: Node) -> Iterator[Value]:
    yield from node.results
    for body in node.bodies:
        yield from body.inputs


def _has_sure_shape(value: Value, facts: Facts) -> bool:
    """Whether its lengths are numbers, or follow from the symbols of the model's inputs."""
    shape = facts[value].shape
    return shape is not None and all(map(dims.follows_inputs, shape))
