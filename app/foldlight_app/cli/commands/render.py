"""`foldlight render`: draws a model to a file, with no display."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import closing
from dataclasses import replace

from foldlight_app.cli.opening import opened, pass_names
from foldlight_app.cli.qt_check import require_qt
from foldlight_app.cli.terminal import say
from foldlight_app.workers.placer import DotPlacer
from foldlight_passes import FoldlightError, InputSpec
from foldlight_passes.data.view import View
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.wording import listing
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display


def main(arguments: Namespace) -> int:
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    require_qt()
    from PySide6.QtGui import QGuiApplication

    from foldlight_viewer.paint.export import FORMATS, Picture
    from foldlight_viewer.paint.heat import Heat
    from foldlight_viewer.paint.theme import measure, theme

    output = arguments.output
    suffix = output.suffix.lower()
    if suffix not in FORMATS:
        raise FoldlightError(f"Cannot draw to {output.name}: the formats are {listing(FORMATS)}.")
    _application = QGuiApplication.instance() or QGuiApplication([])  # fonts need one
    with closing(DotPlacer()) as placer, opened(arguments, lambda _: [output]) as workspace:
        if passes := pass_names(arguments):
            workspace.optimize(passes)
        view = View().updated(workspace.presenter.view_update())
        if arguments.preview:
            highlight = workspace.preview(arguments.preview).highlight
            highlight = replace(highlight, upcoming=None)  # nobody steps through a file
        else:
            highlight = workspace.presenter.marks()
        scene = Layout(measure(), placer).scene(view, Display(overview=arguments.collapse))
        heat = Heat(scene=scene)
        if heat.has_closed_modules:
            heat = Heat(workspace.presenter.costs(InputSpec()))
        picture = Picture(scene, highlight, theme(arguments.theme), heat=heat)
    with atomic_write(output) as file:
        file.write(picture.data(suffix))
    say(f"Wrote {output}.{picture.remark(suffix)}")
    return 0
