"""Links the nodes and values of a model with the text that it was read from."""

from __future__ import annotations

from foldlight_passes.data.text_map import Caution, Span, TextMap
from foldlight_passes.formats.origin_metadata import file_nodes
from foldlight_passes.formats.typed import bit_patterns
from foldlight_passes.formats.typed.outline import Block, Outline
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.rewrite.sites import original_ids
from foldlight_passes.steps.stepper import Stepper


class TextLinks:
    """Where the original model stands in its text. The Presenter owns it.

    Names are matched once, in the original. After that only ids are used, since steps rename.
    """

    def __init__(self, text: str, stepper: Stepper) -> None:
        self.text = text
        self._cautions: tuple[Caution, ...] = tuple(bit_patterns.cautions(text))
        self._places: dict[int, Span] = {}  # of the original's nodes, inputs and constants
        with stepper.visiting(0):
            model = stepper.model
            for block, graph in zip(Outline(text).roots, model.roots(), strict=False):
                self._match(block, graph)

    def _match(self, block: Block, graph: Graph) -> None:
        values = {value.name: value for value in graph.values()}
        for declaration in block.declarations:
            value = values.get(declaration.name)
            if value and not value.producer:
                self._places.setdefault(value.id, declaration.span)
        for statement in block.statements:
            value = next((values[name] for name in statement.outputs if name in values), None)
            if value is None:
                continue
            node = value.producer
            self._places[(node or value).id] = statement.span
            if node:
                for inner, body in zip(statement.bodies, node.bodies, strict=False):
                    self._match(inner, body)

    def map_to(self, model: Model) -> TextMap:
        """Give the links of the model as it is now."""
        spans: dict[int, tuple[Span, ...]] = {}
        owners = dict.fromkeys(self._places.values(), 0)
        for graph in model.graphs():
            items: list[Node | Value] = [*graph.inputs, *graph.constants, *graph.ordered()]
            for item in items:
                spans[item.id] = self._spans_of(item)
                for span in spans[item.id]:
                    if item.id in self._places or not owners[span]:
                        owners[span] = item.id
            for node in graph.nodes:
                spans.update({value.id: spans[node.id] for value in node.results})
        return TextMap(spans, owners, self._cautions)

    def _spans_of(self, item: Node | Value) -> tuple[Span, ...]:
        """Give its own span, or that of what it is a copy of, or those of what it was made from."""
        for key in original_ids(item):
            if key in self._places:
                return (self._places[key],)
        sources = file_nodes(item.origin.sources) if item.origin else []
        return tuple(sorted(self._places[node.id] for node in sources if node.id in self._places))
