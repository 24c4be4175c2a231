"""Reading files, with errors that name the cause."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
from pathlib import Path

from foldlight_passes.errors import FoldlightError
from foldlight_passes.text import format_bytes

MAX_TEXT_BYTES = 64 << 20


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    try:
        if path.is_dir():
            raise FoldlightError(f"{path} is a folder, not a file.")
        if path.is_char_device() or path.is_block_device():  # it may never end
            raise FoldlightError(f"{path} is a device, not a file.")
        if limit is not None and path.stat().st_size > limit:
            raise FoldlightError(f"{path} is larger than {format_bytes(limit)}, the limit.")
        return path.read_bytes()
    except FileNotFoundError:
        raise FoldlightError(f"{path} does not exist.") from None
    except OSError as error:
        raise FoldlightError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise FoldlightError(f"{str(path)!r} is not the name of a file.") from error


def read_text(path: Path) -> str:
    """A typed file, whichever editor saved it."""
    data = read_bytes(path, MAX_TEXT_BYTES)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise FoldlightError(
            f"{path} is not UTF-8 or UTF-16 text (see byte {error.start}). Save it as UTF-8."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Fingerprint:
    """The SHA-256 of a file as it was when this was made. It is computed on first use."""

    def __init__(self, path: Path) -> None:
        self.path, self._digest = path, ""
        self._stamp = stamp(path)

    def digest(self) -> str:
        if not self._digest:
            self._digest = "changed before it was read"
            if stamp(self.path) == self._stamp and self.path.is_file():  # a pipe would hang
                with contextlib.suppress(OSError), self.path.open("rb") as file:
                    self._digest = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digest


def stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
