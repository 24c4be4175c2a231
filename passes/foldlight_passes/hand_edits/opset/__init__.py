"""Raises the opset of a model, node by node.

Most operators only gain types or optional parts, and their nodes stay as they are. Of the others,
`conversions.py` converts those that onnx's version converter gets wrong or cannot do inside a
function. That converter gets the rest, one node at a time, so the model may have any size.
"""

from __future__ import annotations

from collections.abc import Callable

import onnx
from onnx import ModelProto, helper

from foldlight_passes.hand_edits.opset.conversions import CONVERSIONS, CannotFollow, Raising
from foldlight_passes.hand_edits.opset.with_onnx import converted_by_onnx, differs
from foldlight_passes.hand_edits.surgery import Surgery
from foldlight_passes.model.graph import Node
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.edits import BrokenGraph, Edit, SetOpset
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import counted, plural

NEWEST_OPSET = onnx.defs.onnx_opset_version()


def raise_opset(work: Surgery, text: str, poll: Callable[[], None]) -> str:
    model = work.model
    target = _target(text, model)
    old = model.graph.opsets.get("", 0)
    plans: dict[Node, list[Edit]] = {}
    for node in model.nodes():
        poll()
        if node.domain or node.schema is None:
            continue
        try:
            edits = _edits_for(Raising(node, target, work.facts))
        except CannotFollow as reason:
            raise BrokenGraph(f"{node} cannot follow to opset {target}: {reason}") from None
        if edits:
            plans[node] = edits
    work.apply([SetOpset(target)])
    # Readers come first, so that what they were planned to read is still there.
    for node, edits in reversed(plans.items()):
        if node.alive:
            work.apply(edits, node)
    _raise_ir_version(work, target)
    sentence = f"Raised the opset from {old} to {target}."
    if old == target:
        sentence = f"The opset is {target} already."
    if not plans:
        return f"{sentence} No node had to change."
    operators = counted((node.op for node in plans), 8)
    return f"{sentence} Converted {plural(len(plans), 'node')}: {operators}."


def _target(text: str, model: Model) -> int:
    text = text.strip()
    if not (text.isascii() and text.isdigit()) or not 0 < int(text[:9]) <= NEWEST_OPSET:
        raise FoldlightError(
            f"'{text}' is not an opset. The installed onnx knows those up to {NEWEST_OPSET}."
        )
    target = int(text)
    highest = max(root.opsets.get("", 0) for root in model.roots())
    if target < highest:
        raise FoldlightError(f"The model uses opset {highest}, and an opset can only be raised.")
    return target


def _edits_for(raising: Raising) -> list[Edit]:
    node = raising.node
    conversion = CONVERSIONS.get(node.op)
    edits = conversion(raising) if conversion else None
    if edits is not None:
        return edits
    return converted_by_onnx(raising) if differs(raising) else []


def _raise_ir_version(work: Surgery, opset: int) -> None:
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True)
    if needed > work.model.proto.ir_version:
        proto = ModelProto()
        proto.CopyFrom(work.model.proto)
        proto.ir_version = needed
        work.journal.assign(work.model, "proto", proto)
