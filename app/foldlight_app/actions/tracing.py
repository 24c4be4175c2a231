"""The commands about onnxruntime's own optimizer."""

from __future__ import annotations

from foldlight_app.actions.conditions import a_sound_model
from foldlight_app.actions.registry import Menu, command
from foldlight_app.panels.run import RunPanel
from foldlight_app.state.session import Session


class Tracing:
    """Opens and closes the trace, and checks it. The trace bar has buttons for the same."""

    def __init__(self, session: Session, run: RunPanel) -> None:
        self._session = session
        self._run = run

    @command(
        Menu.RUN, "Trace onn&xruntime's Optimizer", "F6", needs=a_sound_model, starts_section=True
    )
    def trace(self) -> None:
        """Step through what onnxruntime does to this model when it loads it"""
        self._session.open_trace()

    @command(Menu.RUN, "&Check onnxruntime's Optimizer", needs=a_sound_model)
    def check_optimizer(self) -> None:
        """Compare the outputs with its optimizations on and off, and find the one to blame"""
        self._run.check_optimizer()

    @command(
        Menu.RUN, "Close the Trace", "Shift+F6", needs=lambda session: bool(session.status.trace)
    )
    def close_trace(self) -> None:
        self._session.close_trace()
