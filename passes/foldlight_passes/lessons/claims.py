"""Checks the `expect:` lines of a lesson against a workspace."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.results import IDENTICAL, ROUNDING, InputSpec, whole_number
from foldlight_passes.lessons.directives import Directive
from foldlight_passes.present.grouping import merge_numbered
from foldlight_passes.support.wording import format_bytes, parse_size, plural, shorten
from foldlight_passes.workspace import Workspace

_RELATIVE_TOLERANCE = 1e-3  # a lesson's author rounds the numbers
_SIZE_TOLERANCE = 0.02
_LONGEST_FOUND = 300


class Finding(NamedTuple):
    """Whether a claim holds, with words for what it expected and for what was found."""

    holds: bool
    expected: str
    found: str


def failure_of(claim: Directive, workspace: Workspace) -> str:
    """Say what was expected and what was found. It is empty if the claim holds."""
    finding = _CHECKS[claim.verb](workspace, claim.words)
    if finding.holds:
        return ""
    found = shorten(finding.found, _LONGEST_FOUND).removesuffix(".")
    return f"expected {finding.expected}, but found {found}."


def _count(word: str, found: int, noun: str) -> Finding:
    expected = whole_number("a count", word)
    return Finding(found == expected, plural(expected, noun), f"{found:,}")


def _same_operators(expected: Sequence[str], found: Iterable[str]) -> Finding:
    """Their order does not count."""
    ops = list(found)
    return Finding(Counter(ops) == Counter(expected), " ".join(expected), " ".join(ops) or "none")


def _node_count(workspace: Workspace, words: Sequence[str]) -> Finding:
    return _count(words[0], workspace.node_count, "node")


def _operators(workspace: Workspace, words: Sequence[str]) -> Finding:
    return _same_operators(words, (node.op for node in workspace.stepper.model.graph.walk()))


def _rewrite_count(workspace: Workspace, words: Sequence[str]) -> Finding:
    pass_name, expected = words
    return _count(expected, workspace.preview(pass_name).count, "rewrite")


def _root_cause(workspace: Workspace, words: Sequence[str]) -> Finding:
    node, expected = words
    causes = workspace.explainer.explain(node, with_remedies=False).causes
    codes = [cause.code for cause in causes] or ["none"]
    return Finding(expected in codes, f"the cause {expected}", " ".join(codes))


def _rule_answer(workspace: Workspace, words: Sequence[str]) -> Finding:
    node, *rest = words
    phrase = " ".join(rest)
    answers = " ".join(f"{row.label}: {row.text}" for row in workspace.presenter.rule_answers(node))
    return Finding(phrase in answers, f"a rule to say '{phrase}'", answers or "no answer")


def _constant_input(workspace: Workspace, words: Sequence[str]) -> Finding:
    node, index, *numbers = words
    value = workspace.stepper.node(node).operand(whole_number("an input's index", index))
    expected = np.array(numbers, float)
    data = workspace.stepper.facts.array(value)
    if data is None:
        return Finding(False, " ".join(numbers), "no constant")
    flat = data.ravel()
    holds = flat.size == expected.size and np.allclose(flat, expected, rtol=_RELATIVE_TOLERANCE)
    return Finding(holds, " ".join(numbers), " ".join(map(str, flat[:_LONGEST_FOUND])))


def _same_outputs(workspace: Workspace, words: Sequence[str]) -> Finding:
    comparison = workspace.check()
    holds = comparison.verdict in (IDENTICAL, ROUNDING)
    return Finding(holds, "the original's outputs", f"this: {comparison}")


def _merge(workspace: Workspace, words: Sequence[str]) -> Finding:
    number, *ops = words
    merge = merge_numbered(whole_number("a merge's number", number), workspace.stepper.facts)
    return _same_operators(ops, (node.op for node in merge.members))


def _kernel_count(workspace: Workspace, words: Sequence[str]) -> Finding:
    return _count(words[0], workspace.presenter.costs(InputSpec()).traffic.kernels, "kernel")


def _bytes_moved(workspace: Workspace, words: Sequence[str]) -> Finding:
    size = " ".join(words)
    moved = workspace.presenter.costs(InputSpec()).traffic.bytes_moved
    holds = bool(np.isclose(moved, parse_size(size), rtol=_SIZE_TOLERANCE))
    return Finding(holds, f"{size} to be moved", format_bytes(moved))


_CHECKS: dict[str, Callable[[Workspace, Sequence[str]], Finding]] = {
    "nodes": _node_count,
    "ops": _operators,
    "rewrites": _rewrite_count,
    "cause": _root_cause,
    "says": _rule_answer,
    "input": _constant_input,
    "same-outputs": _same_outputs,
    "merge": _merge,
    "kernels": _kernel_count,
    "moves": _bytes_moved,
}
