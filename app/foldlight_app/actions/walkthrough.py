"""Writes a history as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import base64
import html
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from foldlight_app.actions.findings import findings_html
from foldlight_app.state.display import with_owners
from foldlight_app.state.settings import ThemeChoice
from foldlight_app.widgets.markup import escape, paragraph, paragraphs
from foldlight_passes.data.reports import Frame, Handover
from foldlight_passes.data.view import Highlight, View
from foldlight_passes.support.wording import format_bytes, plural
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.export import Picture
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.queries.index import Index

# The size of the part that is shown of a large picture.
_WIDTH = 640
_HEIGHT = 560
_MOST_NODES = 16  # of a graph that is drawn whole
_EXCERPT_NODES = 8
_EXCERPT_DEPTH = 3
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; max-width: 1180px; margin: 2em auto }
body { padding: 0 1em }
section { border-top: 1px solid #c9ced6; padding: .5em 0 1.5em; break-inside: avoid }
h2 small, .muted, figcaption { color: #59636e; font-weight: normal; text-align: left }
h2 small { font-size: 15px; margin-left: .6em }
code { background: #eceef2; padding: 0 .25em; border-radius: 3px; overflow-wrap: anywhere }
blockquote { border-left: 4px solid #0b63ce; margin: 1em 0; padding-left: 1em }
.pictures { display: flex; gap: 1em }
.text, .pictures > pre { flex: 1; min-width: 0 }
pre { background: #eceef2; padding: .6em; white-space: pre-wrap; font-size: 14px }
pre code { padding: 0 }
figure { flex: 1; margin: 0; padding: .5em; min-width: 0; background: #f6f7f9; text-align: center }
table { border-collapse: collapse; margin: .5em 0 1em }
th, td { padding: .1em 1.2em .1em 0; text-align: left }
.good { color: #116329 } .warning { color: #8a4600 } .bad { color: #b42318 }
img { max-width: 100%; max-height: 720px }
"""


def page(
    title: str,
    handover: Handover,
    answers: Mapping[str, Sequence[str]],
    layout: Layout,
    progress: Callable[[str], None],
) -> str:
    """Write the findings, and then a section for each frame. The first is the original model."""
    frames = handover.frames
    view = View()
    original = result = view.updated(frames[0].view)
    sections = []
    for number, frame in enumerate(frames):
        progress(f"Drawing entry {number:,} of {len(frames) - 1:,}")
        figures = []
        if number > 0 and frame.before.roles:
            figures.append(figure(layout, view, frame.before, "Before"))
        view = view.updated(frame.view)
        if frame.entry.start < handover.position:
            result = view
        figures.append(figure(layout, view, frame.after, "After" if number else "The graph"))
        sections.append(_section(number, frame, figures))
    findings = findings_html(handover, original, result, answers)
    summary = (
        f"<p>From {handover.before.nodes:,} to {plural(handover.after.nodes, 'node')}\n"
        f"in {plural(handover.position, 'step')}.</p>"
    )
    return document(title, [summary, *findings, *sections])


def document(title: str, parts: Sequence[str]) -> str:
    """Put pieces of HTML under a title, with the style that they need."""
    name = html.escape(title)
    lines = [
        "<!doctype html>",
        f'<html lang="en"><meta charset="utf-8"><title>{name}</title>',
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>',
        f"<h1>{name}</h1>",
        *parts,
        "</html>\n",
    ]
    return "\n".join(lines)


def _section(number: int, frame: Frame, figures: Sequence[str]) -> str:
    entry = frame.entry
    title = f"{number}. {entry.title}" if number else entry.title
    size = f"{plural(entry.nodes, 'node')}, {format_bytes(entry.bytes)} of constants"
    parts = [f"<h2>{escape(title)}<small>{size}</small></h2>", paragraph(entry.summary)]
    if entry.note:
        parts.append(f"<blockquote>{escape(entry.note)}</blockquote>")
    parts.append(f'<div class="pictures">{"".join(figures)}</div>')
    parts.append(f'<div class="muted">{paragraphs(frame.doc)}</div>')
    return f"<section>{''.join(parts)}</section>"


def figure(layout: Layout, view: View, highlight: Highlight, caption: str) -> str:
    display = _display(view, highlight)
    scene = layout.scene(view, display)
    area = _area(scene, highlight)
    if display.only is not None or area is not None:
        caption += " (part of the graph)"
    picture = Picture(scene, highlight, theme(ThemeChoice.LIGHT.value), area)
    data = base64.b64encode(picture.data(".svg")).decode()
    image = f'<img alt="{caption}" src="data:image/svg+xml;base64,{data}">'
    return f"<figure><figcaption>{caption}</figcaption>{image}</figure>"


def _display(view: View, highlight: Highlight) -> Display:
    """Draw all of a small graph. Of a large one, draw the nodes around the first mark."""
    index = Index(view)
    marked = [key for key in (*highlight.focus, *highlight.roles) if key in view.nodes]
    if not marked:
        return Display(view.main)
    # A mark in the main graph is better than one in a function.
    first = next((key for key in marked if index.root_of(key) == view.main), marked[0])
    root = index.root_of(first)
    if sum(node.graph == root for node in view.nodes.values()) <= _MOST_NODES:
        return Display(root)
    return Display(root, only=with_owners(index, _nearest(index, first, highlight)))


def _nearest(index: Index, start: int, highlight: Highlight) -> list[int]:
    """Search breadth first from a node. At each distance, marked nodes come first."""
    found = [start]
    for _ in range(_EXCERPT_DEPTH):
        neighbours = []
        for key in found:
            neighbours += [*index.above(key), *index.below(key)]
        neighbours.sort(key=lambda key: key not in highlight.roles)
        found = list(dict.fromkeys(found + neighbours))
    return found[:_EXCERPT_NODES]


def _area(scene: Scene, highlight: Highlight) -> Rect | None:
    """Choose the part of a large scene to show: the first mark, and the marks close to it."""
    if scene.bounds.width <= 1.4 * _WIDTH and scene.bounds.height <= 1.6 * _HEIGHT:
        return None
    keys = [*highlight.focus[:8], *islice(highlight.roles, 60)]
    marks = [box.rect for box in map(scene.locate, keys) if box]
    first = marks[0] if marks else scene.start()
    around = first._replace(height=0)
    for mark in marks:
        both = first.united(mark)
        if max(both.width, both.height) < _HEIGHT / 2:
            around = around.united(mark)
    x, y = around.centre
    return Rect(x - _WIDTH / 2, max(y - _HEIGHT / 2, -20), _WIDTH, _HEIGHT)
