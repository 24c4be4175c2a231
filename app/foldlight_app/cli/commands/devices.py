"""`foldlight devices`: lists the devices, and swaps the installed build of onnxruntime."""

from __future__ import annotations

import subprocess
import sys
from argparse import Namespace
from contextlib import closing

from foldlight_app.cli.terminal import say, say_json
from foldlight_passes.data.devices import BUILDS, DIRECTML_IS_OLD, MINIMUM_VERSION
from foldlight_passes.ort.api import ort_worker
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.scratch import Scratch


def _pip(*arguments: str) -> None:
    if subprocess.run([sys.executable, "-m", "pip", *arguments], stdout=sys.stderr).returncode:
        raise FoldlightError(f"`pip {' '.join(arguments)}` failed; its own message is above.")


def _swap(package: str) -> None:
    """Install another build. The builds share one folder, so all must be removed first."""
    requirement = f"{package}>={MINIMUM_VERSION}"
    with Scratch() as folder:
        try:  # fetched first, so that a failed download leaves the working build in place
            _pip("download", "--no-deps", "--dest", str(folder), requirement)
        except FoldlightError as error:
            raise FoldlightError(_not_fetched(package)) from error
        _pip("uninstall", "--yes", *BUILDS)
        _pip("install", "--no-deps", "--no-index", "--find-links", str(folder), requirement)
    extras = "[cuda,cudnn]" if package == "onnxruntime-gpu" else ""
    _pip("install", f"{package}{extras}>={MINIMUM_VERSION}")


def _not_fetched(package: str) -> str:
    message = f"Nothing was changed: pip could not fetch {package} {MINIMUM_VERSION} or newer."
    if package == "onnxruntime-directml":
        return f"{message} DirectML comes with that package, {DIRECTML_IS_OLD}."
    return f"{message} Its own message is above."


def main(arguments: Namespace) -> int:
    if arguments.use:
        _swap(arguments.use)
    with closing(ort_worker()) as worker:
        devices = worker.call(lambda ort: ort.devices())
    if arguments.json:
        usable = [device for device in devices if not device.missing]
        say_json([{"id": device.id, "kind": device.kind, "name": device.name} for device in usable])
        return 0
    for device in sorted(devices, key=lambda device: bool(device.missing)):
        text = f"unavailable: {device.missing}" if device.missing else device.name
        say(f"{device.id:12}{text}")
    return 0
