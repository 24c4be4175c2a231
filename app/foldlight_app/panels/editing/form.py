"""What the forms of all hand edits have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QComboBox, QListWidget, QListWidgetItem, QWidget

from foldlight_app.state.session import Session
from foldlight_passes.data.hand_edits import Named
from foldlight_passes.data.steps import HandEdit
from foldlight_passes.data.view import call_of
from foldlight_viewer.wording import clip

T = TypeVar("T")

_MOST_ROWS_SHOWN = 4
_LONGEST_NAME = 70


class Form(QWidget):
    """The fields of one hand edit. The EditBar owns it, and previews whatever `steps` gives."""

    changed = Signal()
    hint = ""  # shown while there are no steps
    is_open = True

    def steps(self) -> list[HandEdit]:
        """Give the edits as they are filled in now. There are none while the form is incomplete."""
        raise NotImplementedError


def described(item: Named) -> str:
    return f"{clip(item.label or item.reference, _LONGEST_NAME)}   {item.detail}".strip()


def choice(name: str, texts: Iterable[str]) -> QComboBox:
    """Make a list to choose from, which does not widen the window however long its texts are."""
    box = QComboBox()
    box.setAccessibleName(name)
    box.addItems(list(texts))
    longest = max((len(box.itemText(row)) for row in range(box.count())), default=0)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(min(longest, 24))
    return box


class Checklist(QListWidget):
    """A few rows with a tick each."""

    def __init__(self, name: str, rows: Iterable[tuple[str, bool]]) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for text, is_checked in rows:
            item = QListWidgetItem(text, self)
            item.setCheckState(Qt.CheckState.Checked if is_checked else Qt.CheckState.Unchecked)
        shown = min(self.count(), _MOST_ROWS_SHOWN)
        self.setFixedHeight(self.sizeHintForRow(0) * shown + 2 * self.frameWidth() + 4)

    def checked(self) -> list[int]:
        rows = range(self.count())
        return [row for row in rows if self.item(row).checkState() == Qt.CheckState.Checked]


def selected_keys(session: Session) -> list[int]:
    """List the selected nodes and values. A module stands for its nodes."""
    if session.module:
        return list(session.module.nodes)
    values = [key for key in session.selection if key in session.view.values and not call_of(key)]
    return [*(node.id for node in session.selected_nodes), *values]


def while_open(form: Form, take: Callable[[T], None]) -> Callable[[T], None]:
    """The engine may answer after the user has closed the form."""

    def take_if_open(answer: T) -> None:
        if form.is_open:
            take(answer)

    return take_if_open
