"""Answers that hold until the model changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from foldlight_passes.steps.history import History

T = TypeVar("T")


class StateCache:
    """Keeps results for the present state of a history, and no other. The Stepper owns it."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._state = history.state
        self._results: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        if self._state is not self._history.state:
            self.clear()
        results = self._results  # `compute` may visit other states
        if key not in results:
            results[key] = compute()
        result: T = results[key]
        return result

    def clear(self) -> None:
        self._state = self._history.state
        self._results = {}

    def use(self, results: dict[Hashable, Any]) -> None:
        """Keep the results for the present state here, for someone who visits it often."""
        self._state = self._history.state
        self._results = results

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Keep the results across a block that leaves the present state and comes back to it."""
        state = self._state
        results = self._results
        try:
            yield
        finally:
            self._state = state
            self._results = results
