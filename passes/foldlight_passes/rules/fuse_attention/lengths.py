"""Builds nodes whose arguments hold lengths that are known only as symbols."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from itertools import groupby

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.build import ints, op
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle
from foldlight_passes.rules.helpers.reshaping import reshaped
from foldlight_passes.rules.helpers.reusing import reused
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape, all_ints
from foldlight_passes.shapes.nonempty import NonEmpty

_ALLOWZERO_SINCE = 14  # the opset


class Lengths:
    """The shapes around one node, and where each length can be read at run time.

    One attempt of a rule owns it. Lengths are read from the model's inputs if possible, so that
    all layers share those nodes.
    """

    def __init__(self, site: Node, facts: Facts) -> None:
        self.site = site
        self.facts = facts
        self.nonempty = NonEmpty()
        self._sources = list(facts.model.graph.inputs)

    def shape(self, value: Value) -> Shape | None:
        return self.nonempty.shape(self.facts.predict(value))

    def afresh(self) -> Lengths:
        """Give a copy for one way to build, so that its sources do not outlast it."""
        other = copy(self)
        other._sources = list(self._sources)
        return other

    def also_read(self, *tensors: Value) -> None:
        """Allow these tensors as sources. They must stay in the model."""
        self._sources += tensors

    def reshape(self, value: Value, source: Shape | None, result: Shape) -> Value:
        """Give the value in another shape, with a constant target if one can say it."""
        opset = self.site.opset
        if direct := reshaped(value, source, result, opset):
            return direct
        allowzero = 1 if opset >= _ALLOWZERO_SINCE else None
        return op.Reshape(value, self.vector(result), allowzero=allowzero)

    def vector(self, lengths: Sequence[Dim]) -> Value:
        """Build an int64 vector that holds these lengths."""
        parts = []
        for _, group in groupby(lengths, lambda length: isinstance(length, int)):
            run = tuple(group)
            if all_ints(run):
                parts.append(ints(run))
            else:
                parts += [self._read(length) for length in run]
        whole = parts[0] if len(parts) == 1 else op.Concat(*parts, axis=0)
        return reused(whole, self.site)

    def _read(self, length: Dim) -> Value:
        """Read a length, a multiple of one, or the sum of two, as a cache's total length is."""
        places: dict[Dim, tuple[Value, int]] = {}
        for tensor in self._sources:
            for axis, known in enumerate(self.shape(tensor) or ()):
                if not isinstance(known, int):
                    places.setdefault(known, (tensor, axis))
        if length in places:
            tensor, axis = places[length]
            return op.Gather(op.Shape(tensor), ints([axis]), axis=0)
        for known in places:
            rest = length - known
            if isinstance(rest, int) or rest in places:
                return op.Add(self._read(known), self.vector([rest]))
            times = dims.exact_quotient(length, known)
            if times is not None and (isinstance(times, int) or times in places):
                return op.Mul(self._read(known), self.vector([times]))
        reason = f"it needs the length {length}, which none of its inputs has"
        raise Obstacle(Cause.SYMBOLIC_DIM, reason)
