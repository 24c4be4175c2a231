"""The page that shows the graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QWidget

from foldlight_app.engine.messages import Update
from foldlight_app.panels.caption import Caption
from foldlight_app.panels.search import SearchBar
from foldlight_app.panels.veil import Veil
from foldlight_app.state.display import opening, opening_around, toggling, uncovering, with_overview
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import STRETCH, button, column, holder, label, row
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.scene import Card, Kind, Scene
from foldlight_viewer.paint.theme import measure
from foldlight_viewer.paint.zoom import TITLES
from foldlight_viewer.queries.index import Index
from foldlight_viewer.widgets.canvas import Canvas
from foldlight_viewer.widgets.legend_bar import LegendBar
from foldlight_viewer.widgets.minimap import Minimap
from foldlight_viewer.wording import clip

# Finding an id in the scene takes time, so only the first few are looked for.
_MOST_GOALS = 40
_MOST_MARKS = 200
_MOST_UNCOVERED = 4
_LARGEST_LEGEND_SCALE = 1.35


class _Goal(NamedTuple):
    """Where to scroll once the scene is ready; see `Session.bring_into_view`."""

    keys: Sequence[int] = ()
    gently: bool = True
    opened: int = 0  # a module whose new frame should be seen
    is_home: bool = False  # the place at which a model opens, unless `keys` are far from it


class GraphPage(QWidget):
    """The canvas with its search bar, minimap and caption. The main window owns it.

    Each change of the model or the display is laid out on the `drawing` thread. The canvas shows
    the old scene until the new one is ready; highlights and scrolling wait for it too.
    """

    drawn = Signal()
    leaving = Signal()  # the view is about to go somewhere else

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.canvas = Canvas()
        self.veil = Veil(session, self.canvas)
        self.minimap = Minimap(self.canvas)
        self.legend = LegendBar(self.canvas)
        self.search = SearchBar(session, self.canvas, self._index)
        self.caption = Caption(session)
        self.drawing = session.background(self)
        self._layout = Layout(measure(), session.placer)  # of the open model
        self._shown_layout: Layout | None = None  # the one that made the scene on the canvas
        self._goal = _Goal()
        self._position = 0
        self._wants_minimap = True
        self._is_presenting = False

        self._excerpt_text = label()
        back = button("‹ Whole Model", self.show_all)
        self._excerpt_bar = holder(row(back, self._excerpt_text, STRETCH, margin=4))
        self._excerpt_bar.hide()
        graph = row(self.canvas, self.minimap, spacing=0)
        self.setLayout(column(self.search, self._excerpt_bar, graph, self.legend, self.caption))

        session.changed.connect(self._follow)
        session.display_changed.connect(self._redraw)
        session.view_wanted.connect(self._bring_into_view)
        session.selected.connect(self._show_selection)
        session.highlighted.connect(self._update_highlight)
        session.restyled.connect(lambda: self.canvas.set_theme(session.theme.name))
        session.costing.changed.connect(self._show_costs)
        self.canvas.picked.connect(self._select)
        self.legend.wanted.connect(session.go_to)
        self.canvas.activated.connect(self.toggle)

    def _index(self) -> Index:
        """Give an index of the session's view. The canvas has one, unless it is behind."""
        view = self._session.view
        return self.canvas.index if self.canvas.index.view is view else Index(view)

    def _select(self, keys: Sequence[int]) -> None:
        """Pass on what the user has picked. A module is selected by itself."""
        box = self.canvas.scene.locate(keys[-1]) if keys else None
        if box and box.card.module and box.card.id == keys[-1]:
            self._session.select_module(box.card.module)
        else:
            self._session.select(keys)

    def _show_selection(self) -> None:
        module = self._session.module
        self.canvas.set_selection([module.id] if module else self._session.selection)

    def _show_costs(self) -> None:
        costing = self._session.costing
        self.canvas.set_costs(costing.costs, costing.colouring)

    def show_minimap(self, is_wanted: bool) -> None:
        self._wants_minimap = is_wanted
        self.minimap.setVisible(is_wanted and not self._is_presenting)

    def magnify(self, font: QFont, scale: float) -> None:
        """Enlarge the graph and the caption, and hide the minimap. A scale of 1 undoes that."""
        self._is_presenting = scale != 1
        self.show_minimap(self._wants_minimap)
        self.caption.use_font(font)
        self.legend.magnify(min(scale, _LARGEST_LEGEND_SCALE))
        self.veil.setFont(font)
        self.canvas.magnify(scale)

    # Drawing

    def _follow(self, update: Update) -> None:
        distance = update.status.position - self._position
        self._position = update.status.position
        if update.opened:
            self.drawing.cancel()
            self._layout = Layout(measure(), self._session.placer)
            self._goal = _Goal()
        elif distance:
            self._aim_at_change(update, distance)
        if update.opened or distance or update.view.nodes:
            self.caption.describe_move(0 if update.opened else distance)
        self._redraw()

    def _aim_at_change(self, update: Update, distance: int) -> None:
        """Go to what a single step changed. After more steps, move only if nothing is in view."""
        keys: Sequence[int] = update.marks.focus
        if distance < 0:
            restored = [key for key, node in update.view.nodes.items() if node]
            if restored:
                keys = restored
        is_single_step = abs(distance) == 1
        self._goal = _Goal(keys, gently=not is_single_step)
        if is_single_step and keys:
            self._change_display(opening_around(self._session.display, self._index(), keys[:1]))

    def _change_display(self, display: Display) -> None:
        if display != self._session.display:
            self._session.set_display(display)

    def _redraw(self) -> None:
        layout = self._layout
        view = self._session.view
        display = self._session.display
        if not view.graphs:
            return
        show = partial(self._show, layout)
        # Another graph is shown piece by piece. A change to the same one is shown when it is whole.
        root = display.root or view.main
        is_another_graph = layout is not self._shown_layout or self.canvas.scene.root != root
        show_early = partial(self.drawing.report, show) if is_another_graph else None
        self.drawing.start(lambda: layout.scene(view, display, show_early, self.drawing.poll), show)

    def _show(self, layout: Layout, scene: Scene) -> None:
        if layout is not self._layout:
            return  # another model has been opened meanwhile
        if layout is not self._shown_layout:
            self.canvas.scene = Scene()  # so that the canvas keeps nothing of the old place
            self._shown_layout = layout
        self.canvas.set_scene(scene)
        if scene.view is self._session.view and scene.complete:
            self._update_highlight()
            self._scroll_to(self._goal)
            self._goal = _Goal()
        self._describe_excerpt(scene)
        self.drawn.emit()

    def _describe_excerpt(self, scene: Scene) -> None:
        remarks = []
        if scene.root != scene.view.main:
            remarks.append(f"The function {clip(scene.view.graphs[scene.root].title, 60)}")
        if self._session.display.only is not None:
            remarks.append("Only the nodes in focus")
        self._excerpt_text.setText(". ".join(remarks))
        self._excerpt_bar.setVisible(bool(remarks))

    def _update_highlight(self) -> None:
        highlight = self._session.highlight
        is_current = self.canvas.scene.view is self._session.view
        if is_current and self.canvas.marks.highlight is not highlight:
            self.canvas.set_highlight(highlight)

    # Scrolling

    def _bring_into_view(self, keys: Sequence[int], gently: bool) -> None:
        module = self._session.module
        if keys and not gently:
            self.leaving.emit()
            if module and keys[0] == module.id:
                self._change_display(opening(self._session.display, module.paths[0]))
            else:
                wanted = keys[:_MOST_UNCOVERED]
                self._change_display(uncovering(self._session.display, self._index(), wanted))
        self._scroll_when_drawn(_Goal(keys, gently))

    def show_afresh(self, keys: Sequence[int]) -> None:
        """Show all of a small graph. Of a large one show these nodes, or else its start."""
        self._scroll_when_drawn(_Goal(keys, is_home=True))

    def _scroll_when_drawn(self, goal: _Goal) -> None:
        if self.drawing.busy:
            self._goal = goal
        else:
            self._scroll_to(goal)

    def _scroll_to(self, goal: _Goal) -> None:
        if goal.opened:
            for frame in self.canvas.scene.locate_all([goal.opened]):
                self.canvas.nudge_into_view(frame.rect)
            return
        if goal.is_home:
            self.canvas.go_home()
            boxes = self.canvas.scene.locate_all(goal.keys)
            if boxes and not self.canvas.is_small:
                self.canvas.look_at(*boxes[0].rect.centre, zoom=1)
            return
        # A user who has zoomed far out wants to see the whole graph.
        if goal.gently and (self.canvas.zoom < TITLES or self._shows_a_highlight()):
            return
        keys = self._in_scene(goal.keys[:_MOST_GOALS])
        if goal.gently and not keys:
            keys = self._in_scene(islice(self._session.highlight.roles, _MOST_MARKS))[:1]
        self.canvas.reveal(keys)

    def _in_scene(self, keys: Iterable[int]) -> list[int]:
        return [key for key in keys if self.canvas.scene.locate(key)]

    def _shows_a_highlight(self) -> bool:
        roles = self._session.highlight.roles
        area = self.canvas.area
        for box in self.canvas.scene.boxes_in(area):
            card = box.card
            keys = (card.id, *card.hidden, *(line.value for line in card.lines))
            if box.rect.y > area.y and any(key in roles for key in keys):
                return True
        return False

    # Choosing what is drawn

    def focus_on(self, keys: Iterable[int]) -> None:
        """Draw only these nodes, and keep the selection in view."""
        self.leaving.emit()
        self._session.set_display(replace(self._session.display, only=frozenset(keys)))
        self._scroll_when_drawn(_Goal(self._session.selection, gently=False))

    def show_all(self) -> None:
        """Draw the whole main graph. From a function, go to its callers."""
        self.leaving.emit()
        display = self._session.display
        callers = []
        if display.root:
            nodes = self._session.view.nodes.values()
            callers = [node.id for node in nodes if node.function == display.root]
        self._goal = _Goal(callers or self._session.selection, gently=False)
        self._session.set_display(replace(display, root=0, only=None))

    def show_overview(self, is_wanted: bool) -> None:
        """Switch to the overview, or to all nodes at the place that is selected."""
        session = self._session
        self.leaving.emit()
        keys = session.module.nodes[:1] if session.module else session.selection
        keys = keys or session.highlight.focus[:1]
        if is_wanted or not keys:
            self._goal = _Goal(is_home=True)
        else:
            self._goal = _Goal(keys, gently=False)
        session.set_display(replace(with_overview(session.display, is_wanted), root=0, only=None))

    def toggle(self, card: Card) -> None:
        """Open or close what a card stands for. For a plain card, show a panel about it."""
        session = self._session
        display = session.display
        node = session.view.nodes.get(card.id)
        if card.module or (node and node.bodies):
            if card.kind == Kind.MODULE:
                self._goal = _Goal(opened=card.id)
            session.set_display(toggling(display, card))
        elif node and node.function:
            self.leaving.emit()
            session.set_display(replace(display, root=node.function, only=None))
        elif session.selected_nodes:
            session.show_panel(PanelId.WHY)
        else:
            session.show_panel(PanelId.TENSOR)
