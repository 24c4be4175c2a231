"""The tooltips of a canvas. They are HTML, in which all text from the model is escaped."""

from __future__ import annotations

import html
from collections.abc import Iterable, Set

from foldlight_passes.data.view import Role, View
from foldlight_viewer.layout.scene import Card, Kind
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
    """Name the first few values of a bundle, a stub or a family of inputs."""
    first_few = sorted(bundle)[:_MOST_NAMES]
    lines = [f"{len(bundle):,} values:"]
    lines += [view.values[key].name for key in first_few if key in view.values]
    if len(bundle) > _MOST_NAMES:
        lines.append(f"and {len(bundle) - _MOST_NAMES:,} more")
    return lines_tip(lines)


def module_tip(card: Card) -> str:
    """Give the whole path of a module, and say what a double click does."""
    assert card.module is not None
    first, *others = ["/".join(path) for path in card.module.paths]
    if card.kind == Kind.FRAME:
        return lines_tip([first, "Double-click to close it."])
    if others:
        hint = "Double-click to open the first. The right-click menu can show each layer."
        return lines_tip([f"{first} to {card.module.paths[-1][-1]}", hint])
    return lines_tip([first, "Double-click to open it."])


def lines_tip(lines: Iterable[str]) -> str:
    """Make a tooltip of these lines of plain text."""
    text = "<br>".join(html.escape(clip(line, _LONGEST_LINE)) for line in lines)
    return f"<p style='white-space:pre'>{text}</p>"
