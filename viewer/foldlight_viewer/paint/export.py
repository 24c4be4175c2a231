"""A scene as SVG, PNG, PDF or DOT."""

from __future__ import annotations

import html
import math
import re

from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF
from PySide6.QtGui import QFontInfo, QImage, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from foldlight_passes.data.view import Highlight
from foldlight_viewer.layout.scene import Card, Kind, Rect, Scene, Sheet
from foldlight_viewer.paint.legend import Legend
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.painting import ScenePainter
from foldlight_viewer.paint.theme import LOOKS, Theme, font
from foldlight_viewer.wording import edge_text

FORMATS = (".svg", ".png", ".pdf", ".dot")
_MOST_PIXELS, _LONGEST_SIDE, _PDF_SIDE = 120e6, 32_000, 14_000  # what image and PDF readers take


class Picture:
    """An area of a scene, by default all, under its legend."""

    def __init__(
        self, scene: Scene, highlight: Highlight, theme: Theme, area: Rect | None = None
    ) -> None:
        self._scene, self._theme, self._marks = scene, theme, Marks(highlight)
        self._legend = Legend(self._marks, scene.view)
        whole = scene.bounds.grown(24)
        self._area = area or whole._replace(
            x=whole.x - 40, width=whole.width + 160
        )  # room for labels
        self._top = self._legend.height + 12 if self._legend.height else 0
        self._width = max(self._area.width, self._legend.width + 24)
        self._height = self._area.height + self._top

    def data(self, suffix: str) -> bytes:
        if suffix == ".dot":
            return _dot(self._scene, self._marks, self._theme).encode()
        buffer = QBuffer()
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        {".svg": self._svg, ".png": self._png, ".pdf": self._pdf}[suffix](buffer)
        data = bytes(buffer.data().data())
        if suffix != ".svg":
            return data
        # Qt opens a group for each change of pen and leaves most empty; and its name for the
        # font means nothing to a browser.
        family = f'font-family="{html.escape(QFontInfo(font(12)).family())}, sans-serif"'.encode()
        data = re.sub(rb"<g [^>]*>\s*</g>\s*", b"", data)
        return re.sub(rb'font-family="[^"]*"', lambda _: family, data)

    def _paint(self, painter: QPainter, scale: float, area: Rect, top: float) -> None:
        painter.resetTransform()
        painter.scale(scale, scale)
        painter.fillRect(
            QRectF(0, 0, self._width + 2, area.height + top + 2), self._theme["canvas"]
        )
        painter.save()
        painter.translate((self._width - area.width) / 2 - area.x, top - area.y)
        ScenePainter(painter, self._scene, self._theme, self._marks, max(scale, 1.02)).paint(area)
        painter.restore()
        if top:
            self._legend.paint(painter, self._theme, 12, 12)

    def _paint_all(self, device: QPaintDevice, scale: float) -> None:
        with QPainter(device) as painter:
            self._paint(painter, scale, self._area, self._top)

    def _svg(self, buffer: QBuffer) -> None:
        generator = QSvgGenerator()
        generator.setOutputDevice(buffer)
        generator.setTitle("Graph")
        generator.setDescription("Drawn by Foldlight")
        generator.setResolution(96)
        generator.setSize(QSize(round(self._width), round(self._height)))
        generator.setViewBox(QRectF(0, 0, self._width, self._height))
        self._paint_all(generator, 1)

    @property
    def _png_scale(self) -> float:
        return min(
            2,
            _LONGEST_SIDE / max(self._width, self._height),
            math.sqrt(_MOST_PIXELS / (self._width * self._height)),
        )

    def remark(self, suffix: str) -> str:
        shrunk = suffix == ".png" and self._png_scale < 0.7
        return (
            " The graph had to be shrunk to fit a PNG; SVG and PDF keep its text readable." * shrunk
        )

    def _png(self, buffer: QBuffer) -> None:
        scale = self._png_scale
        image = QImage(
            math.ceil(self._width * scale),
            math.ceil(self._height * scale),
            QImage.Format.Format_RGB32,
        )
        image.fill(self._theme["canvas"])
        self._paint_all(image, scale)
        image.save(buffer, "PNG")  # type: ignore[call-overload]

    def _pdf(self, buffer: QBuffer) -> None:
        """A high graph goes on over several pages."""
        scale = min(1, _PDF_SIDE / self._width)
        pages = math.ceil(self._height * scale / _PDF_SIDE)
        height = self._height / pages
        writer = QPdfWriter(buffer)
        writer.setResolution(72)
        writer.setPageSize(
            QPageSize(
                QSizeF(self._width, height) * scale,
                QPageSize.Unit.Point,
                "",
                QPageSize.SizeMatchPolicy.ExactMatch,
            )
        )
        writer.setPageMargins(QMarginsF())
        with QPainter(writer) as painter:
            for page in range(pages):
                top = 0 if page else self._top
                if page:
                    writer.newPage()
                area = self._area._replace(
                    y=self._area.y + page * height - self._top + top, height=height - top
                )
                self._paint(painter, scale, area, top)


