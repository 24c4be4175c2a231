import pytest

from foldlight_passes import FoldlightError
from tests.models import assert_equivalent, model, ops, saved, weights

IMAGE = {"x": "float[1,1,4,4]", "w": weights(1, 1, 1, 1)}
_BRANCH = (
    "If(c)<then_branch = t () => (float[1,1,4,4] r) { n = Neg(e)  r = Abs(n) }, else_branch = f "
    "() => (float[1,1,4,4] r) { r = Sin(e) }>"
)


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("c = Conv(x, w)  a = Relu(c)  b = Tanh(c)  y = Add(a, b)", ["Conv Relu Tanh Add"]),
        ("c = Conv(x, w)  r = Relu(c)  d = Conv(r, w)  y = Relu(d)", ["Conv Relu", "Conv Relu"]),
        ("c = Conv(x, w)  d = Conv(x, w)  y = Add(c, d)", ["Conv Add"]),
        ("c = Conv(x, w)  y = Transpose(c)", []),
        ("e = Exp(x)  t = Transpose(e)  r = ReduceSum(t)  y = Neg(r)", ["Exp Transpose"]),
        ("e = Exp(x)  r = ReduceSum(e)  y = Neg(r)", ["Exp ReduceSum"]),
        ("e = Exp(x)  s = Softmax(e)  y = Add(e, s)", []),
        ("y1 = Exp(x)  y = Neg(y1)", []),
        (f"e = Exp(x)  y = {_BRANCH.replace('(c)', '(flag)')}", ["Neg Abs"]),
    ],
)
def test_groups_follow_the_post_dominators(open_model, body, groups):
    proto = model(body, flag="bool", **IMAGE)
    workspace = open_model(proto)
    original, regions = saved(workspace), workspace.preview("fuse-groups").highlight.regions
    found = [sorted(workspace.stepper.node(key).op for key in region.nodes) for region in regions]
    assert found == [sorted(group.split()) for group in groups]
    assert len(workspace.run_pass("fuse-groups")) == len(groups)
    assert_equivalent(proto, workspace.to_proto())
    assert workspace.run_pass("fuse-groups") == workspace.run_pass("inline-functions") == []
    workspace.jump(0)
    assert saved(workspace) == original


def test_equal_groups_share_a_function_and_can_be_ungrouped(open_model):
    proto = model("c = Conv(x, w)  r = Relu(c)  d = Conv(r, w)  y = Relu(d)", **IMAGE)
    workspace = open_model(proto)
    workspace.run_pass("fuse-groups")
    assert [function.name for function in workspace.to_proto().functions] == ["Conv_Relu"]
    workspace.stepper.ungroup(workspace.stepper.node("y").id)
    assert ops(workspace) == ["Conv_Relu", "Conv", "Relu"]
    assert_equivalent(proto, workspace.to_proto())
    with pytest.raises(FoldlightError, match="not a group"):
        workspace.stepper.ungroup(workspace.stepper.node("y").id)


def test_a_group_has_at_most_256_nodes(open_model):
    chain = " ".join(f"t{n + 1} = Sin(t{n})" for n in range(299))
    workspace = open_model(model(f"{chain} y = Sin(t299)", t0="float[2]"))
    assert sorted(
        len(region.nodes) for region in workspace.preview("fuse-groups").highlight.regions
    ) == [44, 256]
