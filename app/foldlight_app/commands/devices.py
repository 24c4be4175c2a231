"""foldlight devices"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from argparse import Namespace
from contextlib import closing

from foldlight_passes.child import Worker
from foldlight_passes.errors import FoldlightError
from foldlight_passes.runtime.packed import BUILDS, HOST


def _pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *arguments], stdout=sys.stderr).returncode:
        raise FoldlightError(f"`pip {' '.join(arguments)}` failed; its own message is above.")


def _swap(package: str) -> None:
    """The builds share one folder, so all must go before one is installed."""
    with tempfile.TemporaryDirectory() as folder:
        # Fetched first, so that a failed download leaves the working build in place.
        _pip("download", "--no-deps", "--dest", folder, package)
        _pip("uninstall", "--yes", *BUILDS)
        extras = "[cuda,cudnn]" if package == "onnxruntime-gpu" else ""
        _pip("install", "--no-deps", "--no-index", "--find-links", folder, package)
    _pip("install", package + extras)


def main(arguments: Namespace) -> int:
    if arguments.use:
        _swap(arguments.use)
    with closing(Worker(*HOST)) as worker:
        devices = worker.call("devices")
    if arguments.json:
        print(
            json.dumps(
                [{"id": d.id, "kind": d.kind, "name": d.name} for d in devices if not d.missing]
            )
        )
        return 0
    for device in sorted(devices, key=lambda device: bool(device.missing)):
        print(
            f"{device.id:12}{f'unavailable: {device.missing}' if device.missing else device.name}"
        )
    return 0
