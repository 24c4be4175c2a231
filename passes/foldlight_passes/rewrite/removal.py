"""Removes what a rewrite has left unused, and then whatever only that needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Function
from foldlight_passes.rewrite.journal import Journal


class Removal:
    """One walk upstream from some suspects. It spares protected nodes, and all that holds one."""

    def __init__(self, journal: Journal, suspects: Iterable[Node | Value | Function]) -> None:
        self._journal = journal
        self._model = journal.model
        self.nodes: list[Node] = []  # those that it removed, with the nodes in their bodies
        self.names: list[str] = []  # of the values that it removed
        self._waiting = list(suspects)
        while self._waiting:
            item = self._waiting.pop()
            if isinstance(item, Node):
                self._remove_node(item)
            elif isinstance(item, Value):
                self._remove_constant(item)
            else:
                self._remove_function(item)

    def _remove_node(self, node: Node) -> None:
        if not node.alive or any(value.uses for value in node.results):
            return
        parts = [*node.nested(), node]
        if self._any_protected(parts):
            return
        self._waiting += [value.producer or value for value in node.needs()]
        self.names += [value.name for value in node.results]
        self.nodes += parts
        self._journal.remove(node)
        self._suspect_callees(parts)

    def _remove_constant(self, value: Value) -> None:
        if not value.uses and value in value.graph.constants:
            self.names.append(value.name)
            self._journal.remove(value)

    def _remove_function(self, function: Function) -> None:
        if self._model.functions.get(function.key) is not function:
            return  # it is gone already
        if self._model.calls[function.key]:
            return
        parts = function.body.walk()
        if self._any_protected(parts):
            return
        self._journal.remove(function)
        self._suspect_callees(parts)

    def _any_protected(self, nodes: Sequence[Node]) -> bool:
        return any(node.id in self._model.options.protected for node in nodes)

    def _suspect_callees(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if function := self._model.callee(node):
                self._waiting.append(function)
