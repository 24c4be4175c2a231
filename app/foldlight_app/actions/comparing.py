"""Comparing two positions of the history, or two models."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from foldlight_app.actions.conditions import a_sound_model, a_step
from foldlight_app.actions.navigation import ZOOM_STEP, Navigation
from foldlight_app.actions.opening import MODEL_PATTERNS
from foldlight_app.actions.registry import Menu, Method, command
from foldlight_app.engine.topics import Topic
from foldlight_app.panels import pairing
from foldlight_app.panels.compare_page import ComparePage
from foldlight_app.state.notices import Action
from foldlight_app.state.session import Session
from foldlight_app.widgets import dialogs
from foldlight_passes.data.reports import BeforeAndAfter, Inventory, ModelDiff
from foldlight_passes.data.trace import Trace
from foldlight_passes.data.view import ViewUpdate


class Comparing:
    """The commands that open the compare page."""

    def __init__(self, session: Session, page: ComparePage) -> None:
        self._session = session
        self._page = page

    def compare_positions(self, start: int, end: int, summary: str, title: str = "") -> None:
        def present(views: BeforeAndAfter) -> None:
            self._page.present(
                left_title=f"After step {start:,}" if start else "The original",
                right_title=title or f"After step {end:,}",
                summary=summary,
                pair=partial(pairing.of_steps, views),
            )
            self._take_inventory(end, take_the_other)

        def take_the_other(right: Inventory) -> None:
            self._take_inventory(start, partial(self._show_totals, right))

        self._session.engine.command(
            "Comparing",
            lambda api: api.presenter.before_and_after(start=start, end=end),
            then=present,
        )

    def _take_inventory(self, position: int, then: Callable[[Inventory], None]) -> None:
        """It comes after the graphs, which need not wait for it."""
        inputs = self._session.inputs
        self._session.engine.query(
            Topic.INVENTORY,
            lambda api: api.presenter.inventory(inputs=inputs, position=position),
            then=then,
        )

    def _show_totals(self, right: Inventory, left: Inventory) -> None:
        self._page.totals.show_inventories(left, right)

    @command(Menu.VIEW, "&Before and After This Step", "Ctrl+B", needs=a_step, starts_section=True)
    def before_and_after(self) -> None:
        """Show the graph before and after the last pass or rewrite, with a list of changes"""
        position = self._session.status.position
        entry = self._session.entry_at(position)
        last = self._session.last
        if entry.end == position or last is None:
            self.compare_positions(entry.start, entry.end, entry.summary)
        else:
            self.compare_positions(position - 1, position, last.summary)

    @command(Menu.VIEW, "Compare with the Original", "Ctrl+Shift+B", needs=a_step)
    def since_original(self) -> None:
        status = self._session.status
        summary = f"{status.entries[0].nodes:,} → {status.nodes:,} nodes."
        self.compare_positions(0, status.position, summary)

    @command(Menu.VIEW, "&Compare with Another Model…")
    def compare_models(self) -> None:
        """Match the nodes of two models by structure, and compare weights and outputs"""
        models = f"ONNX models ({MODEL_PATTERNS})"
        path = dialogs.file_to_open(self._page, "Compare with", models, self._session.model_path)
        if path:
            self._compare_with(path)

    @command(Menu.VIEW, "Compare with What onnxruntime Runs", needs=a_sound_model)
    def runtime_graph(self) -> None:
        """See all that onnxruntime's own optimizer changes, summed up by operator"""

        def compare(trace: Trace) -> None:
            start = self._session.status.trace_start
            summary = trace.headline
            if trace.operators_made:
                summary += f" It makes {trace.operators_made}."
            self.compare_positions(
                start, start + len(trace.steps), summary, "As onnxruntime runs it"
            )
            self._page.tabs.setCurrentWidget(self._page.totals.operators)

        self._session.open_trace(then=compare)

    def _compare_with(self, path: Path) -> None:
        session = self._session

        def present(result: tuple[ViewUpdate, ModelDiff, Inventory]) -> None:
            other, diff, inventory = result
            self._page.present(
                left_title=session.source.title if session.source else "",
                right_title=path.name,
                summary=str(diff),
                pair=partial(pairing.of_models, session.view, other, diff),
            )
            self._take_inventory(session.status.position, partial(self._show_totals, inventory))
            self._page.why.begin()

        options = session.run_options._replace(repeats=0, profile=False)
        session.engine.command(
            "Comparing",
            lambda api: api.compare_with(path=path, inputs=session.inputs, options=options),
            then=present,
        )


def stand_ins(page: ComparePage) -> dict[Method, Action]:
    """Say what the commands for finding and zooming do in a comparison."""
    canvas = page.left.canvas  # the other follows it
    return {
        Navigation.find: page.search.begin,
        Navigation.find_next: page.search.go_to_next,
        Navigation.find_previous: page.search.go_to_previous,
        Navigation.go_home: canvas.go_home,
        Navigation.zoom_in: partial(canvas.zoom_by, ZOOM_STEP),
        Navigation.zoom_out: partial(canvas.zoom_by, 1 / ZOOM_STEP),
        Navigation.actual_size: lambda: canvas.zoom_by(1 / canvas.zoom),
        Navigation.fit: page.fit,
    }
