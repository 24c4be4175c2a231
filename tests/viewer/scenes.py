"""Views made by hand, and what must hold of every scene."""

from itertools import combinations

import pytest

from foldlight_passes.data.view import GraphView, NodeView, Port, ValueView, View
from foldlight_viewer.layout import dot
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.geometry import Rect, flatten

PLACERS = pytest.mark.parametrize(
    "placer", [dot.place, lambda structure: None], ids=["dot", "layered"]
)


def layout(placer=dot.place):
    return Layout(lambda text, title: 7 * len(text), placer)


def view_of(sources, scope=lambda index: ()):
    """Node i reads the nodes `sources[i]`, and -1 is the input. It has the id 2i+10."""
    nodes = {
        2 * i + 10: NodeView(
            2 * i + 10,
            1,
            (i,),
            "Add",
            f"n{i}",
            "math",
            tuple(Port(2 * s + 11, "x") for s in reads),
            (2 * i + 11,),
            scope=scope(i),
        )
        for i, reads in enumerate(sources)
    }
    values = {2 * i + 11: ValueView(f"v{i}") for i in range(-1, len(sources))}
    return View(
        0,
        1,
        nodes,
        values,
        {1: GraphView(1, "g", 0, (Port(9, ""),), (Port(2 * len(sources) + 9, ""),))},
    )


def tangle(rng, count):
    return [
        [
            i - 1,
            *(
                rng.randrange(max(i - 9, -1) if rng.random() < 0.93 else -1, i)
                for _ in range(rng.randrange(2))
            ),
        ]
        if rng.random() < 0.7
        else [rng.randrange(max(i - 6, -1), i)]
        for i in range(count)
    ]


def assert_sound(scene):
    """No boxes overlap, no edge runs through a box, and every edge is whole from end to end."""
    for part in scene.parts:
        for a, b in combinations(part.band.boxes, 2):
            assert not a.rect.grown(-0.5).meets(b.rect)
        for wire in part.band.wires:
            for x, y in flatten(wire.curve, 4):
                assert not any(
                    rect.grown(-3).meets(Rect(x, y, 0, 0)) for _, rect in part.band.boxes
                )
    for a, b in combinations([part for part in scene.parts if part.band.boxes], 2):
        if not (a.band.frames or b.band.frames):
            assert not a.rect.grown(-0.5).meets(b.rect)
    assert_connected(scene)


def assert_connected(scene):
    """Each value can be followed from its box to all its readers, through bundles too."""

    def spot(value, x, y):
        return value, round(x, 2), round(y, 2)

    loose_ends, continued = set(), set()
    for x, y, band in scene.parts:
        makers = {value: rect for card, rect in band.boxes for value in card.makes}
        rects = dict(band.boxes)
        stubs = {
            (value, card.id): rects[stub]
            for card in rects
            for stub in card.stubs
            for value in stub.values
        }
        arrivals = set()
        for wire in band.wires:
            assert len(wire.bundle) == len(list(wire.bundle))
            (x0, y0), (x1, y1) = wire.curve[0], wire.curve[-1]
            for value in wire.bundle or [wire.value]:
                if (value, wire.target) in stubs:
                    assert stubs[value, wire.target].grown(3).meets(Rect(x0, y0, 0, 0))
                elif value in makers:
                    assert makers[value].grown(3).meets(Rect(x0, y0, 0, 0))
                else:
                    continued.add(spot(value, x + x0, y + y0))
                if wire.target:
                    arrivals.add((value, wire.target))
                else:
                    loose_ends.add(spot(value, x + x1, y + y1))
        assert arrivals == {(value, card.id) for card in rects for value in card.needs} | set(stubs)
    assert continued == loose_ends
