"""The arrays of a run: written to a file, packed for the child, and moved by one bit."""

from __future__ import annotations

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.ort.evaluate import pack
from foldlight_passes.runs.compare import as_array
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.wording import quote

_FOREIGN = 2  # numpy's `isbuiltin` for a type that another package defines, such as bfloat16


def save_array(path: Path, name: str, array: Array) -> list[str]:
    """Write a .npy that loses nothing. Gives a sentence if the type had to change."""
    with atomic_write(path) as file:
        np.save(file, _storable(array), allow_pickle=False)
    return _change_of_type(name, array)


def _change_of_type(name: str, array: Array) -> list[str]:
    if array.dtype.isbuiltin != _FOREIGN:
        return []
    return [
        f"{quote(name)} is {array.dtype}, which numpy lacks: it is saved as "
        f"{_storable(array).dtype}, with the same values."
    ]


def save_arrays(path: Path, values: dict[str, Any]) -> list[str]:
    """Write a .npz that loses nothing. Gives a sentence for each value that changed its form."""
    notes = []
    taken = set(values)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in values.items():
            if isinstance(value, list | dict):
                notes.append(f"{quote(name)} is not a tensor: its parts are saved under {name}/.")
            elif value is None:
                notes.append(f"{quote(name)} is an optional with no value: it is saved empty.")
            for key, array in _entries(name, value):
                notes += _change_of_type(key, array)
                while key != name and key in taken:
                    key += "_"
                taken.add(key)
                with archive.open(f"{key}.npy", "w", force_zip64=True) as entry:
                    np.save(entry, _storable(array), allow_pickle=False)
    return notes


def _entries(name: str, value: Any) -> Iterator[tuple[str, Array]]:
    """A sequence gives NAME/0, NAME/1 and so on, and a map NAME/keys and NAME/values."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _entries(f"{name}/{index}", item)
    elif isinstance(value, dict):
        yield f"{name}/keys", np.array(list(value))
        yield f"{name}/values", np.array(list(value.values()))
    else:
        yield name, as_array(value)


def _storable(array: Array) -> Array:
    if array.dtype.kind == "O":
        return array.astype(str)
    if array.dtype.isbuiltin != _FOREIGN:
        return array
    if "int" in array.dtype.name:
        return array.astype(np.uint8 if array.dtype.name.startswith("u") else np.int8)
    return array.astype(np.float32)


def packed(value: Any) -> Any:
    """Prepare an input for the onnxruntime process, which knows only numpy's own types."""
    if isinstance(value, np.ndarray) and value.dtype.isbuiltin == _FOREIGN:
        return pack(Tensor.of(value))
    return value


def nudged(value: Any) -> Any:
    """Move floats one bit away from zero. A single number is a control input, and stays."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size > 1:
        with np.errstate(over="ignore"):
            return np.nextafter(value, 2 * value)
    return value
