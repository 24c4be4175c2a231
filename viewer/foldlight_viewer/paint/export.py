"""A scene as SVG, PNG, PDF or DOT."""

from __future__ import annotations

import html
import math
import re
from collections.abc import Callable
from functools import partial, reduce

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF
from PySide6.QtGui import QFontInfo, QImage, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from foldlight_passes.data.view import Highlight
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.census import Census
from foldlight_viewer.paint.costs import cost_entries, cost_line
from foldlight_viewer.paint.heat import NO_HEAT, Heat
from foldlight_viewer.paint.labelling import labels_of, outlines_of
from foldlight_viewer.paint.legend import Legend, least_width
from foldlight_viewer.paint.legend_entries import legend_entries
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.painting import paint_scene
from foldlight_viewer.paint.surface import Surface
from foldlight_viewer.paint.theme import LOOKS, TITLE_PIXELS, Theme, font

FORMATS = (".svg", ".png", ".pdf", ".dot")

# What the programs that read these files can open.
_MOST_PNG_PIXELS = 120e6
_LONGEST_PNG_SIDE = 32_000
_LONGEST_PDF_SIDE = 14_000

_BEST_PNG_SCALE = 2
_READABLE_PNG_SCALE = 0.7
_LEAST_ZOOM = 1.02  # above 1, all details are painted and no line becomes a hairline

_MARGIN = 32
_WIDEST_LEGEND = 1200  # beyond this, its rows would be hard to read


