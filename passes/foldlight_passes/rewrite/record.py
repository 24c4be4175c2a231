"""A step that has been applied, with all that is needed to undo it and to show it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from foldlight_passes.data.modules import layer_in
from foldlight_passes.data.steps import ApplyRule, Effect, HandEdit, Step
from foldlight_passes.data.view import Role
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.rewrite.rule import Mark
from foldlight_passes.rewrite.transaction import Transaction

_NOTICES = {Effect.MEANING: "new reference for checks", Effect.PRECISION: "loses accuracy"}


@dataclass(eq=False)
class HistoryEntry:
    """One row of the history: the steps that a pass made in a row, or one option.

    The records of those steps share it.
    """

    title: str
    command: object  # shared by the entries of one command, which undo takes back together
    made: Role = Role.NEW  # how the picture marks the nodes that it made
    note: str = ""


@dataclass
class InterfaceChange:
    """What a hand edit did to the names that callers know. Checks need it to see through that."""

    renamed: dict[str, str] = field(default_factory=dict)  # inputs and outputs, from old to new
    symbols: dict[str, str] = field(default_factory=dict)
    added: dict[str, Value] = field(default_factory=dict)  # outputs
    dropped: list[str] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Record:
    """One applied step. The history owns it, or a trial until that ends."""

    step: Step
    summary: str
    journal: Journal
    nodes: int  # in the model afterwards
    bytes: int  # of its constants afterwards
    last_id: int  # the highest id that had been given out afterwards
    added: Sequence[Node]
    removed: Sequence[Node]
    constants: Sequence[Value]  # those that it added
    replaced: Sequence[Replace]
    rewired: Sequence[Node]  # those that read the replaced values
    matched: Sequence[Node] = ()  # these three are the rewrite's, if it is one
    marks: Sequence[Mark] = ()
    from_shapes: bool = False
    edited: Sequence[Node] = ()  # by hand, in place
    interface: InterfaceChange | None = None
    is_valid: bool = False  # the model after it has been verified
    entry: HistoryEntry = field(init=False)  # set when it enters the history

    @property
    def effect(self) -> Effect:
        return self.step.effect if isinstance(self.step, HandEdit) else Effect.NONE

    @property
    def subject(self) -> str:
        """Where a rule was applied, or else what the step did."""
        if isinstance(self.step, HandEdit):
            return _NOTICES.get(self.step.effect, self.summary)
        if not isinstance(self.step, ApplyRule):
            return self.summary.removeprefix(f"{self.step.name}: ")
        if self.matched:
            site = self.matched[-1]
            return _brief_name(site.op, site.name or self.step.site_name)
        return self.step.site_name

    def touches(self, node: int) -> bool:
        """Tell whether it matches, marks or removes a node, or changes that node's inputs."""
        marked = [item for mark in self.marks for item in mark.items]
        items = (*self.matched, *self.removed, *self.rewired, *marked)
        return any(item.id == node for item in items)


def _brief_name(op: str, name: str) -> str:
    """Keep of an exporter's long name what tells it from the others: the layer and the end."""
    *path, last = name.split("/")
    text = last if op in last else f"{op} {last}"
    layer = layer_in(path)
    return f"{layer}: {text}" if layer else text


def record_of(work: Transaction, step: Step, summary: str) -> Record:
    """Make the record of a transaction that has just ended."""
    return Record(
        step=step,
        summary=summary,
        journal=work.journal,
        nodes=work.model.node_count,
        bytes=work.model.constant_bytes,
        last_id=work.model.last_id,
        added=work.added,
        removed=work.removed,
        constants=work.constants,
        replaced=work.replaced,
        rewired=work.rewired,
    )


def heirs_after(records: Sequence[Record]) -> dict[Value, Value]:
    """For each value that these rewrites replaced, the one that stands for it in the end."""
    heirs: dict[Value, Value] = {}
    for record in reversed(records):
        heirs.update({old: heirs.get(new, new) for old, new in record.replaced})
    return heirs
