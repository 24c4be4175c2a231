"""Applies the options and edits of a command, and reports on a lower precision."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from itertools import groupby, islice
from typing import Any

from foldlight_app.cli.running import input_spec
from foldlight_app.cli.terminal import table
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.precision import (
    PRECISIONS,
    PrecisionOptions,
    PrecisionPlan,
)
from foldlight_passes.data.steps import HandEdit, Request
from foldlight_passes.support.wording import format_error, shorten

_MOST_NODES_LISTED = 10


def is_lossy(step: Request) -> bool:
    return step.name in PRECISIONS


def require_precision_if_tuned(arguments: Namespace) -> None:
    is_tuned = arguments.keep_float32 or arguments.error_budget is not None or arguments.node_errors
    if is_tuned and not any(map(is_lossy, arguments.option_steps)):
        raise FoldlightError(
            "--keep-float32, --error-budget and --node-errors need --fp16 or --int8."
        )


def apply_steps(
    workspace: Workspace, arguments: Namespace, steps: Sequence[Request]
) -> list[PrecisionPlan]:
    """Gives the plan of each lower precision."""
    plans = []
    for are_lossy, run in groupby(steps, is_lossy):
        if not are_lossy:
            workspace.stepper.set_options(list(run))
            continue
        for step in run:
            options = PrecisionOptions(
                step.name,
                keep=arguments.keep_float32,
                budget=arguments.error_budget,
                device=arguments.device,
                by_node=arguments.node_errors,
            )
            plans.append(workspace.plan_precision(options, input_spec(arguments)))
            workspace.stepper.set_options([plans[-1].step])
    return plans


def edit_lines(workspace: Workspace, plans: Sequence[PrecisionPlan]) -> list[str]:
    """Say what each edit did."""
    lines = []
    for record in workspace.stepper.history.applied:
        if isinstance(record.step, HandEdit):
            lines.append(record.summary)
            lines += [
                line for plan in plans if plan.step == record.step for line in _plan_lines(plan)
            ]
    return lines


def _plan_lines(plan: PrecisionPlan) -> list[str]:
    lines = [f"  {holdout.sentence}" for holdout in plan.holdouts]
    lines += [f"  {remark}" for remark in plan.remarks]
    if plan.error is not None:
        lines.append(f"  Error of the outputs: {format_error(plan.error)}.")
    if plan.node_errors:
        worst = islice(plan.node_errors.items(), _MOST_NODES_LISTED)
        rows = [
            (f"{node.op} {shorten(node.name, 50)}", format_error(error)) for node, error in worst
        ]
        lines += [f"  {line}" for line in table([("Node", "Error that it adds"), *rows])]
    return lines


def plan_json(plan: PrecisionPlan) -> dict[str, Any]:
    return {
        "precision": plan.step.name,
        "converted": plan.converted,
        "kept": [
            {"reason": holdout.reason, "nodes": [node.name for node in holdout.nodes]}
            for holdout in plan.holdouts
        ],
        "bytes": {"before": plan.bytes_before, "after": plan.bytes_after},
        "remarks": plan.remarks,
        "error": plan.error,
        "node_errors": [
            {"node": node.name, "op": node.op, "error": error}
            for node, error in plan.node_errors.items()
        ],
    }
