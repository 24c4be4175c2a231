"""Exporting pictures, walkthroughs and handouts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from foldlight_app.actions import handout, walkthrough
from foldlight_app.actions.conditions import a_lesson
from foldlight_app.actions.registry import Menu, command
from foldlight_app.actions.save_paths import SavePaths
from foldlight_app.state.display import with_owners
from foldlight_app.state.notices import Tone
from foldlight_app.state.session import Session
from foldlight_app.widgets.dialogs import FileType
from foldlight_passes.data.lessons import Handout
from foldlight_passes.data.reports import Handover
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.wording import listing
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.paint.export import FORMATS, Picture
from foldlight_viewer.paint.theme import measure
from foldlight_viewer.widgets.canvas import Canvas

_PICTURES = (
    FileType("SVG", ".svg"),
    FileType("PNG", ".png"),
    FileType("PDF", ".pdf"),
    FileType("DOT", ".dot"),
)


def _write(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


def _something_to_tell(session: Session) -> bool:
    return session.has_steps or bool(session.picked_answers)


class Exporting:
    """The commands that draw into a file. They run on the session's thread for exports."""

    def __init__(self, session: Session, paths: SavePaths, canvas: Canvas) -> None:
        self._session = session
        self._paths = paths
        self._canvas = canvas

    def _start(self, job: Callable[[], str]) -> None:
        """The job writes the file, and gives the message for the user."""
        if self._session.exports.busy:
            text = "Another export is still being written. Wait for it, or cancel it."
            self._session.notify(text, Tone.WARNING)
        else:
            self._session.exports.start(job, then=self._session.notify)

    @command(Menu.FILE, "&Export Picture…", "Ctrl+E", starts_section=True)
    def export_picture(self) -> None:
        """Draw the graph, or several selected nodes, with highlights and legend"""
        session = self._session
        path = self._paths.ask("Export a picture", ".svg", _PICTURES)
        if path is None:
            return
        suffix = path.suffix.lower()
        if suffix not in FORMATS:
            text = f"Cannot draw to {path.name}: the formats are {listing(FORMATS)}."
            session.notify(text, Tone.BAD)
            return
        # The user can go on working, so the job gets its own copy of all that may change.
        scene = self._canvas.scene
        highlight = session.highlight
        heat = self._canvas.heat
        colours = session.theme
        layout = Layout(measure(), session.placer)
        selected = [node.id for node in session.selected_nodes]
        only_selected = replace(session.display, only=with_owners(self._canvas.index, selected))

        def draw() -> str:
            shown = layout.scene(scene.view, only_selected) if len(selected) > 1 else scene
            picture = Picture(shown, highlight, colours, heat=heat)
            _write(path, picture.data(suffix))
            return f"Saved {path}.{picture.remark(suffix)}"

        self._start(draw)

    @command(Menu.FILE, "Export &Walkthrough…", needs=_something_to_tell)
    def export_walkthrough(self) -> None:
        """Write one HTML page with the verdict, the times, picked answers and each step"""
        session = self._session
        source = session.source
        path = self._paths.ask("Export a walkthrough", ".html", [FileType("HTML", ".html")])
        if source is None or path is None:
            return
        layout = Layout(measure(), session.placer)
        progress = partial(session.exports.report, session.engine.progressed.emit)

        answers = dict(session.picked_answers)

        def draw(handover: Handover) -> str:
            page = walkthrough.page(source.title, handover, answers, layout, progress)
            _write(path, page.encode())
            return f"Saved {path}."

        session.engine.command(
            "Checking and timing the result",
            lambda api: api.handover(inputs=session.inputs, options=session.speed_options),
            then=lambda handover: self._start(partial(draw, handover)),
        )

    @command(Menu.FILE, "Export Lesson as &Handout…", needs=a_lesson)
    def export_handout(self) -> None:
        """Write the lesson's text and pictures as one HTML page, to read or to print"""
        session = self._session
        path = self._paths.ask("Export a handout", ".html", [FileType("HTML", ".html")])
        if path is None:
            return
        layout = Layout(measure(), session.placer)
        progress = partial(session.exports.report, session.engine.progressed.emit)

        def draw(played: Handout) -> str:
            _write(path, handout.page(played, layout, progress).encode())
            return f"Saved {path}."

        session.engine.command(
            "Playing the lesson",
            lambda api: api.opener.handout(),
            then=lambda played: self._start(partial(draw, played)),
        )
