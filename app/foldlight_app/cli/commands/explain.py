"""`foldlight explain`: says why a node stays, or what holds the whole model back."""

from __future__ import annotations

from argparse import Namespace
from typing import Any, NamedTuple

from foldlight_app.cli import answers
from foldlight_app.cli.answers import section
from foldlight_app.cli.opening import opened, pass_names
from foldlight_app.cli.running import input_spec
from foldlight_app.cli.terminal import say, say_json, table, warn
from foldlight_passes import InputSpec, TraceOptions, Workspace
from foldlight_passes.data.reports import Explanation, RuntimeExplanation
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.support.wording import plural, shorten

_LONGEST_JSON_PATH = 64  # for a whole model, where full paths grow with the square of its depth


class _Answer(NamedTuple):
    data: dict[str, Any]
    lines: list[str]


def main(arguments: Namespace) -> int:
    node = arguments.node
    inputs = input_spec(arguments)
    options = TraceOptions(arguments.device, arguments.level)
    if arguments.level != "all" and arguments.by != "onnxruntime":
        warn("--level has no effect without --by onnxruntime.")
    with opened(arguments) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        if arguments.by == "onnxruntime" and node is None:
            answer = _of_runtime(workspace, options, arguments.json)
        elif arguments.by == "onnxruntime":
            answer = _of_runtime_node(workspace.tracer.explain(node, options, inputs=inputs))
            warn(*workspace.trace(options).remarks)
        elif node is None:
            answer = _of_model(workspace, inputs, arguments.json)
        else:
            answer = _of_node(workspace, workspace.explainer.explain(node, inputs=inputs))
    if arguments.json:
        say_json(answer.data)
    else:
        say(*answer.lines)
    return 0


# Our own passes


def _node_json(explanation: Explanation) -> dict[str, Any]:
    return {
        "node": explanation.node,
        "op": explanation.op,
        "outputs": explanation.outputs,
        "verdict": explanation.verdict,
        "message": explanation.sentence,
        "lead": explanation.lead,
        "later": explanation.later,
        "causes": [answers.cause_json(cause) for cause in explanation.causes],
        "remedies": [answers.remedy_json(remedy) for remedy in explanation.remedies],
        "patterns": [{"rule": row.label, "message": row.text} for row in explanation.patterns],
        "refusals": [{"rule": row.label, "message": row.text} for row in explanation.refusals],
    }


def _of_node(workspace: Workspace, explanation: Explanation) -> _Answer:
    lead = explanation.lead
    inputs = [(row.label, row.text) for row in explanation.inputs]
    origin = origin_rows(workspace.stepper.history, workspace.stepper.node(explanation.id))
    rules = [row.text for row in (*explanation.refusals, *explanation.patterns) if row.text != lead]
    lines = [
        f"{explanation.op} {shorten(explanation.node, 200)}",
        *filter(None, dict.fromkeys([lead, explanation.sentence, explanation.later])),
        *section("Remedies", answers.remedy_lines(explanation.remedies)),
        *section("Other rules", rules),
        *section("Inputs", table(inputs, text_columns=2)),
        *section("Root causes", answers.cause_lines(explanation.causes)),
        *section("Origin", table([(row.label, row.text) for row in origin], text_columns=2)),
    ]
    return _Answer(_node_json(explanation), lines)


def _of_model(workspace: Workspace, inputs: InputSpec, with_nodes: bool) -> _Answer:
    forecast = workspace.explainer.forecast
    blockers = workspace.explainer.ranked_blockers(inputs)
    control_flow = workspace.explainer.control_flow(inputs)
    nodes = forecast.nodes if with_nodes else []
    data = {
        "nodes": [_node_json(forecast.explain(node, _LONGEST_JSON_PATH)) for node in nodes],
        "blockers": [answers.blocker_json(blocker) for blocker in blockers],
        "control_flow": [answers.control_flow_json(row) for row in control_flow],
    }
    foldable = sum(map(forecast.is_foldable, forecast.nodes))
    lines = [
        f"{foldable:,} of {plural(len(forecast.nodes), 'node')} can be folded now.",
        *section("What holds the others back", answers.blocker_lines(blockers)),
        *section("Ifs and loops that stay", answers.control_flow_lines(control_flow)),
    ]
    return _Answer(data, lines)


# onnxruntime's optimizer


def _runtime_json(explanation: RuntimeExplanation) -> dict[str, Any]:
    causes = [
        answers.cause_json(cause) | {"evidence": "observed" if cause.is_observed else "inferred"}
        for cause in explanation.causes
    ]
    return {
        "node": explanation.node,
        "op": explanation.op,
        "fate": explanation.fate,
        "optimizer": explanation.optimizer or None,
        "message": explanation.sentence,
        "causes": causes,
        "remedies": [answers.remedy_json(remedy) for remedy in explanation.remedies],
    }


def _of_runtime_node(explanation: RuntimeExplanation) -> _Answer:
    observed = [cause for cause in explanation.causes if cause.is_observed]
    inferred = [cause for cause in explanation.causes if not cause.is_observed]
    lines = [
        f"{explanation.op} {shorten(explanation.node, 200)}",
        explanation.sentence,
        *section("Remedies, tried on onnxruntime", answers.remedy_lines(explanation.remedies)),
        *section("Observed", answers.cause_lines(observed)),
        *section("Inferred", answers.cause_lines(inferred)),
    ]
    return _Answer(_runtime_json(explanation), lines)


def _of_runtime(workspace: Workspace, options: TraceOptions, with_nodes: bool) -> _Answer:
    trace = workspace.trace(options)
    leftovers = workspace.tracer.leftovers(options)
    warn(*trace.remarks)
    fates = workspace.tracer.fates(options) if with_nodes else []
    data = {
        "nodes": [_runtime_json(fate) for fate in fates],
        "leftovers": [answers.leftover_json(row) for row in leftovers],
    }
    if not leftovers:
        return _Answer(
            data, [trace.headline, "Our passes would remove none of those that it keeps."]
        )
    effects = dict.fromkeys(row.remedy.message for row in leftovers)
    lines = section("What it keeps and we could remove", answers.leftover_lines(leftovers))
    return _Answer(data, [trace.headline, *lines, "", *effects])
