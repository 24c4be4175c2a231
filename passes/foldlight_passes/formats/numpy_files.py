"""Reads .npy and .npz files. Pickles are never read."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from foldlight_passes.model.tensor import Array
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten


def load_numpy(path: Path) -> Array | dict[str, Array]:
    """Read one array, or several by name. Raises FoldlightError if that is not possible."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            arrays = dict(loaded)
    except FileNotFoundError:
        raise FoldlightError(f"{path} does not exist.") from None
    except Exception as error:  # zipfile, its codecs and numpy's header parser share no base
        if isinstance(error, OSError) and error.strerror:
            reason = error.strerror
        elif isinstance(error, ValueError):  # numpy's own words suggest allowing pickles
            reason = "it is damaged or holds pickled objects, which could run code"
        else:
            reason = f"it is damaged ({shorten(str(error) or type(error).__name__, 100)})"
        raise FoldlightError(f"Cannot read {path}: {reason}.") from error
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            raise FoldlightError(f"Cannot read {path}: it is damaged ('{name}' is not an array).")
    return arrays
