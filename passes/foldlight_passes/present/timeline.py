"""The history as people see it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from foldlight_passes.data.reports import BranchInfo, Change, StepInfo
from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.history import History
from foldlight_passes.support.wording import listing, plural


def changes(history: History, start: int, end: int) -> list[Change]:
    return [
        Change(position, r.recipe.get("rule") or r.recipe["set"], r.summary, r.nodes, r.bytes)
        for position, r in enumerate(history.records[start:end], start + 1)
    ]


def _summary(records: Sequence[Record], nodes_before: int) -> str:
    if len(records) == 1:
        return records[0].summary
    title, count = records[0].step.title, plural(len(records), "rewrite")
    return f"{title} made {count}: {nodes_before:,} → {plural(records[-1].nodes, 'node')}."


def steps(history: History, nodes: int, size: int) -> tuple[StepInfo, ...]:
    found = [StepInfo("Original", 0, 0, nodes, size, "The model as it is in the file.", "")]
    for step, group in groupby(history.records, lambda record: record.step):
        records, before = list(group), found[-1]
        end, last, summary = before.end + len(records), records[-1], _summary(records, before.nodes)
        found.append(
            StepInfo(step.title, before.end, end, last.nodes, last.bytes, summary, step.note)
        )
    return tuple(found)


def branches(history: History) -> tuple[BranchInfo, ...]:
    found = []
    for line in history.branches:
        fork = history.shared_length(line)
        title = listing(dict.fromkeys(record.step.title for record in line[fork:]), 3)
        found.append(BranchInfo(fork, title, line[-1].nodes, line[-1].bytes))
    return tuple(found)
