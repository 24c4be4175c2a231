"""Drawing a wide graph costs in proportion to its width."""

import sys

import pytest
from onnx import TensorProto, helper

from foldlight_passes.data.view import Highlight, View
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from foldlight_viewer.layout.geometry import flatten
from foldlight_viewer.paint.export import Picture
from foldlight_viewer.paint.theme import measure, theme
from foldlight_viewer.widgets.canvas import Canvas

KINDS = ["concat", "inputs", "outputs", "readers", "split", "split and concat", "chain", "skips"]


def wide(kind, width):
    """Each node is an operator, its inputs and its outputs."""
    xs, parts, sums = ([f"{letter}{i}" for i in range(width)] for letter in "xab")
    each = [("Identity", [x], [a]) for x, a in zip(xs, parts, strict=True)]
    readers = [("Neg", ["x"], [a]) for a in parts]
    split, concat = ("Split", ["x"], parts), ("Concat", parts, ["y"])
    nodes = {
        "concat": [*each, concat],
        "inputs": [("Sum", xs, ["y"])],
        "outputs": readers,
        "readers": [*readers, concat, ("Sum", parts, ["z"])],
        "split": [split],
        "split and concat": [split, concat],
        "chain": [("Concat", [["x", *parts][i], xs[i]], [parts[i]]) for i in range(width)],
        "skips": [
            *(("Neg", [["x", *parts][i]], [parts[i]]) for i in range(width)),
            *(("Add", [[parts[-1], *sums][i], parts[-1 - i]], [sums[i]]) for i in range(width)),
        ],
    }[kind]
    read = dict.fromkeys(name for _, inputs, _ in nodes for name in inputs)
    made = dict.fromkeys(name for _, _, outputs in nodes for name in outputs)

    def typed(names, unless):
        free = (name for name in names if name not in unless)
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in free]

    protos = [helper.make_node(*node, axis=0 if node[0] == "Concat" else None) for node in nodes]
    graph = helper.make_graph(protos, "g", typed(read, made), typed(made, read))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def scene_of(workspace):
    view = View().updated(workspace.presenter.view_update(with_types=False))
    return Layout(measure(), lambda structure: None).scene(view, Display())


def wire_count(scene):
    return sum(len(part.band.wires) for part in scene.parts)


def calls_to_draw(workspace):
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        scene = scene_of(workspace)
        Picture(scene, Highlight(), theme("light")).data(".svg")
    finally:
        sys.setprofile(None)
    return calls, scene


@pytest.mark.parametrize("kind", KINDS)
def test_four_times_the_width_is_about_four_times_the_work(qapp, open_model, kind):
    few, small = calls_to_draw(open_model(wide(kind, 250)))
    many, scene = calls_to_draw(open_model(wide(kind, 1000)))
    assert many < 5 * few
    assert wire_count(scene) < 5 * wire_count(small)
    assert scene.bounds.width < 15_000


def test_a_bundle_names_its_values_and_is_lit_with_them(qtbot, open_model):
    qtbot.addWidget(canvas := Canvas())
    canvas.resize(300, 200)
    canvas.set_scene(scene := scene_of(open_model(wide("concat", 400))))
    ids = {value.name: key for key, value in scene.view.values.items()}
    strips = (p for p in scene.parts if not p.band.boxes and not p.band.is_seam)
    x, y, trunk = next(p for p in strips if p.band.wires[0].bundle)
    (wire,) = trunk.wires
    dx, dy = list(flatten(wire.curve))[2]
    canvas.look_at(x + dx, y + dy, 1)
    point = canvas.to_widget(x + dx, y + dy)
    assert "a0<br>a1<br>" in canvas.tip_at(point)
    for name, colour in (("a0", "accent"), ("a399", "wire")):
        canvas.set_selection([ids[name]])
        assert canvas.grab().toImage().pixelColor(point.toPoint()) == canvas.theme[colour]
