"""Lets any part of the window ask for a panel without importing it."""

from __future__ import annotations

from enum import Enum


class PanelId(Enum):
    """A panel, with the title of its tab. The order is that of View › Panels."""

    PASSES = "Passes"
    OPTIONS = "Options"
    OUTLINE = "Outline"
    HISTORY = "History"
    INSPECTOR = "Inspector"
    WHY = "Why"
    BLOCKERS = "Blockers"
    RUN = "Run"
    TENSOR = "Tensor"
    PROFILE = "Profile"
    TREND = "Trend"
    PROBLEMS = "Problems"

    @property
    def title(self) -> str:
        return self.value
