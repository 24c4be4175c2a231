"""Inputs from .npz, .npy, JSON or a test_data_set folder. Pickles are never read."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from foldlight_passes.formats.numpy_files import load_numpy
from foldlight_passes.model.tensor import Array, Tensor
from foldlight_passes.ort.packed import Feeds
from foldlight_passes.support import files
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest


def load_inputs(path: Path, names: list[str]) -> Feeds:
    """Read a file of inputs. `names` are the model's, for formats that do not name their arrays."""
    suffix = path.suffix.lower()
    try:
        is_folder = path.is_dir()
    except OSError as error:
        raise FoldlightError(f"Cannot read {path}: {error.strerror}.") from error
    if is_folder:
        return _load_test_data(path, names)
    if suffix == ".json":
        return _load_json(path)
    if suffix not in (".npz", ".npy"):
        files.read_bytes(path, files.MAX_TEXT_BYTES)  # a missing file is the better message
        raise FoldlightError(
            f"{path} is not a .npz, .npy or .json file, nor a test_data_set folder."
        )
    loaded = load_numpy(path)
    if isinstance(loaded, dict):
        return loaded
    if path.stem in names:
        return {path.stem: loaded}
    if len(names) == 1:
        return {names[0]: loaded}
    raise FoldlightError(
        f"{path} holds one array. Name the file after its input.{suggest(path.stem, names)}"
    )


def _load_json(path: Path) -> Feeds:
    try:
        data = json.loads(files.read_text(path), object_pairs_hook=_once_each)
    except json.JSONDecodeError as error:
        raise FoldlightError(
            f"{path} is not JSON: {error.msg} at line {error.lineno}, column {error.colno}."
        ) from error
    except ValueError:
        raise FoldlightError(f"{path} holds a number with too many digits.") from None
    except RecursionError:
        raise FoldlightError(f"{path} is nested too deeply.") from None
    if not isinstance(data, dict):
        raise FoldlightError(f'{path} should map names to values, like {{"x": [1, 2]}}.')
    return data


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name, value in pairs:
        if name in merged:
            raise FoldlightError(f"The input '{name}' is given twice.")
        merged[name] = value
    return merged


def _load_test_data(folder: Path, names: list[str]) -> Feeds:
    feeds = {}
    for path in sorted(folder.glob("input_*.pb")):
        number = re.fullmatch(r"input_([0-9]+)", path.stem)
        if number is None:
            raise FoldlightError(f"{path} should have a number in its name, like input_0.pb.")
        name, array = _load_tensor(path)
        index = int(number[1])
        if name not in names and index < len(names):
            name = names[index]
        feeds[name] = array
    if not feeds:
        raise FoldlightError(f"{folder} holds no input_0.pb, so it is not a test_data_set folder.")
    return feeds


def _load_tensor(path: Path) -> tuple[str, Array]:
    data = files.read_bytes(path)
    damaged = f"Cannot read {path}: it is damaged, or is not a tensor."
    try:
        proto = onnx.TensorProto.FromString(data)
    except DecodeError as error:
        raise FoldlightError(damaged) from error
    if proto.data_location == onnx.TensorProto.EXTERNAL:
        raise FoldlightError(f"Cannot read {path}: its data is in another file.")
    try:
        return str(proto.name), Tensor(proto).array()
    except FoldlightError as error:
        raise FoldlightError(damaged) from error
