"""How often the body of a Loop or a Scan runs, and the shapes that go into it and come out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.shapes.drafts import Draft, Result
from foldlight_passes.shapes.fact import Fact, Inputs

_FIRST_OPSET_WITHOUT_BATCHES = 9  # of Scan


def loop_count(loop: Node, numbers: Callable[[Value | None], tuple[int, ...] | None]) -> int | None:
    """Count a Loop's iterations. Give None if it has no limit, or may stop before that."""
    if loop.input(1):
        starts = numbers(loop.input(1))
        if starts == (0,):
            return 0
        if starts != (1,) or numbers(loop.bodies[0].exit.input(0)) != (1,):
            return None
    limit = numbers(loop.input(0))
    return max(limit[0], 0) if limit else None


def loop_results(carried: Sequence[Result], returned: Inputs, count: int | None) -> list[Result]:
    """Give what a Loop carries, and then the stacks of what else its iterations return."""
    return [*carried, *(_stacked(fact, count, axis=0) for fact in returned[1 + len(carried) :])]


def is_plain_scan(node: Node) -> bool:
    return node.kind == "Scan" and node.opset >= _FIRST_OPSET_WITHOUT_BATCHES


def _scanned_axes(scan: Node) -> dict[int, int]:
    """Give the axis along which each scanned input is cut, by the input's position."""
    count = scan.attr("num_scan_inputs")
    axes = scan.attr("scan_input_axes") or [0] * count
    return dict(enumerate(axes, start=len(scan.inputs) - count))


def scan_count(scan: Node, inputs: Inputs) -> int | None:
    for slot, axis in _scanned_axes(scan).items():
        shape = inputs[slot].shape
        if shape and isinstance(length := shape[axis], int):
            return length
    return None


def scan_inputs(scan: Node, inputs: Inputs) -> list[Result]:
    """Give what the body gets: the states, and one slice of each scanned input."""
    axes = _scanned_axes(scan)
    results: list[Result] = []
    for slot, fact in enumerate(inputs):
        shape = None if fact.shape is None else list(fact.shape)
        if shape and slot in axes:
            del shape[axes[slot]]
        results.append(Draft(fact.dtype, shape))
    return results


def scan_results(scan: Node, returned: Inputs, count: int | None) -> list[Result]:
    states = len(scan.inputs) - scan.attr("num_scan_inputs")
    axes = scan.attr("scan_output_axes") or [0] * (len(returned) - states)
    results: list[Result] = [Draft(fact.dtype, fact.shape) for fact in returned[:states]]
    for fact, axis in zip(returned[states:], axes, strict=True):
        results.append(_stacked(fact, count, axis))
    return results


def _stacked(fact: Fact, count: int | None, axis: int) -> Draft:
    if fact.shape is None:
        return Draft(fact.dtype)
    axis %= len(fact.shape) + 1
    return Draft(fact.dtype, [*fact.shape[:axis], count, *fact.shape[axis:]])
