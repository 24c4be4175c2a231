"""One hand edit while it is being made."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from foldlight_passes.data.steps import Step
from foldlight_passes.model.graph import Node, Origin, Value
from foldlight_passes.rewrite import in_place, safeguards
from foldlight_passes.rewrite.edits import BrokenGraph, Edit, Replace
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.rewrite.record import InterfaceChange, Record
from foldlight_passes.rewrite.transaction import transaction
from foldlight_passes.shapes.analysis import Analysis


@contextmanager
def surgery(analysis: Analysis, name: str) -> Iterator[Surgery]:
    """Change a model by hand, all or nothing: an exception takes back whatever was done."""
    work = Surgery(analysis, name)
    try:
        work.journal.assign(work.model, "rewritten", True)
        yield work
    except BaseException:
        work.journal.undo()
        raise


class Surgery:
    """Several transactions that make one step. `surgery` opens it.

    Unlike a rewrite it may change what the model computes, and it may look at the facts between
    two of its transactions. Each of them must leave a graph: see `BrokenGraph`.
    """

    def __init__(self, analysis: Analysis, name: str) -> None:
        self.facts = analysis
        self.model = analysis.model
        self.journal = Journal(self.model)
        self.edited: list[Node] = []
        self.interface = InterfaceChange()
        self._name = name
        self._last_old_id = self.model.last_id
        self._added: list[Node] = []
        self._removed: list[Node] = []
        self._constants: list[Value] = []
        self._replaced: list[Replace] = []
        self._rewired: list[Node] = []

    def apply(self, edits: Sequence[Edit], source: Node | None = None) -> None:
        """Make edits together. New nodes come from `source`, and so join its module."""
        with transaction(self.model, Origin(self._name, (source,) if source else ())) as work:
            work.apply(edits)
            if refusal := safeguards.harm_to_names(work):
                raise BrokenGraph(refusal.message)
            work.update_problems(work.added)  # no safeguard has checked them
            for graph in dict.fromkeys(node.graph for node in work.rewired):
                in_place.note_new_meaning(work.journal, graph)
        self.journal.absorb(work.journal)
        self.edited += work.edited
        self._added += work.added
        self._removed += work.removed
        self._constants += work.constants
        self._replaced += work.replaced
        self._rewired += work.rewired

    @property
    def added(self) -> list[Node]:
        return [node for node in self._added if node.alive]

    @property
    def removed(self) -> list[Node]:
        """Those that were there before."""
        return [node for node in self._removed if node.id <= self._last_old_id]

    @property
    def constants(self) -> list[Value]:
        """Those that it added."""
        return [value for value in self._constants if value.alive]

    @property
    def touched(self) -> list[Node]:
        """The nodes that are new, or have other inputs or attributes."""
        nodes = dict.fromkeys([*self._added, *self.edited, *self._rewired])
        return [node for node in nodes if node.alive]

    def record(self, step: Step, summary: str) -> Record:
        model = self.model
        return Record(
            step=step,
            summary=summary,
            journal=self.journal,
            nodes=model.node_count,
            bytes=model.constant_bytes,
            last_id=model.last_id,
            added=self.added,
            removed=self.removed,
            constants=self.constants,
            replaced=self._replaced,
            rewired=self._rewired,
            edited=[node for node in dict.fromkeys(self.edited) if node.alive],
            interface=self.interface,
        )
