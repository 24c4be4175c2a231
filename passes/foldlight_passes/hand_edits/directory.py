"""Finds the nodes and values that a hand edit names."""

from __future__ import annotations

import re
from collections.abc import Container

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import shorten, suggest


class Directory:
    """The names of a model in one state. It finds nodes as `Model.find_node` does, but quickly.

    Where several have one name, the name stands for the first, and `#id` for any of them.
    """

    def __init__(self, model: Model) -> None:
        nodes = list(model.nodes())
        values = [value for graph in model.graphs() for value in graph.values()]
        # In a faulty file, nothing may produce an output.
        values += model.graph.outputs
        self.nodes: dict[str, Node] = {}
        self.values: dict[str, Value] = {}
        for node in nodes:
            self.nodes.setdefault(node.name, node)
        for node in nodes:
            for value in node.results:
                self.nodes.setdefault(value.name, node)
            self.nodes.setdefault(f"#{node.id}", node)
        for value in values:
            self.values.setdefault(value.name, value)
            self.values.setdefault(f"#{value.id}", value)
        self.nodes.pop("", None)

    def node(self, name: str) -> Node:
        if name not in self.nodes:
            raise FoldlightError(f"The model has no node '{name}'.{_nearest(name, self.nodes)}")
        return self.nodes[name]

    def value(self, name: str) -> Value:
        """Find a value. A node with one result stands for that."""
        if name in self.values:
            return self.values[name]
        if name in self.nodes and len(self.nodes[name].results) == 1:
            return self.nodes[name].output
        raise FoldlightError(f"The model has no value '{name}'.{_nearest(name, self.values)}")

    def value_seen_by(self, reader: Node, name: str) -> Value:
        """Find a value as the inputs of this node do: in its own graph first."""
        for graph in reader.graph.scopes():
            for value in graph.values():
                if value.name == name:
                    return value
        return self.value(name)

    def reference(self, item: Node | Value) -> str:
        """Give a name that finds this very node or value."""
        if isinstance(item, Value):
            return item.name if self.values.get(item.name) is item else f"#{item.id}"
        for name in (item.name, *(value.name for value in item.results)):
            if self.nodes.get(name) is item:
                return name
        return f"#{item.id}"

    def node_and_part(self, text: str, form: str) -> tuple[Node, str, str]:
        """Split NODE:PART=VALUE. The node's name and the value may hold those two signs as well."""
        splits = list(re.finditer(r":\s*(\w+)\s*=", text))
        if not splits:
            raise wrong_form(text, form)
        known = [split for split in splits if text[: split.start()] in self.nodes]
        split = (known or splits)[0]
        return self.node(text[: split.start()]), split[1], text[split.end() :].strip()


def _nearest(name: str, known: dict[str, Node] | dict[str, Value]) -> str:
    return suggest(name, (other for other in known if not other.startswith("#")))


def assignment(text: str, form: str, known: Container[str] = ()) -> tuple[str, str]:
    """Split NAME=VALUE at the first equals sign, or at a later one if that gives a known name."""
    places = [sign.start() for sign in re.finditer("=", text)]
    if not places or not text[: places[-1]].strip():
        raise wrong_form(text, form)
    place = next((place for place in places if text[:place] in known), places[0])
    name = text[:place]
    return name if name in known else name.strip(), text[place + 1 :].strip()


def wrong_form(text: str, form: str) -> FoldlightError:
    return FoldlightError(f"'{shorten(text)}' should have the form {form}.")
