"""Foldlight's window and command line. The names in `__all__` are public; see docs/api.md."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike

    from onnx import ModelProto

    from foldlight_passes import Workspace

__all__ = ["show"]


def show(
    source: str | PathLike[str] | ModelProto | Workspace,
    screenshot: str | PathLike[str] | None = None,
) -> None:
    """Open the window on a model, or on a workspace with its history, and wait until it closes.

    With `screenshot`, save a PNG of the window instead of waiting.
    """
    from foldlight_app.cli.showing import show_in_child

    show_in_child(source, screenshot)
