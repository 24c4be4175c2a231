import random
from dataclasses import replace

import pytest
from hypothesis import given, settings

from foldlight_passes.data.modules import OTHER_NODES
from foldlight_passes.data.view import GraphView, Port, ValueView
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.geometry import Rect, flatten
from foldlight_viewer.layout.scene import HEADER, Kind
from foldlight_viewer.layout.spine import has_overview
from tests.seeds import numbers
from tests.viewer.scenes import PLACERS, assert_sound, layout, tangle, view_of

OVERVIEW = Display(overview=True)
LAYER = 12  # nodes


def node_id(index):
    return 2 * index + 10


def value_id(index):
    return 2 * index + 11


def transformer(layers=6):
    """Node 0 embeds, node 1 makes a mask that each layer reads, and the last node is the head."""
    sources = [[-1], [-1]]
    scopes = [("model", "embeddings"), ("model", "mask")]
    entering = 0
    for layer in range(layers):
        first = len(sources)
        for step in range(LAYER):
            sources.append([first + step - 1] if step else [entering])
            scopes.append(
                ("model", "encoder", f"layer.{layer}", "attention" if step < 7 else "mlp")
            )
        sources[first + 3].append(1)
        sources[-1].append(entering)
        entering = len(sources) - 1
    sources.append([entering])
    scopes.append(("model", "head"))
    return view_of(sources, scopes.__getitem__)


def opened(*paths):
    around = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    return replace(OVERVIEW, opened=frozenset(around))


def titles(scene, *kinds):
    boxes = sorted(scene.boxes_in(scene.bounds), key=lambda box: (box.rect.y, box.card.title))
    return [card.title for card, _ in boxes if card.kind in kinds]


def wires(scene):
    return [wire for part in scene.parts for wire in part.band.wires]


def test_repeated_layers_are_one_box_in_a_straight_column():
    scene = layout().scene(transformer(), OVERVIEW)
    assert titles(scene, Kind.MODULE) == ["▸ embeddings", "▸ mask", "▸ layer ×6", "▸ head"]
    stack = scene.locate(node_id(2))
    assert [line.text for line in stack.card.lines] == ["attention, mlp", "72 nodes: Add"]
    assert stack.rect.centre_x == scene.locate(node_id(74)).rect.centre_x
    assert len(wires(scene)) == 6
    assert_sound(scene)


def test_a_layer_opens_by_one_level_between_its_repeats():
    scene = layout().scene(transformer(), opened(("model", "encoder", "layer.2")))
    assert titles(scene, Kind.MODULE)[2:] == [
        "▸ layer ×2",
        "▸ attention",
        "▸ mlp",
        "▸ layer ×3",
        "▸ head",
    ]
    (frame,) = scene.module_frames_in(scene.bounds)
    inside = [card.title for card, _ in scene.boxes_in(frame.rect)]
    assert (frame.card.title, inside) == ("▾ layer.2", ["↑ v1", "▸ attention", "▸ mlp"])
    assert scene.hit(frame.rect.x + 5, frame.rect.y + 5, reach=1).id == frame.card.id
    assert scene.hit(frame.rect.x + 5, frame.rect.y + 2 * HEADER, reach=1) is None
    assert_sound(scene)


def test_listed_layers_have_a_box_each_and_no_fan_of_wires():
    listed = frozenset(("model", "encoder", f"layer.{number}") for number in range(6))
    scene = layout().scene(transformer(), replace(OVERVIEW, listed=listed))
    assert titles(scene, Kind.MODULE)[2:-1] == [f"▸ layer.{number}" for number in range(6)]
    assert titles(scene, Kind.STUB) == ["↑ v1"] * 5


def test_a_mask_has_stubs_in_the_flat_view_but_a_residual_connection_keeps_its_wire():
    scene = layout().scene(transformer(), Display())
    assert titles(scene, Kind.STUB) == ["↑ v1"] * 5
    assert scene.locate(value_id(1)).card.id == node_id(1)
    assert_sound(scene)


def test_a_node_that_reads_a_value_twice_has_two_edges():
    scene = layout().scene(view_of([[-1], [0, 0], [1, 1, 1, 1]]), Display())
    ends = [wire.target for wire in wires(scene)]
    assert (ends.count(node_id(1)), ends.count(node_id(2))) == (2, 2)
    assert len({wire.curve for wire in wires(scene)}) == len(ends)


def test_different_values_between_two_boxes_share_one_edge():
    view = view_of([[-1], [0]])
    split = view.nodes[10]._replace(outputs=(11, 99))
    join = view.nodes[12]._replace(inputs=(Port(11, "a"), Port(99, "b")))
    scene = layout().scene(replace(view, nodes={10: split, 12: join}), Display())
    assert [wire.bundle for wire in wires(scene) if wire.target == 12] == [{11, 99}]


def with_a_cache(view, layers=6):
    """Each layer also reads an input of its own, and gives an output of its own."""
    nodes = dict(view.nodes)
    values = dict(view.values)
    graph = view.graphs[1]
    inputs = list(graph.inputs)
    outputs = list(graph.outputs)
    for layer in range(layers):
        index = 2 + layer * LAYER + 1
        node = nodes[node_id(index)]
        past = Port(1000 + layer, "")
        nodes[node.id] = node._replace(inputs=(*node.inputs, past))
        values[past.value] = ValueView(f"past.{layer}.key")
        values[value_id(index)] = ValueView(f"present.{layer}.key")
        inputs.append(past)
        outputs.append(Port(value_id(index), ""))
    graphs = {1: GraphView(1, "g", 0, tuple(inputs), tuple(outputs))}
    return replace(view, nodes=nodes, values=values, graphs=graphs)


