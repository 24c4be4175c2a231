"""Runs the conversion in a child process that can be cancelled."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.support.data_file import data_path
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.files import Staged, real_path
from foldlight_passes.support.guard import Protected
from foldlight_passes.support.locks import sole_writer
from foldlight_passes.support.log import logger
from foldlight_passes.support.process import NO_CONSOLE, environment
from foldlight_passes.support.scratch import Scratch

SUFFIXES = (".pt2", ".pt", ".pth", ".torchscript")


class Conversion(NamedTuple):
    """A PyTorch file, the ONNX file to make of it, and the Python that will do it."""

    source: Path
    target: Path
    python: str
    inputs: str = ""  # for TorchScript, such as "float32[1,3,224,224] int64[1]"


def convert(job: Conversion, stop: threading.Event) -> None:
    """Write `job.target`. If the conversion fails or is cancelled, nothing has changed."""
    if not job.source.is_file():
        raise FoldlightError(f"{job.source} does not exist.")
    Protected().also(job.source).check(job.target)
    try:
        with Scratch() as scratch:
            exported = scratch / "exported" / job.target.name
            exported.parent.mkdir()
            _export(job, exported, stop)
            _put_in_place(job, exported)
    except OSError as error:
        raise FoldlightError(
            f"Cannot convert {job.source.name}: {error.strerror}: {error.filename}."
        ) from error


def _export(job: Conversion, exported: Path, stop: threading.Event) -> None:
    script = Path(__file__).with_name("script.py")
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            [job.python, str(script), str(job.source), str(exported), job.inputs],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=environment(),
            creationflags=NO_CONSOLE,
        ) as child:
            while child.poll() is None:
                if stop.wait(0.05):
                    child.kill()
                    raise Cancelled
        if child.returncode or not exported.exists():
            errors.seek(0)
            printed = errors.read().decode(errors="replace").strip()
            ending = f"{job.python} ended with code {child.returncode}"
            logger.warning("Converting from PyTorch: %s\n%s", ending, printed)
            last_line = printed.rpartition("\n")[2]
            raise FoldlightError(f"Cannot convert {job.source.name}: {last_line or ending}.")


def _put_in_place(job: Conversion, exported: Path) -> None:
    """Copy the model and its data files beside the target, and then rename them, the model last."""
    data_files = [path for path in exported.parent.iterdir() if path != exported]
    places = {path: job.target.with_name(path.name) for path in (*data_files, exported)}
    Protected().also(job.source).check(*places.values())
    with ExitStack() as stack:
        copies = []
        for path, place in places.items():
            copy = stack.enter_context(Staged(place, like=job.target))
            with path.open("rb") as source, copy.open() as target:
                shutil.copyfileobj(source, target)
            copies.append(copy)
        with sole_writer(real_path(data_path(job.target))):
            for copy in copies:
                copy.commit()
