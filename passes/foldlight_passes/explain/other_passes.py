"""What the other passes would do about the nodes that do not fold now."""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.steps import ApplyRule
from foldlight_passes.explain.lineage import lineage
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.record import Record
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import FOLD
from foldlight_passes.support.wording import listing


def fates(driver: Driver, passes: Sequence[Pass]) -> dict[Node, str]:
    """Try all the passes, and give a sentence for each node that one of them removes."""
    others = [pass_ for pass_ in passes if pass_.default and pass_ is not FOLD]
    sentences: dict[Node, str] = {}
    have_run: list[str] = []  # the other passes that have changed something so far
    with driver.trial() as records:
        for record in driver.settle([FOLD, *others]):
            records.append(record)
            assert isinstance(record.step, ApplyRule)
            pass_name = record.step.pass_name
            if pass_name == FOLD.name:
                sentence = _folds_after(have_run)
            else:
                sentence = f"The pass {pass_name} can rewrite it: {record.summary}"
                if pass_name not in have_run:
                    have_run.append(pass_name)
            for node in _removed_without_copy(record):
                for original in lineage(node):
                    sentences.setdefault(original, sentence)
    return sentences


def _removed_without_copy(record: Record) -> list[Node]:
    copied = {node.template for added in record.added for node in (added, *added.nested())}
    return [node for node in record.removed if node not in copied]


def _folds_after(pass_names: list[str]) -> str:
    """If inlining has run, only it is named: that is what lets most nodes fold."""
    inlining = [name for name in pass_names if name.startswith("inline")]
    named = inlining or pass_names
    verb = "has" if len(named) == 1 else "have"
    return f"It will fold once {listing(named, 5)} {verb} run."