class Picture:
    """An area of a scene, by default all of it, below its legend. Make one for each export."""

    def __init__(
        self,
        scene: Scene,
        highlight: Highlight,
        theme: Theme,
        area: Rect | None = None,
        heat: Heat = NO_HEAT,
    ) -> None:
        self._scene = scene
        self._theme = theme
        self._marks = Marks(highlight, scene.view)
        self._heat = Heat(heat.costs, heat.colouring, scene)
        self._census = Census(self._marks, scene)
        entries = legend_entries(self._marks, scene, self._census, self._heat)
        self._area = area or _whole_area(scene, self._marks)
        self._width = max(self._area.width, min(least_width(entries), _WIDEST_LEGEND))
        self._legend = Legend(entries, min(self._width, _WIDEST_LEGEND))
        self._legend_room = self._legend.height
        self._height = self._area.height + self._legend_room

    def data(self, suffix: str) -> bytes:
        """Return the content of a file. The suffix must be one of FORMATS."""
        if suffix == ".dot":
            return self._dot().encode()
        if suffix == ".svg":
            return _tidy_svg(_written_by(self._write_svg))
        writers = {".png": self._write_png, ".pdf": self._write_pdf}
        return _written_by(writers[suffix])

    def remark(self, suffix: str) -> str:
        """Return what the user should know about such a file, after a space; or else ""."""
        if suffix == ".png" and self._png_scale() < _READABLE_PNG_SCALE:
            return " The graph had to be shrunk to fit a PNG; SVG and PDF keep its text readable."
        return ""

    def _paint(self, painter: QPainter, scale: float, area: Rect, legend_room: float) -> None:
        """Paint one page: an area of the scene, and the legend above it if there is room."""
        painter.resetTransform()
        painter.scale(scale, scale)
        page = QRectF(0, 0, self._width + 2, area.height + legend_room + 2)  # 2 for rounding
        painter.fillRect(page, self._theme["canvas"])
        painter.save()
        painter.translate((self._width - area.width) / 2 - area.x, legend_room - area.y)
        surface = Surface(painter, self._theme, self._marks, max(scale, _LEAST_ZOOM), self._heat)
        paint_scene(surface, self._scene, area)
        painter.restore()
        if legend_room:
            painter.fillRect(QRectF(0, 0, page.width(), legend_room), self._theme["window"])
            self._legend.paint(painter, self._theme)

    def _write_svg(self, buffer: QBuffer) -> None:
        generator = QSvgGenerator()
        generator.setOutputDevice(buffer)
        generator.setTitle("Graph")
        generator.setDescription("Drawn by Foldlight")
        generator.setResolution(96)
        generator.setSize(QSize(round(self._width), round(self._height)))
        generator.setViewBox(QRectF(0, 0, self._width, self._height))
        with QPainter(generator) as painter:
            self._paint(painter, 1, self._area, self._legend_room)

    def _png_scale(self) -> float:
        by_side = _LONGEST_PNG_SIDE / max(self._width, self._height)
        by_pixels = math.sqrt(_MOST_PNG_PIXELS / (self._width * self._height))
        return min(_BEST_PNG_SCALE, by_side, by_pixels)

    def _write_png(self, buffer: QBuffer) -> None:
        scale = self._png_scale()
        size = QSize(math.ceil(self._width * scale), math.ceil(self._height * scale))
        image = QImage(size, QImage.Format.Format_RGB32)
        image.fill(self._theme["canvas"])
        with QPainter(image) as painter:
            self._paint(painter, scale, self._area, self._legend_room)
        image.save(buffer, "PNG")  # type: ignore[call-overload]

    def _write_pdf(self, buffer: QBuffer) -> None:
        """A wide graph is shrunk, and a high one goes on over several pages of equal height."""
        scale = min(1, _LONGEST_PDF_SIDE / self._width)
        page_count = math.ceil(self._height * scale / _LONGEST_PDF_SIDE)
        page_height = self._height / page_count
        size = QSizeF(self._width, page_height) * scale
        exactly = QPageSize.SizeMatchPolicy.ExactMatch
        writer = QPdfWriter(buffer)
        writer.setResolution(72)
        writer.setPageSize(QPageSize(size, QPageSize.Unit.Point, "", exactly))
        writer.setPageMargins(QMarginsF())
        with QPainter(writer) as painter:
            first_area = self._area._replace(height=page_height - self._legend_room)
            self._paint(painter, scale, first_area, self._legend_room)
            for page in range(1, page_count):
                writer.newPage()
                top = self._area.y + page * page_height - self._legend_room
                area = self._area._replace(y=top, height=page_height)
                self._paint(painter, scale, area, legend_room=0)

    def _dot(self) -> str:
        # The window starts sooner without `graphviz`, and only this format needs it.
        from foldlight_viewer.layout.dot_writer import Outline, SceneStyle, scene_dot

        colours = self._theme.codes()
        heading = [self._marks.highlight.title]
        for role in self._census.tallies:
            heading.append(f"{LOOKS[role].sign}  {role.value}")
        outlines = {
            key: Outline(colours[LOOKS[role].colour], LOOKS[role].sign)
            for key, role in self._marks.roles.items()
        }
        heading += [
            f"{entry.term} {entry.text}".strip()
            for entry in cost_entries(self._heat)
            if not entry.sample
        ]
        style = SceneStyle(colours, heading, outlines, partial(cost_line, self._heat))
        return scene_dot(self._scene, style)


def _whole_area(scene: Scene, marks: Marks) -> Rect:
    """Labels and outlines stand out beyond the bounds of a scene, so they count too."""
    rects = [scene.bounds]
    for part in scene.parts:
        own = [label.rect for label in labels_of(scene, part, marks).all]
        own += [piece for outline in outlines_of(scene, part, marks).values() for piece in outline]
        if own:
            rects.append(reduce(Rect.united, own).moved(part.x, part.y))
    return reduce(Rect.united, rects).grown(_MARGIN)


def _written_by(write: Callable[[QBuffer], None]) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    write(buffer)
    return bytes(buffer.data().data())


def _tidy_svg(svg: bytes) -> bytes:
    # Qt opens a group for each change of pen, and leaves most of them empty.
    svg = re.sub(rb"<g [^>]*>\s*</g>\s*", b"", svg)
    # Qt's own name for the font means nothing to a browser.
    family = html.escape(QFontInfo(font(TITLE_PIXELS)).family())
    attribute = f'font-family="{family}, sans-serif"'.encode()
    return re.sub(rb'font-family="[^"]*"', lambda _: attribute, svg)
