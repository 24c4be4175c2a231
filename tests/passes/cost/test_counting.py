"""Which weights are parameters, which sizes are assumed, and how calls and bodies count."""

import numpy as np
import pytest

from foldlight_passes import FoldlightError, InputSpec, RunOptions
from foldlight_passes.data.costs import Metric
from foldlight_passes.data.view import View, call_of
from tests.models import model, weights

W = weights(4, 4)


def parameters_by_node(summary):
    return {node.name: node.cost.parameters for node in summary.nodes if node.cost.parameters}


def test_a_tied_weight_belongs_to_both_users_and_counts_once(open_model):
    body = "e = Gather(table, ids)  t = Transpose(table)  y = MatMul(e, t)"
    workspace = open_model(model(body, ids="int64[1]", table=weights(10, 4), outputs="y"))
    summary = workspace.summary()
    assert parameters_by_node(summary) == {"e": 40, "y": 40}
    assert (summary.total.parameters, summary.total.bytes) == (40, 160)
    assert summary.total.activation_bytes == 4 * (4 + 10)  # the transposed weight is none
    assert workspace.presenter.costs(InputSpec()).shared_parameters([summary.nodes[0].id]) == 40


def test_a_weight_is_followed_through_what_prepares_it(open_model):
    body = """
        d = DequantizeLinear<axis=0>(q, scales, zeros)  c = Cast<to=1>(d)  i = Identity(c)
        y = MatMul(x, i)"""
    quantized = {"q": np.ones((4, 5), np.int8), "scales": weights(4), "zeros": np.zeros(4, np.int8)}
    summary = open_model(model(body, x="float[2,4]", **quantized)).summary()
    assert parameters_by_node(summary) == {"y": 20}
    assert summary.total.bytes == 20 + 16 + 4


def test_shapes_settings_and_statistics_are_no_parameters(open_model):
    body = """
        r = Reshape(x, [1, 2, 2, 2])  z = Resize(r, "", [1.0, 1.0, 2.0, 2.0])  m = Mul(z, 0.5)
        n = BatchNormalization(m, scale, shift, mean, variance)  y = Conv(n, w, bias)"""
    stored = {name: weights(2) for name in ("scale", "shift", "mean", "variance")}
    proto = model(body, x="float[8]", w=weights(1, 2, 1, 1), bias=weights(1), unused=W, **stored)
    summary = open_model(proto).summary()
    assert parameters_by_node(summary) == {"n": 4, "y": 3}
    assert summary.total.bytes == 4 * (8 + 3)


def test_sizes_are_those_of_a_run(open_model):
    body = "c = Concat<axis=1>(past, x)  a = Add(c, mask)  y = MatMul(a, w)"
    shapes = {"x": "float[1,new,4]", "past": "float[1,old,4]", "mask": "float[1,all,4]"}
    workspace = open_model(model(body, w=W, outputs="y", **shapes))
    inputs = InputSpec(sizes={"new": 3, "old": 7})
    summary = workspace.summary(inputs)
    assert summary.lengths == workspace.run(inputs).lengths == {"new": 3, "old": 7, "all": 10}
    assert summary.total.macs == 10 * 16
    assert workspace.summary(InputSpec(sizes={"old": 50_000})).lengths["all"] == 50_016

    clash = workspace.summary(InputSpec(sizes={"new": 3, "old": 7, "all": 4}))
    assert clash.remarks[0].startswith("Add `a` cannot run at these sizes")
    assert Metric.MACS in clash.total.unknown
    with pytest.raises(FoldlightError, match="No input has an open dimension"):
        workspace.summary(InputSpec(sizes={"batch": 1}))
    with pytest.raises(FoldlightError, match="at most"):
        workspace.summary(InputSpec(sizes={"new": 10**30}))
    workspace.set("pin", "new=3")
    assert workspace.summary(inputs).total == summary.total


BRANCHES = """
    y = If(c) <then_branch = t() => (a) { a = MatMul(x, w) },
               else_branch = e() => (b) { h = MatMul(x, v)  b = MatMul(h, v) }>"""


def test_an_if_counts_the_branch_that_runs_and_the_weights_of_both(open_model):
    workspace = open_model(model(BRANCHES, c="bool", x="float[1,4]", w=W, v=W + 1))
    usual = workspace.summary()
    assert (usual.controls, usual.total.macs, usual.total.parameters) == ({"c": "true"}, 16, 32)
    assert usual.nodes[0].cost == usual.total
    assert workspace.summary(InputSpec(typed={"c": False})).total.macs == 32


def test_an_if_on_the_data_counts_its_costlier_branch(open_model):
    body = "s = ReduceSum<keepdims=0>(x)  c = Greater(s, 0.0)" + BRANCHES
    summary = open_model(model(body, x="float[1,4]", w=W, v=W + 1)).summary()
    assert summary.total.macs == 32
    assert "else branch, the costlier" in summary.remarks[0]


