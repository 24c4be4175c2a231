"""The .foldlight file: a history as versioned JSON. It holds no code and no weights."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import atomic_write, read_text, real_path

T = TypeVar("T")
FORMAT, VERSION, SUFFIX = "foldlight-history", 1, ".foldlight"
_KINDS = {
    str: "text",
    int: "a whole number",
    list: "a list",
    dict: "an object",
    bool: "true or false",
}


class SavedStep(NamedTuple):
    title: str
    rewrites: list[dict[str, Any]]
    note: str = ""
    joined: bool = False  # one undo takes it back together with the step before


class Branch(NamedTuple):
    fork: int  # how many rewrites of the main line come before it
    steps: list[SavedStep]


class Document(NamedTuple):
    model: Path | None
    sha256: str
    text: str | None  # the model itself, if it was typed
    position: int
    steps: list[SavedStep]
    branches: list[Branch]


def _folder(path: Path) -> Path:
    """The folder that a history's model is named from: where the file really is."""
    return (real_path(path) if path.is_symlink() else path.absolute()).parent


def _find_model(history: Path, name: str) -> Path:
    """A history that is reached through a link may also name its model from the link's side."""
    usual = Path(os.path.normpath(_folder(history) / name))
    by_link = Path(os.path.normpath(history.absolute().parent / name))
    return by_link if os.path.lexists(by_link) and not os.path.lexists(usual) else usual


def write(document: Document, path: Path, durable: bool = True) -> None:
    model: dict[str, str] = {"text": document.text or ""}
    if document.model:
        try:
            name = Path(os.path.relpath(document.model, _folder(path)))
        except ValueError:  # on another drive
            name = document.model
        model = {"path": name.as_posix(), "sha256": document.sha256}
    data = {
        "format": FORMAT,
        "version": VERSION,
        "model": model,
        "position": document.position,
        "steps": [step._asdict() for step in document.steps],
        "branches": [
            {"fork": fork, "steps": [step._asdict() for step in steps]}
            for fork, steps in document.branches
        ],
    }
    with atomic_write(path, durable) as file:
        file.write(json.dumps(data).replace('{"title":', '\n{"title":').encode() + b"\n")


def _field(holder: object, name: str, kind: type[T], default: T | None = None) -> T:
    value = holder.get(name, default) if isinstance(holder, dict) else None
    if type(value) is not kind:
        raise ValueError(f"'{name}' should be {_KINDS[kind]}")
    return value


def _recipe(data: object) -> dict[str, Any]:
    if isinstance(data, dict) and "set" in data:
        return {"set": _field(data, "set", str), "value": _field(data, "value", str, "")}
    recipe: dict[str, Any] = {name: _field(data, name, str) for name in ("pass", "rule", "at")}
    return recipe | {
        "id": _field(data, "id", int, 0),
        "survey": _field(data, "survey", bool, False),
    }


def _steps(holder: object) -> list[SavedStep]:
    return [
        SavedStep(
            _field(step, "title", str),
            [_recipe(recipe) for recipe in _field(step, "rewrites", list)],
            _field(step, "note", str, ""),
            _field(step, "joined", bool, False),
        )
        for step in _field(holder, "steps", list)
    ]


def read(path: Path) -> Document:
    text = read_text(path)
    try:
        data = json.loads(text)
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise FoldlightError(f"{path} is not a Foldlight history.")
        if (version := _field(data, "version", int)) > VERSION:
            raise FoldlightError(
                f"{path} has format version {version}; this Foldlight reads up to {VERSION}. "
                "Upgrade it."
            )
        model = _field(data, "model", dict)
        typed = _field(model, "text", str) if "text" in model else None
        source = None if typed is not None else _find_model(path, _field(model, "path", str))
        steps = _steps(data)
        length = sum(len(step.rewrites) for step in steps)
        branches = [
            Branch(_field(b, "fork", int), _steps(b)) for b in _field(data, "branches", list, [])
        ]
        position = _field(data, "position", int, length)
        if not all(
            0 <= place <= length for place in (position, *(branch.fork for branch in branches))
        ):
            raise ValueError(f"a position lies outside its {length} rewrites")
        return Document(source, _field(model, "sha256", str, ""), typed, position, steps, branches)
    except (ValueError, RecursionError) as error:
        raise FoldlightError(f"The history {path} is damaged: {error}.") from error
