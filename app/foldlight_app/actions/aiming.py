"""Applying or skipping the rewrite that the user points at, and running to a node."""

from __future__ import annotations

from foldlight_app.actions.conditions import a_valid_model
from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.lookahead import Lookahead
from foldlight_app.panels.passes import PassesPanel
from foldlight_app.panels.rewrite_buttons import RewriteButtons
from foldlight_app.state.session import Session
from foldlight_passes.data.options import UNSKIP
from foldlight_passes.data.reports import Change
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.wording import plural
from foldlight_viewer.widgets.canvas import Canvas


def _one_node(session: Session) -> bool:
    return a_valid_model(session) and len(session.selected_nodes) == 1


def _a_skipped_rewrite(session: Session) -> bool:
    return bool(session.status.options.skipped)


class Aiming:
    """The commands that steer single rewrites. They keep to the chosen pass, if there is one."""

    def __init__(
        self, session: Session, canvas: Canvas, passes: PassesPanel, lookahead: Lookahead
    ) -> None:
        self._session = session
        self._engine = session.engine
        self._lookahead = lookahead
        actions = {"Apply": self._apply, "Skip": self._skip, "Run to Here": self._run_to}
        self.buttons = RewriteButtons(canvas, passes.previews_a_rewrite_of, actions)

    @property
    def _selected(self) -> int:
        return self._session.selected_nodes[0].id

    @command(Menu.PASSES, "Run to This Node", "F4", needs=_one_node, starts_section=True)
    def run_to_node(self) -> None:
        """Step until the next rewrite is one that touches the selected node"""
        self._run_to(self._selected)

    @command(Menu.PASSES, "Apply the Rewrite Here", "Ctrl+F7", needs=_one_node)
    def apply_here(self) -> None:
        """Apply the rewrite that touches the selected node, even if it is not the next"""
        self._apply(self._selected)

    @command(Menu.PASSES, "Skip the Rewrite Here", "Ctrl+Shift+F7", needs=_one_node)
    def skip_here(self) -> None:
        """Leave out the rewrite that touches the selected node. Undo takes that back"""
        self._skip(self._selected)

    @command(Menu.PASSES, "Skip the Next Rewrite", "Shift+F7", needs=a_valid_model)
    def skip_next(self) -> None:
        """Leave out the rewrite that Step would apply. Undo takes that back"""

        def done(changes: list[Change]) -> None:
            if changes:
                self._lookahead.show_next()
            else:
                self._session.set_caption("No rewrite is left to skip.")

        name = self._session.chosen_pass
        self._engine.command(
            "Skipping", lambda api: api.stepper.skip_next(pass_name=name), then=done
        )

    @command(Menu.PASSES, "Offer Skipped Rewrites Again", needs=_a_skipped_rewrite)
    def unskip(self) -> None:
        self._session.set_options(UNSKIP.set_to())

    def _apply(self, node: int) -> None:
        name = self._session.chosen_pass
        self._engine.command(
            "Applying",
            lambda api: api.stepper.apply_at(node=node, pass_name=name),
            failed=self._say_why_not,
        )

    def _skip(self, node: int) -> None:
        name = self._session.chosen_pass
        self._engine.command(
            "Skipping",
            lambda api: api.stepper.skip_at(node=node, pass_name=name),
            failed=self._say_why_not,
        )

    def _say_why_not(self, error: FoldlightError) -> None:
        """That a node has no rewrite is an answer, and no error."""
        if isinstance(error, Cancelled):
            self._session.report_error(error)
        else:
            self._session.set_caption(str(error))

    def _run_to(self, node: int) -> None:
        def done(changes: list[Change]) -> None:
            self._lookahead.show_next()
            if changes:
                sentence = f"Made {plural(len(changes), 'rewrite')}, and stopped before this one."
            else:
                sentence = "This rewrite is already the next."
            self._session.set_caption(sentence, "Step applies it, and Undo takes back the run.")

        name = self._session.chosen_pass
        self._engine.command(
            "Running to the node",
            lambda api: api.stepper.run_to(node=node, pass_name=name),
            then=done,
            failed=self._say_why_not,
        )
