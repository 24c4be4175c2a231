"""Checks the `expect:` lines of a lesson against a workspace."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.results import IDENTICAL, ROUNDING
from foldlight_passes.lessons.parsing import Directive
from foldlight_passes.workspace import Workspace

_RELATIVE_TOLERANCE = 1e-3  # a lesson's author rounds the numbers


class Finding(NamedTuple):
    """Whether a claim holds, and what was found where it looked."""

    holds: bool
    found: object


def check_claim(claim: Directive, workspace: Workspace) -> Finding:
    return _CHECKS[claim.verb](workspace, claim.words)


def _node_count(workspace: Workspace, words: Sequence[str]) -> Finding:
    return Finding(workspace.node_count == int(words[0]), workspace.node_count)


def _operators(workspace: Workspace, words: Sequence[str]) -> Finding:
    ops = [node.op for node in workspace.stepper.model.graph.walk()]
    return Finding(Counter(ops) == Counter(words), " ".join(ops))


def _rewrite_count(workspace: Workspace, words: Sequence[str]) -> Finding:
    pass_name, expected = words
    count = workspace.preview(pass_name).count
    return Finding(count == int(expected), count)


def _root_cause(workspace: Workspace, words: Sequence[str]) -> Finding:
    node, expected = words
    causes = workspace.explainer.explain(node, with_remedies=False).causes
    codes = [cause.code for cause in causes] or ["none"]
    return Finding(expected in codes, " ".join(codes))


def _rule_answer(workspace: Workspace, words: Sequence[str]) -> Finding:
    node, *phrase = words
    answers = " ".join(f"{row.label}: {row.text}" for row in workspace.presenter.rule_answers(node))
    return Finding(" ".join(phrase) in answers, answers)


def _constant_input(workspace: Workspace, words: Sequence[str]) -> Finding:
    node, index, *numbers = words
    value = workspace.stepper.node(node).operand(int(index))
    expected = np.array(numbers, float)
    data = workspace.stepper.facts.array(value)
    if data is None:
        return Finding(False, "no constant")
    flat = data.ravel()
    holds = flat.size == expected.size and np.allclose(flat, expected, rtol=_RELATIVE_TOLERANCE)
    return Finding(holds, flat.tolist())


def _same_outputs(workspace: Workspace, words: Sequence[str]) -> Finding:
    comparison = workspace.check()
    return Finding(comparison.verdict in (IDENTICAL, ROUNDING), comparison)


_CHECKS: dict[str, Callable[[Workspace, Sequence[str]], Finding]] = {
    "nodes": _node_count,
    "ops": _operators,
    "rewrites": _rewrite_count,
    "cause": _root_cause,
    "says": _rule_answer,
    "input": _constant_input,
    "same-outputs": _same_outputs,
}
