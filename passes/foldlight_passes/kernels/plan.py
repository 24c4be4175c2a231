"""A fused group with a number for every length, which is what code is written from."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldlight_passes.kernels.identifiers import LOOP_VARIABLES, Identifiers
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.present.members import Members
from foldlight_passes.rules.fuse_groups.kinds import Kind, kind_of
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.errors import FoldlightError

FLOATS = ("float32", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16")
_TYPES = (*FLOATS, *INTEGERS, "bool")


class Obstacle(FoldlightError):
    """Why no code can be written for a group. It names the operator."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """A tensor of the group."""

    value: Value  # in the group's function
    name: str  # a safe identifier
    dtype: str
    shape: tuple[int, ...]
    is_constant: bool
    number: float | None = None  # of a constant with one element, which the code spells out
    ints: tuple[int, ...] | None = None  # the elements of a list such as axes, if they are known

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.bytes_of(self.size)

    def bytes_of(self, elements: int) -> int:
        return elements * np.dtype(self.dtype).itemsize

    @property
    def stored_shape(self) -> tuple[int, ...]:
        """The code holds a scalar in an array of one element."""
        return self.shape or (1,)


class Step(NamedTuple):
    """A node of the group."""

    node: Node  # in the group's function
    id: int  # in a view of this group
    inputs: tuple[Buffer | None, ...]
    results: tuple[Buffer, ...]

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def operands(self) -> list[Buffer]:
        return [buffer for buffer in self.inputs if buffer]

    def input(self, slot: int) -> Buffer | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def ints(self, name: str, slot: int) -> tuple[int, ...] | None:
        """Give a list that is an attribute in older opsets, and an input in later ones."""
        if name in self.node.attributes:
            return tuple(self.node.attr(name))
        buffer = self.input(slot)
        if buffer is None:
            return None
        if buffer.ints is None:
            raise Obstacle(f"The {name} of {self.op} depend on the data.")
        return buffer.ints


class Plan(NamedTuple):
    """The nodes of one group, in order. The anchor is apart, since it stays a library call."""

    anchor: Step | None
    steps: tuple[Step, ...]
    results: tuple[Buffer, ...]
    names: frozenset[str]
    # The code then runs on many copies of the tensors that are not constants, along a first axis.
    has_copies: bool = False

    @property
    def buffers(self) -> list[Buffer]:
        """All that the steps read or write."""
        found = (buffer for step in self.steps for buffer in (*step.operands, *step.results))
        return list(dict.fromkeys(found))


def make_plan(members: Members, facts: Mapping[Value, Fact]) -> Plan:
    """Describe a group whose values have these facts. Raises Obstacle."""
    names = Identifiers()
    buffers: dict[Value, Buffer] = {}
    steps = []
    for node in members.originals:
        if kind_of(node) is Kind.OPAQUE:
            raise Obstacle(f"Foldlight has no loop for {node.op}.")
        for value in node.operands:
            if value not in buffers:
                buffers[value] = _argument(value, node, members, facts[value], names)
        is_constant = all(buffers[value].is_constant for value in node.operands)
        for value in node.results:
            fact = facts[value]
            dtype, shape = _type_of(fact, node)
            fallback = "y" if value in members.body.outputs else f"{node.op.lower()}_out"
            name = names.for_value(members.names[value], fallback)
            buffers[value] = Buffer(value, name, dtype, shape, is_constant, ints=fact.ints)
        inputs = tuple(buffers[value] if value else None for value in node.inputs)
        results = tuple(buffers[value] for value in node.results)
        steps.append(Step(node, members.id_of(node), inputs, results))
    anchor = _anchor_of(steps)
    return Plan(
        anchor=anchor,
        steps=tuple(step for step in steps if step is not anchor),
        results=tuple(buffers[value] for value in members.body.outputs),
        names=frozenset(names.taken),
    )


def _argument(
    value: Value, reader: Node, members: Members, fact: Fact, names: Identifiers
) -> Buffer:
    argument = members.arguments[value]
    tensor = argument.tensor
    dtype, shape = _type_of(fact, reader)
    number = tensor.array().item() if tensor and tensor.size == 1 else None
    name = names.for_value(argument.name, "w" if tensor else "x")
    return Buffer(value, name, dtype, shape, tensor is not None, number, fact.ints)


def _type_of(fact: Fact, node: Node) -> tuple[str, tuple[int, ...]]:
    shape = fact.static_shape
    if shape is None or not fact.dtype:
        raise Obstacle(f"A shape at {node.op} depends on the data, so its loops have no bounds.")
    dtype = dtype_name(fact.dtype)
    if dtype not in _TYPES:
        raise Obstacle(f"{node.op} works on {dtype}, and Foldlight has no loops for that type.")
    if len(shape) > len(LOOP_VARIABLES):
        raise Obstacle(f"{node.op} works on more than {len(LOOP_VARIABLES)} axes.")
    is_empty_list = shape == (0,) and dtype == "int64"  # such as the target shape of a scalar
    if 0 in shape and not is_empty_list:
        raise Obstacle(f"{node.op} works on an empty tensor at these sizes.")
    return dtype, shape


def _anchor_of(steps: list[Step]) -> Step | None:
    """A group that was edited by hand may have a form that fuse-groups never makes."""
    anchors = [step for step in steps if kind_of(step.node) is Kind.ANCHOR]
    for anchor in anchors:
        is_first = not any(value.producer for value in anchor.node.operands)
        if anchor is not anchors[0] or not is_first or anchor is steps[-1]:
            raise Obstacle(f"{anchor.op} is a library call, so it must come first in its group.")
    for step in steps[:-1]:
        if kind_of(step.node) is Kind.REDUCTION:
            raise Obstacle(f"{step.op} is a reduction, so it must come last in its group.")
    return anchors[0] if anchors else None