def test_weights_that_an_if_chooses_between_are_parameters(open_model):
    body = """
        s = ReduceSum<keepdims=0>(x)  c = Greater(s, 0.0)
        u = If(c) <then_branch = t() => (a) { a = Identity(w) },
                   else_branch = e() => (b) { b = Transpose(v) }>
        y = MatMul(x, u)"""
    total = open_model(model(body, x="float[1,4]", w=W, v=W + 1)).summary().total
    assert (total.parameters, total.macs) == (32, 16)


def loop(condition):
    return f"""
        l, s = Loop(5, true, x) <body = b(int64 i, bool c, h) => (d, n, o) {{
            n = MatMul(h, w)  o = Identity(n)  {condition} }}>
        y = MatMul(s, w)"""


def test_a_loop_counts_its_iterations(open_model):
    summary = open_model(model(loop("d = Identity(c)"), x="float[1,4]", w=W)).summary()
    assert (summary.total.macs, summary.total.unknown) == (5 * 16 + 5 * 16, frozenset())


def test_a_loop_that_may_stop_early_counts_once_and_says_so(open_model):
    until = "m = ReduceMax<keepdims=0>(n)  d = Less(m, 9.0)"
    summary = open_model(model(loop(until), x="float[1,4]", w=W)).summary()
    assert summary.total.text(Metric.MACS) == "≥ 16"
    assert any("Its body counts once" in remark for remark in summary.remarks)


def test_a_scan_counts_its_slices(open_model):
    body = """
        s = Scan(x) <num_scan_inputs=1, scan_input_axes=[1], body = b(r) => (o) {
            o = MatMul(r, w) }>
        y = MatMul(s, w)"""
    assert open_model(model(body, x="float[2,3,4]", w=W)).summary().total.macs == 2 * 3 * 32


def test_each_call_has_its_own_shapes_and_weights(open_model):
    proto = model(
        "h = local.Dense(x, w)  y = local.Dense(h, v)",
        functions="def Dense(a, b) => (c) { t = Transpose(b)  c = MatMul(a, t) }",
        x="float[2,4]",
        w=weights(3, 4),
        v=weights(5, 3),
    )
    summary = open_model(proto).summary()
    assert [(node.cost.parameters, node.cost.macs) for node in summary.nodes] == [
        (12, 24),
        (15, 30),
    ]
    assert summary.operators[0][:2] == ("MatMul", 2)
    assert summary.total.macs == 54


def test_a_recursion_is_unknown(open_model):
    functions = "def Again(a) => (b) { b = local.Again(a) }"
    proto = model("y = local.Again(x)", functions=functions, x="float[2]", outputs="y")
    assert open_model(proto).summary().total.text(Metric.MACS) == "?"


def test_equal_groups_keep_their_costs_and_get_their_own_times(open_model):
    body = "a = MatMul(x, w)  b = Relu(a)  c = MatMul(b, v)  y = Relu(c)"
    workspace = open_model(model(body, x="float[64,4]", w=weights(4, 300), v=weights(300, 200)))
    before = workspace.summary().total
    workspace.run_pass("fuse-groups")
    assert len(workspace.stepper.model.functions) == 1
    assert workspace.summary().total == before

    costs = workspace.presenter.costs(InputSpec())
    view = View().updated(workspace.presenter.view_update())
    members = [node.id for node in view.nodes.values() if call_of(node.id) and node.op == "MatMul"]
    assert sorted(costs.of([member]).parameters for member in members) == [1200, 60_000]
    assert costs.of(view.nodes) == before

    summary = workspace.summary(options=RunOptions(profile=True))
    times = [group.cost.seconds for group in summary.nodes]
    assert len(times) == 2 and all(times)
    assert sum(times) == pytest.approx(summary.total.seconds)


def test_a_fusion_leaves_the_work_in_its_module(open_model):
    body = '["/fc/MatMul"] h = MatMul(x, w)  ["/act/Relu"] y = Relu(h)'
    workspace = open_model(model(body, x="float[2,4]", w=W))
    workspace.run_pass("fuse-groups")
    assert [(module.path, module.cost.macs) for module in workspace.summary().modules] == [
        ("fc", 32)
    ]


def test_modules_have_their_repeats(open_model):
    body = "".join(
        f'["/net/layer.{n}/fc/MatMul"] h{n + 1} = MatMul(h{n}, w{n})\n' for n in range(3)
    )
    stored = {f"w{n}": W for n in range(3)}
    summary = open_model(model(body, h0="float[2,4]", outputs="h3", **stored)).summary()
    layer = next(module for module in summary.modules if module.path == "net/layer.1")
    assert (layer.repeats, layer.cost.parameters, layer.cost.macs) == (3, 16, 32)
    rows = [(part.title, part.depth, part.cost.macs) for part in summary.overview]
    assert rows == [("net", 0, 96), ("layer ×3", 1, 96), ("fc", 2, 96)]
