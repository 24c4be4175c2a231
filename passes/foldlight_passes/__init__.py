"""Foldlight's engine. The names in `__all__` are its public interface; see docs/api.md."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from foldlight_passes.support.errors import FoldlightError

if TYPE_CHECKING:
    from foldlight_passes.data.causes import Cause
    from foldlight_passes.data.precision import PrecisionOptions
    from foldlight_passes.data.results import InputSpec, RunOptions
    from foldlight_passes.data.speed import SpeedOptions
    from foldlight_passes.data.trace import TraceOptions
    from foldlight_passes.rewrite.build import constant, op
    from foldlight_passes.rewrite.rule import NO_MATCH, Refusal, only_for, producer, replace, rule
    from foldlight_passes.workspace import Workspace

__all__ = [
    "NO_MATCH", "Cause", "FoldlightError", "InputSpec", "PrecisionOptions", "Refusal", "RunOptions",
    "SpeedOptions", "TraceOptions", "Workspace", "constant", "only_for", "op", "producer",
    "replace", "rule",
]  # fmt: skip

# Loaded on first use: the window and the child processes import this package, but not onnx.
_HOMES = {
    "Cause": "data.causes",
    "InputSpec": "data.results",
    "NO_MATCH": "rewrite.rule",
    "PrecisionOptions": "data.precision",
    "Refusal": "rewrite.rule",
    "RunOptions": "data.results",
    "SpeedOptions": "data.speed",
    "TraceOptions": "data.trace",
    "Workspace": "workspace",
    "constant": "rewrite.build",
    "only_for": "rewrite.rule",
    "op": "rewrite.build",
    "producer": "rewrite.rule",
    "replace": "rewrite.rule",
    "rule": "rewrite.rule",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
