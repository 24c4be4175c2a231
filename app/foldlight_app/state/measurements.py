"""What runs have found along the history."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from foldlight_passes.data.kernels import Traffic
from foldlight_passes.data.reports import EntryInfo
from foldlight_passes.data.results import DIFFERENT, NOT_CHECKED, Comparison, Verdict
from foldlight_passes.data.speed import Speed


@dataclass
class Measurements:
    """Verdicts, times and counts of kernels, by position of the history. The session owns it."""

    verdicts: dict[int, Verdict] = field(default_factory=dict)
    latencies: dict[int, float] = field(default_factory=dict)  # in seconds
    kernels: dict[int, int] = field(default_factory=dict)  # on the selected device
    traffic: dict[int, Traffic] = field(default_factory=dict)

    def add(self, position: int, comparison: Comparison) -> None:
        """Keep the result of comparing the model at `position` with the original."""
        self.verdicts[position] = comparison.verdict

    def add_speed(self, position: int, speed: Speed) -> None:
        self.latencies[position] = speed.median
        if speed.kernels is not None:
            self.kernels[position] = speed.kernels

    def kernels_gained(self, position: int) -> int:
        """Count how many more kernels there are than at the last earlier step with a count."""
        earlier = [at for at in self.kernels if at < position]
        if not earlier or position not in self.kernels:
            return 0
        return self.kernels[position] - self.kernels[max(earlier)]

    def keep_valid(self, old: Sequence[EntryInfo], new: Sequence[EntryInfo]) -> None:
        """Forget what was measured after the point where two histories part."""
        last = _last_shared_position(old, new)
        self.verdicts = {at: verdict for at, verdict in self.verdicts.items() if at <= last}
        self.latencies = {at: seconds for at, seconds in self.latencies.items() if at <= last}
        self.kernels = {at: count for at, count in self.kernels.items() if at <= last}
        self.traffic = {at: each for at, each in self.traffic.items() if at <= last}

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
