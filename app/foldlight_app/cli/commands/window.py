"""`foldlight [MODEL]`: opens the window."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from contextlib import closing

from foldlight_app.cli.qt_check import require_qt
from foldlight_app.engine.link import EngineLink
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes.support import log
from foldlight_passes.support.guard import Protected


def main(arguments: Namespace) -> int:
    # The window asks again once the engine has found the model's weights.
    Protected(arguments.model).also(*arguments.rules).check(arguments.screenshot)
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if arguments.screenshot and sys.platform == "linux" and not has_display:
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with (
        closing(EngineLink()) as link,
        closing(DotPlacer()) as placer,
    ):  # they start while Qt loads
        log.note_versions()
        require_qt()
        from foldlight_app.window.launch import Start, run

        return run(
            link,
            placer,
            Start(arguments.model, arguments.screenshot, arguments.device, tuple(arguments.rules)),
        )
