"""Messages for the user, and what they offer to do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

Action = Callable[[], object]


def do_nothing() -> None:
    """Stand in for an action that the caller does not need."""


class Tone(StrEnum):
    """How a text is meant. Each theme has a colour of the same name."""

    GOOD = "good"
    WARNING = "warning"
    BAD = "bad"
    MUTED = "muted"


class Offer(NamedTuple):
    """A button of a message or a question, and what it does."""

    label: str
    action: Action


class Notice(NamedTuple):
    """A message for the banner."""

    text: str
    tone: Tone = Tone.BAD
    offers: Sequence[Offer] = ()
    report: str = ""  # a traceback
    logged: bool = False  # the log file says more about it
    sticky: bool = False  # it stays, beside later messages, until it is dismissed
