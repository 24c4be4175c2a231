"""Our own inference for the common operators. Unlike onnx's, it computes with symbols.

Each function takes a node and the facts of its inputs, and returns what is known of its outputs. It
may assume that the node is well-formed. `tests/passes/shapes` holds each against real runs.
"""

from foldlight_passes.shapes.operators import (  # noqa: F401 (importing them registers them)
    attention,
    creation,
    elementwise,
    movement,
    normalizations,
    products,
    quantized,
    reshaping,
    windows,
)
from foldlight_passes.shapes.operators.registry import INFERENCES

__all__ = ["INFERENCES"]
