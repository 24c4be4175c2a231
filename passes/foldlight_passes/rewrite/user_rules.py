"""Loads rules from a user's file.

Unlike the built-in rules they are untested. So they see the model read-only, and each of their
answers has a time limit and is checked.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
import runpy
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

from foldlight_passes.model.graph import Node
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.read_only import protect, release
from foldlight_passes.rewrite.rule import Outcome, Pass, Refusal, Rewrite, Rule
from foldlight_passes.shapes.fact import Fact, all_ints
from foldlight_passes.support.errors import Cancelled, FoldlightError

T = TypeVar("T")

SECONDS = 3.0  # for one answer
SECONDS_TO_LOAD = 60.0


class _OutOfTime(BaseException):
    """Stops a user's code. It is not an Exception, so their own `except` does not catch it."""


def load_pass(path: Path, built_in: Sequence[Pass]) -> Pass:
    """Run a Python file, and make a pass of the rules that it defines."""
    file = str(path.absolute())
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises if the name is too long)
        raise FoldlightError(f"The rules file {path} does not exist.")
    try:
        definitions = _run_users_code(lambda: runpy.run_path(file), SECONDS_TO_LOAD, file)
    except _OutOfTime:
        raise FoldlightError(f"{path} did not load in {SECONDS_TO_LOAD:g} s.") from None
    except FoldlightError as error:
        raise FoldlightError(f"Cannot load the rules in {path}: {error}.") from error
    rules = [_guarded(item, file) for item in definitions.values() if isinstance(item, Rule)]
    if not rules:
        raise FoldlightError(f'{path} has no rule. Put @rule("Op") on a function; see docs/api.md.')

    pass_name = path.stem.replace("_", "-").replace(",", "-")
    taken = _names_of(built_in)
    for name in (pass_name, *(rule.name for rule in rules)):
        if name in taken:
            raise FoldlightError(
                f"Cannot load {path}: Foldlight has its own '{name}'. Rename yours."
            )
    doc = definitions["__doc__"] or f"The rules in {path.name}."
    return Pass(pass_name, doc, tuple(rules))


def _names_of(passes: Sequence[Pass]) -> set[str]:
    names = {"all"}  # on the command line, it stands for every pass
    for pass_ in passes:
        names.add(pass_.name)
        names.update(rule.name for rule in pass_.rules)
    return names


def _guarded(rule: Rule, file: str) -> Rule:
    """Wrap a user's rule. Once it has run out of time, it is not called again."""
    is_too_slow = False

    def answer(node: Node, facts: Facts) -> Outcome:
        nonlocal is_too_slow
        if not is_too_slow:
            try:
                return _checked_answer(rule, node, facts, file)
            except _OutOfTime:
                is_too_slow = True
        raise FoldlightError(f"it gave no answer in {SECONDS:g} s")

    return dataclasses.replace(rule, function=answer, is_users=True)


def _checked_answer(rule: Rule, node: Node, facts: Facts, file: str) -> Outcome:
    answer = _run_users_code(lambda: rule.function(protect(node), protect(facts)), SECONDS, file)
    outcome = release(answer)
    if not isinstance(outcome, Rewrite | Refusal | None):
        raise FoldlightError(
            f"it returned a {type(outcome).__name__}, not replace(...), a Refusal or NO_MATCH"
        )
    if isinstance(outcome, Rewrite):
        for old, new in outcome.replacements:
            before = facts[old]
            after = facts.predict(new)
            if _cannot_be_equal(before, after):
                raise FoldlightError(f"it would turn {old} from {before} into {after}")
    return outcome


def _cannot_be_equal(one: Fact, other: Fact) -> bool:
    """Tell whether the types or shapes are known to differ. A symbol may equal anything."""
    if one.dtype and other.dtype and one.dtype != other.dtype:
        return True
    if one.shape is None or other.shape is None:
        return False
    if len(one.shape) != len(other.shape):
        return True
    pairs = zip(one.shape, other.shape, strict=True)
    return any(all_ints((first, second)) and first != second for first, second in pairs)


def _run_users_code(call: Callable[[], T], seconds: float, file: str) -> T:
    """Make a call that runs code from `file`, and turn what it raises into a FoldlightError.

    Python's tracing checks the time, and only in that file. So the engine is never interrupted in
    the middle of its own work.
    """
    deadline = time.monotonic() + seconds

    def trace(frame: FrameType, _event: str, _argument: object) -> Any:
        if frame.f_code.co_filename != file:
            return None
        frame.f_trace_opcodes = True  # `while True: pass` never comes to a new line
        if time.monotonic() > deadline:
            raise _OutOfTime
        return trace

    earlier_trace = sys.gettrace()
    sys.settrace(trace)
    try:
        with contextlib.redirect_stdout(sys.stderr):  # stdout may be for JSON
            return call()
    except Cancelled:
        raise
    except (Exception, SystemExit) as error:
        raise FoldlightError(_describe(error, file)) from error
    finally:
        sys.settrace(earlier_trace)


def _describe(error: BaseException, file: str) -> str:
    """Say what was raised, and at which line of the user's file."""
    text = str(error)
    if not isinstance(error, FoldlightError):
        text = f"{type(error).__name__}: {text}"
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    if lines:
        text += f", at line {lines[-1]}"
    return text
