"""What a command needs of the session. It is greyed out while that does not hold."""

from __future__ import annotations

from collections.abc import Callable

from foldlight_app.state.session import Session

Condition = Callable[[Session], bool]


def nothing(session: Session) -> bool:
    """A command that needs nothing does not touch the model, so it works in a comparison too."""
    return True


def no_hidden_model(session: Session) -> bool:
    """A command that needs no model, but changes the one that is open."""
    return True


def a_model(session: Session) -> bool:
    return session.source is not None


def a_valid_model(session: Session) -> bool:
    """A model that has no problem which would keep passes and runs from working."""
    return a_model(session) and session.status.editable


def a_sound_model(session: Session) -> bool:
    """A valid model, which may be hidden behind the read-only steps of onnxruntime."""
    return a_valid_model(session) or session.status.is_in_trace


def a_model_file(session: Session) -> bool:
    return session.model_path is not None


def a_lesson(session: Session) -> bool:
    return session.source is not None and session.source.lesson


def model_text(session: Session) -> bool:
    """A model that was written as ONNX text."""
    return session.source is not None and bool(session.source.text)


def a_step(session: Session) -> bool:
    """A step that has been applied, and not undone."""
    return session.status.position > 0


def a_selection(session: Session) -> bool:
    return bool(session.selection)


def a_node(session: Session) -> bool:
    return bool(session.selected_nodes)


def a_node_of_a_sound_model(session: Session) -> bool:
    return a_sound_model(session) and a_node(session)


def a_node_of_a_valid_model(session: Session) -> bool:
    return a_valid_model(session) and a_node(session)
