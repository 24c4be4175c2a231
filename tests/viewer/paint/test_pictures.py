"""The pictures of folding and of Ifs say what the pass will do, and mark nothing else."""

from collections import Counter

from PySide6.QtCore import QPointF, Qt

from foldlight_passes.data.view import Highlight, Role, View
from foldlight_viewer.layout.display import Display
from foldlight_viewer.paint.branches import Use, wire_uses
from foldlight_viewer.paint.marks import Marks
from foldlight_viewer.paint.zones import zones_in
from foldlight_viewer.queries.changes import between
from tests.models import model
from tests.viewer.scenes import layout, view_of

BRANCHES = """y = If(c) <
    then_branch = g () => (float[2] t) { t = Sin(x) },
    else_branch = g () => (float[2] e) { e = Cos(x) }>"""


def scene_of(workspace):
    view = View().updated(workspace.presenter.view_at(workspace.position))
    return layout().scene(view, Display())


def test_the_region_holds_the_foldable_nodes_and_each_edge_that_leaves_it_is_cut(open_model):
    text = "a = Neg(2.0)  b = Exp(a)  s = Sin(x)  p = Add(s, b)  y = Mul(p, a)"
    workspace = open_model(model(text, x="float[2]"))
    scene = scene_of(workspace)
    marks = Marks(workspace.preview("fold-constants").highlight, scene.view)
    (band,) = [part.band for part in scene.parts if part.band.boxes]
    (zone,) = zones_in(band, marks)

    def is_inside(rect):
        centre = QPointF(*rect.centre)
        return any(piece.containsPoint(centre, Qt.FillRule.OddEvenFill) for piece in zone.pieces)

    assert {card.title for card, rect in band.boxes if is_inside(rect)} == {"Neg", "Exp"}
    assert len(zone.cuts) == 2


def test_a_condition_is_told_from_a_captured_value(open_model):
    scene = scene_of(open_model(model(BRANCHES, x="float[2]", c="bool")))
    uses = {
        scene.view.values[wire.value].name: use
        for part in scene.parts
        for wire, use in wire_uses(part.band, scene.view).items()
    }
    assert uses == {"c": Use.CONDITION, "x": Use.CAPTURED}


def test_before_and_after_tells_taken_dead_and_inlined_apart(open_model):
    workspace = open_model(model(BRANCHES, x="float[2]", c="bool"))
    workspace.set("bind", "c=true")
    workspace.step("inline-ifs")
    views = workspace.presenter.before_and_after(1, 2)
    before = View().updated(views.before)
    after = View().updated(views.after)
    old, new, _ = between(before, after, views.roles)
    fates = {node.op: old.roles[key] for key, node in before.nodes.items()}
    assert fates == {"If": Role.REMOVED, "Sin": Role.TAKEN, "Cos": Role.DEAD}
    assert [new.roles[key] for key in after.nodes] == [Role.INLINED]
    ((source, copy),) = views.copies.items()
    assert before.nodes[source].op == after.nodes[copy].op == "Sin"


def test_a_zone_is_found_beside_bundles():
    sources = [[-1]] * 150 + [[-1]] + [[150 + n] for n in range(300)] + [[*range(150), 450]]
    view = view_of(sources)
    scene = layout().scene(view, Display())
    marks = Marks(Highlight(roles={610: Role.FOLDABLE}), view)
    assert any(wire.bundle for part in scene.parts for wire in part.band.wires)
    assert sum(len(zones_in(part.band, marks)) for part in scene.parts) == 1


def test_the_readers_of_a_folded_value_are_not_marked(open_model):
    workspace = open_model(model("k = Neg(2.0)  p = Add(x, k)  y = Mul(p, k)", x="float[2]"))
    workspace.step("fold-constants")
    assert Counter(workspace.presenter.marks().roles.values()) == {Role.FOLDED: 1}
