"""`foldlight lesson`: checks the claims of lessons, as when homework is graded."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from foldlight_app.cli.terminal import indented, say, say_json, showing_progress, warn
from foldlight_passes.data.lessons import Result
from foldlight_passes.lessons.playing import Player
from foldlight_passes.support.wording import plural


class _Report(NamedTuple):
    """How the lines of one lesson went."""

    path: Path
    results: list[Result]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.failure]

    @property
    def claims(self) -> int:
        return sum(result.is_claim for result in self.results)

    @property
    def held(self) -> int:
        return sum(result.is_claim and not result.failure for result in self.results)


def main(arguments: Namespace) -> int:
    with redirect_stdout(sys.stderr):  # what a student's rule prints is no part of the result
        reports = [_check(path, arguments.rules) for path in arguments.lessons]
    if arguments.json:
        say_json({"lessons": [_as_json(report) for report in reports]})
    else:
        for report in reports:
            say(_headline(report), *indented([str(failure) for failure in report.failures]))
    return 1 if any(report.failures for report in reports) else 0


def _check(path: Path, rule_files: Sequence[Path]) -> _Report:
    player = Player(path)
    with player.workspace as workspace, showing_progress(workspace.stepper.monitor):
        for rules in rule_files:
            workspace.load_rules(rules)
        pages = [player.turn_to(number) for number in range(len(player.lesson.pages))]
        warn(*(f"{fault}." for fault in workspace.stepper.driver.faults.values()))
    return _Report(path, [result for page in pages for result in page.results])


def _headline(report: _Report) -> str:
    headline = f"{report.path}: {report.held:,} of {plural(report.claims, 'claim')} held."
    if failed := sum(not result.is_claim for result in report.failures):
        headline += f" {plural(failed, 'action')} failed."
    return headline


def _as_json(report: _Report) -> dict[str, Any]:
    failures = [
        {"line": result.line, "text": result.text, "message": result.failure}
        for result in report.failures
    ]
    counts = {"claims": report.claims, "held": report.held}
    return {"path": str(report.path), **counts, "failures": failures}
