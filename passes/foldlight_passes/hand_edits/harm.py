"""Refuses a hand edit that would break the model. Faults that it had before do not count."""

from __future__ import annotations

from collections import Counter

from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.conformance import schema_fault
from foldlight_passes.model.graph import EXIT, Node, by_rank
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.shapes.problems import is_ruled_out
from foldlight_passes.shapes.standard import plain_error
from foldlight_passes.shapes.type_protos import type_name
from foldlight_passes.support.wording import shorten

_LONGEST_COMPLAINT = 300


class Faults:
    """What is wrong with a model before a hand edit. Its methods raise BrokenGraph for the rest."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        model = driver.model
        self._problems = Counter((problem.kind, problem.node) for problem in model.problems)
        self._has_fatal = any(problem.fatal for problem in model.problems)
        self._invalid = set(driver.analysis.current_errors())
        self._types = {node: self._input_types(node) for node in model.nodes()}

    def _input_types(self, node: Node) -> list[str]:
        return [type_name(self._driver.analysis[value]) for value in node.inputs]

    def _was_invalid(self, node: Node) -> bool:
        """A node that was built again has the faults of its source."""
        sources = node.origin.sources if node.origin and node not in self._types else ()
        return not self._invalid.isdisjoint([node, *sources])

    def require_no_bad_node(self, work: Surgery, checks_all: bool = False) -> None:
        """Name the first node that no longer fits its operator or its inputs."""
        model = work.model
        seen: Counter[object] = Counter()
        for problem in model.problems:
            key = (problem.kind, problem.node)
            seen[key] += 1
            is_the_edits = problem.node in work.touched or not self._has_fatal
            if seen[key] > self._problems[key] and is_the_edits:
                raise BrokenGraph(problem.message)
        if self._has_fatal:
            return  # a repair may bring the faults behind it to light
        touched = set(work.touched)
        errors = work.facts.current_errors()
        for node in sorted(model.nodes(), key=by_rank):
            if self._was_invalid(node) or is_ruled_out(node, work.facts):
                continue
            if node in errors:
                raise BrokenGraph(f"{node} would fail: {_brief(plain_error(errors[node]))}")
            types = self._input_types(node)
            is_changed = checks_all or node in touched or types != self._types.get(node)
            if is_changed and node.schema and (fault := schema_fault(node, types)):
                raise BrokenGraph(f"{node} would fail: it {fault}")

    def require_valid_model(self, work: Surgery) -> None:
        """Ask onnx's checker, and load the model in onnxruntime."""
        driver = self._driver
        if self._has_fatal or not (faults := driver.validity_faults(always_load=True)):
            return
        with driver.trial():
            work.journal.undo()
            try:
                failed_before = driver.validity_faults(always_load=True)
            finally:
                work.journal.redo()
        for test, complaint in faults.items():
            if test not in failed_before:
                raise BrokenGraph(_reason(work, test, _brief(complaint)))


def _reason(work: Surgery, test: str, complaint: str) -> str:
    """A complaint does not always name a node. If only one was changed, it is that."""
    judge = "onnxruntime would not load" if test == "loading" else "onnx would reject"
    touched = [node for node in work.touched if node.kind != EXIT]
    if len(touched) == 1 and touched[0].op not in complaint:
        return f"{judge} this {touched[0]}. {complaint}"
    return f"{judge} the model. {complaint}"


def _brief(complaint: str) -> str:
    return shorten(complaint, _LONGEST_COMPLAINT).rstrip(". ")
