"""The views with two panes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from foldlight_app.actions.files import MODELS
from foldlight_app.actions.registry import a_sound_model, a_step, command
from foldlight_app.widgets import dialogs
from foldlight_app.window import compare_page
from foldlight_passes.data.reports import ModelDiff
from foldlight_passes.data.view import ViewUpdate

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow


class Comparing:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._session, self._engine = window, window.session, window.session.engine
        window.docks.history.compared.connect(self._show_between)

    def _show_between(self, start: int, end: int, summary: str) -> None:
        def present(views: tuple[ViewUpdate, ViewUpdate]) -> None:
            self._window.show_pair()
            titles = f"After step {start:,}" if start else "The original", f"After step {end:,}"
            self._window.pair.present(titles, summary, lambda: compare_page.of_step(*views))

        self._engine.command(
            "Comparing",
            lambda api: api.presenter.before_and_after(start=start, end=end),
            then=present,
        )

    @command("-View", "&Before and After This Step", "Ctrl+B", needs=a_step)
    def before_and_after(self) -> None:
        """The last pass or rewrite in two panes, with a text diff"""
        status, last = self._session.status, self._session.last
        step = next(step for step in status.entries if step.start < status.position <= step.end)
        if step.end == status.position or last is None:
            self._show_between(step.start, step.end, step.summary)
        else:
            self._show_between(status.position - 1, status.position, last.summary)

    @command("View", "Compare with the Original", "Ctrl+Shift+B", needs=a_step)
    def since_original(self) -> None:
        status = self._session.status
        self._show_between(
            0, status.position, f"{status.entries[0].nodes:,} → {status.nodes:,} nodes."
        )

    def _compare(self, path: Path | None, title: str) -> None:
        session = self._session

        def present(result: tuple[ViewUpdate, ModelDiff]) -> None:
            view, (other, diff) = session.view, result
            self._window.show_pair()
            titles = session.source.title if session.source else "", title
            self._window.pair.present(
                titles, str(diff), lambda: compare_page.of_models(view, other, diff)
            )

        self._engine.command(
            "Comparing",
            lambda api: api.compare_with(
                path=path,
                inputs=session.inputs,
                options=session.run_options._replace(repeats=0, profile=False),
            ),
            then=present,
        )

    @command("View", "&Compare with Another Model…")
    def compare_models(self) -> None:
        """Match the nodes of two models by structure, and compare weights and outputs"""
        source = self._session.source
        if path := dialogs.file_to_open(
            self._window, "Compare with", MODELS, source.path if source else None
        ):
            self._compare(path, path.name)

    @command("View", "Compare with What onnxruntime Runs", needs=a_sound_model)
    def runtime_graph(self) -> None:
        """See what onnxruntime's own optimizer would still fuse"""
        self._compare(None, "As onnxruntime runs it")
