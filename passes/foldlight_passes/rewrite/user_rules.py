"""Rules from a user's file. Unlike ours they are untested, so each answer is timed and checked."""

from __future__ import annotations

import runpy
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar

import onnx

from foldlight_passes.errors import Cancelled, FoldlightError
from foldlight_passes.model.conformance import type_fault
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Outcome, Pass, Refusal, Rewrite, Rule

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
        return call()
    except Cancelled:
        raise
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
        where = f", at line {lines[-1]}" if lines else ""
        raise FoldlightError(f"{type(error).__name__}: {error}{where}") from error
    finally:
        sys.settrace(before)


def _check_new_nodes(value: Value, facts: Facts) -> None:
    node = value.producer
    if value.id or node is None:
        return
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = (
        onnx.IR_VERSION,
        {node.domain: 1} | facts.model.graph.opsets,
    )
    inputs, outputs = ["x" if v else "" for v in node.inputs], ["y"] * len(node.outputs)
    proto = onnx.NodeProto(op_type=node.op, domain=node.domain, input=inputs, output=outputs)
    proto.attribute.extend(node.attributes.values())
    try:
        onnx.checker.check_node(proto, context)
    except onnx.checker.ValidationError as error:
        raise FoldlightError(
            f"its new {node.op} is not valid: {str(error).splitlines()[0]}"
        ) from error
    node.opset = context.opset_imports[node.domain]
    for operand in node.operands:
        _check_new_nodes(operand, facts)
    if fault := type_fault(node, [facts.predict(given).dtype for given in node.inputs]):
        raise FoldlightError(f"its new {node.op} is not valid: {fault}")


def _check(outcome: object, facts: Facts) -> None:
    if not isinstance(outcome, Rewrite | Refusal | None):
        raise FoldlightError(
            f"it returned a {type(outcome).__name__}, not replace(...), a Refusal or NO_MATCH"
        )
    for old, new in (
        (e for e in outcome.edits if isinstance(e, Replace)) if isinstance(outcome, Rewrite) else ()
    ):
        _check_new_nodes(new, facts)
        was, now = facts[old], facts.predict(new)
        clash = was.dtype and now.dtype and was.dtype != now.dtype
        if was.shape is not None and now.shape is not None:
            pairs = zip(was.shape, now.shape, strict=False)
            clash = (
                clash
                or len(was.shape) != len(now.shape)
                or any(type(a) is type(b) is int and a != b for a, b in pairs)
            )
        if clash:
            raise FoldlightError(f"it would turn {old} from {was} into {now}")


def _guarded(rule: Rule, file: str) -> Rule:
    overran = False

    def consult(node: Node, facts: Facts) -> Outcome:
        nonlocal overran
        state = (
            (node.op, node.inputs, node.outputs, dict(node.attributes))
            if isinstance(node, Node)
            else None
        )
        try:
            if overran:
                raise _Overrun
            outcome = _limited(lambda: rule.function(node, facts), SECONDS, file)
        except _Overrun:
            overran = True
            raise FoldlightError(f"it gave no answer in {SECONDS:g} s") from None
        finally:
            if state and state != (node.op, node.inputs, node.outputs, node.attributes):
                node.op, node.inputs, node.outputs, node.attributes = state
                raise FoldlightError("it changed the node itself; return replace(...) instead")
        _check(outcome, facts)
        return outcome

    return replace(rule, function=consult)


def load_pass(path: Path, built_in: Sequence[Pass]) -> Pass:
    file = str(path.absolute())
    if not path.is_file():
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
