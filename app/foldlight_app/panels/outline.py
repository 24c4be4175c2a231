"""The exporter's modules as a tree. Unticking one collapses it on the canvas."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QTreeWidgetItem,
)

from foldlight_app.state.session import Session
from foldlight_app.widgets.common import DATA, Panel, button, column, item, label, row, table
from foldlight_passes.data.view import Highlight, Role
from foldlight_viewer.queries.modules import Module, module_tree

_ON, _OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class OutlinePanel(Panel):
    title = "Outline"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = table("Modules", "Module (ticked: drawn open)", "Nodes", nested=True)
        self._empty = label(
            "The exporter recorded no modules in this model.", wrap=True, muted=True
        )
        expand = button("Expand All", lambda: session.set_display(collapsed=frozenset()))
        self.setLayout(
            column(
                self.tree,
                column(
                    self._empty,
                    row(button("Collapse Layers", self.collapse_layers), expand),
                    margin=4,
                ),
            )
        )
        self._rows: list[tuple[QTreeWidgetItem, list[Module]]] = []
        self.reader = session.background(self)
        self.tree.itemChanged.connect(self._tick)
        self.tree.itemClicked.connect(self._visit)
        self.tree.itemExpanded.connect(self._unfold)
        session.display_changed.connect(self._sync)

    def refresh(self) -> None:
        view = self.session.view
        self.reader.start(lambda _: module_tree(view), self._fill)

    def _fill(self, root: Module) -> None:
        opened = {modules[0].path for entry, modules in self._rows if entry.isExpanded()}
        self.tree.clear()
        self._rows = []
        self._empty.setVisible(not root.children)
        self._add(self.tree.invisibleRootItem(), root.repeats())
        for entry, modules in self._rows:  # it grows as rows open
            entry.setExpanded(
                modules[0].path in opened or len(root.children) == len(modules[0].path) == 1
            )

    def _add(self, parent: QTreeWidgetItem, groups: list[list[Module]]) -> None:
        for group in groups:
            name = group[0].path[-1] + (f" … ×{len(group)}" if len(group) > 1 else "")
            entry = item(
                [name, f"{sum(len(module.nodes) for module in group):,}"],
                len(self._rows),
                numbers=1,
            )
            if len(group) > 1 or group[0].children:
                entry.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self._rows.append((entry, group))
            parent.addChild(entry)
        self._sync()

    def _unfold(self, entry: QTreeWidgetItem) -> None:
        group = self._rows[entry.data(0, DATA)][1]
        if not entry.childCount():
            self._add(
                entry, [[module] for module in group] if len(group) > 1 else group[0].repeats()
            )

    def _sync(self) -> None:
        self.tree.blockSignals(True)
        for entry, group in self._rows:
            entry.setCheckState(
                0, _OFF if all(m.path in self.session.display.collapsed for m in group) else _ON
            )
        self.tree.blockSignals(False)

    def _tick(self, entry: QTreeWidgetItem) -> None:
        paths, collapsed = (
            {module.path for module in self._rows[entry.data(0, DATA)][1]},
            self.session.display.collapsed,
        )
        self.session.set_display(
            collapsed=collapsed | paths if entry.checkState(0) == _OFF else collapsed - paths
        )

    def _visit(self, entry: QTreeWidgetItem) -> None:
        group = self._rows[entry.data(0, DATA)][1]
        nodes = [key for module in group for key in module.nodes if key in self.session.view.nodes]
        self.session.show(
            self, Highlight(f"Module {group[0].path[-1]}", dict.fromkeys(nodes, Role.FOUND))
        )
        self.session.sought.emit(tuple(nodes[:12]), False)

    def collapse_layers(self) -> None:
        root = module_tree(self.session.view)
        if layers := root.repeated() or list(root.children.values()):
            self.session.set_display(collapsed=frozenset(module.path for module in layers))
        else:
            self.session.told.emit(
                "The exporter recorded no modules in this model, so there is nothing to collapse.",
                "",
            )
