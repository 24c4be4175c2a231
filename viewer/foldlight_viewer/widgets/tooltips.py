"""The tooltips of a canvas. They are HTML, in which all text from the model is escaped."""

from __future__ import annotations

import html
from collections.abc import Iterable, Set

from foldlight_passes.data.view import Role, View
from foldlight_viewer.wording import clip

_LONGEST_LINE = 120
_MOST_ATTRIBUTES = 8
_MOST_NAMES = 6


def item_tip(view: View, key: int, role: Role | None) -> str:
    """Describe a node or a value, and say why it is highlighted if it is."""
    lines = []
    if key in view.nodes:
        node = view.nodes[key]
        lines = [node.op, node.name, *node.attributes[:_MOST_ATTRIBUTES]]
    elif key in view.values:
        value = view.values[key]
        lines = [value.name, value.type.text, value.type.elements_text]
    if role:
        lines.append(role.value)
    return lines_tip(line for line in lines if line)


def bundle_tip(view: View, bundle: Set[int]) -> str:
    """Name the first few values of a bundle."""
    first_few = sorted(bundle)[:_MOST_NAMES]
    lines = ["A bundle of these values:"]
    lines += [view.values[key].name for key in first_few if key in view.values]
    if len(bundle) > _MOST_NAMES:
        lines.append(f"and {len(bundle) - _MOST_NAMES:,} more")
    return lines_tip(lines)


def lines_tip(lines: Iterable[str]) -> str:
    """Make a tooltip of these lines of plain text."""
    text = "<br>".join(html.escape(clip(line, _LONGEST_LINE)) for line in lines)
    return f"<p style='white-space:pre'>{text}</p>"
