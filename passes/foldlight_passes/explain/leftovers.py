"""What another optimizer has left of a model, and our rules would remove."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from foldlight_passes.data.reports import Leftover, Remedy
from foldlight_passes.explain.other_passes import removals
from foldlight_passes.explain.remedies import Steps, after_passes
from foldlight_passes.explain.rewrite_remedies import RUNTIME_TARGET
from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.driver import Driver
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.support.wording import counted


def rank_leftovers(
    driver: Driver, passes: Sequence[Pass], is_gain: Callable[[Node, Steps], bool]
) -> list[Leftover]:
    """Group the nodes by the rule that removes them, with the target onnxruntime if need be.

    `is_gain` tells whether removing a node with these options counts.
    """
    unclaimed = set(driver.model.nodes())
    rows = []
    for steps in target_choices(driver):
        wanted = {node for node in unclaimed if is_gain(node, steps)}
        with after_passes(steps, driver, passes) as records:
            by_rule: dict[str, list[Node]] = {}
            for node, record in removals(records or []):
                if node in wanted and node in unclaimed:
                    unclaimed.remove(node)
                    by_rule.setdefault(record.step.name, []).append(node)
        action = (
            "Set the target to onnxruntime, and run all passes." if steps else "Run all passes."
        )
        for rule, nodes in by_rule.items():
            remedy = Remedy(action, steps, len(nodes), passes=("all",))
            ids = tuple(sorted(node.id for node in nodes))
            rows.append(Leftover(rule, counted(node.op for node in nodes), ids, remedy))
    return sorted(rows, key=lambda row: (-len(row.nodes), row.rule))


def target_choices(driver: Driver) -> list[Steps]:
    """The present target, and then onnxruntime if that is another."""
    if driver.model.options.target == RUNTIME_TARGET.value:
        return [()]
    return [(), (RUNTIME_TARGET,)]
