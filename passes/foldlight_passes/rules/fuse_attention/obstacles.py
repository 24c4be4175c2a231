"""How the parts of this pass give up."""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.rule import Refusal


class Obstacle(Exception):
    """A refusal, raised. Attention has too many conditions to hand each up through every caller."""

    def __init__(self, code: Cause, message: str, *blockers: Node | Value, opset: int = 0) -> None:
        self.refusal = Refusal(code, message, blockers, opset=opset)
