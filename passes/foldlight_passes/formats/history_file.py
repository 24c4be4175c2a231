"""The .foldlight file: a history as versioned JSON. It holds no code and no weights."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, assert_never

import msgspec

from foldlight_passes.data.hand_edits import find_edit
from foldlight_passes.data.steps import (
    ApplyRule,
    ChangeModel,
    HandEdit,
    HoldNode,
    RuntimeStep,
    SetOption,
    Step,
)
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write, read_text, real_path

FORMAT = "foldlight-history"
VERSION = 2
_VERSION_WITHOUT_EDITS = 1  # such a file is still written as 1, so that older programs read it
SUFFIX = ".foldlight"


class SavedEntry(NamedTuple):
    """One row of a saved history."""

    title: str
    steps: list[Step]
    note: str = ""
    joined: bool = False  # one undo takes it back together with the entry before


class SavedBranch(NamedTuple):
    """A line that leaves the main one."""

    fork: int  # how many steps of the main line come before it
    entries: list[SavedEntry]


class SavedHistory(NamedTuple):
    """A history apart from any open model: all that is needed to replay it."""

    model: Path | None
    sha256: str  # of the model's file; empty if that is not to be compared
    text: str | None  # the model itself, if it was typed
    position: int
    entries: list[SavedEntry]
    branches: list[SavedBranch]

    def _all_steps(self) -> list[Step]:
        lines = [self.entries, *(branch.entries for branch in self.branches)]
        return [step for line in lines for entry in line for step in entry.steps]

    @property
    def step_count(self) -> int:
        """In all its lines."""
        return len(self._all_steps())

    @property
    def has_hand_edits(self) -> bool:
        return any(isinstance(step, HandEdit) for step in self._all_steps())


# The JSON, which msgspec validates. It calls an entry a "step", and a step a "rewrite".


class _OptionJson(msgspec.Struct):
    """A SetOption, or with a reason a HoldNode."""

    set: str
    value: str = ""
    reason: str = ""


class _EditJson(msgspec.Struct):
    """A HandEdit. Its file is named as seen from the history's folder."""

    edit: str
    values: tuple[str, ...] = ()
    file: str | None = None
    sha256: str = ""


class _RuleJson(msgspec.Struct):
    """An ApplyRule."""

    pass_name: str = msgspec.field(name="pass")
    rule: str
    at: str
    id: int = 0
    survey: bool = False


class _EntryJson(msgspec.Struct):
    """A SavedEntry. Its steps have no tag, so `_read_step` tells them apart."""

    title: str
    rewrites: list[dict[str, Any]]
    note: str = ""
    joined: bool = False


class _BranchJson(msgspec.Struct):
    """A SavedBranch."""

    fork: int
    steps: list[_EntryJson]


class _ModelJson(msgspec.Struct):
    """The original: its text, or its file as seen from the history's folder."""

    text: str | None = None
    path: str | None = None
    sha256: str = ""


class _VersionJson(msgspec.Struct):
    """What is read first, since a later version may have other fields."""

    version: int


class _HistoryJson(msgspec.Struct):
    """The whole file."""

    model: _ModelJson
    steps: list[_EntryJson]
    position: int | None = None
    branches: list[_BranchJson] = []


def write(history: SavedHistory, path: Path, durable: bool = True) -> None:
    data = {
        "format": FORMAT,
        "version": VERSION if history.has_hand_edits else _VERSION_WITHOUT_EDITS,
        "model": _model_data(history, path),
        "position": history.position,
        "steps": [_entry_data(entry, path) for entry in history.entries],
        "branches": [
            {"fork": branch.fork, "steps": [_entry_data(entry, path) for entry in branch.entries]}
            for branch in history.branches
        ],
    }
    one_entry_a_line = json.dumps(data).replace('{"title":', '\n{"title":')
    with atomic_write(path, durable) as file:
        file.write(one_entry_a_line.encode() + b"\n")


def _model_data(history: SavedHistory, path: Path) -> dict[str, str]:
    if history.model is None:
        return {"text": history.text or ""}
    return {"path": _seen_from(path, history.model), "sha256": history.sha256}


