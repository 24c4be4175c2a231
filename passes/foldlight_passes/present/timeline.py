"""The history as people see it: its entries and its branches."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.reports import BranchInfo, EntryInfo
from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.history import History, by_entry
from foldlight_passes.support.wording import listing, plural

_MOST_STEPS_SAMPLED = 40
_MOST_OPERATORS_NAMED = 2


def original_entry(nodes: int, constant_bytes: int) -> EntryInfo:
    """Make the first row, which stands for the file."""
    return EntryInfo(
        title="Original",
        start=0,
        end=0,
        nodes=nodes,
        bytes=constant_bytes,
        summary="The model as it is in the file.",
        note="",
        subject="as in the file",
    )


def entries(history: History, original: EntryInfo) -> tuple[EntryInfo, ...]:
    found = [original]
    for entry, records in by_entry(history.records):
        before = found[-1]
        found.append(
            EntryInfo(
                title=entry.title,
                start=before.end,
                end=before.end + len(records),
                nodes=records[-1].nodes,
                bytes=records[-1].bytes,
                summary=_summary(records, before.nodes),
                note=entry.note,
                subject=_subject(records),
                effect=records[-1].effect,
            )
        )
    return tuple(found)


def _summary(records: Sequence[Record], nodes_before: int) -> str:
    last = records[-1]
    if len(records) == 1:
        return last.summary
    count = plural(len(records), "rewrite")
    return f"{last.entry.title} made {count}: {nodes_before:,} → {plural(last.nodes, 'node')}."


def _subject(records: Sequence[Record]) -> str:
    """Name the place of a single step, or the operators at which several were made."""
    first = records[0]
    if len(records) == 1:
        return first.subject
    sample = records[:_MOST_STEPS_SAMPLED]
    operators = dict.fromkeys(record.matched[-1].op for record in sample if record.matched)
    if not operators:
        return f"{first.subject} and {len(records) - 1:,} more"
    named = list(operators)[:_MOST_OPERATORS_NAMED]
    is_all = len(named) == len(operators) and len(sample) == len(records)
    return ", ".join(named if is_all else [*named, "…"])


def branches(history: History) -> tuple[BranchInfo, ...]:
    found = []
    for line in history.branches:
        fork = history.shared_length(line)
        titles = dict.fromkeys(record.entry.title for record in line[fork:])
        found.append(BranchInfo(fork, listing(titles, 3), line[-1].nodes, line[-1].bytes))
    return tuple(found)
