"""From a path to a ModelProto, or to a message that says what the file is instead."""

from __future__ import annotations

import math
import re
import warnings
from itertools import accumulate
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from foldlight_passes.formats import wire
from foldlight_passes.model.tensor import FileSpan, byte_size
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.files import read_bytes, read_text
from foldlight_passes.support.wording import format_bytes, shorten

_MAX_NESTING = 64
_HEADER = '<ir_version: 10, opset_import: ["" : 21]> '  # on the first line, so none moves
TEXT_FORMATS = {
    ".onnxtxt": "onnxtxt", ".onnxtext": "onnxtxt", ".json": "json", ".onnxjson": "json",
    ".textproto": "textproto", ".txtpb": "textproto", ".pbtxt": "textproto",
    ".prototxt": "textproto",
}  # fmt: skip
_SIGNATURES = (
    (0, b"version https://git-lfs", "a Git LFS pointer, not the model; run `git lfs pull`"),
    (0, b"GGUF", "a GGUF file, not an ONNX model"),
    (4, b"TFL3", "a TensorFlow Lite model, not an ONNX model"),
    (4, b"ORTM", "in onnxruntime's own ORT format; open the ONNX model that it was made from"),
    (8, b'{"', "a safetensors file: weights with no graph"),
    (0, b"PK\x03\x04", "a zip archive or a PyTorch checkpoint, not an ONNX model"),
    (0, b"\x89HDF", "an HDF5 or Keras file, not an ONNX model"),
    (0, b"\x1f\x8b", "compressed with gzip; unpack it first"),
)


def parse_text(text: str, form: str = "onnxtxt") -> onnx.ModelProto:
    if form == "onnxtxt":
        brackets = re.findall(r"[][(){}]", re.sub(r'"(?:\\.|[^"\\])*"|#.*', "", text))
        if max(accumulate(1 if b in "[({" else -1 for b in brackets), default=0) > _MAX_NESTING:
            raise TextError(f"it is nested more than {_MAX_NESTING} deep")  # the parser would crash
        if not re.match(r"(?:\s|#.*\n)*+<", text):
            text = _HEADER + text
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that the text form is experimental
            return onnx.load_model_from_string(text, form)
    except Exception as error:  # each of the three parsers has errors of its own
        reason = error.args[0] if error.args else error
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)
        if place := re.match(r"\[ParseError at position \(line: (\d+)", reason):
            raise TextError(
                shorten(reason.strip().rpartition("\n")[2], 200), int(place[1])
            ) from error
        raise TextError(shorten(reason, 300)) from error


def read_model(path: Path) -> tuple[onnx.ModelProto, list[memoryview | None]]:
    """The proto, and the large data that was cut out of each of its main initializers."""
    if form := TEXT_FORMATS.get(path.suffix.lower()):
        text = read_text(path)
        try:
            proto = parse_text(text, form)
        except FoldlightError as error:
            raise FoldlightError(f"{path} is not a model in {form} form: {error}") from error
        payloads: list[memoryview | None] = []
    else:
        data = read_bytes(path, 2**31)
        try:
            slim, payloads = wire.cut_weights(data)
            proto = onnx.ModelProto.FromString(slim)
        except (IndexError, ValueError, DecodeError) as error:
            raise FoldlightError(f"{path} is {_identify(data, error)}.") from error
        if not proto.HasField("graph"):
            raise FoldlightError(f"{path} is {_identify(data, None)}.")
    if not proto.HasField("graph"):
        raise FoldlightError(f"{path} holds no graph.")
    return proto, payloads


def _identify(data: bytes, error: Exception | None) -> str:
    if not data:
        return "empty"
    for offset, signature, description in _SIGNATURES:
        if data.startswith(signature, offset):
            return description
    if data[:200].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "a web page, not a model; the download has probably failed"
    if data[0] == 0x08 and data[1:2] < b"\x20":  # every model starts with its IR version
        if isinstance(error, IndexError) or error is None:
            return f"truncated: it ends after {format_bytes(len(data))}, inside the model"
        return "a damaged ONNX model, or nested too deeply to parse"
    return "not an ONNX model"


def locate_data(proto: onnx.TensorProto, model_path: Path | None) -> FileSpan:
    """Where a tensor's external data is. Data that cannot be had is a span with a `problem`."""
    entries = {entry.key: entry.value for entry in proto.external_data}
    location = entries.get("location", "")
    length = byte_size(proto.data_type, max(math.prod(proto.dims), 0))

    def unusable(reason: str, path: Path = Path()) -> FileSpan:
        return FileSpan(path, 0, length, (0, 0), f"The data file '{location}' {reason}.")

    if model_path is None:
        return unusable("cannot be found for a model that was not opened from a path")
    try:
        offset = int(entries.get("offset") or 0)
        path = _data_path(location, model_path)
        if path is None:
            return unusable("is outside the model's folder, so it is not read")
        status = path.stat()
    except (OSError, ValueError):
        return unusable(f"is missing from {model_path.parent}")
    if offset < 0 or offset + length > status.st_size or not path.is_file():
        return unusable("is truncated", path)  # what is left of it stays protected
    return FileSpan(path, offset, length, (status.st_size, status.st_mtime_ns))


def _data_path(location: str, model_path: Path) -> Path | None:
    real_folder = model_path.resolve().parent
    # A Hugging Face cache links model and data alike into one `blobs` folder: `real_folder`.
    allowed = (model_path.parent.resolve(), real_folder)
    candidates = [(folder / location).resolve() for folder in allowed]
    path = next((candidate for candidate in candidates if candidate.exists()), candidates[0])
    return path if any(path.is_relative_to(folder) for folder in allowed) else None