def _seen_from(history: Path, file: Path) -> str:
    try:
        return Path(os.path.relpath(file, _real_folder(history))).as_posix()
    except ValueError:  # on another drive
        return file.as_posix()


def _entry_data(entry: SavedEntry, path: Path) -> dict[str, Any]:
    return {
        "title": entry.title,
        "rewrites": [_step_data(step, path) for step in entry.steps],
        "note": entry.note,
        "joined": entry.joined,
    }


def _step_data(step: Step, path: Path) -> dict[str, Any]:
    match step:
        case ApplyRule():
            data: dict[str, Any] = {
                "pass": step.pass_name,
                "rule": step.rule,
                "at": step.site_name,
                "id": step.site_id,
            }
            if step.starts_sweep:
                data["survey"] = True
            return data
        case SetOption():
            return {"set": step.name, "value": step.value}
        case HandEdit():
            data = {"edit": step.name, "values": step.values}
            if step.file:
                data |= {"file": _seen_from(path, step.file), "sha256": step.sha256}
            return data
        case HoldNode():
            return {"set": step.name, "value": step.node, "reason": step.complaint}
        case ChangeModel() | RuntimeStep():
            raise FoldlightError(f"The step {step.name} cannot be saved in a history.")
        case _:
            assert_never(step)


def read(path: Path) -> SavedHistory:
    text = read_text(path)
    try:
        data = json.loads(text)
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise FoldlightError(f"{path} is not a Foldlight history.")
        version = msgspec.convert(data, _VersionJson).version
        if version > VERSION:
            raise FoldlightError(
                f"{path} has format version {version}; this Foldlight reads up to {VERSION}. "
                "Upgrade it."
            )
        return _read_history(msgspec.convert(data, _HistoryJson), path)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise FoldlightError(f"The history {path} is damaged: {error}.") from error


def _read_history(data: _HistoryJson, path: Path) -> SavedHistory:
    entries = [_read_entry(entry, path) for entry in data.steps]
    branches = [
        SavedBranch(branch.fork, [_read_entry(entry, path) for entry in branch.steps])
        for branch in data.branches
    ]
    length = sum(len(entry.steps) for entry in entries)
    position = length if data.position is None else data.position
    for place in (position, *(branch.fork for branch in branches)):
        if not 0 <= place <= length:
            raise ValueError(f"a position lies outside its {length} rewrites")
    if data.model.text is not None:
        model = None
    elif data.model.path is not None:
        model = _find_file(path, data.model.path)
    else:
        raise ValueError("its model has neither a `path` nor a `text`")
    return SavedHistory(model, data.model.sha256, data.model.text, position, entries, branches)


def _read_entry(data: _EntryJson, path: Path) -> SavedEntry:
    steps = [_read_step(step, path) for step in data.rewrites]
    return SavedEntry(data.title, steps, data.note, data.joined)


def _read_step(data: dict[str, Any], path: Path) -> Step:
    if "edit" in data:
        edit = msgspec.convert(data, _EditJson)
        file = _find_file(path, edit.file) if edit.file else None
        return replace(find_edit(edit.edit).of(*edit.values), file=file, sha256=edit.sha256)
    if "set" not in data:
        rule = msgspec.convert(data, _RuleJson)
        return ApplyRule(rule.pass_name, rule.rule, rule.at, rule.id, starts_sweep=rule.survey)
    option = msgspec.convert(data, _OptionJson)
    if option.set == HoldNode.name:
        return HoldNode(option.value, option.reason)
    return SetOption(option.set, option.value)


def _real_folder(history: Path) -> Path:
    """The folder that a history's model is named from: where the file really is."""
    if history.is_symlink():
        return real_path(history).parent
    return history.absolute().parent


def _find_file(history: Path, name: str) -> Path:
    """A history that is reached through a link may also name a file from the link's side."""
    usual = Path(os.path.normpath(_real_folder(history) / name))
    by_link = Path(os.path.normpath(history.absolute().parent / name))
    if os.path.lexists(by_link) and not os.path.lexists(usual):
        return by_link
    return usual
