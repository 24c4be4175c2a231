"""Shares out the time that tuning may take."""

from __future__ import annotations

import time

# Shares of the whole time.
FOR_EACH_TRIAL = 1 / 40
FOR_CONFIRMING = 1 / 8
# At the end the winner is made again, checked and loaded. That is about as slow as making so many
# candidates.
_CANDIDATES_AT_THE_END = 4


class Budget:
    """Tells whether another trial fits, with enough left to confirm the winner."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._candidate_seconds = 0.0
        self._trial_seconds = 0.0  # of the longest so far
        self._trial_start: float | None = None

    def note_candidate(self, seconds: float) -> None:
        """Say how long it takes to optimize, write and load the model."""
        self._candidate_seconds = seconds
        self._trial_seconds = seconds + self.seconds * FOR_EACH_TRIAL

    def allows_trial(self) -> bool:
        """Ask before each trial. The time until the next question counts as that trial's."""
        now = time.monotonic()
        if self._trial_start is not None:
            self._trial_seconds = max(self._trial_seconds, now - self._trial_start)
        self._trial_start = now
        reserve = self.seconds * FOR_CONFIRMING + _CANDIDATES_AT_THE_END * self._candidate_seconds
        return now + self._trial_seconds + reserve < self._deadline
