"""Keeps results from one scene to the next."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """The results that the last scene of a Layout used. All older ones are forgotten.

    Cards and bands are compared by identity. So getting the very same object again is what tells
    the later stages, and the painter, that their own results still hold.
    """

    def __init__(self) -> None:
        self._previous: dict[Hashable, Any] = {}
        self._current: dict[Hashable, Any] = {}

    def begin_scene(self) -> None:
        self._previous = self._current
        self._current = {}

    def call(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """Return `make(*arguments)`, or the object that this call gave for the scene before."""
        key = (make.__name__, *arguments)  # a bound method would make a reference cycle
        result: T | None = self._current.get(key) or self._previous.get(key)
        if result is None:
            result = make(*arguments)
        self._current[key] = result
        return result
