"""Foldlight's engine. The names in `__all__` are its public interface; see docs/api.md."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from foldlight_passes.errors import FoldlightError

if TYPE_CHECKING:
    from foldlight_passes.workspace import Workspace

__all__ = ["FoldlightError", "Workspace"]

# Loaded on first use: the window and the child processes import this package, but not onnx.
_HOMES = {"Workspace": "workspace"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
