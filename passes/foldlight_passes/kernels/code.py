"""The two Python functions of a group: a loop nest for each node, and a single fused nest.

Both get all their tensors as arguments, as a runtime would plan its memory before a run.
"""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import NamedTuple

from foldlight_passes.cost.traffic import VIEWS
from foldlight_passes.data.kernels import CodeLine, Form
from foldlight_passes.kernels.nests import INDENT, Nest
from foldlight_passes.kernels.plan import Buffer, Plan, Step
from foldlight_passes.support.wording import format_bytes

_WIDTH = 56


class Function(NamedTuple):
    """A generated function. It takes its `inputs`, then its `outputs`, and returns the results."""

    form: Form
    inputs: list[Buffer]
    outputs: list[Buffer]  # the memory that it writes
    repeated: list[Step]  # they are computed more often than their results have elements


def separate(plan: Plan) -> Function:
    """Write the group as a runtime runs it: each node fills a tensor, and the next reads it."""
    body: list[CodeLine] = []
    reads: dict[Buffer, None] = {}
    outputs: list[Buffer] = []
    moved = 0
    for step in plan.steps:
        if step.op in VIEWS:
            body += _view(plan, step)
            reads[step.operands[0]] = None
            continue
        read_by_step: Counter[Buffer] = Counter()
        for result in step.results:
            nest = Nest(plan, step, result, inlined={})
            heading = f"# {step.op} writes {result.name}, {format_bytes(result.nbytes)}"
            body += [CodeLine(heading, step.id), *nest.lines(loop_owner=step.id)]
            read_by_step += nest.read
        reads |= dict.fromkeys(read_by_step)
        outputs += step.results
        moved += _bytes_read(read_by_step)
    made = {result for step in plan.steps for result in step.results}
    inputs = [buffer for buffer in reads if buffer not in made]
    lines = _function("separate", plan, [*inputs, *outputs], body)
    moved += sum(buffer.nbytes for buffer in outputs)
    return Function(Form(lines, len(outputs), moved), inputs, outputs, repeated=[])


def fused(plan: Plan) -> Function:
    """Write the group as one kernel, which keeps the values between its nodes in variables."""
    makers = {result: step for step in plan.steps for result in step.results}
    outputs = list(dict.fromkeys(plan.results))
    body: list[CodeLine] = []
    reads: Counter[Buffer] = Counter()
    evaluations: Counter[Buffer] = Counter()
    for result in outputs:  # only a closing Split has several
        nest = Nest(plan, makers[result], result, inlined=_without(makers, outputs))
        body += nest.lines()
        reads += nest.read
        evaluations += nest.evaluations
    inputs = [buffer for buffer in reads if buffer not in outputs]
    moved = _bytes_read(reads) + sum(buffer.nbytes for buffer in outputs)
    repeated = [makers[buffer] for buffer in evaluations if evaluations[buffer] > buffer.size]
    lines = _function("fused", plan, [*inputs, *outputs], body)
    return Function(Form(lines, len(outputs), moved), inputs, outputs, repeated)


def _without(makers: dict[Buffer, Step], results: list[Buffer]) -> dict[Buffer, Step]:
    return {buffer: step for buffer, step in makers.items() if buffer not in results}


def _bytes_read(elements: Counter[Buffer]) -> int:
    """An element that is read again counts once."""
    return sum(buffer.bytes_of(min(count, buffer.size)) for buffer, count in elements.items())


def _view(plan: Plan, step: Step) -> list[CodeLine]:
    result = step.results[0]
    lengths = [str(length) for length in result.stored_shape]
    if plan.has_copies and not result.is_constant:
        lengths.insert(0, "copies")
    statement = f"{result.name} = {step.operands[0].name}.reshape({', '.join(lengths)})"
    return [CodeLine(f"# {step.op} moves nothing", step.id), CodeLine(statement, step.id)]


def _function(
    name: str, plan: Plan, parameters: list[Buffer], body: list[CodeLine]
) -> tuple[CodeLine, ...]:
    names = [buffer.name for buffer in parameters]
    if plan.has_copies:
        names.append("copies")
    header = textwrap.wrap(f"def {name}({', '.join(names)}):", _WIDTH, subsequent_indent=3 * INDENT)
    if anchor := plan.anchor:
        remark = f"# {anchor.results[0].name} comes from the library's {anchor.op}"
        body = [CodeLine(remark, anchor.id), *body]
    body = [*body, CodeLine(f"return {', '.join(result.name for result in plan.results)}")]
    indented = (line._replace(text=INDENT + line.text) for line in body)
    return (*map(CodeLine, header), *indented)
