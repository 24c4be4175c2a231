import random

import pytest
from hypothesis import given, settings

from foldlight_passes.data.view import View, ViewUpdate
from foldlight_viewer.layout import bundles, dot
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.geometry import Rect, flatten
from foldlight_viewer.layout.stacking import stack
from tests.passes.random_graphs import random_model
from tests.seeds import numbers, only_in_a_search
from tests.viewer.scenes import PLACERS, assert_connected, assert_sound, layout, tangle, view_of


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


@only_in_a_search
def test_two_hundred_thousand_nodes():
    sources = [[i - 1, i - 4][: 1 + (i % 5 == 4)] for i in range(200_000)]
    scene = layout().scene(view_of(sources), Display())
    assert_connected(scene)
    last = scene.locate(2 * 199_999 + 10)
    assert len(scene.boxes_in(last.rect.grown(500))) < 40
