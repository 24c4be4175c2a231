"""What differs between two views of one history, in which a node keeps its id."""

from __future__ import annotations

from typing import NamedTuple

from foldlight_passes.data.view import Highlight, NodeView, Port, Role, View, call_of
from foldlight_viewer.wording import clip

_LONGEST_NAME = 60


class ChangeLine(NamedTuple):
    """One node as it was before, or as it is after. A changed node has a line for each."""

    is_after: bool
    node: int
    text: str


class Changes(NamedTuple):
    """The differences between two views: as a highlight for each view, and as lines of text."""

    before: Highlight
    after: Highlight
    lines: list[ChangeLine]  # from the top of the graph down


def between(before: View, after: View) -> Changes:
    """Find the nodes that were removed, were added, or read other inputs than before."""
    # A fused group counts as one node, without its members.
    old = {key: node for key, node in before.nodes.items() if not call_of(key)}
    new = {key: node for key, node in after.nodes.items() if not call_of(key)}
    old_roles = {key: Role.REMOVED for key in old if key not in new}
    new_roles = {key: Role.ADDED for key in new if key not in old}
    # Where a constant was swapped for an equal one, only the names show the change.
    needs_names = set()
    for key in old:
        if key in new and old[key].inputs != new[key].inputs:
            old_roles[key] = Role.CHANGED
            new_roles[key] = Role.CHANGED
            if _node_text(before, old[key]) == _node_text(after, new[key]):
                needs_names.add(key)

    entries = [(old[key].rank, False, key) for key in old_roles]
    entries += [(new[key].rank, True, key) for key in new_roles]
    lines = []
    for _, is_after, key in sorted(entries):
        view = after if is_after else before
        text = _node_text(view, view.nodes[key], name_constants=key in needs_names)
        lines.append(ChangeLine(is_after, key, text))
    return Changes(Highlight("Before", old_roles), Highlight("After", new_roles), lines)


def _node_text(view: View, node: NodeView, name_constants: bool = False) -> str:
    """Write a node as `y = Op<attributes>(inputs)`."""
    outputs = ", ".join(_value_name(view, value) for value in node.outputs)
    attributes = f"<{', '.join(node.attributes)}>" if node.attributes else ""
    inputs = ", ".join(_input_text(view, port, name_constants) for port in node.inputs)
    return f"{outputs} = {node.op}{attributes}({inputs})"


def _input_text(view: View, port: Port, name_constants: bool) -> str:
    name = _value_name(view, port.value)
    constant = port.constant
    if constant is None:
        return name
    if not constant.shows_elements:
        return name + constant.text
    if name_constants:
        return f"{name}={constant.text}"
    return constant.text


def _value_name(view: View, value: int) -> str:
    if value not in view.values:
        return "?"
    return clip(view.values[value].name, _LONGEST_NAME)
