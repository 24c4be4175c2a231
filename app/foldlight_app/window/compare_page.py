"""Two graphs that move together: a step's before and after, or two models."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QSplitter, QTreeWidgetItem, QWidget

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import DATA, button, column, holder, item, label, row, table
from foldlight_passes.data.reports import ModelDiff
from foldlight_passes.data.view import Highlight, Role, View, ViewUpdate
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.cards import Display
from foldlight_viewer.layout.scene import Kind, Scene
from foldlight_viewer.paint.theme import measure, theme
from foldlight_viewer.queries import changes
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.canvas import Canvas
from foldlight_viewer.widgets.minimap import Minimap
from foldlight_viewer.wording import clip

_MOST_ROWS = 3000
_TONES = {"-": "bad", "+": "good", "~": "warning"}


class Entry(NamedTuple):
    sign: str
    text: str
    left: int = 0
    right: int = 0


class Pairing(NamedTuple):
    views: tuple[View, View]
    highlights: tuple[Highlight, Highlight]
    matches: Mapping[int, int]
    entries: Sequence[Entry]


def of_step(before: ViewUpdate, after: ViewUpdate) -> Pairing:
    left, right = View().updated(before), View().updated(after)
    found = changes.between(left, right)
    entries = [
        Entry(
            sign="+" if line.is_after else "-",
            text=line.text,
            left=line.node if line.node in left.nodes else 0,
            right=line.node if line.node in right.nodes else 0,
        )
        for line in found.lines
    ]
    return Pairing(
        (left, right),
        (found.before, found.after),
        {k: k for k in left.nodes if k in right.nodes},
        entries,
    )


def of_models(left: View, other: ViewUpdate, diff: ModelDiff) -> Pairing:
    signs = {"removed": "-", "added": "+", "changed": "~"}
    entries = [Entry("~", sentence) for sentence in (*diff.interface, *diff.weights)]
    entries += [
        Entry(signs[e.kind], f"{e.op} {e.name}{': ' * bool(e.note)}{e.note}", e.left, e.right)
        for e in diff.entries
    ]
    first = Highlight("First", {e.left: Role(e.kind) for e in diff.entries if e.left})
    second = Highlight("Second", {e.right: Role(e.kind) for e in diff.entries if e.right})
    return Pairing((left, View().updated(other)), (first, second), diff.matches, entries)


class PairView(QWidget):
    closed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.drawing = session, session.background(self)
        self.canvases, self._titles = (Canvas(), Canvas()), (label(), label())
        self.summary = label(wrap=True)
        self.list = table("Differences", "", "Difference", stretch=1)
        self.list.setHeaderHidden(True)
        self.list.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        panes, body = QSplitter(), QSplitter(Qt.Orientation.Vertical)
        for side, (canvas, title) in enumerate(zip(self.canvases, self._titles, strict=True)):
            title.setContentsMargins(8, 3, 8, 3)
            panes.addWidget(holder(column(title, row(canvas, Minimap(canvas), spacing=0))))
            session.restyled.connect(lambda canvas=canvas: canvas.set_theme(session.theme))
            canvas.moved.connect(lambda side=side: self._lead(side))
            canvas.picked.connect(lambda keys, side=side: self._mirror(side, keys))
        body.addWidget(panes)
        body.addWidget(self.list)
        body.setSizes([520, 160])
        head = row(
            button("‹ Back to the Graph", self.closed.emit), self.summary, margin=6, spacing=10
        )
        head.setStretch(1, 1)
        self.setLayout(layout := column(head, body))
        layout.setStretch(1, 1)
        self._pairing = Pairing((View(), View()), (Highlight(), Highlight()), {}, [])
        self._matches: tuple[Mapping[int, int], Mapping[int, int]] = {}, {}
        self._following = False
        self.list.currentItemChanged.connect(self._visit)
        session.opened.connect(self._forget)

    def _forget(self) -> None:
        """Let go of the views of a model that is no longer open."""
        self.list.clear()
        self._pairing = Pairing((View(), View()), (Highlight(), Highlight()), {}, [])
        self._matches = {}, {}
        for canvas in self.canvases:
            canvas.scene = Scene()
            canvas.set_scene(canvas.scene)
            canvas.set_highlight(Highlight())

    def present(self, titles: tuple[str, str], summary: str, pair: Callable[[], Pairing]) -> None:
        self.summary.setText(summary.replace("`", ""))
        self.list.clear()
        for canvas, title, text in zip(self.canvases, self._titles, titles, strict=True):
            title.setText(clip(text, 60))
            canvas.set_scene(Scene())
        self._draw(pair, (0, 0), self._fill)

    def _draw(
        self, pair: Callable[[], Pairing], roots: Sequence[int], then: Callable[[], None]
    ) -> None:
        def lay_out(_: object) -> tuple[Pairing, list[Scene]]:
            pairing, layout = pair(), Layout(measure(), self._session.placer)
            return pairing, [
                layout.scene(view, Display(root), poll=self.drawing.poll)
                for view, root in zip(pairing.views, roots, strict=True)
            ]

        def show(result: tuple[Pairing, list[Scene]]) -> None:
            self._pairing, scenes = result
            self._matches = self._pairing.matches, {b: a for a, b in self._pairing.matches.items()}
            for canvas, scene, highlight in zip(
                self.canvases, scenes, self._pairing.highlights, strict=True
            ):
                canvas.set_scene(scene)
                canvas.set_highlight(highlight)
            then()

        self.drawing.start(lay_out, show)

    def _fill(self) -> None:
        entries, colours = self._pairing.entries, theme(self._session.theme)
        rows = [item(entry[:2], index) for index, entry in enumerate(entries[:_MOST_ROWS])]
        for line, entry in zip(rows, entries, strict=False):
            for cell in (0, 1):
                line.setForeground(cell, colours[_TONES[entry.sign]])
        rest = len(entries) - len(rows)
        self.list.addTopLevelItems(
            rows
            + [
                item(
                    ["", f"and {rest:,} more, marked in the graphs" if rest else "No node differs."]
                )
            ]
            * (bool(rest) or not rows)
        )
        scenes = [canvas.scene for canvas in self.canvases]
        drawn = (
            line
            for line, e in zip(rows, entries, strict=False)
            if scenes[0].locate(e.left) or scenes[1].locate(e.right)
        )
        if first := next(drawn, None):
            self.list.setCurrentItem(first)

    def _visit(self, line: QTreeWidgetItem | None) -> None:
        if line is None or line.data(0, DATA) is None:
            return
        pairing = self._pairing
        keys = pairing.entries[line.data(0, DATA)][2:]
        side = 0 if keys[0] else 1
        if not keys[side]:
            return
        roots = [
            Index(view).root_of(key) if key else canvas.scene.root
            for view, key, canvas in zip(pairing.views, keys, self.canvases, strict=True)
        ]
        if roots[side] != self.canvases[side].scene.root:
            self._draw(lambda: pairing, roots, lambda: self._visit(self.list.currentItem()))
            return
        for canvas, key in zip(self.canvases, keys, strict=True):
            canvas.set_selection([key] if key else [])
        self.canvases[side].reveal([keys[side]])
        self._lead(side)

    def _mirror(self, side: int, keys: Sequence[int]) -> None:
        self.canvases[1 - side].set_selection(
            self._matches[side][k] for k in keys if k in self._matches[side]
        )

    def _lead(self, side: int) -> None:
        """The other pane puts the twin of the middlemost node in the same place."""
        if self._following:
            return
        leader, follower, matches = (
            self.canvases[side],
            self.canvases[1 - side],
            self._matches[side],
        )
        (x, y), near = leader.centre, leader.area._replace(y=leader.centre[1] - 900, height=1800)
        goal = x, y * follower.scene.bounds.height / max(leader.scene.bounds.height, 1)
        boxes = [
            box
            for box in leader.scene.boxes_in(near)
            if box.card.kind == Kind.NODE and box.card.id in matches
        ]
        box = min(
            boxes, key=lambda b: abs(complex(b.rect.centre[0] - x, b.rect.y - y)), default=None
        )
        if box and (twin := follower.scene.locate(matches[box.card.id])):
            goal = x + twin.rect.centre[0] - box.rect.centre[0], y + twin.rect.y - box.rect.y
        self._following = True
        follower.look_at(*goal, leader.zoom)
        self._following = False
