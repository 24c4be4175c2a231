"""Changes what nodes read. Each function gives the summary of its step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foldlight_passes.data.hand_edits import CONNECT, CONSTANT
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.formats.literals import conform, parse_tensor
from foldlight_passes.formats.numpy_files import load_numpy
from foldlight_passes.hand_edits.directory import Directory, assignment
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, Value, by_rank
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.rewrite.build import constant
from foldlight_passes.rewrite.edits import Reconnect, Remove, Replace
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import listing, plural, suggest


def bypass(work: Surgery, names: Sequence[str]) -> str:
    directory = Directory(work.model)
    nodes = sorted({directory.node(name) for name in names}, key=by_rank, reverse=True)
    named = listing(map(str, nodes[::-1]))
    sentence = ""
    for node in nodes:
        if not node.alive:
            continue
        if not node.operands:
            raise FoldlightError(f"{node} has no input that could take its place.")
        source = _stand_in(node, work)
        for other in node.results[1:]:
            if other.uses:
                raise FoldlightError(
                    f"{node} cannot be bypassed: {other.users()[0]} needs its result {other} too."
                )
        sentence = f"Its readers now read {source}."
        edits = [Replace(node.output, source)] if node.results and node.output.uses else []
        work.apply([*edits, Remove(node)], node)
    return f"Bypassed {named}. {sentence}" if len(nodes) == 1 else f"Bypassed {named}."


def _stand_in(node: Node, work: Surgery) -> Value:
    """Choose the first input that is like the result: in its type, as no constant, in its shape."""
    result = work.facts[node.results[0] if node.results else None]

    def unlikeness(value: Value) -> tuple[bool, ...]:
        fact = work.facts[value]
        return fact.dtype != result.dtype, bool(value.stored_tensor), fact.shape != result.shape

    return min(node.operands, key=unlikeness)


def connect(work: Surgery, text: str) -> str:
    directory = Directory(work.model)
    node, slot, name = directory.node_and_part(text, CONNECT.value_form)
    position = _position(node, slot)
    old = node.input(position)
    new = directory.value_seen_by(node, name) if name else None
    if new is old:
        state = f"reads {new}" if new else "is left out"
        raise FoldlightError(f"Input {position} of {node} {state} already.")
    work.apply([Reconnect(node, position, new)], node)
    now = f"now reads {new}" if new else "is now left out"
    sentence = f"Input {position} of {node} {now}{f', in place of {old}' if old and new else ''}."
    if work.removed:
        sentence += f" Removed {plural(len(work.removed), 'node')} that nothing needs now."
    return sentence


def _position(node: Node, slot: str) -> int:
    names = schemas.input_names(node.domain, node.op, node.opset)
    if slot in names:
        return names.index(slot)
    most = max(len(names), len(node.inputs) + 1)
    if slot.isascii() and slot.isdigit() and int(slot[:9]) < most:
        return int(slot)
    known = [*names, *map(str, range(len(node.inputs)))]
    raise FoldlightError(f"{node} has no input '{slot}'.{suggest(slot, known)}")


def set_constant(work: Surgery, step: HandEdit) -> tuple[HandEdit, str]:
    """Also gives the step as a history stores it: with the whole path and the digest of a file."""
    directory = Directory(work.model)
    name = step.values[0]
    text = ""
    if step.file is None:
        name, text = assignment(name, CONSTANT.value_form, directory.values)
        if text.lower().endswith(".npy"):
            step = replace(step, values=(name,), file=Path(text).expanduser().absolute())
    value = directory.value(name)
    old = stored_data(value)
    if step.file:
        new = _from_file(step.file, value.name, old)
        digest = new.digest[-1].hex()
        if step.sha256 not in ("", digest):
            raise FoldlightError(f"{step.file} has changed since this edit was made.")
        step = replace(step, sha256=digest)
    else:
        new = _from_text(text, value.name, old)
    if old.readable and new.digest == old.digest:
        raise FoldlightError(f"{value} holds this data already.")
    readers = plural(len(value.uses), "node reads", "nodes read")
    sentence = f"Gave {value} {f'the data of {step.file.name}' if step.file else 'other data'}."
    if new.shape != old.shape:
        sentence += f" Its shape is now {list(new.shape)}, and was {list(old.shape)}."
    if len(value.uses) > 1:
        sentence += f" {readers} it."
    if value.default:
        _set_default(work, value, new)
    elif value.uses:
        work.apply([Replace(value, constant(new))])
    else:
        raise FoldlightError(f"Nothing reads {value}.")
    return step, sentence


def stored_data(value: Value) -> Tensor:
    if value.stored_tensor is None:
        raise FoldlightError(f"{value} is not a constant.")
    return value.stored_tensor


def _from_file(path: Path, name: str, old: Tensor) -> Tensor:
    array = load_numpy(path)
    if isinstance(array, dict):
        raise FoldlightError(f"{path} holds several arrays. Give a .npy file with one.")
    return Tensor.of(conform(name, array, old.dtype, None))


def _from_text(text: str, name: str, old: Tensor) -> Tensor:
    """A single number fills the constant. A list may have another shape."""
    array = parse_tensor(name, text, old.dtype, None)
    return Tensor.of(conform(name, array, old.dtype, None if array.ndim else old.shape))


def _set_default(work: Surgery, value: Value, new: Tensor) -> None:
    if value.default and new.shape != value.default.shape:
        raise FoldlightError(
            f"{value} is also an input, so its shape must stay {list(value.default.shape)}."
        )
    work.journal.assign(value, "default", new)
