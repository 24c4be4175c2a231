"""The Passes panel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QAbstractItemView

from foldlight_app.engine.topics import Topic
from foldlight_app.panels.panel import Panel
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column
from foldlight_app.widgets.markup import tooltip
from foldlight_app.widgets.trees import Tree, TreeRow
from foldlight_passes.data.options import DISABLE, ENABLE, ORDER
from foldlight_passes.data.reports import PassInfo, Preview, RuleInfo
from foldlight_passes.data.steps import Effect
from foldlight_passes.data.view import Role
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import plural

_COUNT = 1  # the column with the number of rewrites


class _Row(TreeRow):
    """A pass or a rule. It is ticked unless it is switched off."""

    def __init__(self, info: PassInfo | RuleInfo, pass_name: str) -> None:
        super().__init__([info.name, ""], tip=info.doc, numbers=(_COUNT,))
        self.name = info.name
        self.doc = info.doc
        self.pass_name = pass_name


class _PassRow(_Row):
    """A pass, with a row for each of its rules."""

    def __init__(self, info: PassInfo) -> None:
        super().__init__(info, info.name)
        self.rules = [_Row(rule, info.name) for rule in info.rules]
        for rule in self.rules:
            self.addChild(rule)


class _PassTree(Tree):
    """A tree whose passes can be dragged. A drop only asks for the move: the engine makes it."""

    dragged = Signal(str, int)  # the name of a pass, and its new place

    def __init__(self) -> None:
        super().__init__("Passes", "Pass", "Rewrites")
        self.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.setExpandsOnDoubleClick(False)

    def dropEvent(self, event: QDropEvent) -> None:
        target = self.itemAt(event.position().toPoint())
        if target is None:
            place = self.topLevelItemCount()
        else:
            place = self.indexOfTopLevelItem(target.parent() or target)
        event.setDropAction(Qt.DropAction.IgnoreAction)
        self.setState(QAbstractItemView.State.NoState)
        dragged = self.currentItem()
        if isinstance(dragged, _PassRow):
            self.dragged.emit(dragged.name, place)


class PassesPanel(Panel):
    """Lists the passes with the rewrites that each would make now, and previews the chosen one."""

    id = PanelId.PASSES
    previewed = Signal()  # a pass that has just been chosen, and has rewrites

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tree = _PassTree()
        self.rows: dict[str, _PassRow] = {}  # by name, in the order of the passes
        self._passes: tuple[PassInfo, ...] = ()
        self._previewed: Mapping[int, Role] = {}  # the marks of the last preview
        self.setLayout(column(self.tree))
        self.tree.itemSelectionChanged.connect(self._follow_selection)
        self.tree.itemClicked.connect(self._follow_selection)
        self.tree.itemChanged.connect(self._switch)
        self.tree.itemDoubleClicked.connect(lambda: session.run_pass())
        self.tree.dragged.connect(self._move)
        session.changed.connect(self._update)
        session.opened.connect(lambda: self._choose(session.chosen_pass))
        session.settled.connect(self._preview_again)
        session.pass_wanted.connect(self._choose)

    # The list

    def refresh(self) -> None:
        self._update()
        if self.session.status.editable:
            for name in self.rows:
                self._ask_for_count(name)

    def _update(self) -> None:
        status = self.session.status
        with QSignalBlocker(self.tree):
            if status.passes != self._passes:
                self._rebuild(status.passes)
            for pass_row in self.rows.values():
                for row in (pass_row, *pass_row.rules):
                    row.tick(row.name not in status.options.disabled)
                if self.session.settling.isActive():  # the count is out of date
                    pass_row.setText(_COUNT, "…" if status.editable else "")
        self.tree.setEnabled(status.editable)

    def _rebuild(self, passes: tuple[PassInfo, ...]) -> None:
        self.tree.clear()
        self._passes = passes
        self.rows = {info.name: _PassRow(info) for info in passes}
        for row in self.rows.values():
            self.tree.addTopLevelItem(row)
        if self.session.chosen_pass in self.rows:
            self.tree.setCurrentItem(self.rows[self.session.chosen_pass])

    def _ask_for_count(self, name: str) -> None:
        def counted(count: int) -> None:
            self._show_count(name, f"{count:,}" if count else "–")

        def failed(error: FoldlightError) -> None:
            self._show_count(name, "?", tip=str(error))

        self.engine.query(
            Topic.REWRITE_COUNT,
            lambda api: api.presenter.rewrite_count(pass_name=name),
            then=counted,
            failed=failed,
            subject=name,
            idle=True,
        )

    def _show_count(self, name: str, text: str, tip: str = "") -> None:
        if name in self.rows:
            with QSignalBlocker(self.tree):
                self.rows[name].setText(_COUNT, text)
                self.rows[name].setToolTip(_COUNT, tooltip(tip))

    # Switching and moving, which are steps

    def _switch(self, row: _Row) -> None:
        option = ENABLE if row.is_ticked else DISABLE
        self.session.set_options(option.set_to(row.name))

    def move_chosen(self, places: int) -> None:
        """Move the chosen pass down the list, or up if `places` is negative."""
        name = self.session.chosen_pass
        if name:
            self._move(name, list(self.rows).index(name) + places)

    def _move(self, name: str, place: int) -> None:
        order = [other for other in self.rows if other != name]
        order.insert(max(place, 0), name)
        if order != list(self.rows):
            self.session.set_options(ORDER.set_to(",".join(order)))

    # The chosen pass and its preview

    def _choose(self, name: str | None) -> None:
        with QSignalBlocker(self.tree):
            self.tree.clearSelection()
            if name in self.rows:
                self.tree.setCurrentItem(self.rows[name])
        self._follow_selection()

    def _follow_selection(self) -> None:
        self.engine.forget(Topic.PREVIEW)
        row = next(iter(self.tree.selectedItems()), None)
        self.session.chosen_pass = row.pass_name if isinstance(row, _Row) else None
        self.session.withdraw_overlay(self)
        if isinstance(row, _PassRow):
            self._preview(quietly=False)
        elif isinstance(row, _Row):
            self.session.set_caption(f"The rule `{row.name}`", row.doc)
            self._preview(quietly=True)
        else:
            self.session.set_caption("")

    def _preview_again(self) -> None:
        if self.session.overlay_owner is None:
            self._preview(quietly=self.session.has_steps)

    def _preview(self, quietly: bool) -> None:
        """A quiet preview leaves the caption, the view and the last step's marks as they are.

        With no pass chosen, only the next rewrite is previewed, and only once a step is made.
        """
        name = self.session.chosen_pass
        status = self.session.status
        is_stepping = (
            status.position and self.session.entry_at(status.position).effect is Effect.NONE
        )
        source = self.session.source
        if source and source.lesson:
            is_stepping = False  # a page marks only what it talks about
        if not status.editable or (name is None and not is_stepping):
            return
        self.engine.query(
            Topic.PREVIEW,
            lambda api: api.presenter.look_ahead(pass_name=name),
            then=self._show_quietly if quietly or not name else partial(self._show_preview, name),
            failed=self.session.report_error,
        )

    def _show_quietly(self, preview: Preview) -> None:
        if self.session.overlay_owner not in (None, self):
            return  # the user has asked for another highlight meanwhile
        marks = self.session.marks
        ahead = preview.highlight
        if preview.count or (ahead.roles and not marks.roles):
            self._previewed = ahead.roles if preview.count else {}
            roles = {**marks.roles, **ahead.roles}
            title = ahead.title or (marks.title if marks.roles else "")
            self.session.show_overlay(self, replace(ahead, title=title, roles=roles))

    def previews_a_rewrite_of(self, node: int) -> bool:
        """Tell whether the highlight is a preview, in which a rewrite is marked on this node."""
        is_marked = self._previewed.get(node) not in (None, Role.SKIPPED)
        return is_marked and self.session.overlay_owner is self

    def _show_preview(self, name: str, preview: Preview) -> None:
        self._previewed = preview.highlight.roles if preview.count else {}
        if preview.count or preview.highlight.roles:
            self.session.show_overlay(self, preview.highlight)
        count = f"`{name}` would make {plural(preview.count, 'rewrite')}."
        more = f"Next: {preview.next}." if preview.count else preview.refusal
        self.session.set_caption(f"{count} {more}", self.rows[name].doc, preview.mentions)
        if preview.count:
            self.previewed.emit()
        else:
            self.session.bring_into_view(preview.highlight.focus)
