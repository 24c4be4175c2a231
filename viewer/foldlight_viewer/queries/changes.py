"""What differs between two views of one history, in which a node keeps its id."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from foldlight_passes.data.view import Highlight, NodeView, Port, Role, View, call_of
from foldlight_viewer.wording import clip

_LONGEST_NAME = 200  # exporters' long names may differ only in the middle
_REMARKS = {
    Role.TAKEN: "in the taken branch",
    Role.DEAD: "in the dead branch",
    Role.INLINED: "newly inlined",
}


class ChangeLine(NamedTuple):
    """One node as it was before, or as it is after. A changed node has a line for each."""

    role: Role  # a changed node counts as REMOVED before, and as ADDED after
    node: int
    text: str


class Changes(NamedTuple):
    """The differences between two views: as a highlight for each view, and as lines of text."""

    before: Highlight
    after: Highlight
    lines: list[ChangeLine]  # from the top of the graph down


def between(before: View, after: View, known: Mapping[int, Role]) -> Changes:
    """Find the nodes that were removed, were added, or read other inputs than before.

    `known` has what two views cannot tell: the taken and dead branches, and the inlined nodes.
    """
    # A fused group counts as one node, without its members.
    old = {key: node for key, node in before.nodes.items() if not call_of(key)}
    new = {key: node for key, node in after.nodes.items() if not call_of(key)}
    old_roles = {key: _fate(before, key, known) for key in old if key not in new}
    new_roles = {key: known.get(key, Role.ADDED) for key in new if key not in old}
    # Where a constant was swapped for an equal one, only the names show the change.
    needs_names = set()
    for key in old:
        if key in new and _has_changed(before, after, key):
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
        role = new_roles[key] if is_after else old_roles[key]
        if role == Role.CHANGED:
            role = Role.ADDED if is_after else Role.REMOVED
        elif role in _REMARKS:
            text += f"  # {_REMARKS[role]}"
        lines.append(ChangeLine(role, key, text))
    old_roles.update({key: role for key, role in known.items() if key in before.graphs})
    return Changes(Highlight("Before", old_roles), Highlight("After", new_roles), lines)


def _fate(before: View, node: int, known: Mapping[int, Role]) -> Role:
    """Tell how a node left the model: by itself, or with a branch around it."""
    branches = [known.get(graph) for graph in before.enclosing(node)]
    if Role.DEAD_BRANCH in branches:
        return Role.DEAD
    is_decided = any(body in known for body in before.nodes[node].bodies)
    if Role.TAKEN in branches and not is_decided:
        return Role.TAKEN
    return Role.REMOVED


def _has_changed(before: View, after: View, node: int) -> bool:
    """A value that a new node makes under the old name is the same value to its readers."""
    old = before.nodes[node]
    new = after.nodes[node]
    if old.inputs == new.inputs and old.attributes == new.attributes:
        return False
    old_text = _node_text(before, old, name_constants=True)
    return old_text != _node_text(after, new, name_constants=True)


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
