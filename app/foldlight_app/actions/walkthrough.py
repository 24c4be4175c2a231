"""A history as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import base64
import html
from collections.abc import Callable, Sequence
from functools import reduce

from foldlight_app.widgets.markup import escape, paragraphs
from foldlight_passes.data.reports import Frame
from foldlight_passes.data.view import Highlight, View
from foldlight_passes.support.wording import format_bytes, plural
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.cards import Display
from foldlight_viewer.layout.geometry import Rect
from foldlight_viewer.layout.scene import Scene
from foldlight_viewer.paint.export import Picture
from foldlight_viewer.paint.theme import theme
from foldlight_viewer.queries.index import Index

_WIDTH, _HEIGHT = 640, 560  # of a graph that is too large to show whole
_MOST_NODES = 16
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; max-width: 1180px; margin: 2em auto }
body { padding: 0 1em }
section { border-top: 1px solid #c9ced6; padding: .5em 0 1.5em; break-inside: avoid }
h2 small, .muted, figcaption { color: #59636e; font-weight: normal; text-align: left }
h2 small { font-size: 15px; margin-left: .6em }
code { background: #eceef2; padding: 0 .25em; border-radius: 3px; overflow-wrap: anywhere }
blockquote { border-left: 4px solid #0b63ce; margin: 1em 0; padding-left: 1em }
.pictures { display: flex; gap: 1em }
figure { flex: 1; margin: 0; padding: .5em; min-width: 0; background: #f6f7f9; text-align: center }
img { max-width: 100%; max-height: 720px }
"""


def _figure(scene: Scene, highlight: Highlight, caption: str, part: bool = False) -> str:
    area = None
    if scene.bounds.width > 1.4 * _WIDTH or scene.bounds.height > 1.6 * _HEIGHT:
        boxes = [
            box
            for key in (*highlight.focus[:8], *list(highlight.roles)[:60])
            if (box := scene.locate(key))
        ]
        first = boxes[0].rect if boxes else scene.start()
        near = [b.rect for b in boxes if max(first.united(b.rect)[2:]) < _HEIGHT / 2]
        x, y = reduce(Rect.united, near or [first._replace(height=0)]).centre
        area = Rect(x - _WIDTH / 2, max(y - _HEIGHT / 2, -20), _WIDTH, _HEIGHT)
    caption += " (part of the graph)" * bool(part or area)
    data = base64.b64encode(Picture(scene, highlight, theme("light"), area).data(".svg")).decode()
    return (
        f'<figure><figcaption>{caption}</figcaption><img alt="{caption}" '
        f'src="data:image/svg+xml;base64,{data}"></figure>'
    )


def page(title: str, frames: Sequence[Frame], layout: Layout, report: Callable[[str], None]) -> str:
    view, sections = View(), []

    def figure(highlight: Highlight, caption: str) -> str:
        """All of a small graph; of a large one, the nodes around the step's first rewrite."""
        index = Index(view)
        marked = [key for key in (*highlight.focus, *highlight.roles) if key in view.nodes]
        marked.sort(key=lambda key: index.root_of(key) != view.main)
        root = index.root_of(marked[0]) if marked else view.main
        if not marked or sum(node.graph == root for node in view.nodes.values()) <= _MOST_NODES:
            return _figure(layout.scene(view, Display(root)), highlight, caption)
        near = dict.fromkeys(marked[:1])
        for _ in range(3):
            around = [other for key in near for other in (*index.above(key), *index.below(key))]
            near |= dict.fromkeys(sorted(around, key=lambda key: key not in highlight.roles))
        only = frozenset(index.reach(list(near)[: _MOST_NODES // 2], lambda _: []))
        return _figure(layout.scene(view, Display(root, only=only)), highlight, caption, part=True)

    for number, (step, update, before, after, doc) in enumerate(frames):
        report(f"Drawing step {number:,} of {len(frames) - 1:,}")
        figures = figure(before, "Before") if number and before.roles else ""
        view = view.updated(update)
        figures += figure(after, "After" if number else "The graph")
        note = f"<blockquote>{escape(step.note)}</blockquote>" if step.note else ""
        size = f"{plural(step.nodes, 'node')}, {format_bytes(step.bytes)} of constants"
        sections.append(
            f"<section><h2>{f'{number}. ' * bool(number)}{escape(step.title)}<small>{size}"
            "</small></h2>"
            f'<p>{escape(step.summary)}</p>{note}<div class="pictures">{figures}</div>'
            f'<div class="muted">{paragraphs(doc)}</div></section>'
        )
    first, last, name = frames[0].entry, frames[-1].entry, html.escape(title)
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{name}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>\n<h1>'
        f"{name}</h1>"
        f"<p>From {first.nodes:,} to {plural(last.nodes, 'node')} in "
        f"{plural(len(frames) - 1, 'step')}, "
        f"with {plural(last.end, 'rewrite')}.</p>\n" + "\n".join(sections) + "</html>\n"
    )
