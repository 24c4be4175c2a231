"""`foldlight trace`: steps through onnxruntime's optimizer, and finds the transformer at fault."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from foldlight_app.cli.opening import opened, pass_names
from foldlight_app.cli.running import comparison_json, input_spec
from foldlight_app.cli.terminal import indented, say, say_json, table, warn
from foldlight_passes.data.results import DIFFERENT, InputSpec
from foldlight_passes.data.trace import OptimizerCheck, Trace, TraceOptions


def main(arguments: Namespace) -> int:
    options = TraceOptions(arguments.device, arguments.level)
    inputs = input_spec(arguments)
    wants_check = bool(arguments.check or arguments.reproducer)
    if inputs != InputSpec() and not wants_check:
        warn("Inputs have no effect without --check.")
    check = None
    saved: list[str] = []
    with opened(arguments, lambda workspace: [arguments.reproducer]) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        trace = workspace.trace(options)
        if wants_check:
            check = workspace.check_runtime(inputs, options)
        if check and check.culprit and arguments.reproducer:
            saved = workspace.tracer.save_reproducer(arguments.reproducer, inputs, options)
    warn(*trace.remarks)
    if arguments.reproducer and not saved:
        warn(f"No optimizer was found at fault, so {arguments.reproducer} was not written.")
    if arguments.json:
        say_json(_as_json(trace, check))
    else:
        say(*_trace_lines(trace), *(_check_lines(check) if check else ()), *saved)
    return 1 if check and check.comparison.verdict == DIFFERENT else 0


def _as_json(trace: Trace, check: OptimizerCheck | None) -> dict[str, Any]:
    steps = [
        {
            "optimizer": step.optimizer,
            "nodes": step.nodes,
            "operators": step.operators,
            "message": step.sentence,
        }
        for step in trace.steps
    ]
    return {
        "onnxruntime": trace.version,
        "level": trace.options.level,
        "before": trace.before,
        "after": trace.after,
        "steps": steps,
        "remarks": trace.remarks,
        "check": comparison_json(check.comparison) if check else None,
        "culprit": check.culprit or None if check else None,
        "rule": check.rule or None if check else None,
        "tensor": check.tensor or None if check else None,
        "disable": check.disable if check else (),
    }


def _trace_lines(trace: Trace) -> list[str]:
    if not trace.steps:
        return [trace.headline]
    counts = table([("Nodes",), *((f"{step.nodes:,}",) for step in trace.steps)], text_columns=0)
    sentences = ["Step", *(step.sentence for step in trace.steps)]
    lines = [f"{count}  {sentence}" for count, sentence in zip(counts, sentences, strict=True)]
    if len(trace.steps) > 1:
        lines.append(
            "A step also holds what the earlier transformers do after it, in later rounds."
        )
    lines += ["", trace.headline]
    if trace.operators_made:
        lines.append(f"It makes {trace.operators_made}.")
    return lines


def _check_lines(check: OptimizerCheck) -> list[str]:
    code = [check.session_code] if check.session_code else []
    return ["", str(check.comparison), check.sentence, *indented(code)]
