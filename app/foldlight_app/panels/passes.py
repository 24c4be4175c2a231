"""The passes, each with the rewrites that it would make now."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import (
    QDropEvent,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QTreeWidget,
    QTreeWidgetItem,
)

from foldlight_app.engine.topics import Topic
from foldlight_app.state.session import Session
from foldlight_app.widgets.common import Panel, column, item, table
from foldlight_app.widgets.markup import tooltip
from foldlight_passes.data.options import DISABLE, ENABLE, ORDER
from foldlight_passes.data.reports import PassInfo, Preview
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural

_ON, _OFF = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class _PassList(QTreeWidget):
    dragged = Signal(str, int)  # a pass, and its new place

    def dropEvent(self, event: QDropEvent) -> None:
        """The list changes when the engine answers, as for any step."""
        source, target = self.currentItem(), self.itemAt(event.position().toPoint())
        place = (
            self.indexOfTopLevelItem(target.parent() or target)
            if target
            else self.topLevelItemCount()
        )
        event.setDropAction(Qt.DropAction.IgnoreAction)
        self.setState(QAbstractItemView.State.NoState)
        if source and source.parent() is None:
            self.dragged.emit(source.text(0), place)


class PassesPanel(Panel):
    title = "Passes"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = _PassList()
        table("Passes", "Pass", "Rewrites", nested=True, tree=self.tree)
        self.tree.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.setLayout(column(self.tree))
        self._passes: tuple[PassInfo, ...] = ()
        self.rows: dict[str, QTreeWidgetItem] = {}
        self.tree.itemSelectionChanged.connect(self._select)
        self.tree.itemClicked.connect(self._select)
        self.tree.itemChanged.connect(self._switch)
        self.tree.itemDoubleClicked.connect(lambda: session.run_pass())
        self.tree.setExpandsOnDoubleClick(False)
        self.tree.dragged.connect(self._move)
        session.changed.connect(self._fill)
        session.opened.connect(lambda: self.choose(session.chosen_pass))
        session.settled.connect(self._preview_again)
        session.preview_wanted.connect(self.choose)

    def _fill(self) -> None:
        status = self.session.status
        self.tree.blockSignals(True)
        if status.passes != self._passes:
            self._passes, self.rows = status.passes, {}
            self.tree.clear()
            for pass_ in status.passes:
                self.rows[pass_.name] = top = item([pass_.name, ""], tip=pass_.doc, numbers=1)
                self.tree.addTopLevelItem(top)
                for rule in pass_.rules:
                    self.rows[rule.name + " "] = child = item([rule.name, ""], tip=rule.doc)
                    top.addChild(child)
                if pass_.name == self.session.chosen_pass:
                    self.tree.setCurrentItem(top)
        for name, entry in self.rows.items():
            entry.setCheckState(0, _OFF if name.strip() in status.options.disabled else _ON)
            if entry.parent() is None and self.session.settling.isActive():
                entry.setText(1, "…" if status.editable else "")
        self.tree.blockSignals(False)
        self.tree.setEnabled(status.editable)

    def refresh(self) -> None:
        self._fill()
        if self.session.status.editable:
            for pass_ in self._passes:
                self._ask_for_count(pass_.name)

    def _ask_for_count(self, name: str) -> None:
        self.engine.query(
            Topic.REWRITE_COUNT,
            lambda api: api.presenter.rewrite_count(pass_name=name),
            then=partial(self._count, name),
            failed=partial(self._count, name),
            subject=name,
            idle=True,
        )

    def _preview_again(self) -> None:
        if self.session.overlay_owner is None:
            self._preview(quietly=bool(self.session.status.entries[1:]))

    def _count(self, name: str, count: int | FoldlightError) -> None:
        if name in self.rows:
            self.tree.blockSignals(True)
            self.rows[name].setText(
                1, (f"{count:,}" if count else "–") if isinstance(count, int) else "?"
            )
            self.rows[name].setToolTip(1, "" if isinstance(count, int) else tooltip(str(count)))
            self.tree.blockSignals(False)

    def choose(self, name: str | None) -> None:
        self.tree.blockSignals(True)
        self.tree.clearSelection()
        if name in self.rows:
            self.tree.setCurrentItem(self.rows[name])
        self.tree.blockSignals(False)
        self._select()

    def _select(self) -> None:
        chosen = next(iter(self.tree.selectedItems()), None)
        self.session.chosen_pass = (chosen.parent() or chosen).text(0) if chosen else None
        self.engine.forget(Topic.PREVIEW)
        self.session.withdraw(self)
        rules = [rule for pass_ in self._passes for rule in pass_.rules]
        if chosen is None:
            self.session.told.emit("", "")
        elif chosen.parent():
            self.session.told.emit(
                f"The rule `{chosen.text(0)}`",
                next(r.doc for r in rules if r.name == chosen.text(0)),
            )
        self._preview(quietly=bool(chosen and chosen.parent()))

    def _preview(self, quietly: bool) -> None:
        """After a step it comes back quietly: beside the marks, with no move and no words."""
        session, name = self.session, self.session.chosen_pass

        def show(preview: Preview) -> None:
            highlight = preview.highlight
            if preview.count or (preview.refusal and not (quietly and session.marks.roles)):
                session.show(
                    self,
                    replace(highlight, roles={**session.marks.roles, **highlight.roles})
                    if quietly
                    else highlight,
                )
            if not quietly:
                first = (
                    f" The first would read: “{preview.first}”"
                    if preview.count
                    else f" {preview.refusal}"
                )
                doc = next(pass_.doc for pass_ in self._passes if pass_.name == name)
                session.told.emit(
                    f"`{name}` would make {plural(preview.count, 'rewrite')}.{first}", doc
                )
                session.sought.emit(highlight.focus, False)

        if name and session.status.editable:
            self.engine.query(
                Topic.PREVIEW,
                lambda api: api.presenter.preview(pass_name=name),
                then=show,
                failed=session.complain,
            )

    def _switch(self, entry: QTreeWidgetItem) -> None:
        self.session.apply(
            (ENABLE if entry.checkState(0) == _ON else DISABLE).set_to(entry.text(0))
        )

    def shift(self, by: int) -> None:
        if name := self.session.chosen_pass:
            self._move(name, [pass_.name for pass_ in self._passes].index(name) + by)

    def _move(self, name: str, place: int) -> None:
        before = [pass_.name for pass_ in self._passes]
        order = [other for other in before if other != name]
        order.insert(max(place, 0), name)
        if order != before:
            self.session.apply(ORDER.set_to(",".join(order)))
