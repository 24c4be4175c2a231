"""What the window's queries are about."""

from __future__ import annotations

from enum import Enum, auto


class Topic(Enum):
    """The key of a query. A newer query on a topic replaces the one that is still open."""

    DEVICES = auto()
    HISTORY_STEPS = auto()
    BLOCKERS = auto()
    CHECK_EACH_STEP = auto()
    COSTS = auto()
    DEPARTURES = auto()
    DOMINANCE = auto()
    EDIT_PREVIEW = auto()
    FOLDABILITY = auto()
    INSPECTOR = auto()
    INSPECTOR_RULES = auto()
    INVENTORY = auto()
    KERNELS = auto()
    LOOPS = auto()
    NEXT_STEP = auto()
    OPERATORS = auto()
    OPTION_SUBJECTS = auto()
    PREVIEW = auto()
    REWRITE_COUNT = auto()
    RUN_INPUTS = auto()
    RUN_INPUTS_FILE = auto()
    TENSOR = auto()
    TEXT_MAP = auto()
    TRAFFIC = auto()
    WHY = auto()
    WHY_OTHER = auto()
    WHY_OTHER_MODEL = auto()
    WHY_REMEDIES = auto()


# Their answers hold only until the model changes.
ABOUT_THE_MODEL = tuple(
    topic for topic in Topic if topic not in (Topic.DEVICES, Topic.HISTORY_STEPS, Topic.OPERATORS)
)
