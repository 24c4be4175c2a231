"""foldlight render"""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import closing

from foldlight_app.cli.commands.common import opened, pass_names, say
from foldlight_app.cli.qt_check import require_qt
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes import FoldlightError
from foldlight_passes.data.view import View
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.wording import listing
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.cards import Display


def main(arguments: Namespace) -> int:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    require_qt()
    from PySide6.QtGui import QGuiApplication

    from foldlight_viewer.paint.export import FORMATS, Picture
    from foldlight_viewer.paint.theme import measure, theme

    output, suffix = arguments.output, arguments.output.suffix.lower()
    if suffix not in FORMATS:
        raise FoldlightError(f"Cannot draw to {output.name}: the formats are {listing(FORMATS)}.")
    _application = QGuiApplication.instance() or QGuiApplication([])
    with closing(DotPlacer()) as placer, opened(arguments, lambda _: [output]) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        view = View().updated(workspace.presenter.view_update())
        highlight = (
            workspace.preview(arguments.preview).highlight
            if arguments.preview
            else workspace.presenter.marks()
        )
        picture = Picture(
            Layout(measure(), placer).scene(view, Display()), highlight, theme(arguments.theme)
        )
    with atomic_write(output) as file:
        file.write(picture.data(suffix))
    say(f"Wrote {output}.{picture.remark(suffix)}")
    return 0
