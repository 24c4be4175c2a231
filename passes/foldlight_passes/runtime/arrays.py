"""The arrays of a run: written to a file, packed for the child, and moved by one bit."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from foldlight_passes.atomic import atomic_write
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.runtime.compare import as_array
from foldlight_passes.runtime.evaluate import pack


def save_arrays(path: Path, values: dict[str, Any]) -> None:
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in values.items():
            array = as_array(value)
            if array.dtype.kind == "O":
                array = array.astype(str)
            elif array.dtype.isbuiltin != 1:
                array = array.astype(np.float32)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def packed(value: Any) -> Any:
    return (
        pack(Tensor.of(value))
        if isinstance(value, np.ndarray) and value.dtype.isbuiltin != 1
        else value
    )


def nudged(value: Any) -> Any:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 1
    return np.nextafter(value, 2 * value) if is_float else value
