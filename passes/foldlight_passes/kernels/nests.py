"""Writes one loop nest, which fills one tensor.

It asks for one element of that tensor, and works backwards. An operand that is in memory is read.
Any other is computed on the spot, from its own operands: that is all there is to fusion. Each line
goes into the outermost loop in which its indices have their values.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from foldlight_passes.data.kernels import CodeLine
from foldlight_passes.kernels import movement, reductions
from foldlight_passes.kernels.formulas import formula, literal
from foldlight_passes.kernels.identifiers import LOOP_VARIABLES, Identifiers
from foldlight_passes.kernels.indices import Index, Position, broadcast
from foldlight_passes.kernels.movement import Source
from foldlight_passes.kernels.plan import Buffer, Obstacle, Plan, Step
from foldlight_passes.rules.fuse_groups.kinds import Kind, kind_of

INDENT = "  "  # narrow, since two listings share the width of the graph
_MOST_LINES = 600


class Nest:
    """The lines that compute a result of a step. The steps in `inlined` have no memory."""

    def __init__(
        self, plan: Plan, step: Step, result: Buffer, inlined: Mapping[Buffer, Step]
    ) -> None:
        self.read: Counter[Buffer] = Counter()  # how many elements it reads from memory
        self.evaluations: Counter[Buffer] = Counter()  # of each inlined tensor's elements
        self._plan = plan
        self._inlined = inlined
        self._names = Identifiers(plan.names - {buffer.name for buffer in inlined})
        self._known: dict[tuple[Buffer, Position], str] = {}  # the variables that hold elements
        self._headers: list[str] = []  # of the loops, outermost first
        self._lengths: list[int] = []
        # By the number of loops around them: the lines before the next loop, and those after it.
        self._before: list[list[CodeLine]] = [[]]
        self._after: dict[int, CodeLine] = {}
        self._branch_depth: int | None = None  # no line may leave a branch for an outer loop
        self._branch_indent = ""
        if self._has_copies(result):
            self._open_loop("copy", "copies", 1)
        self._least_depth = len(self._headers)
        if kind_of(step.node) is Kind.REDUCTION:
            self._reduce(step)
        else:
            position = tuple(map(self._loop_over, result.shape))
            self._assign(self._in_memory(result, position), step, result, position)

    def lines(self, loop_owner: int = 0) -> list[CodeLine]:
        """Give its lines. Those of the loops themselves belong to the node `loop_owner`."""
        lines = []
        for depth, level in enumerate(self._before):
            lines += [_indented(line, depth) for line in level]
            if depth < len(self._headers):
                lines.append(_indented(CodeLine(self._headers[depth], loop_owner), depth))
        return lines + [_indented(line, depth) for depth, line in self._after.items()]

    # Loops and lines

    def _open_loop(self, variable: str, bound: str, length: int) -> None:
        self._headers.append(f"for {variable} in range({bound}):")
        self._lengths.append(length)
        self._before.append([])

    def _loop_over(self, length: int) -> Index:
        """An axis of length 1 needs no loop."""
        if length == 1:
            return Index()
        variable = LOOP_VARIABLES[len(self._headers) - self._least_depth]
        self._open_loop(variable, str(length), length)
        return Index.of(variable, length, depth=len(self._headers))

    def _depth_of(self, position: Position) -> int:
        if self._branch_depth is not None:
            return self._branch_depth
        return max([self._least_depth, *(index.depth for index in position)])

    def _places(self, position: Position) -> int:
        """Count the elements that a position may stand for, while the loops run."""
        reached = math.prod(index.count for index in position)
        return min(reached, math.prod(self._lengths))

    def _add(self, text: str, step: Step, depth: int) -> None:
        self._before[depth].append(CodeLine(self._branch_indent + text, step.id))
        if sum(map(len, self._before)) > _MOST_LINES:
            raise Obstacle(f"{step.op} would take the loop past {_MOST_LINES} lines.")

    @contextmanager
    def _branch(self, header: str, step: Step, depth: int) -> Iterator[None]:
        """What is computed in a branch is not known after it."""
        self._add(header, step, depth)
        outer_depth = self._branch_depth
        known = dict(self._known)
        self._branch_depth = depth
        self._branch_indent += INDENT
        yield
        self._branch_indent = self._branch_indent.removesuffix(INDENT)
        self._branch_depth = outer_depth
        self._known = known

    # Elements

    def _has_copies(self, buffer: Buffer) -> bool:
        return self._plan.has_copies and not buffer.is_constant

    def _in_memory(self, buffer: Buffer, position: Position) -> str:
        indices = [str(index) for index in position] or ["0"]
        if self._has_copies(buffer):
            indices.insert(0, "copy")
        return f"{buffer.name}[{', '.join(indices)}]"

    def _element(self, buffer: Buffer, position: Position) -> str:
        """Give an expression for one element, after adding the lines that it needs."""
        if buffer.number is not None:
            return literal(buffer.number, buffer.dtype)
        if buffer not in self._inlined:
            self.read[buffer] += self._places(position)
            return self._in_memory(buffer, position)
        if (buffer, position) not in self._known:
            variable = self._names.fresh(buffer.name)
            self._assign(variable, self._inlined[buffer], buffer, position)
            self._known[buffer, position] = variable
            if self._branch_depth is None:  # how often a branch is taken is not counted
                self.evaluations[buffer] += math.prod(self._lengths[: self._depth_of(position)])
        return self._known[buffer, position]

    def _assign(self, target: str, step: Step, result: Buffer, position: Position) -> None:
        depth = self._depth_of(position)
        if kind_of(step.node) is not Kind.INJECTIVE:
            self._add(f"{target} = {formula(step, self._operands(step, position))}", step, depth)
            return
        sources = movement.sources(step, result, position, partial(self._look_up, step))
        if len(sources) == 1:
            self._copy(target, sources[0], step, depth)
            return
        for number, source in enumerate(sources):
            header = f"{'elif' if number else 'if'} {source.condition}:"
            with self._branch("else:" if source is sources[-1] else header, step, depth):
                self._copy(target, source, step, depth)

    def _operands(self, step: Step, position: Position) -> list[str]:
        inputs = step.inputs[:1] if step.op == "Expand" else step.inputs
        operands = []
        for slot, buffer in enumerate(inputs):
            outer = position
            if step.op == "BatchNormalization" and slot > 0:  # these go by the channel alone
                outer = position[1:2]
            operands.append(self._element(buffer, _aligned(outer, buffer)) if buffer else "")
        return operands

    def _copy(self, target: str, source: Source, step: Step, depth: int) -> None:
        data = source.data
        element = data if isinstance(data, str) else self._element(data, source.position)
        self._add(f"{target} = {element}", step, depth)

    def _look_up(self, step: Step, indices: Buffer, position: Position, length: int) -> Index:
        """The remainder counts a negative index from the end, and keeps any other in bounds."""
        if indices.number is not None:
            return Index(offset=int(indices.number) % length)
        element = self._element(indices, position)
        variable = self._names.fresh("at")
        depth = self._depth_of(position)
        self._add(f"{variable} = {element} % {length}", step, depth)
        return Index.of(variable, length, depth)

    def _reduce(self, step: Step) -> None:
        """The loops over the axes that stay come first, and the reduced ones lie inside them."""
        reduction = reductions.reduction_of(step)
        data = step.operands[0]
        axes = reductions.reduced_axes(step)
        all_axes = range(len(data.shape))
        kept = {axis: self._loop_over(data.shape[axis]) for axis in all_axes if axis not in axes}
        depth = len(self._headers)
        reduced = {axis: self._loop_over(data.shape[axis]) for axis in axes}
        words = reductions.starting_numbers(data) | {
            "total": self._names.fresh("total"),
            "place": self._names.fresh("place"),
            "count": str(math.prod(data.shape[axis] for axis in axes)),
            "index": str(reduced[axes[0]]) if axes else "0",
            "or_equal": "=" if step.node.attr("select_last_index") else "",
        }
        self._add(reduction.start.format(**words), step, depth)
        element = self._element(data, tuple((kept | reduced)[axis] for axis in all_axes))
        self._add(reduction.update.format(x=element, **words), step, len(self._headers))
        position = tuple(kept.values())
        if step.node.attr("keepdims"):
            position = tuple(kept.get(axis, Index()) for axis in all_axes)
        target = self._in_memory(step.results[0], position)
        self._after[depth] = CodeLine(f"{target} = {reduction.end.format(**words)}", step.id)


def _aligned(position: Position, operand: Buffer) -> Position:
    """A bound of Clip may have more axes than the result, all of length 1."""
    if operand.size == 1:
        return (Index(),) * len(operand.shape)
    return broadcast(position, operand.shape)


def _indented(line: CodeLine, depth: int) -> CodeLine:
    return line._replace(text=INDENT * depth + line.text)
