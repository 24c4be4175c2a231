"""Makes the workspace for a file or a history, and counts what a replay had to leave out."""

from __future__ import annotations

from pathlib import Path

from foldlight_app.engine.messages import Opened, Replayed, StepsDoNotApply
from foldlight_passes.formats.history_file import Document
from foldlight_passes.formats.model_file import TEXT_FORMATS
from foldlight_passes.steps import replay as replaying
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.files import read_text
from foldlight_passes.workspace import Workspace

_LONGEST_TYPED = 200_000  # characters; a longer text opens without the scratchpad


def open_model(path: Path) -> tuple[Workspace, Opened]:
    workspace = Workspace(path)
    is_text = TEXT_FORMATS.get(path.suffix.lower()) == "onnxtxt"
    is_typed = is_text and path.stat().st_size < _LONGEST_TYPED
    return workspace, Opened(path.name, text=read_text(path) if is_typed else None, file=path)


def open_original(saved: Document, history_name: str) -> tuple[Workspace, Opened]:
    """The model that a history starts from."""
    if saved.model is None:
        return Workspace.from_text(saved.text or ""), Opened("Scratchpad")
    if not saved.model.exists():
        raise FoldlightError(f"The model of {history_name} should be at {saved.model}, but is not.")
    return open_model(saved.model)


def replay(workspace: Workspace, saved: Document) -> list[str]:
    """A model with faults takes no steps, but it can be opened where there are none to take."""
    return replaying.replay(workspace, saved) if count_steps(saved) else []


def count_steps(saved: Document) -> int:
    """The rewrites and settings of all its lines."""
    lines = [saved.steps, *(branch.steps for branch in saved.branches)]
    return sum(len(step.rewrites) for line in lines for step in line)


def judge_replay(
    workspace: Workspace, saved: Document, problems: list[str], allowed_loss: int
) -> Replayed:
    """Raises StepsDoNotApply if the workspace lacks more of the saved steps than is allowed."""
    total = count_steps(saved)
    kept = count_steps(workspace.describe_history(hashed=False))
    replayed = Replayed(tuple(problems), lost=total - kept, total=total)
    if replayed.lost > allowed_loss:
        raise StepsDoNotApply(replayed)
    return replayed
