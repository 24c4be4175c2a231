"""From a path to a ModelProto, or to a message that says what the file is instead."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError

from foldlight_passes.formats import wire
from foldlight_passes.formats.typed.advice import with_advice
from foldlight_passes.formats.typed.outline import DEFAULT_OPSET
from foldlight_passes.support.errors import FoldlightError, TextError
from foldlight_passes.support.files import read_bytes, read_text
from foldlight_passes.support.wording import format_bytes, shorten

# onnx's name for the text form that each suffix stands for. Any other file is taken to be binary.
TEXT_FORMATS = {
    ".onnxtxt": "onnxtxt",
    ".onnxtext": "onnxtxt",
    ".json": "json",
    ".onnxjson": "json",
    ".textproto": "textproto",
    ".txtpb": "textproto",
    ".pbtxt": "textproto",
    ".prototxt": "textproto",
}

_PROTOBUF_LIMIT = 2**31
_MAX_NESTING = 64  # onnx's parser crashes on text that is nested much more deeply

# It has no line break, so that the line numbers in errors stay right.
_DEFAULT_HEADER = f'<ir_version: 10, opset_import: ["" : {DEFAULT_OPSET}]> '
_HEADER_START = re.compile(r"(?:\s|#.*\n)*+<")
_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|#.*')
_BRACKET = re.compile(r"[][(){}]")
_ERROR_LINE = re.compile(r"\[ParseError at position \(line: (\d+)")

# Files that people mistake for models: an offset, the bytes there, and what the file then is.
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
_IR_VERSION_TAG = 0x08


class ModelFile(NamedTuple):
    """A parsed file. Its large weights are kept beside the proto; see `wire.cut_weights`."""

    proto: onnx.ModelProto
    payloads: list[memoryview | None]  # empty if nothing was cut out
    text: str = ""  # if the file is ONNX text


def read_model(path: Path) -> ModelFile:
    """Read a model in the form that its suffix names. Raises FoldlightError if it is not one."""
    form = TEXT_FORMATS.get(path.suffix.lower())
    return _read_text_model(path, form) if form else _read_binary_model(path)


def _read_text_model(path: Path, form: str) -> ModelFile:
    text = read_text(path)
    try:
        proto = parse_text(text, form)
    except TextError as error:
        raise FoldlightError(f"{path} is not a model in {form} form: {error}") from error
    if not proto.HasField("graph"):
        raise FoldlightError(f"{path} holds no graph.")
    return ModelFile(proto, payloads=[], text=text if form == "onnxtxt" else "")


def _read_binary_model(path: Path) -> ModelFile:
    data = read_bytes(path, _PROTOBUF_LIMIT)
    try:
        slim, payloads = wire.cut_weights(data)
        proto = onnx.ModelProto.FromString(slim)
    except (EOFError, ValueError, DecodeError) as error:
        what = _identify(data, ends_early=isinstance(error, EOFError))
        raise FoldlightError(f"{path} is {what}.") from error
    if not proto.HasField("graph"):
        raise FoldlightError(f"{path} is {_identify(data, ends_early=True)}.")
    return ModelFile(proto, payloads)


def _identify(data: bytes, ends_early: bool) -> str:
    """Say what a file is that could not be read as a model. The words follow "FILE is"."""
    if not data:
        return "empty"
    for offset, signature, description in _SIGNATURES:
        if data.startswith(signature, offset):
            return description
    if data[:200].lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
        return "a web page, not a model; the download has probably failed"
    # Every model starts with its IR version, which is a small number.
    starts_like_a_model = data[0] == _IR_VERSION_TAG and data[1:2] < b"\x20"
    if not starts_like_a_model:
        return "not an ONNX model"
    if ends_early:
        return f"truncated: it ends after {format_bytes(len(data))}, in the middle of the model"
    return "a damaged ONNX model, or nested too deeply to parse"


def parse_text(
    text: str, form: str = "onnxtxt", outer_types: Callable[[], Mapping[str, int]] = dict
) -> onnx.ModelProto:
    """Parse a model in a text form. ONNX text may leave out its header. Raises TextError.

    `outer_types` gives the values around a piece of a graph. Only an error's advice needs them.
    """
    if form == "onnxtxt":
        _require_shallow_nesting(text)
        if not _HEADER_START.match(text):
            text = _DEFAULT_HEADER + text
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # onnx warns that the text form is experimental
            return onnx.load_model_from_string(text, form)
    except Exception as error:  # each of the three parsers has errors of its own
        fault = _text_error(error)
        if form == "onnxtxt":
            fault = with_advice(fault, text, outer_types())
        raise fault from error


def _require_shallow_nesting(text: str) -> None:
    depth = 0
    for bracket in _BRACKET.findall(_STRING_OR_COMMENT.sub("", text)):
        depth += 1 if bracket in "[({" else -1
        if depth > _MAX_NESTING:
            raise TextError(f"its brackets are nested more than {_MAX_NESTING} deep")


def _text_error(error: Exception) -> TextError:
    reason = error.args[0] if error.args else error
    message = reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)
    place = _ERROR_LINE.match(message)
    if place is None:
        return TextError(shorten(message, 300))
    last_line = message.strip().rpartition("\n")[2]  # the lines before it quote the text
    return TextError(shorten(last_line, 200), line=int(place[1]))
