"""Lets a check see through the hand edits that rename, add or drop inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from foldlight_passes.data.steps import Effect
from foldlight_passes.model.graph import Value
from foldlight_passes.ort.exports import Tap
from foldlight_passes.ort.packed import Feeds, Outputs
from foldlight_passes.rewrite.record import Record, heirs_after
from foldlight_passes.runs.dependence import random_values
from foldlight_passes.runs.inputs.given import Given
from foldlight_passes.steps.stepper import Stepper


class Wiring(NamedTuple):
    """How the model at one position is fed and read under the names of the start."""

    inputs: Mapping[str, str]  # from a name at the start to that at the position
    outputs: Mapping[str, str]
    taps: Sequence[Tap]  # for the outputs that are added later

    def feeds(self, feeds: Feeds) -> Feeds:
        return {self.inputs.get(name, name): data for name, data in feeds.items()}

    def results(self, outputs: Outputs) -> Outputs:
        return {name: outputs[own] for name, own in self.outputs.items()}

    def with_taps(self, taps: Sequence[Tap]) -> Wiring:
        """Also bring out these values, under the names of their taps."""
        outputs = {**self.outputs, **{tap.name: tap.name for tap in taps}}
        return Wiring(self.inputs, outputs, [*self.taps, *taps])


class Correspondence:
    """The inputs and outputs of the positions from `start` to `end`, which all mean the same.

    A check keeps to the names of the start. An output that was added is compared with the value
    that it came from, which is tapped in the positions before.
    """

    def __init__(self, stepper: Stepper, start: int, end: int) -> None:
        self._stepper = stepper
        self._start = start
        self._records = stepper.history.records[start:end]
        self._added: dict[str, Value] = {}  # as they are at the start
        self._wirings: dict[int, Wiring] = {}
        with stepper.visiting(start):
            graph = stepper.model.graph
            self._inputs = [value.name for value in graph.inputs]
            self._outputs = [value.name for value in graph.outputs]
            self._find_added_outputs()
        self.final = self.at(end)
        kept = self._output_names(len(self._records))
        self._added = {name: value for name, value in self._added.items() if name in kept}
        with stepper.visiting(end):
            names = [value.name for value in stepper.model.graph.outputs]
        self.uncompared = [name for name in names if name not in self.final.outputs.values()]

    @classmethod
    def between(cls, stepper: Stepper, start: int, end: int) -> Correspondence | None:
        """Gives None if no step in between has touched the interface."""
        if stepper.history.last_with(end, Effect.INTERFACE) <= start:
            return None
        return cls(stepper, start, end)

    def _find_added_outputs(self) -> None:
        facts = self._stepper.facts
        random = random_values(facts)
        existing = set(facts.model.graph.values())
        for count, record in enumerate(self._records):
            added = record.interface.added if record.interface else {}
            for name, value in added.items():
                ancestor = _ancestor(value, self._records[:count], existing)
                if ancestor is None or ancestor in random or name in self._outputs:
                    continue
                with self._stepper.visiting(self._start + count + 1):
                    dtype = self._stepper.facts[value].dtype
                if dtype == facts[ancestor].dtype:
                    self._added[name] = ancestor

    def _output_names(self, count: int) -> dict[str, str]:
        """Follow the outputs through the first few steps."""
        names = {name: name for name in self._outputs}
        for change in (record.interface for record in self._records[:count]):
            if change:
                names = {key: change.renamed.get(name, name) for key, name in names.items()}
                names = {key: name for key, name in names.items() if name not in change.dropped}
                names |= {name: name for name in change.added if name in self._added}
        return names

    def at(self, position: int) -> Wiring:
        if position not in self._wirings:
            self._wirings[position] = self._wiring(position)
        return self._wirings[position]

    def _wiring(self, position: int) -> Wiring:
        count = position - self._start
        records = self._records[:count]
        inputs = {name: name for name in self._inputs}
        for change in filter(None, (record.interface for record in records)):
            inputs = {key: change.renamed.get(name, name) for key, name in inputs.items()}
        outputs = self._output_names(count)
        later = {
            name
            for each in self._records[count:]
            if each.interface
            for name in each.interface.added
        }
        heirs = heirs_after(records)
        taps = []
        with self._stepper.visiting(position):
            for name, value in self._added.items():
                heir = heirs.get(value, value)
                if name in later and name not in outputs and heir.alive:
                    taps.append(Tap.of(heir))
                    outputs[name] = taps[-1].name
        return Wiring(inputs, outputs, taps)

    def final_name(self, output: str) -> str:
        return self.final.outputs.get(output, output)

    def as_at_start(self, given: Given) -> Given:
        """The user gives inputs by the names that they have at the end."""
        inputs = {name: first for first, name in self.final.inputs.items()}

        def dimension(name: str) -> str:
            input_, colon, axis = name.rpartition(":")
            if colon and input_ in inputs:
                return f"{inputs[input_]}:{axis}"
            for change in filter(None, (record.interface for record in reversed(self._records))):
                name = {new: old for old, new in change.symbols.items()}.get(name, name)
            return name

        return given._replace(
            tensors={inputs.get(name, name): data for name, data in given.tensors.items()},
            sizes={dimension(name): length for name, length in given.sizes.items()},
            declared={inputs.get(name, name): shape for name, shape in given.declared.items()},
            overridable=frozenset(inputs.get(name, name) for name in given.overridable),
        )


def _ancestor(value: Value, records: Sequence[Record], existing: set[Value]) -> Value | None:
    """Find the value among the `existing` ones that these steps have replaced by this one."""
    for record in reversed(records):
        if value not in existing:
            value = next((old for old, new in record.replaced if new is value), value)
    return value if value in existing else None