def test_a_cache_is_one_input_and_one_output():
    scene = layout().scene(with_a_cache(transformer()), OVERVIEW)
    assert sorted(titles(scene, Kind.INPUT, Kind.OUTPUT)) == ["past.*", "present.*", "v-1", "v74"]
    assert (len(wires(scene)), titles(scene, Kind.STUB)) == (8, [])
    assert_sound(scene)


def test_in_the_flat_view_each_reader_names_its_part_of_the_cache():
    scene = layout().scene(with_a_cache(transformer()), Display())
    assert sorted(titles(scene, Kind.INPUT)) == ["past.*", "v-1"]
    named = [title for title in titles(scene, Kind.STUB) if "past" in title]
    assert named == [f"↑ past.{layer}.key" for layer in range(6)]
    assert_sound(scene)


def test_a_module_whose_nodes_are_scattered_is_still_one_box():
    sources = [[-1], [-1], [0], [1], [2, 3]]
    scene = layout().scene(view_of(sources, lambda i: ("abab"[i],) if i < 4 else ()), OVERVIEW)
    assert titles(scene, Kind.MODULE) == ["▸ a", "▸ b"]


def test_a_module_that_runs_before_and_after_another_is_two_boxes():
    scene = layout().scene(view_of([[-1], [0], [1]], lambda i: ("aba"[i],)), OVERVIEW)
    assert titles(scene, Kind.MODULE) == ["▸ a", "▸ b", "▸ a"]


def test_nodes_outside_all_modules_share_a_box_that_opens():
    view = view_of([[i - 1] for i in range(13)], lambda i: (f"layer.{i // 3}",) if i < 9 else ())
    assert titles(layout().scene(view, OVERVIEW), Kind.MODULE) == ["▸ layer ×3", "▸ other nodes"]
    assert titles(layout().scene(view, opened((OTHER_NODES,))), Kind.NODE) == ["Add"] * 4


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        (lambda i: ("net", f"layer.{i // 20}"), True),
        (lambda i: ("net", "encoder" if i < 50 else "decoder"), True),
        (lambda i: ("net", "ab"[i % 2] * (i + 1)), False),  # a module for each node
        (lambda i: ("net",), False),
        (lambda i: (), False),
    ],
)
def test_which_models_have_an_overview(scope, expected):
    assert has_overview(view_of([[i - 1] for i in range(100)], scope)) is expected


def test_only_a_very_large_body_starts_closed():
    def is_open(count, **choices):
        view = view_of([[i - 1] for i in range(count + 1)])
        nodes = {key: node._replace(graph=2) for key, node in view.nodes.items()}
        owner = view.nodes[node_id(count)]._replace(inputs=(), bodies=(2,))
        body = GraphView(2, "then", owner.id, (), (Port(value_id(count - 1), ""),))
        view = replace(view, nodes=nodes | {owner.id: owner}, graphs=view.graphs | {2: body})
        scene = layout().scene(view, Display(**choices))
        assert_sound(scene)
        return bool(scene.locate(owner.id).card.panes)

    assert [is_open(300), is_open(500), is_open(500, unfolded={node_id(500)})] == [
        True,
        False,
        True,
    ]


def random_scopes(rng, count):
    scopes = []
    scope = ()
    for index in range(count):
        if rng.random() < 0.25:
            layer = f"layer.{max(index // 20 - (rng.random() < 0.15), 0)}"
            scope = ("net", layer, rng.choice("abc"), rng.choice("xy"))[
                : rng.choice([0, 1, 2, 3, 3, 4, 4, 4])
            ]
        scopes.append(scope)
    return scopes


@PLACERS
@settings(max_examples=10)
@given(numbers)
def test_any_modules_can_be_opened_in_any_order(placer, seed):
    rng = random.Random(seed)
    scopes = random_scopes(rng, 120)
    view = view_of(tangle(rng, 120), scopes.__getitem__)
    drawing = layout(placer)
    chosen = []
    for _ in range(4):
        scene = drawing.scene(view, opened(*chosen))
        assert_sound(scene)
        boxes = scene.boxes_in(scene.bounds)
        drawn = [
            key for card, _ in boxes if not card.is_terminal for key in card.hidden or [card.id]
        ]
        assert sorted(drawn) == sorted(view.nodes)
        for frame in scene.module_frames_in(scene.bounds):
            assert_holds_its_nodes(scene, frame)
        chosen.append((*rng.choice(scopes), OTHER_NODES))


def assert_holds_its_nodes(scene, frame):
    inside = [box for box in scene.boxes_in(frame.rect) if not box.card.is_terminal]
    held = [key for card, _ in inside for key in card.hidden or [card.id]]
    assert sorted(held) == sorted(frame.card.module.nodes)
    for box in inside:
        assert frame.rect.united(box.rect) == pytest.approx(frame.rect)
    title = Rect(frame.rect.x, frame.rect.y + 1, frame.card.size[0] - 2, HEADER - 2)
    for x, y, band in scene.parts_in(title):
        points = [point for wire in band.wires for point in flatten(wire.curve)]
        assert not any(title.meets(Rect.at(x + px, y + py)) for px, py in points)
