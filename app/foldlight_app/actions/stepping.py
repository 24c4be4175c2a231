"""Applying passes, and moving through the history."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foldlight_app.actions.registry import Keys, a_node, a_sound_model, a_step, command
from foldlight_app.state.session import Session
from foldlight_passes.data.reports import Change
from foldlight_passes.data.view import Category
from foldlight_passes.support.wording import plural

if TYPE_CHECKING:
    from foldlight_app.window.main_window import MainWindow


def _can_redo(session: Session) -> bool:
    return bool(session.status.entries) and session.status.position < session.status.entries[-1].end


class Stepping:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._session, self._engine = window, window.session, window.session.engine

    @command("Edit", "&Undo", Keys.Undo, needs=a_step, icon="undo")
    def undo(self) -> None:
        """Take back the last command"""
        self._engine.command("Undoing", lambda api: api.stepper.undo())

    @command("Edit", "&Redo", Keys.Redo, "Ctrl+Shift+Z", needs=_can_redo, icon="redo")
    def redo(self) -> None:
        """Do again what was undone"""
        self._engine.command("Redoing", lambda api: api.stepper.redo())

    @command("Edit", "Back One Rewrite", "Ctrl+[", needs=a_step)
    def rewind(self) -> None:
        self._engine.command("Undoing", lambda api: api.stepper.move_by(steps=-1))

    @command("Edit", "Forward One Rewrite", "Ctrl+]", needs=_can_redo)
    def advance(self) -> None:
        self._engine.command("Redoing", lambda api: api.stepper.move_by(steps=1))

    @command("Edit", "Back to the Original", needs=a_step)
    def restart(self) -> None:
        self._session.jump(0)

    @command("-Edit", "Add a &Note to This Step…", needs=a_step)
    def annotate(self) -> None:
        self._window.docks.history.annotate(self._session.status.position)

    def _if_nothing(self, done: object) -> None:
        name = self._session.chosen_pass
        if not done:
            advice = (
                "Select another pass, or press Escape to step through all."
                if name
                else "Why says what holds each node; fuse-groups runs only when it is selected."
            )
            self._session.told.emit(
                f"{name or 'No pass'} has {'nothing' if name else 'anything'} left to do.", advice
            )

    @command("Passes", "&Step One Rewrite", "F7", needs=a_sound_model, icon="step")
    def step(self) -> None:
        """Apply one rewrite of the selected pass, or of the first that has one"""
        self._engine.command(
            "Stepping",
            lambda api: api.stepper.step(pass_name=self._session.chosen_pass),
            then=self._if_nothing,
        )

    @command("Passes", "Run One &Pass", "F8", needs=a_sound_model, icon="pass")
    def run_pass(self) -> None:
        """Apply all rewrites of the selected pass, or of the first that has any"""
        self._session.run_pass(then=self._if_nothing)

    @command("Passes", "Run &All Passes", "F9", needs=a_sound_model, icon="all")
    def optimize(self) -> None:
        """Repeat all passes but fuse-groups until nothing changes"""

        def report(changes: list[Change]) -> None:
            rewrites = sum(change.is_rewrite for change in changes)
            if rewrites:
                start = changes[0].position - 1
                entries = self._session.status.entries
                before = next(entry.nodes for entry in entries if entry.end == start)
                sentence = (
                    f"The passes made {plural(rewrites, 'rewrite')}: {before:,} → "
                    f"{plural(self._session.status.nodes, 'node')}."
                )
                self._session.told.emit(
                    sentence,
                    "The history has each of them. Run checks the outputs against the original's.",
                )
            self._if_nothing(rewrites)

        self._window.docks.passes.choose(None)
        self._engine.command("Optimizing", lambda api: api.stepper.optimize(), then=report)

    @command("-Passes", "Move the Pass Up", "Alt+Up", needs=lambda session: session.chosen_pass)
    def raise_pass(self) -> None:
        self._window.docks.passes.shift(-1)

    @command("Passes", "Move the Pass Down", "Alt+Down", needs=lambda session: session.chosen_pass)
    def lower_pass(self) -> None:
        self._window.docks.passes.shift(1)

    def _is_protected(self) -> bool:
        return any(
            node.id in self._session.status.options.protected for node in self._session.nodes
        )

    @command("-Passes", "Protect the Node", needs=a_node, checked=lambda self: self._is_protected())
    def protect(self) -> None:
        """Let no pass change the selected nodes"""
        keys = [node.id for node in self._session.nodes]
        self._engine.command(
            "Applying",
            lambda api: api.stepper.set_protected(
                nodes=keys, is_protected=not self._is_protected()
            ),
        )

    @command(
        "Passes",
        "Ungroup",
        needs=lambda session: any(n.category == Category.GROUP for n in session.nodes),
    )
    def ungroup(self) -> None:
        """Put the nodes of a fused group back"""
        for node in self._session.nodes:
            if node.category == Category.GROUP:
                self._ungroup(node.id)

    def _ungroup(self, node: int) -> None:
        self._engine.command("Ungrouping", lambda api: api.stepper.ungroup(node=node))
