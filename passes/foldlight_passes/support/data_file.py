"""Where the external data of a model that is saved must go, for other programs to find it.

onnx and onnxruntime look for it in the folder of the path that they are given, and read nothing
outside that folder. onnx follows no symbolic link to the data; onnxruntime follows one that leads
into the folder where the model really is.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import real_path


class DataFile(NamedTuple):
    """The place of a model's external data."""

    path: Path  # with all links followed
    location: str  # as the model names it
    link: Path | None  # to be made, so that the data is found beside a link to the model too


def data_path(model: Path) -> Path:
    """NAME.data, beside the file that this path leads to."""
    real = real_path(model) if model.is_symlink() else model
    return real.with_name(f"{real.name}.data")


def data_file(model: Path) -> DataFile:
    """Raises FoldlightError where links would leave the saved model without its own weights."""
    folder = real_path(model).parent
    path = real_path(data_path(model))
    if not path.is_relative_to(folder):
        raise FoldlightError(
            f"Cannot write {data_path(model)}: it is a link that leads out of the model's folder, "
            "where neither onnx nor onnxruntime would read it. Remove it, or choose another name."
        )
    location = path.relative_to(folder).as_posix()
    searched = model.parent / location
    if real_path(searched) == path:
        return DataFile(path, location, link=None)
    if os.path.lexists(searched) or not searched.parent.is_dir():
        raise FoldlightError(
            f"Cannot write {model}: it is a link to another folder, and a model opened through it "
            f"would take its weights from {searched}. Save to {real_path(model)} itself."
        )
    return DataFile(path, location, link=searched)
