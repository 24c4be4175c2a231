"""foldlight devices"""

from __future__ import annotations

import json
import subprocess
import sys
from argparse import Namespace
from contextlib import closing

from foldlight_passes.child import Worker
from foldlight_passes.errors import FoldlightError
from foldlight_passes.runtime.packed import BUILDS, DIRECTML_IS_OLD, HOST, MINIMUM_VERSION
from foldlight_passes.scratch import Scratch


def _pip(*arguments: str) -> bool:
    """Whether it succeeded. What it prints goes to stderr."""
    command = [sys.executable, "-m", "pip", *arguments]
    return subprocess.run(command, stdout=sys.stderr).returncode == 0


def _swap(package: str) -> None:
    """The builds share one folder, so all must go before one is installed."""
    extras = "[cuda,cudnn]" if package == "onnxruntime-gpu" else ""
    requirement = f"{package}{extras}>={MINIMUM_VERSION}"
    with Scratch() as folder:
        # All is fetched first, so that a failure leaves the working build in place.
        if not _pip("download", "--dest", str(folder), requirement):
            raise FoldlightError(_not_fetched(package))
        offline = ("install", "--no-index", "--find-links", str(folder), requirement)
        if not (_pip("uninstall", "--yes", *BUILDS) and _pip(*offline)):
            raise FoldlightError(
                f"{package} could not be installed; pip's own message is above. To get a working "
                "build back, run `foldlight devices --use onnxruntime`."
            )


def _not_fetched(package: str) -> str:
    message = f"Nothing was changed: pip could not fetch {package} {MINIMUM_VERSION} or newer."
    if package == "onnxruntime-directml":
        return f"{message} DirectML comes with that package, {DIRECTML_IS_OLD}."
    return f"{message} Its own message is above."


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
