"""The same group on smaller and larger tensors, which shows what the caches do."""

from __future__ import annotations

from dataclasses import replace

from foldlight_passes.kernels import code
from foldlight_passes.kernels.plan import Buffer, Plan, Step
from foldlight_passes.kernels.reductions import reduced_axes
from foldlight_passes.rules.fuse_groups.kinds import Kind, kind_of

_FEWEST_ELEMENTS = 4096  # with fewer, a call from Python takes longer than the loop
_LARGEST_TENSOR = 64 << 20
_MOST_MEMORY = 512 << 20
_GROWTH = 4


def scalable(plan: Plan) -> Plan:
    """Give a plan for copies of the tensors, which are first cut down if the operators allow it.

    A cut would change how often the fused loop repeats a node, so such a group stays whole.
    """
    if all(map(_works_on_a_part, plan.steps)) and not code.fused(plan).repeated:
        plan = _cut_down(plan)
    return plan._replace(has_copies=True)


def copied_bytes(plan: Plan) -> list[int]:
    """List the sizes of the tensors that there are copies of."""
    return [buffer.nbytes for buffer in plan.buffers if not buffer.is_constant]


def numbers_of_copies(plan: Plan) -> list[int]:
    sizes = copied_bytes(plan)
    if not sizes:
        return []
    most = min(_LARGEST_TENSOR // max(sizes), _MOST_MEMORY // sum(sizes))
    numbers = []
    copies = max(1, 4 * _FEWEST_ELEMENTS // max(sizes))
    while copies <= most:
        numbers.append(copies)
        copies *= _GROWTH
    return numbers


def _works_on_a_part(step: Step) -> bool:
    """Whether its operands can be cut along the same axes, counted from the last."""
    is_special = step.op in ("BatchNormalization", "Expand")
    return kind_of(step.node) is not Kind.INJECTIVE and not is_special


def _cut_down(plan: Plan) -> Plan:
    """The last axes keep their lengths for as long as there is room."""
    last = plan.steps[-1]
    is_reduction = kind_of(last.node) is Kind.REDUCTION
    whole = last.operands[0] if is_reduction else last.results[0]
    limits: list[int] = []
    room = _FEWEST_ELEMENTS
    for length in reversed(whole.shape):
        limits.append(min(length, room))
        room //= limits[-1]

    def cut(buffer: Buffer) -> Buffer:
        lengths = [*map(min, reversed(buffer.shape), limits)]
        return replace(buffer, shape=tuple(reversed(lengths)))

    buffers = {buffer: cut(buffer) for buffer in plan.buffers}
    if is_reduction:
        shape = _reduced_shape(last, buffers[whole].shape)
        buffers[last.results[0]] = replace(last.results[0], shape=shape)
    steps = [
        step._replace(
            inputs=tuple(buffers[buffer] if buffer else None for buffer in step.inputs),
            results=tuple(buffers[buffer] for buffer in step.results),
        )
        for step in plan.steps
    ]
    return plan._replace(steps=tuple(steps), results=tuple(buffers[each] for each in plan.results))


def _reduced_shape(step: Step, shape: tuple[int, ...]) -> tuple[int, ...]:
    axes = reduced_axes(step)
    if step.node.attr("keepdims"):
        return tuple(1 if axis in axes else length for axis, length in enumerate(shape))
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)
