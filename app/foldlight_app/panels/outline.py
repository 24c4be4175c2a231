"""The Outline panel."""

from __future__ import annotations

from functools import partial

from PySide6.QtWidgets import QComboBox, QSplitter

from foldlight_app.panels.outline_entries import Listing, OutlineEntry, Outliner
from foldlight_app.panels.outline_tree import OutlineTree
from foldlight_app.panels.panel import Panel
from foldlight_app.panels.sizes import SizesTable
from foldlight_app.state.panel_ids import PanelId
from foldlight_app.state.session import Session
from foldlight_app.widgets.layouts import column, holder, label, row
from foldlight_app.widgets.markup import tooltip, without_quotes
from foldlight_passes.data.costs import Costs, Metric
from foldlight_passes.data.view import Highlight, Role
from foldlight_viewer.wording import clip

_LONGEST_REMARK = 260  # in characters; the tooltip has the rest


class OutlinePanel(Panel):
    """Lists the modules, the operators or the nodes with their costs, at sizes that it edits."""

    id = PanelId.OUTLINE

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.reader = session.background(self)
        self.tree = OutlineTree(session)
        self.sizes = SizesTable(session)
        self.listing = QComboBox()
        self.listing.setAccessibleName("What to list")
        self.listing.addItems(list(Listing))
        self.colouring = QComboBox()
        self.colouring.setAccessibleName("Colour the graph by")
        self.remarks = label(wrap=True, muted=True)
        self.remarks.setMargin(4)
        self._metrics: list[Metric | None] = []  # that `colouring` offers
        self._listed: object = None  # all that the rows were made from
        self._lay_out()

        self.listing.currentIndexChanged.connect(self.invalidate)
        self.colouring.activated.connect(lambda row: session.costing.colour_by(self._metrics[row]))
        self.tree.chosen.connect(lambda entries: self._select(*entries))
        self.tree.entered.connect(lambda entries: self._go_to(*entries))
        session.opened.connect(self.tree.forget)
        session.costing.changed.connect(self.invalidate)
        session.display_changed.connect(self.invalidate)

    def _lay_out(self) -> None:
        split = QSplitter(childrenCollapsible=False)
        split.addWidget(holder(column(self.tree, self.remarks)))
        split.addWidget(holder(column(row(self.listing, self.colouring, margin=4), self.sizes)))
        split.setSizes([800, 280])
        split.setStretchFactor(0, 1)
        self.setLayout(column(split))

    def take_keyboard(self) -> None:
        self.tree.setFocus()

    def refresh(self) -> None:
        session = self.session
        costing = session.costing
        costs = costing.costs or Costs()
        self.sizes.refresh()
        self._show_remarks(costs)
        self._offer_colourings(costs)

        view = session.view
        root = session.display.root or view.main
        listing = Listing(self.listing.currentText())
        basis = (view.number, root, listing, costing.costs, costing.error)
        if costing.is_current and basis != self._listed:
            self._listed = basis
            show = partial(self.tree.show_entries, whole=costs.total, metrics=costs.metrics)
            self.reader.start(lambda: Outliner(view, root, costs).entries(listing), show)

    def _offer_colourings(self, costs: Costs) -> None:
        """Times and errors are there only once they have been measured."""
        metrics = [None, *costs.metrics]
        if metrics != self._metrics:
            self._metrics = metrics
            self.colouring.clear()
            self.colouring.addItems(
                ["No colouring", *(f"Colour by {each}" for each in metrics[1:])]
            )
        chosen = self.session.costing.colouring
        self.colouring.setCurrentIndex(metrics.index(chosen) if chosen in metrics else 0)

    def _show_remarks(self, costs: Costs) -> None:
        costing = self.session.costing
        text = costing.error or " ".join(costs.remarks)
        if not costing.costs and not text:
            text = "Counting…"
        text = without_quotes(text)
        self.remarks.setText(clip(text, _LONGEST_REMARK))
        self.remarks.setToolTip(tooltip(text))
        self.remarks.setVisible(bool(text))

    def _select(self, entry: OutlineEntry) -> None:
        """Select a module or a node. The nodes of an operator are marked instead."""
        session = self.session
        session.withdraw_overlay(self)
        if entry.module:
            session.select_module(entry.module)
        elif entry.op:
            session.select(entry.nodes)
        else:
            nodes = [key for key in entry.nodes if key in session.view.nodes]
            session.show_overlay(self, Highlight(entry.title, dict.fromkeys(nodes, Role.FOUND)))

    def _go_to(self, entry: OutlineEntry) -> None:
        session = self.session
        keys = [key for key in entry.nodes if key in session.view.nodes]
        if entry.module:
            session.select_module(entry.module)
            keys.insert(0, entry.module.id)
        session.bring_into_view(keys)
