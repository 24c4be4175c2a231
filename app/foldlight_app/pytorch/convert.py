"""Runs the conversion in a child process that can be cancelled."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from foldlight_passes.errors import Cancelled, FoldlightError

SUFFIXES = (".pt2", ".pt", ".pth", ".torchscript")


class Conversion(NamedTuple):
    source: Path
    target: Path
    python: str
    inputs: str = ""  # for TorchScript, such as "float32[1,3,224,224] int64[1]"


def convert(job: Conversion, stop: threading.Event) -> None:
    if not job.source.is_file():
        raise FoldlightError(f"{job.source} does not exist.")
    try:
        with (
            tempfile.TemporaryDirectory(prefix=".foldlight-", dir=job.target.parent) as folder,
            tempfile.TemporaryFile() as log,
        ):
            script, staged = Path(__file__).with_name("script.py"), Path(folder, job.target.name)
            command = [job.python, str(script), str(job.source), str(staged), job.inputs]
            with subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log
            ) as child:
                while child.poll() is None:
                    if stop.wait(0.05):
                        child.kill()
                        raise Cancelled
            if child.returncode or not staged.exists():
                log.seek(0)
                last = log.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise FoldlightError(
                    f"Cannot convert {job.source.name}: "
                    f"{last or f'{job.python} ended with code {child.returncode}'}."
                )
            for path in sorted(Path(folder).iterdir(), key=lambda path: path == staged):
                shutil.move(path, job.target.with_name(path.name))
    except OSError as error:
        raise FoldlightError(
            f"Cannot convert {job.source.name}: {error.strerror}: {error.filename}."
        ) from error
