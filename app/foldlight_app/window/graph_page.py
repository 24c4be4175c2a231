"""The graph, with its minimap, search bar and caption."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from foldlight_app.engine.messages import Update
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Page, button, column, holder, label, row
from foldlight_app.widgets.markup import escape
from foldlight_app.window.search import SearchBar
from foldlight_passes.support.wording import plural
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.scene import Card, Kind, Scene
from foldlight_viewer.paint.theme import measure
from foldlight_viewer.paint.zoom import TITLES
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.canvas import Canvas
from foldlight_viewer.widgets.minimap import Minimap
from foldlight_viewer.wording import clip


class Stage(QWidget):
    drawn = Signal()
    leaving = Signal()  # the view is about to go somewhere else

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.canvas, self.drawing = session, Canvas(), session.background(self)
        self.minimap, self.search = Minimap(self.canvas), SearchBar(session, self.canvas)
        self.caption = Page(session, "What the step did")
        self.caption.setObjectName("caption")
        self.caption.document().setDocumentMargin(6)
        self.fit_caption()
        self._where = label()
        self._scope = holder(
            row(button("‹ Whole Model", self.show_all), self._where, None, margin=4)
        )
        self._scope.hide()
        self.setLayout(
            column(
                self.search, self._scope, row(self.canvas, self.minimap, spacing=0), self.caption
            )
        )
        self._layout = Layout(measure(), session.placer)
        self._shown: Layout | None = None
        self._sought: tuple[Sequence[int], bool] = (), False
        self._position = 0
        session.changed.connect(self._follow)
        session.display_changed.connect(self._redraw)
        session.sought.connect(self.seek)
        session.told.connect(self.tell)
        session.selected.connect(lambda: self.canvas.set_selection(session.selection))
        session.highlighted.connect(self._highlight)
        session.restyled.connect(lambda: self.canvas.set_theme(session.theme))
        self.canvas.picked.connect(session.select)
        self.canvas.activated.connect(self.toggle)

    def fit_caption(self) -> None:
        self.caption.setFixedHeight(self.caption.fontMetrics().lineSpacing() * 4 + 12)

    def tell(self, sentence: str, doc: str = "") -> None:
        if sentence:
            self.caption.put(
                f"{escape(sentence)}<br><span class=muted>{escape(' '.join(doc.split()))}</span>"
            )
        elif self.session.source:
            self._narrate(undone=False)

    def _narrate(self, undone: bool) -> None:
        status, last = self.session.status, self.session.last
        if last is None:
            advice = "Select a pass to see what it would do, or a node to ask why it stays."
            self.tell(
                f"The model as it is in the file: {plural(status.nodes, 'node')}.",
                advice if status.editable else "",
            )
            return
        step = next(step for step in status.entries if step.start < status.position <= step.end)
        whole = step.end == status.position and step.end - step.start > 1
        docs = (
            {p.name: p.doc for p in status.passes}
            if whole
            else {r.name: r.doc for p in status.passes for r in p.rules}
        )
        name = step.title if whole else last.rule
        sentence = (
            f"{'Back at step' if undone else 'Step'} {status.position:,}: "
            f"{step.summary if whole else last.summary}"
        )
        self.tell(
            f"{sentence} Note: {step.note}" if step.note else sentence,
            f"`{name}`: {docs[name]}" if name in docs else "",
        )

    def _follow(self, update: Update) -> None:
        distance, self._position = update.status.position - self._position, update.status.position
        if update.opened:
            self.drawing.cancel()
            self._layout, self._sought = Layout(measure(), self.session.placer), ((), False)
        elif distance:
            back = [key for key, node in update.view.nodes.items() if node] if distance < 0 else []
            focus = back or update.marks.focus
            self._sought = focus, abs(distance) == 1
            if abs(distance) == 1 and focus:
                self._uncover(focus[0], unfold=False)
        if update.opened or distance or update.view.nodes:
            self._narrate(distance < 0 and not update.opened)
        self._redraw()

    def _redraw(self) -> None:
        layout, view, display, drawing = (
            self._layout,
            self.session.view,
            self.session.display,
            self.drawing,
        )
        if not view.graphs:
            return
        first = layout is not self._shown or self.canvas.scene.root != (display.root or view.main)

        def show(scene: Scene) -> None:
            if layout is self._layout:
                self._show(scene, layout)

        drawing.start(
            lambda report: layout.scene(view, display, report if first else None, drawing.poll),
            show,
            show,
        )

    def _show(self, scene: Scene, layout: Layout) -> None:
        source, display = self.session.source, self.session.display
        if layout is not self._shown:
            self.canvas.scene = Scene()
            self._shown = layout
        self.canvas.set_scene(scene)
        current = scene.view is self.session.view and scene.complete
        if current:
            self._highlight()
            self._go(*self._sought)
            self._sought = (), False
        places = [f"The function {clip(scene.view.graphs[scene.root].title, 60)}"] * (
            scene.root != scene.view.main
        )
        places += ["Only the nodes in focus"] * (display.only is not None)
        self._where.setText(". ".join(places))
        self._scope.setVisible(bool(places and source))
        self.drawn.emit()

    def _highlight(self) -> None:
        """Marks wait for the scene that they belong to."""
        if (
            self.canvas.scene.view is self.session.view
            and self.canvas.marks.highlight is not self.session.highlight
        ):
            self.canvas.set_highlight(self.session.highlight)

    def _go(self, keys: Sequence[int], even_if_marked: bool) -> None:
        canvas, roles = self.canvas, self.session.highlight.roles
        if not even_if_marked and canvas.zoom < TITLES:
            return  # the user has zoomed out to see it all
        shown = (
            box.card for box in canvas.scene.boxes_in(canvas.area) if box.rect.y > canvas.area.y
        )
        if even_if_marked or not any(
            key in roles
            for card in shown
            for key in (card.id, *card.hidden, *(line.value for line in card.lines))
        ):
            in_scene = [key for key in keys[:40] if canvas.scene.locate(key)]
            canvas.reveal(
                in_scene
                or (
                    []
                    if even_if_marked
                    else [k for k in list(roles)[:200] if canvas.scene.locate(k)][:1]
                )
            )

    def _uncover(self, key: int, unfold: bool = True) -> bool:
        """Change the display so that this is drawn. Gives whether it had to."""
        view, display = self.session.view, self.session.display
        index = self.canvas.index if self.canvas.index.view is view else Index(view)
        changes: dict[str, Any] = {"root": 0 if (root := index.root_of(key)) == view.main else root}
        if unfold and (node := view.nodes.get(key) or view.nodes.get(index.producers.get(key, 0))):
            owners = [view.nodes[o] for g in view.enclosing(node.id) if (o := view.graphs[g].owner)]
            scopes = {
                n.scope[:length] for n in (node, *owners) for length in range(len(n.scope) + 1)
            }
            changes |= {
                "closed": display.closed - {owner.id for owner in owners},
                "collapsed": display.collapsed - scopes,
            }
            if display.only is not None and node.id not in display.only:
                changes["only"] = None
            if all(
                view.values[value].holds_sizes for value in node.outputs if value in view.values
            ):
                changes["hide_sizes"] = False
        if all(getattr(display, name) == value for name, value in changes.items()):
            return False
        self.session.set_display(**changes)
        return True

    def seek(self, keys: Sequence[int], even_if_marked: bool = True, remember: bool = True) -> None:
        if even_if_marked and keys and remember:
            self.leaving.emit()
            self._uncover(keys[0])
        if self.drawing.busy:
            self._sought = keys, even_if_marked
        else:
            self._go(keys, even_if_marked)

    def show_all(self) -> None:
        self.leaving.emit()
        view, display = self.session.view, self.session.display
        callers = [
            node.id
            for node in view.nodes.values()
            if display.root and node.function == display.root
        ]
        self._sought = callers or self.session.selection, True
        self.session.set_display(root=0, only=None)

    def toggle(self, card: Card) -> None:
        """Open or close what a box stands for."""
        display, node = self.session.display, self.session.view.nodes.get(card.id)
        if card.kind == Kind.MODULE:
            self.session.set_display(collapsed=display.collapsed - {card.scope})
        elif node and node.bodies:
            self.session.set_display(closed=display.closed ^ {node.id})
        elif node and node.function:
            self.leaving.emit()
            self.session.set_display(root=node.function, only=None)
        else:
            self.session.wanted.emit("Why" if self.session.nodes else "Tensor")
