"""Applying passes, and moving through the history."""

from __future__ import annotations

from foldlight_app.actions.conditions import a_node, a_sound_model, a_step, a_valid_model
from foldlight_app.actions.registry import Keys, Menu, command
from foldlight_app.panels.history import HistoryPanel
from foldlight_app.panels.lookahead import Lookahead
from foldlight_app.panels.passes import PassesPanel
from foldlight_app.state.session import Session
from foldlight_app.widgets.style import Icon
from foldlight_passes.data.reports import Change
from foldlight_passes.data.view import Category
from foldlight_passes.support.wording import plural


def _an_undone_step(session: Session) -> bool:
    entries = session.status.entries
    return bool(entries) and session.status.position < entries[-1].end


def _a_chosen_pass(session: Session) -> bool:
    return session.chosen_pass is not None


def _a_group(session: Session) -> bool:
    return any(node.category == Category.GROUP for node in session.selected_nodes)


class Stepping:
    """The commands that change the model: those of the Passes menu, and undo and redo."""

    def __init__(
        self, session: Session, passes: PassesPanel, history: HistoryPanel, lookahead: Lookahead
    ) -> None:
        self._session = session
        self._engine = session.engine
        self._passes = passes
        self._history = history
        self._lookahead = lookahead

    # The history

    @command(Menu.EDIT, "&Undo", Keys.Undo, needs=a_step, icon=Icon.UNDO)
    def undo(self) -> None:
        """Undo the last command"""
        self._engine.command("Undoing", lambda api: api.stepper.undo())

    @command(Menu.EDIT, "&Redo", Keys.Redo, "Ctrl+Shift+Z", needs=_an_undone_step, icon=Icon.REDO)
    def redo(self) -> None:
        """Redo the command that was undone"""
        self._engine.command("Redoing", lambda api: api.stepper.redo())

    @command(Menu.EDIT, "Back One Step", "Ctrl+[", needs=a_step)
    def rewind(self) -> None:
        self._engine.command("Undoing", lambda api: api.stepper.move_by(steps=-1))

    @command(Menu.EDIT, "Forward One Step", "Ctrl+]", needs=_an_undone_step)
    def advance(self) -> None:
        self._engine.command("Redoing", lambda api: api.stepper.move_by(steps=1))

    def advance_or_step(self) -> None:
        """Redo the next step, or make a new one at the end of the history."""
        if _an_undone_step(self._session):
            self.advance()
        elif a_valid_model(self._session):
            self.step()

    @command(Menu.EDIT, "Back to the Original", needs=a_step)
    def restart(self) -> None:
        self._session.jump(0)

    @command(Menu.EDIT, "Add a &Note to This Step…", needs=a_step, starts_section=True)
    def annotate(self) -> None:
        self._history.annotate(self._session.status.position)

    # Applying passes

    @command(Menu.PASSES, "&Step One Rewrite", "F7", needs=a_sound_model, icon=Icon.STEP)
    def step(self) -> None:
        """Apply one rewrite of the selected pass, or of the first pass that has one"""
        status = self._session.status
        if status.trace and status.position >= status.trace_start and not self._session.chosen_pass:
            self.advance()
            return
        self._engine.command(
            "Stepping",
            lambda api: api.stepper.step(pass_name=self._session.chosen_pass),
            then=self._stepped,
        )

    def _stepped(self, change: Change | None) -> None:
        self._say_if_nothing_was_done(change)
        if change:
            self._lookahead.show_next_after_step()

    @command(Menu.PASSES, "Run One &Pass", "F8", needs=a_valid_model, icon=Icon.PASS)
    def run_pass(self) -> None:
        """Apply all rewrites of the selected pass, or of the first pass that has any"""
        self._session.run_pass(then=self._say_if_nothing_was_done)

    @command(Menu.PASSES, "Run &All Passes", "F9", needs=a_valid_model, icon=Icon.ALL)
    def optimize(self) -> None:
        """Repeat the default passes until nothing changes"""
        self._session.choose_pass(None)
        self._engine.command("Optimizing", lambda api: api.stepper.optimize(), then=self._sum_up)

    def _sum_up(self, changes: list[Change]) -> None:
        rewrites = [change for change in changes if change.is_rewrite]
        self._say_if_nothing_was_done(rewrites)
        if not rewrites:
            return
        status = self._session.status
        start = changes[0].position - 1
        before = next(entry.nodes for entry in status.entries if entry.end == start)
        self._session.set_caption(
            f"The passes made {plural(len(rewrites), 'rewrite')}: "
            f"{before:,} → {plural(status.nodes, 'node')}.",
            "The history lists them all. Press Run to compare the outputs with the original's.",
        )

    def _say_if_nothing_was_done(self, done: Change | list[Change] | None) -> None:
        if done:
            return
        name = self._session.chosen_pass
        if name:
            self._session.set_caption(
                f"{name} has nothing left to do.",
                "Select another pass, or press Escape to step through all passes.",
            )
        else:
            self._session.set_caption(
                "No pass has anything left to do.",
                "The Why panel explains each node that is left. "
                "Optional passes, such as fuse-groups, run only when they are selected.",
            )

    # Steering the passes

    @command(Menu.PASSES, "Move the Pass Up", "Alt+Up", needs=_a_chosen_pass, starts_section=True)
    def raise_pass(self) -> None:
        self._passes.move_chosen(-1)

    @command(Menu.PASSES, "Move the Pass Down", "Alt+Down", needs=_a_chosen_pass)
    def lower_pass(self) -> None:
        self._passes.move_chosen(1)

    def _is_protected(self) -> bool:
        protected = self._session.status.options.protected
        return any(node.id in protected for node in self._session.selected_nodes)

    @command(
        Menu.PASSES, "Protect the Node", needs=a_node, checked=_is_protected, starts_section=True
    )
    def protect(self) -> None:
        """Keep all passes from changing the selected nodes"""
        nodes = [node.id for node in self._session.selected_nodes]
        wanted = not self._is_protected()
        self._engine.command(
            "Applying", lambda api: api.stepper.set_protected(nodes=nodes, is_protected=wanted)
        )

    @command(Menu.PASSES, "Ungroup", needs=_a_group)
    def ungroup(self) -> None:
        """Replace a fused group by the nodes in it"""
        for node in self._session.selected_nodes:
            if node.category == Category.GROUP:
                self._ungroup(node.id)

    def _ungroup(self, node: int) -> None:
        self._engine.command("Ungrouping", lambda api: api.stepper.ungroup(node=node))
