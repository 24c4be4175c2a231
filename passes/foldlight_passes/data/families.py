"""Finds the inputs or outputs that belong together, such as the sixty tensors of a cache."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

_SMALLEST_FAMILY = 6
_BEFORE_A_NUMBER = re.compile(r"\D*[^\W\d_]\D*(?=\d)")  # the stem must have a letter


class Family(NamedTuple):
    """Names that are the same up to their first number, or else one name by itself."""

    title: str  # such as `past_key_values.*`
    members: tuple[int, ...]  # positions in the list of names


def families(names: Sequence[str]) -> list[Family]:
    """Sort names into families, in the order of their first members. Each name is in one."""
    by_stem: dict[str, list[int]] = {}
    found = []
    for position, name in enumerate(names):
        stem = _BEFORE_A_NUMBER.match(name)
        if stem:
            by_stem.setdefault(stem[0], []).append(position)
        else:
            found.append(Family(name, (position,)))
    for stem_text, positions in by_stem.items():
        if len(positions) >= _SMALLEST_FAMILY:
            found.append(Family(f"{stem_text}*", tuple(positions)))
        else:
            found += [Family(names[position], (position,)) for position in positions]
    return sorted(found, key=lambda family: family.members)
