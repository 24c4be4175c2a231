"""What the passes may do. Changing it is a step of the history, like a rewrite."""

from __future__ import annotations

from dataclasses import dataclass

TARGETS = ("onnx", "onnxruntime")


@dataclass(frozen=True)
class Options:
    target: str = "onnx"
    max_growth: float | None = None  # bytes; None is 1 MiB or 1% of the model, whichever is more
    fold_quantized: bool = False
    trust_stored_shapes: bool = False
    exact: bool = False  # allow only the rewrites that keep every bit of every result
    protected: frozenset[int] = frozenset()  # ids of nodes
    held: tuple[tuple[int, str], ...] = ()  # of those, the ones that would break the model, and how
    disabled: frozenset[str] = frozenset()  # names of passes and rules
    order: tuple[str, ...] = ()  # names of passes; those left out keep their usual place after

    def protection(self, node: int, subject: str) -> str:
        """Words on why no pass may change a protected node."""
        if complaint := dict(self.held).get(node):
            return f"rewriting {subject} would leave a model that is not valid ({complaint})"
        return f"{subject} is protected"

    def growth_limit(self, model_bytes: int) -> float:
        return max(2**20, model_bytes // 100) if self.max_growth is None else self.max_growth
