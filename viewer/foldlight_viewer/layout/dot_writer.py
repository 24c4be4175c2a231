"""Writes DOT, the language of Graphviz: for placing a band, and for exporting a scene.

No other module writes DOT, and this one leaves all syntax to the `graphviz` package. Text from a
model appears only in labels, and only through `_label`. The names of DOT nodes are our own
numbers, since a colon in the name of an edge's end would be read as a port.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import graphviz

from foldlight_passes.data.view import View
from foldlight_viewer.layout.placement import BOX_GAP, MODULE_ROW_GAP, ROW_GAP, Structure
from foldlight_viewer.layout.scene import Card, Kind, Part, Scene
from foldlight_viewer.wording import edge_text

POINTS_PER_INCH = 72  # Graphviz measures in inches, and we use one of its points for a pixel
_PORT_INCHES = "0.02"


def band_dot(structure: Structure) -> str:
    """Write a band as empty boxes of fixed sizes, named by their numbers in the structure."""
    graph = graphviz.Digraph()
    row_gap = MODULE_ROW_GAP if structure.main_line else ROW_GAP
    graph.attr(ranksep=_inches(row_gap), nodesep=_inches(BOX_GAP))
    graph.attr(nslimit="3", mclimit="0.6")  # fewer rounds of improvement, to save time
    graph.attr("node", shape="box", fixedsize="true", label="")
    graph.attr("node", width=_PORT_INCHES, height=_PORT_INCHES)
    graph.attr("edge", dir="none")
    for number, (width, height) in enumerate(structure.sizes):
        graph.node(str(number), width=_inches(width), height=_inches(height))
    for rank, ports in (("source", structure.top_ports), ("sink", structure.bottom_ports)):
        if ports:
            with graph.subgraph(graph_attr={"rank": rank}) as row:
                for port in ports:
                    row.node(str(port))
    for (source, target), weight in zip(structure.edges, _edge_weights(structure), strict=True):
        graph.edge(str(source), str(target), weight=str(weight))
    return str(graph.source)


def _inches(pixels: int) -> str:
    return str(pixels / POINTS_PER_INCH)


def _edge_weights(structure: Structure) -> list[int]:
    """Heavy edges come out short and straight, so the links of a plain chain weigh the most."""
    box_count = len(structure.sizes)
    edges_from = Counter(source for source, _ in structure.edges)
    edges_to = Counter(target for _, target in structure.edges)
    weights = []
    for number, (source, target) in enumerate(structure.edges):
        weight = 1
        if source < box_count and target < box_count:
            weight = 2
            if edges_from[source] == 1:
                weight += 2
            if edges_to[target] == 1:
                weight += 4
        if number in structure.main_line:
            weight += 40
        weights.append(weight)
    return weights


class Outline(NamedTuple):
    """How a highlighted box stands out in an exported scene."""

    colour: str
    sign: str


class SceneStyle(NamedTuple):
    """A theme and a highlight as plain text, which is all that `scene_dot` needs of them."""

    colours: Mapping[str, str]  # codes such as "#1c2128", by their names in the theme
    heading: Sequence[str]  # the lines above the graph
    outlines: Mapping[int, Outline]  # by the id of a card
    cost_of: Callable[[Card], str]


def scene_dot(scene: Scene, style: SceneStyle) -> str:
    """Write the boxes and edges of a scene, without their positions. A body becomes a cluster."""
    colours = style.colours
    ink = {"fontname": "sans-serif", "fontcolor": colours["text"], "color": colours["wire"]}
    heading = {"label": _label(*style.heading), "labelloc": "t"}
    graph = graphviz.Digraph(
        graph_attr={**ink, **heading, "bgcolor": colours["canvas"]},
        node_attr={**ink, "shape": "box", "style": "rounded,filled"},
        edge_attr={**ink, "fontsize": "10"},
    )
    _add_cards(graph, _named_cards(scene.parts, prefix="n"), scene, style)
    return str(graph.source)


def _label(*lines: str) -> str:
    """Make a label that shows these lines exactly as they are. Empty lines are left out."""
    # Graphviz gives a meaning to backslashes, to entities such as &lt;, and to a label in <...>.
    escaped = [graphviz.escape(line.replace("&", "&amp;")) for line in lines if line]
    label: str = graphviz.nohtml("\\n".join(escaped))
    return label


def _named_cards(parts: Sequence[Part], prefix: str) -> dict[str, Card]:
    """Give a DOT name to each card of one graph. The cards inside its bodies are left out."""
    frames = [frame for part in parts for frame in part.band.frames]
    panes = [pane for frame in frames for pane in frame.card.panes]
    inner_bands = {part.band for pane in panes for part in pane.sheet.parts}
    own_bands = [part.band for part in parts if part.band not in inner_bands]
    cards = [box.card for band in own_bands for box in band.boxes]
    cards = [card for card in cards if card.kind != Kind.STUB]
    return {f"{prefix}{number}": card for number, card in enumerate(cards)}


def _add_cards(
    graph: graphviz.Digraph, cards: dict[str, Card], scene: Scene, style: SceneStyle
) -> None:
    makers = {value: name for name, card in cards.items() for value in card.makes}
    for name, card in cards.items():
        graph.node(name, **_card_attributes(card, style))
        for source, text in _incoming_edges(card, makers, scene.view):
            graph.edge(source, name, label=_label(text))
        for number, stub in enumerate(card.stubs):
            graph.node(f"{name}_{number}", label=_label(stub.title), shape="plaintext", style="")
            graph.edge(f"{name}_{number}", name)
        for pane in card.panes:
            inner_cards = _named_cards(pane.sheet.parts, prefix=f"g{pane.graph}_")
            with graph.subgraph(name=f"cluster_{pane.graph}") as cluster:
                cluster.attr(label=_label(pane.title))
                _add_cards(cluster, inner_cards, scene, style)
            for inner_name, inner_card in inner_cards.items():
                if inner_card.kind == Kind.OUTPUT:
                    graph.edge(inner_name, name, style="dashed")


def _incoming_edges(card: Card, makers: Mapping[int, str], view: View) -> list[tuple[str, str]]:
    """List the source and the label of each edge. Different values from one box share one."""
    by_source: dict[str, list[int]] = {}
    for value in card.needs:
        by_source.setdefault(makers[value], []).append(value)
    edges = []
    for source, values in by_source.items():
        if len(set(values)) > 1:
            edges.append((source, f"{len(set(values)):,} values"))
        else:
            known = view.values.get(values[0])
            text = edge_text(known.type) if known else ""
            edges += [(source, text) for _ in values]
    return edges


def _card_attributes(card: Card, style: SceneStyle) -> dict[str, str]:
    attributes = {
        "label": _label(card.title, *(line.text for line in card.lines), style.cost_of(card)),
        "fillcolor": style.colours[card.colour],
    }
    outline = style.outlines.get(card.id)
    if outline:
        attributes.update(color=outline.colour, penwidth="3", xlabel=_label(outline.sign))
    return attributes
