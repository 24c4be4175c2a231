"""A step that has been applied, with all that is needed to undo and to show it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.journal import Journal
from foldlight_passes.rewrite.rule import Mark


@dataclass(eq=False, slots=True)
class Record:
    """One applied rewrite or setting."""

    recipe: dict[str, Any]  # enough to do it again in another process
    summary: str
    journal: Journal
    nodes: int  # the model's, afterwards
    bytes: int
    last_id: int
    matched: Sequence[Node] = ()
    marks: Sequence[Mark] = ()
    added: Sequence[Node] = ()
    removed: Sequence[Node] = ()
    constants: Sequence[Value] = ()
    replaced: Sequence[Replace] = ()
    is_valid: bool = False  # the model after it has been verified
    step: Any = field(init=False)
