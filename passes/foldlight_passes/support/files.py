"""Reading and writing files, with errors that name the cause.

A write is atomic: whenever the process dies, the path holds the old content or the new.

The content is first staged in a hidden file beside its place, and then renamed. A symbolic link is
followed and stays; the file that is replaced passes on its owner and its permissions.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Self

from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import format_bytes


def real_path(path: Path) -> Path:
    """Follow all links. Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into a message about this path."""
    try:
        yield
    except OSError as error:
        raise FoldlightError(f"Cannot write {path}: {error.strerror or error}.") from error


def require_writable(path: Path) -> None:
    """Raise FoldlightError unless `atomic_write` may write there. It changes nothing."""
    with writing(path):
        try:
            mode = path.stat().st_mode
        except FileNotFoundError:
            if real_path(path).exists():  # `missing/../name` leads nowhere, but is resolved
                raise
        except ValueError as error:
            raise FoldlightError(f"{str(path)!r} is not the name of a file.") from error
        else:
            _require_replaceable(path, mode)
        real_folder = real_path(path).parent
        for folder in (path.parent, real_folder):
            if not folder.is_dir():
                raise FoldlightError(f"Cannot write {path}: the folder {folder} does not exist.")
        if not os.access(real_folder, os.W_OK):
            raise FoldlightError(f"Cannot write {path}: the folder {real_folder} is read-only.")


def _require_replaceable(path: Path, mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise FoldlightError(f"{path} is a folder, not a file.")
    if not stat.S_ISREG(mode):
        raise FoldlightError(f"Cannot write {path}: it is a pipe or a device, not a file.")
    # The system lets root write anything, so the mode is asked as well.
    if not mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        raise FoldlightError(f"Cannot write {path}: it is read-only.")


class Staged:
    """New content for `path`, in the hidden file `temporary` until `commit` puts it in place.

    Leaving the `with` block removes what was not committed. If `path` does not exist yet, the
    permissions are those of `like`, or else the usual ones of a new file.
    """

    def __init__(self, path: Path, durable: bool = True, like: Path | None = None) -> None:
        require_writable(path)
        self.path = path
        self._real = real_path(path)
        self.temporary = self._hidden_name()
        self._durable = durable
        self._template = next((file for file in (path, like) if file and file.exists()), None)
        self._keep = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._keep:
            with contextlib.suppress(OSError):
                self.temporary.unlink()

    def _hidden_name(self) -> Path:
        return self._real.with_name(f".{self._real.name[:50]}.{uuid.uuid4().hex[:8]}.tmp")

    @contextmanager
    def _create(self, path: Path) -> Iterator[BinaryIO]:
        # Private from the start: whoever opens a file may go on reading after its mode changes.
        mode = 0o600 if self._template else 0o666
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if self._template:
                _copy_permissions(self._template, path)
            yield file
            if self._durable:
                file.flush()
                os.fsync(file.fileno())

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The temporary file, to be written once."""
        with writing(self.path), self._create(self.temporary) as file:
            yield file

    def commit(self) -> None:
        with writing(self.path):
            self.temporary.replace(self._real)

    def commit_copy(self) -> None:
        """Like `commit`, but the content stays at `temporary` as well."""
        twin = self._hidden_name()
        with writing(self.path):
            try:
                try:
                    os.link(self.temporary, twin)
                except OSError:  # not every file system has hard links
                    with self.temporary.open("rb") as source, self._create(twin) as target:
                        shutil.copyfileobj(source, target)
                twin.replace(self._real)
            finally:
                twin.unlink(missing_ok=True)

    def keep_temporary(self, keep: bool) -> None:
        """Whether `temporary` outlives the block, because another file names it."""
        self._keep = keep


def _copy_permissions(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        status = source.stat()
        with contextlib.suppress(OSError):  # only root may give a file away
            os.chown(target, status.st_uid, -1)
        try:
            os.chown(target, -1, status.st_gid)
        except OSError:
            # Our own group must not get what was meant for another: it gets what everyone does.
            everyone = status.st_mode & stat.S_IRWXO
            target.chmod(status.st_mode & stat.S_IRWXU | everyone << 3 | everyone)
            return
    shutil.copystat(source, target)  # the mode, and on Linux the access control list
    os.utime(target)


@contextmanager
def atomic_write(path: Path, durable: bool = True) -> Iterator[BinaryIO]:
    """A file whose content replaces `path` if the block ends well.

    Folders, pipes, devices and read-only files are refused. With `durable`, the content is on the
    disk before it takes the old one's place.
    """
    with Staged(path, durable) as staged:
        with staged.open() as file:
            yield file
        staged.commit()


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
    """Read a file that a person typed, whichever editor saved it."""
    data = read_bytes(path, MAX_TEXT_BYTES)
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        raise FoldlightError(
            f"{path} is not UTF-8 or UTF-16 text (see byte {error.start}). Save it as UTF-8."
        ) from error
