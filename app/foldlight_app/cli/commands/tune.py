"""`foldlight tune`: saves the model in the form that measures fastest, and says what helped."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from foldlight_app.cli.opening import Outputs, guard_outputs, opened, pass_names
from foldlight_app.cli.running import comparison_json, input_spec, ratio_json, setup_json
from foldlight_app.cli.terminal import indented, say, say_json, table, warn
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.results import DIFFERENT
from foldlight_passes.data.speed import Finding, SpeedOptions, Tuning


def main(arguments: Namespace) -> int:
    inputs = input_spec(arguments)
    options = SpeedOptions(arguments.device, arguments.threads, arguments.seconds)
    options.require_valid()
    if pass_names(arguments) == []:
        raise FoldlightError("--passes names no pass.")

    def outputs(workspace: Workspace) -> Outputs:
        return [workspace.saver.model_output(arguments.output, in_place=True), arguments.record]

    with opened(arguments, outputs) as workspace:
        tuning = workspace.tune(inputs, options, pass_names(arguments))
        guard_outputs(workspace, arguments, outputs(workspace))
        warn(*workspace.save(arguments.output))
        if arguments.record:
            workspace.save_history(arguments.record)
    if arguments.json:
        say_json(_as_json(tuning, str(arguments.output)))
    else:
        say(*_as_text(tuning, str(arguments.output)))
    return 1 if tuning.check and tuning.check.verdict == DIFFERENT else 0


def _finding_json(finding: Finding) -> dict[str, Any]:
    measured: dict[str, Any] = {"ratio": None, "interval": None, "verdict": finding.remark}
    if finding.ratio:
        measured = ratio_json(finding.ratio)
    return {"name": finding.name, "description": finding.description, **measured}


def _as_json(tuning: Tuning, output: str) -> dict[str, Any]:
    return {
        **ratio_json(tuning.ratio),
        "helped": tuning.helped,
        "disabled_optimizers": tuning.disabled_optimizers,
        "kept": [_finding_json(finding) for finding in tuning.kept],
        "dropped": [_finding_json(finding) for finding in tuning.dropped],
        "check": comparison_json(tuning.check) if tuning.check else None,
        "setup": setup_json(tuning.setup),
        "caveat": tuning.caveat,
        "python": tuning.session_code(output),
    }


def _as_text(tuning: Tuning, output: str) -> list[str]:
    lines = [tuning.sentence]
    if tuning.helped:
        lines.append(f"It takes {tuning.ratio} of the time, with 95% confidence.")
    lines += filter(None, [tuning.caveat, str(tuning.check or "")])
    rows = [("", "Alternative", "Its effect")]
    for fate, findings in (("kept", tuning.kept), ("dropped", tuning.dropped)):
        rows += [(fate, finding.description, finding.effect) for finding in findings]
    if len(rows) > 1:
        lines += ["", *table(rows, text_columns=3)]
    lines += ["", f"Measured on {tuning.setup}", f"Wrote {output}. Open it as it was measured:", ""]
    return lines + indented(tuning.session_code(output).splitlines())
