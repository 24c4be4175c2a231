"""The Outline panel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker

from foldlight_app.panels.panel import Panel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, label
from foldlight_app.widgets.trees import Tree, TreeRow
from foldlight_passes.data.modules import Module, module_tree
from foldlight_passes.data.view import Highlight, Role

_MOST_NODES_IN_VIEW = 12


class _Row(TreeRow):
    """One module, or all the repeats of one layer."""

    def __init__(self, modules: Sequence[Module]) -> None:
        first = modules[0]
        title = first.path[-1]
        if len(modules) > 1:
            title += f" … ×{len(modules)}"
        node_count = sum(len(module.nodes) for module in modules)
        super().__init__([title, f"{node_count:,}"], numbers=(1,))
        self.modules = modules
        self.path = first.path
        self.paths = {module.path for module in modules}
        if len(modules) > 1 or first.children:
            self.allow_opening()

    def inner_groups(self) -> list[list[Module]]:
        """List what the rows below this one stand for."""
        if len(self.modules) > 1:
            return [[module] for module in self.modules]
        return self.modules[0].repeats()


class OutlinePanel(Panel):
    """Shows the exporter's modules as a tree. Unticking one collapses it in the graph."""

    id = PanelId.OUTLINE

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = Tree("Modules", "Module (untick to collapse)", "Nodes")
        self.reader = session.background(self)
        self._rows: list[_Row] = []  # at all depths
        self._empty = label(
            "The exporter recorded no modules in this model.", wrap=True, muted=True
        )
        self.setLayout(column(self.tree, column(self._empty, margin=4)))
        self.tree.itemChanged.connect(self._follow_tick)
        self.tree.itemClicked.connect(self._highlight)
        self.tree.itemExpanded.connect(self._open)
        session.display_changed.connect(self._update_ticks)

    def _collapse(self, paths: frozenset[tuple[str, ...]]) -> None:
        self.session.set_display(replace(self.session.display, collapsed=paths))

    def refresh(self) -> None:
        view = self.session.view
        self.reader.start(lambda: module_tree(view), self._fill)

    def _fill(self, root: Module) -> None:
        to_open = {old.path for old in self._rows if old.isExpanded()}
        if len(root.children) == 1:
            to_open |= {module.path for module in root.children.values()}
        self.tree.clear()
        self._empty.setVisible(not root.children)
        self._rows = [_Row(group) for group in root.repeats()]
        self.tree.addTopLevelItems(list(self._rows))
        self._update_ticks()
        for new in self._rows:  # the list grows as rows open
            new.setExpanded(new.path in to_open)

    def _open(self, parent: _Row) -> None:
        if parent.childCount() == 0:
            rows = [_Row(group) for group in parent.inner_groups()]
            self._rows += rows
            parent.addChildren(list(rows))
            self._update_ticks()

    def _update_ticks(self) -> None:
        with QSignalBlocker(self.tree):
            for listed in self._rows:
                listed.tick(not listed.paths <= self.session.display.collapsed)

    def _follow_tick(self, changed: _Row) -> None:
        collapsed = self.session.display.collapsed
        if changed.is_ticked:
            self._collapse(collapsed - changed.paths)
        else:
            self._collapse(collapsed | changed.paths)

    def _highlight(self, clicked: _Row) -> None:
        nodes = []
        for module in clicked.modules:
            nodes += [node.id for node in module.nodes if node.id in self.session.view.nodes]
        highlight = Highlight(f"Module {clicked.path[-1]}", dict.fromkeys(nodes, Role.FOUND))
        self.session.show_overlay(self, highlight)
        self.session.bring_into_view(nodes[:_MOST_NODES_IN_VIEW], gently=True)