def _dot(scene: Scene, marks: Marks, theme: Theme) -> str:
    import graphviz  # only this format needs it

    roles, values = marks.highlight.roles, scene.view.values

    def text(*lines: str) -> str:
        escaped = (graphviz.escape(line.replace("&", "&amp;")) for line in lines if line)
        label: str = graphviz.nohtml("\\n".join(escaped))
        return label

    def cards_of(sheet: Sheet | Scene) -> list[Card]:
        cards = [box.card for part in sheet.parts for box in part.band.boxes]
        inner = {id(p.band) for c in cards for pane in c.panes for p in pane.sheet.parts}
        return [
            box.card
            for part in sheet.parts
            if id(part.band) not in inner
            for box in part.band.boxes
        ]

    def add(graph: graphviz.Digraph, cards: list[Card], prefix: str) -> None:
        makers = {value: f"{prefix}{i}" for i, card in enumerate(cards) for value in card.makes}
        for index, card in enumerate(cards):
            name, role = f"{prefix}{index}", roles.get(card.id)
            style = (
                {
                    "color": theme[LOOKS[role].colour].name(),
                    "penwidth": "3",
                    "xlabel": text(LOOKS[role].sign),
                }
                if role
                else {}
            )
            fill = theme[card.category if card.kind in (Kind.NODE, Kind.MODULE) else "terminal"]
            graph.node(
                name,
                text(card.title, *(line.text for line in card.lines)),
                fillcolor=fill.name(),
                **style,
            )
            for value in card.needs:
                graph.edge(
                    makers[value],
                    name,
                    text(edge_text(values[value].type) if value in values else ""),
                )
            for pane in card.panes:
                with graph.subgraph(name=f"cluster_{pane.graph}") as body:
                    body.attr(label=text(pane.title))
                    inner = cards_of(pane.sheet)
                    add(body, inner, f"g{pane.graph}_")
                for position in (i for i, c in enumerate(inner) if c.kind == Kind.OUTPUT):
                    graph.edge(f"g{pane.graph}_{position}", name, style="dashed")

    ink = {
        "fontname": "sans-serif",
        "fontcolor": theme["text"].name(),
        "color": theme["wire"].name(),
    }
    legend = [f"{LOOKS[role].sign}  {role.value}" for role, _ in marks.legend(scene.view)]
    dot = graphviz.Digraph(
        graph_attr={
            **ink,
            "bgcolor": theme["canvas"].name(),
            "labelloc": "t",
            "label": text(marks.highlight.title, *legend),
        },
        node_attr={**ink, "shape": "box", "style": "rounded,filled"},
        edge_attr={**ink, "fontsize": "10"},
    )
    add(dot, cards_of(scene), "n")
    return str(dot.source)
