"""The command line. Exit 0 on success, 1 when a check finds a difference, 2 on any error."""

from __future__ import annotations

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from foldlight_app.cli.arguments import parse
from foldlight_app.cli.streams import write_error, write_out
from foldlight_passes.support import log, scratch
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.process import environment
from foldlight_passes.support.wording import printable, shorten

_ERROR_ICON = 0x10  # of a message box on Windows


def _prepare_process() -> None:
    """Set up a process that is ours alone. A script that calls `main` is left as it is."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so temporary files are removed
    os.environ.update(environment())  # a rules file may import onnxruntime, or start a program


def _run(arguments: list[str]) -> int:
    scratch.remove_abandoned()
    parsed = parse(arguments)
    is_window = parsed.command == "window"
    if not is_window:  # the window does it once its engine is starting
        log.note_versions()
    # Only one command's module is loaded: the window must not import onnx, nor the others Qt.
    command = importlib.import_module(f"foldlight_app.cli.commands.{parsed.command}")
    code: int = command.main(parsed)
    if not is_window:
        write_out("")  # what was printed by other means may still be in the buffer
    return code


def _fail(message: str) -> int:
    write_error(f"foldlight: {printable(message)}\n")
    if sys.stderr is None and sys.platform == "win32":  # it was started with no console
        import ctypes  # here, since no other start needs it

        ctypes.windll.user32.MessageBoxW(None, printable(message), "Foldlight", _ERROR_ICON)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, by default that of `sys.argv`. Gives the exit code, and never a traceback."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a model's names may be in any script
    gc.set_threshold(200_000, 20, 100)  # a graph is many small objects that all stay
    if argv is None:
        _prepare_process()
    try:
        log.start(arguments)
        return _run(arguments)
    except FoldlightError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        log.logger.exception("Out of memory")
        return _fail("There is not enough memory.")
    except Exception as error:
        log.logger.exception("Unexpected error")
        cause = shorten(f"{type(error).__name__}: {error}", 200)
        return _fail(f"Unexpected error ({cause}). Please report it, with {log.log_path()}.")
