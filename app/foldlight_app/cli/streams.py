"""The command line's standard streams, which may be closed, full, or a pipe that nobody reads."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import TextIO

from foldlight_passes.support.errors import FoldlightError


def write_out(text: str) -> None:
    """Write to stdout at once, or raise FoldlightError.

    A reader that has gone, as in `| head`, is no error: the command goes on to its own exit code.
    """
    if sys.stdout is None:
        raise FoldlightError("Cannot write to standard output: it is closed.")
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        _discard(sys.stdout)
    except OSError as error:
        _discard(sys.stdout)
        raise FoldlightError(f"Cannot write to standard output: {error.strerror}.") from error


def write_error(text: str) -> None:
    """Write to stderr at once. If that fails, there is nobody left to tell."""
    if sys.stderr is None:
        return
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _discard(stream: TextIO) -> None:
    """Python flushes the stream again as it exits, and would fail with a code of its own."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())
