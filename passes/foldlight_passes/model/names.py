"""Hands out names that nothing in a model has yet."""

from __future__ import annotations

from collections import Counter


class Names:
    """The names that are taken in any graph of a model. It has one for values and one for nodes.

    Only undo frees a name, so a name never means two things in the course of a history.
    """

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # a file may use one name in several bodies
        self._taken_suffixes: dict[str, int] = {}  # by base: all up to this number are taken

    def fresh(self, base: str) -> str:
        """Return the first of `base`, `base_1`, `base_2`, ... that is free. It is not claimed."""
        name = base
        suffix = self._taken_suffixes.get(base, 0)
        while name in self.counts:
            suffix += 1
            name = f"{base}_{suffix}"
        if suffix:
            self._taken_suffixes[base] = suffix - 1
        return name

    def claim(self, name: str) -> None:
        """Count one more use of a name."""
        self.counts[name] += 1

    def release(self, name: str) -> None:
        """Free a name that `fresh` gave."""
        del self.counts[name]
        self._taken_suffixes.clear()
