"""The picture of groups: kinds, post-dominators, and the inside of a fused group."""

import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.data.view import View, call_of
from tests.models import model

DIAMOND = """
    c = MatMul(x, x)  gate = Sigmoid(c)  bent = Tanh(c)  p = Mul(gate, bent)
    soft = Softmax(p)  y = Relu(soft)
"""
# Two equal groups, which share one function.
TWINS = "a = Sin(x)  b = Neg(a)  y1 = Softmax(b)  c = Sin(z)  d = Neg(c)  y2 = Softmax(d)"


def whole_view(workspace):
    return View().updated(workspace.presenter.view_at(workspace.stepper.position))


def makers(view):
    return {view.values[node.outputs[0]].name: node.id for node in view.nodes.values()}


def members(view):
    """The type of each value inside a group, by its name."""
    values = [view.values[node.outputs[0]] for node in view.nodes.values() if call_of(node.id)]
    return {value.name: value.type.text for value in values}


def test_the_preview_of_groups_has_every_nodes_kind(open_model):
    workspace = open_model(model(DIAMOND, x="float[2,2]"))
    kinds = workspace.preview("fuse-groups").highlight.kinds
    assert {name: kinds[key] for name, key in makers(whole_view(workspace)).items()} == {
        "c": "anchor",
        "gate": "elementwise",
        "bent": "elementwise",
        "p": "broadcast",
        "soft": "opaque",
        "y": "elementwise",
    }
    assert not workspace.preview("fold-constants").highlight.kinds


def test_the_post_dominator_comes_with_the_paths_to_it(open_model):
    workspace = open_model(model(DIAMOND, x="float[2,2]"))
    node = makers(whole_view(workspace))
    dominance = workspace.presenter.dominance
    assert dominance(node["c"]) == (node["c"], node["p"], {node["gate"], node["bent"]})
    assert dominance(node["gate"]) == (node["gate"], node["p"], set())
    assert dominance(node["y"]).dominator == 0


def test_a_path_longer_than_any_group_is_whole(open_model):
    chain = "  ".join(f"v{index + 1} = Neg(v{index})" for index in range(300))
    workspace = open_model(model(f"v0 = Abs(x)  {chain}  y = Add(v0, v300)", x="float[2]"))
    first = makers(whole_view(workspace))["v0"]
    assert len(workspace.presenter.dominance(first).between) == 300


def test_each_call_of_a_group_has_its_own_names_and_shapes(open_model):
    workspace = open_model(model(TWINS, x="float[n,2]", z="float[3]"))
    workspace.optimize(["fuse-groups"])
    assert len(workspace.stepper.model.functions) == 1
    assert members(whole_view(workspace)) == {
        "a": "float32[n, 2]",
        "b": "float32[n, 2]",
        "c": "float32[3]",
        "d": "float32[3]",
    }


def test_updates_keep_the_members_as_a_whole_view_has_them(open_model):
    workspace = open_model(model(TWINS, x="float[n,2]", z="float[3]"))
    view = View().updated(workspace.presenter.view_update())
    for command, type_of_a in [
        (lambda: workspace.optimize(["fuse-groups"]), "float32[n, 2]"),
        (lambda: workspace.set("pin", "n=5"), "float32[5, 2]"),
        (lambda: workspace.stepper.jump(0), None),
        (lambda: workspace.stepper.jump(2), "float32[n, 2]"),
    ]:
        command()
        view = view.updated(workspace.presenter.view_update(with_types=False))
        view = view.updated(workspace.presenter.view_update())
        whole = whole_view(workspace)
        assert (view.nodes, view.values, view.graphs) == (whole.nodes, whole.values, whole.graphs)
        assert members(view).get("a") == type_of_a


def test_a_saved_group_opens_with_its_shapes(open_model, tmp_path):
    workspace = open_model(model("a = Sin(x)  y = Neg(a)", x="float[n,2]"))
    workspace.optimize(["fuse-groups"])
    workspace.save(tmp_path / "fused.onnx")
    view = whole_view(open_model(tmp_path / "fused.onnx"))
    assert members(view) == {"sin_0": "float32[n, 2]", "y": "float32[n, 2]"}


def test_a_member_has_a_page_of_its_own(open_model):
    workspace = open_model(model("a = Sin(x)  y = Neg(a)", x="float[n,2]"))
    workspace.optimize(["fuse-groups"])
    view = whole_view(workspace)
    member = view.nodes[makers(view)["a"]]
    presenter = workspace.presenter
    page = presenter.details(member.id)
    rows = [(row.label, row.text, row.detail) for part in page.sections for row in part.rows]
    assert (page.title, page.subtitle) == ("Sin", "a")
    assert ("output", "`a`", "float32[n, 2]") in rows
    assert presenter.details(member.outputs[0]).subtitle == "a"
    assert presenter.rule_answers(member.id) == []
    with pytest.raises(FoldlightError, match="inside a fused group"):
        presenter.tensor(member.outputs[0], InputSpec(), RunOptions())
