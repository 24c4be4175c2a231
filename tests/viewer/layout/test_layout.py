import random
from itertools import combinations

import pytest
from hypothesis import given, settings

from foldlight_passes.data.modules import module_tree
from foldlight_passes.data.view import GraphView, NodeView, Port, ValueView, View, ViewUpdate
from foldlight_viewer.layout import bundles, dot
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.geometry import Rect, flatten
from foldlight_viewer.layout.scene import Kind
from foldlight_viewer.layout.stacking import stack
from tests.passes.random_graphs import random_model
from tests.seeds import numbers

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


@PLACERS
@settings(max_examples=4)
@given(numbers)
def test_large_graphs_are_sound_across_their_seams(placer, seed):
    scene = layout(placer).scene(view_of(tangle(random.Random(seed), 450)), Display())
    assert sum(bool(part.band.boxes) for part in scene.parts) >= 3
    assert_sound(scene)
    for lanes in (part for part in scene.parts if not part.band.boxes):
        for wire in lanes.band.wires:
            assert not any(
                scene.boxes_in(Rect(lanes.x + x, lanes.y + y, 0, 0))
                for x, y in flatten(wire.curve, 4)
            )


@PLACERS
@settings(max_examples=12)
@given(numbers)
def test_nested_graphs_stay_sound_through_steps(open_model, placer, seed):
    workspace, view, drawing = open_model(random_model(random.Random(seed))), View(), layout(placer)
    for name in ("inline-functions", "fold-constants", "inline-ifs", "simplify-shapes"):
        workspace.run_pass(name)
        view = view.updated(workspace.presenter.view_update())
        scene = drawing.scene(view, Display())
        assert_sound(scene)
        for node in workspace.stepper.model.graph.walk():
            if owner := node.graph.owner:
                frame, box = scene.locate(owner.id).rect, scene.locate(node.id).rect
                assert frame.united(box) == pytest.approx(frame)
        for display in (
            Display(hide_sizes=True),
            Display(closed=frozenset(view.nodes)),
            Display(only=frozenset(list(view.nodes)[::2])),
        ):
            assert_connected(layout(placer).scene(view, display))


def test_a_step_lays_out_only_the_band_that_it_touched():
    view, placed = view_of([[i - 1] for i in range(900)]), []
    drawing = layout(lambda structure: placed.append(structure) or dot.place(structure))
    before = drawing.scene(view, Display())
    assert len(placed) <= 3  # bands of one structure share a placement
    reader = view.nodes[912]._replace(inputs=view.nodes[910].inputs)
    after = drawing.scene(
        view.updated(ViewUpdate(1, 1, {910: None, 912: reader}, {}, {})), Display()
    )
    old, new = ([part.band for part in scene.parts if part.band.boxes] for scene in (before, after))
    assert [910 in a.index for a, b in zip(old, new, strict=True) if a is not b] == [True]
    assert after.locate(10) == before.locate(10)
    assert_connected(after)


def test_two_thousand_parallel_branches():
    sources = [[-1]] * 2000 + [[i] for i in range(2000)] + [list(range(2000, 4000))]
    scene = layout().scene(view_of(sources), Display())
    assert_connected(scene)
    assert sum(len(part.band.boxes) for part in scene.parts) == 4003


@PLACERS
@pytest.mark.parametrize("seed", range(3))
def test_bundles_carry_each_value_to_its_readers(placer, seed, monkeypatch):
    monkeypatch.setattr(bundles, "MOST_WIRES", 3)
    rng = random.Random(seed)
    sources = tangle(rng, 400)
    sources[300] = rng.sample(range(300), 30)
    view, drawing = view_of(sources), layout(placer)
    scene = drawing.scene(view, Display())
    assert any(wire.bundle for part in scene.parts for wire in part.band.wires)
    assert_sound(scene)
    narrowed = view.nodes[610]._replace(inputs=view.nodes[610].inputs[:2])
    step = ViewUpdate(1, 1, {610: narrowed}, {}, {})
    assert_connected(drawing.scene(view.updated(step), Display()))
    bands = [part.band for part in scene.parts if part.band.boxes]
    assert (
        stack(bands[:3], [()] * 3).bounds.height < scene.bounds.height
    )  # as when the first are shown early


def test_two_hundred_thousand_nodes():
    sources = [[i - 1, i - 4][: 1 + (i % 5 == 4)] for i in range(200_000)]
    scene = layout().scene(view_of(sources), Display())
    assert_connected(scene)
    last = scene.locate(2 * 199_999 + 10)
    assert len(scene.boxes_in(last.rect.grown(500))) < 40


def test_repeated_layers_are_recognised_and_collapse():
    view = view_of(
        [[i - 1] for i in range(32)],
        lambda i: ("net", f"layer.{i // 10}" if i < 30 else "head") if i != 5 else (),
    )
    (layers,) = module_tree(view).stacks()
    assert [module.path[-1] for module in layers] == ["layer.0", "layer.1", "layer.2"]
    scene = layout().scene(view, Display(collapsed=frozenset(module.path for module in layers)))
    assert [
        len(card.hidden) for card, _ in scene.parts[0].band.boxes if card.kind == Kind.MODULE
    ] == [10, 10, 10]
    assert_sound(scene)
