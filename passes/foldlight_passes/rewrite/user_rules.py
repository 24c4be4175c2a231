"""Rules from a user's file. Unlike ours they are untested, so they cannot write to the model,
and each answer is timed and checked.
"""

from __future__ import annotations

import contextlib
import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.read_only import protect, release
from foldlight_passes.rewrite.rule import Outcome, Pass, Refusal, Rewrite, Rule
from foldlight_passes.shapes.fact import Fact, all_ints
from foldlight_passes.support.errors import Cancelled, FoldlightError

T = TypeVar("T")
SECONDS, SECONDS_TO_LOAD = 3.0, 60.0


class _Overrun(BaseException):
    """No Exception, so that the user's own `except` does not swallow it."""


def _limited(call: Callable[[], T], seconds: float, file: str) -> T:
    """Only the user's own lines are interrupted, never the engine in the middle of its work."""
    deadline, before = time.monotonic() + seconds, sys.gettrace()

    def trace(frame: FrameType, _event: str, _argument: object) -> Any:
        if frame.f_code.co_filename != file:
            return None
        frame.f_trace_opcodes = True  # `while True: pass` never comes to a new line
        if time.monotonic() > deadline:
            raise _Overrun
        return trace

    sys.settrace(trace)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # stdout may be for JSON
            return call()
    except Cancelled:
        raise
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f", at line {lines[-1]}" if lines else ""
        kind = "" if isinstance(error, FoldlightError) else f"{type(error).__name__}: "
        raise FoldlightError(f"{kind}{error}{where}") from error
    finally:
        sys.settrace(before)


def _check(outcome: object, facts: Facts) -> None:
    if not isinstance(outcome, Rewrite | Refusal | None):
        raise FoldlightError(
            f"it returned a {type(outcome).__name__}, not replace(...), a Refusal or NO_MATCH"
        )
    if not isinstance(outcome, Rewrite):
        return
    for edit in outcome.edits:
        if isinstance(edit, Replace):
            was, now = facts[edit.old], facts.predict(edit.new)
            if _cannot_be_equal(was, now):
                raise FoldlightError(f"it would turn {edit.old} from {was} into {now}")


def _cannot_be_equal(was: Fact, now: Fact) -> bool:
    if was.dtype and now.dtype and was.dtype != now.dtype:
        return True
    if was.shape is None or now.shape is None:
        return False
    if len(was.shape) != len(now.shape):
        return True
    pairs = zip(was.shape, now.shape, strict=True)
    return any(all_ints(pair) and pair[0] != pair[1] for pair in pairs)


def _guarded(rule: Rule, file: str) -> Rule:
    overran = False

    def consult(node: Node, facts: Facts) -> Outcome:
        nonlocal overran
        try:
            if overran:
                raise _Overrun
            answer = _limited(lambda: rule.function(protect(node), protect(facts)), SECONDS, file)
        except _Overrun:
            overran = True
            raise FoldlightError(f"it gave no answer in {SECONDS:g} s") from None
        outcome: Outcome = release(answer)
        _check(outcome, facts)
        return outcome

    return replace(rule, function=consult, is_users=True)


def load_pass(path: Path, built_in: Sequence[Pass]) -> Pass:
    file = str(path.absolute())
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if the name is too long)
        raise FoldlightError(f"The rules file {path} does not exist.")
    try:
        names = _limited(lambda: runpy.run_path(file), SECONDS_TO_LOAD, file)
    except _Overrun:
        raise FoldlightError(f"{path} did not load in {SECONDS_TO_LOAD:g} s.") from None
    except FoldlightError as error:
        raise FoldlightError(f"Cannot load the rules in {path}: {error}.") from error
    rules = [_guarded(item, file) for item in names.values() if isinstance(item, Rule)]
    if not rules:
        raise FoldlightError(f'{path} has no rule. Put @rule("Op") on a function; see docs/api.md.')
    name = path.stem.replace("_", "-").replace(",", "-")
    taken = {"all", *(p.name for p in built_in), *(r.name for p in built_in for r in p.rules)}
    if clash := next((n for n in (name, *(rule.name for rule in rules)) if n in taken), None):
        raise FoldlightError(f"Cannot load {path}: Foldlight has its own '{clash}'. Rename yours.")
    return Pass(name, names["__doc__"] or f"The rules in {path.name}.", tuple(rules))
