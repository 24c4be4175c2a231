"""What runs have found along the history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from foldlight_passes.data.reports import EntryInfo
from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Comparison, Verdict


@dataclass
class Measurements:
    """Verdicts and times, by position of the history. The session owns it."""

    verdicts: dict[int, Verdict] = field(default_factory=dict)
    latencies: dict[int, float] = field(default_factory=dict)  # in seconds

    def add(self, position: int, comparison: Comparison) -> None:
        """Keep the result of comparing the model at `position` with the original."""
        self.verdicts[position] = comparison.verdict
        if comparison.before and comparison.before.timing.runs:
            self.latencies[0] = comparison.before.timing.median
        if comparison.after and comparison.after.timing.runs:
            self.latencies[position] = comparison.after.timing.median

    def keep_valid(self, old: Sequence[EntryInfo], new: Sequence[EntryInfo]) -> None:
        """Forget what was measured after the point where two histories part."""
        last = _last_shared_position(old, new)
        self.verdicts = {at: verdict for at, verdict in self.verdicts.items() if at <= last}
        self.latencies = {at: seconds for at, seconds in self.latencies.items() if at <= last}

    def known_difference(self, position: int) -> int | None:
        """Find the last check at or before `position`, if it found that the outputs differ."""
        for checked in sorted(self.verdicts, reverse=True):
            verdict = self.verdicts[checked]
            if checked <= position and verdict != NOT_CHECKED:
                return checked if verdict == DIFFERENT else None
        return None


def _last_shared_position(old: Sequence[EntryInfo], new: Sequence[EntryInfo]) -> int:
    for before, after in zip(old, new, strict=False):
        # A note does not change the model.
        if before != after and before._replace(note="") != after._replace(note=""):
            return min(before.start, after.start)
    return new[-1].end
