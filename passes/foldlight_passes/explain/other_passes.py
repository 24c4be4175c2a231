"""What the passes would do about the nodes that do not fold now."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import FOLD
from foldlight_passes.support.wording import listing


class Later(NamedTuple):
    """The first rewrite that a node would meet."""

    sentence: str
    pass_name: str = ""  # empty if the node merely folds after other passes


def fates(driver: Driver, passes: Sequence[Pass]) -> dict[Node, Later]:
    """Try all the passes, and say for each node that one of them rewrites which one that is."""
    others = [pass_ for pass_ in passes if pass_.default and pass_ is not FOLD]
    found: dict[Node, Later] = {}
    have_run: list[str] = []  # the other passes that have changed something so far
    with driver.trial() as records:
        for record in driver.settle([FOLD, *others]):
            records.append(record)
            name = pass_of(record)
            if name == FOLD.name:
                later = Later(_folds_after(have_run))
            else:
                sentence = f"The pass {name} can rewrite it. Its step would read: {record.summary}"
                later = Later(sentence, name)
                if name not in have_run:
                    have_run.append(name)
            for node in _removed_without_copy(record):
                for original in lineage(node):
                    found.setdefault(original, later)
    return found


def pass_of(record: Record) -> str:
    assert isinstance(record.step, ApplyRule)
    return record.step.pass_name


def removals(records: Iterable[Record]) -> Iterator[tuple[Node, Record]]:
    """Give the nodes that some steps take away for good, each with its step.

    A node that a rule only builds again, as a Conv with other weights, is followed further.
    """
    earlier: dict[Node, list[Node]] = {}
    for record in records:
        rebuilt = {node.kind: node for node in record.added if node.template is None}
        for node in reversed(_removed_without_copy(record)):
            forms = [older for form in lineage(node) for older in (form, *earlier.get(form, ()))]
            if node in record.matched and node.kind in rebuilt:
                earlier[rebuilt.pop(node.kind)] = forms
            else:
                yield from ((form, record) for form in forms)


def what_it_does(record: Record) -> str:
    """Such as "the rule `gelu` makes it part of one Gelu"."""
    rule = f"the rule `{record.step.name}`"
    if record.step.name == "fold":
        return f"{rule} replaces it by a constant"
    if len(record.matched) > 1 and len(record.added) == 1:
        return f"{rule} makes it part of one {record.added[0].op}"
    if record.added:
        return f"{rule} replaces it"
    return f"{rule} removes it"


def _removed_without_copy(record: Record) -> list[Node]:
    copied = {node.template for added in record.added for node in (added, *added.nested())}
    return [node for node in record.removed if node not in copied]


def _folds_after(pass_names: list[str]) -> str:
    """If inlining has run, only it is named: that is what lets most nodes fold."""
    inlining = [name for name in pass_names if name.startswith("inline")]
    named = inlining or pass_names
    verb = "has" if len(named) == 1 else "have"
    return f"It will fold once {listing(named, 5)} {verb} run."
