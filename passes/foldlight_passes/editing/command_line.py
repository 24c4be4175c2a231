"""Writes a history as commands that make the same model."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from foldlight_passes.data.hand_edits import END_AT, find_edit
from foldlight_passes.data.options import find_option
from foldlight_passes.data.steps import ApplyRule, Effect, HandEdit, Request, SetOption
from foldlight_passes.rewrite.record import Record
from foldlight_passes.steps.stepper import Stepper


class _NeedsReplay(Exception):
    """No flag stands for some step."""


@dataclass
class _Command:
    """One call of `foldlight`: its flags, then its passes, and last a lower precision."""

    flags: list[Request] = field(default_factory=list)
    passes: list[str] | None = None  # None if it runs none; empty for the default ones
    lowering: list[Request] = field(default_factory=list)

    def words(self, source: str, target: str) -> list[str]:
        words = ["foldlight", "edit" if self.passes is None else "optimize", source, "-o", target]
        if self.passes:
            words += ["--passes", ",".join(self.passes)]
        return words + [word for step in (*self.flags, *self.lowering) for word in step.flags]


def command_line(stepper: Stepper) -> str | None:
    """Gives None if single rewrites were stepped or skipped: only a replay can repeat that."""
    try:
        commands = _commands(stepper)
    except _NeedsReplay:
        return None
    model = stepper.model.path or Path("model.onnx")
    files = [str(model), *(f"{model.stem}.{count}.onnx" for count in range(1, len(commands)))]
    files.append(f"{model.stem}.edited.onnx")
    rules = [word for file in stepper.passes.rule_files for word in ("--rules", str(file))]
    lines = []
    for command, source, target in zip(commands, files, files[1:], strict=False):
        words = command.words(source, target)
        lines.append(shlex.join(words if command.passes is None else words + rules))
    return " && ".join(lines)


def _commands(stepper: Stepper) -> list[_Command]:
    commands = [_Command()]
    lasting: list[Request] = []  # a file does not hold these options, so each command repeats them
    position = 0
    own = stepper.history.records[: stepper.history.own_position]
    for _, group in groupby(own, lambda record: record.entry.command):
        records = list(group)
        steps = [record.step for record in records]
        requests = [step for step in steps if isinstance(step, SetOption | HandEdit)]
        inlines_itself = any(
            isinstance(step, HandEdit) and find_edit(step.name).needs_inlining for step in requests
        )
        for step in requests:
            if _needs_own_command(commands[-1], step):
                commands.append(_Command(list(lasting)))
            _add(commands[-1], step, lasting)
        if len(requests) < len(steps) and not inlines_itself:
            last = commands[-1]
            if last.passes is not None or any(map(_is_lossy, last.flags)):
                commands.append(_Command(list(lasting)))
            commands[-1].passes = _passes(
                stepper, position + len(requests), records[len(requests) :]
            )
        position += len(records)
    return commands


def _is_lossy(step: Request) -> bool:
    return isinstance(step, HandEdit) and step.effect is Effect.PRECISION


def _needs_own_command(command: _Command, step: Request) -> bool:
    earlier = [*command.flags, *command.lowering]
    if _is_lossy(step) and any(map(_is_lossy, earlier)):
        return True  # --keep-float32 holds for the whole command
    if command.passes is not None:
        return not _is_lossy(step)
    # Equal flags in a row make one step, which for these is not the same as two.
    return bool(earlier) and earlier[-1].name == step.name == END_AT.name


def _add(command: _Command, step: Request, lasting: list[Request]) -> None:
    if isinstance(step, SetOption):
        option = find_option(step.name)
        if not option.is_flag or (step.value and not option.value_form and step.value != "on"):
            raise _NeedsReplay
        step = step if option.value_form else option.set_to()
        if not option.narrows_inputs:
            lasting.append(step)
    (command.flags if command.passes is None else command.lowering).append(step)


def _passes(stepper: Stepper, start: int, records: list[Record]) -> list[str]:
    """Find the passes that make just these rewrites when they run to their end."""
    steps = [record.step for record in records]
    used = list(dict.fromkeys(step.pass_name for step in steps if isinstance(step, ApplyRule)))
    known = {pass_.name for pass_ in stepper.passes.all}
    if not known.issuperset(used):
        raise _NeedsReplay
    with stepper.visiting(start):
        for names in ([], used):
            with stepper.driver.trial() as made:
                made.extend(stepper.driver.settle(stepper.passes.choose(names or None)))
            if [record.summary for record in made] == [record.summary for record in records]:
                return names
    raise _NeedsReplay
