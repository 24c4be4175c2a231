"""Writing a file so that, whenever the process dies, the path holds the old content or the new."""

from __future__ import annotations

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from foldlight_passes.errors import FoldlightError


def require_writable(path: Path) -> None:
    """Raise FoldlightError unless `atomic_write` may write there. It changes nothing."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        mode = stat.S_IFREG | stat.S_IWUSR
    except OSError as error:
        raise FoldlightError(f"Cannot write {path}: {error.strerror}.") from error
    except ValueError as error:
        raise FoldlightError(f"{str(path)!r} is not the name of a file.") from error
    if stat.S_ISDIR(mode):
        raise FoldlightError(f"{path} is a folder, not a file.")
    if not mode & stat.S_IWUSR:
        raise FoldlightError(f"Cannot write {path}: it is read-only.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FoldlightError(f"Cannot write {path}: the folder {folder} does not exist.")


def scratch_name(beside: Path) -> Path:
    return beside.with_name(f".{beside.name[:50]}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def scratch_file(beside: Path) -> Iterator[Path]:
    path = scratch_name(beside)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    if path.is_dir():
        raise FoldlightError(f"{path} is a folder, not a file.")
    try:
        with scratch_file(path) as scratch:
            with scratch.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, scratch)
            scratch.replace(path)
    except OSError as error:
        raise FoldlightError(f"Cannot write {path}: {error.strerror or error}.") from error
