"""Text that is short enough for a box or an edge."""

from __future__ import annotations

from functools import lru_cache

from foldlight_passes.data.view import TypeView

_USUAL_ELEMENT = "float32"


def clip(text: str, limit: int = 34) -> str:
    """Make a text one printable line of at most `limit` characters.

    Names differ most at their ends, so it is the middle that is left out.
    """
    if len(text) > limit:
        head = limit // 3
        tail = limit - head - len("…")
        text = f"{text[:head]}…{text[-tail:]}"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else "·" for char in text)


@lru_cache(maxsize=4096)
def edge_text(value_type: TypeView) -> str:
    """Write a type as briefly as possible: `n×3` for float32, and `int64[n×3]` for the others."""
    if value_type.dimensions is None:
        return value_type.text
    shape = "×".join(value_type.dimensions).replace(", ", ",")  # a dimension may be `min(a, b)`
    if value_type.element == _USUAL_ELEMENT:
        return value_type.marked(shape or "scalar")
    return value_type.marked(f"{value_type.element}[{shape}]")
