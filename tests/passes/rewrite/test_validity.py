"""What a rewrite makes is valid for the model's opset, and loads; else nothing is saved."""

import numpy as np
import onnx
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.model.tensor import FileSpan
from tests.models import assert_equivalent, assert_valid, model, ops, run, saved, weights

_HIDDEN = "s = Shape(x)  h = Div(s, [2])  t = Concat<axis=0>([2], h)  r = Reshape(x, t)"
_FAULTY = """y = If(CONDITION)<then_branch = t () => (float[] a) { a = MatMul(r, w) },
                               else_branch = e () => (float[] b) { b = Relu(r) }>"""


def with_faulty_branch(before, condition="c", x="float[6]"):
    body = f"{before}  {_FAULTY.replace('CONDITION', condition)}"
    return model(body, x=x, c="bool", w=weights(4, 4), outputs="float[p,q] y")


@pytest.mark.parametrize(
    ("kind", "opset", "is_inlined"),
    [
        ("seq (float[2])", 13, False),
        ("seq (float[2])", 14, True),
        ("optional (float[2])", 15, False),
        ("optional (float[2])", 16, True),
        ("map (int64, float)", 21, False),
    ],
)
def test_an_identity_is_made_only_for_types_that_it_takes(open_model, kind, opset, is_inlined):
    workspace = open_model(f"""<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>
        g ({kind} x) => ({kind} y) {{ y = local.Same(x) }}
        <domain: "local", opset_import: ["" : {opset}]> Same (a) => (a) {{ }}""")
    workspace.optimize()
    assert ops(workspace) == ["Identity" if is_inlined else "Same"]
    assert not workspace.stepper.driver.faults
    if not is_inlined:
        assert "does not take" in workspace.preview("inline-functions").refusal


def test_an_integer_result_is_an_initializer_before_opset_9(open_model):
    workspace = open_model(proto := model("y = Shape(x)", 8, x="float[2,3]"))
    workspace.optimize()
    assert list(workspace.to_proto().graph.node) == []
    assert_equivalent(proto, workspace.to_proto())


@pytest.mark.parametrize(("parts", "splits"), [(7, 1), (8, 0)])
def test_no_split_is_wider_than_webgpu_allows(open_model, parts, splits):
    body = " ".join(f"y{i} = Slice(x, [{i}], [{i + 1}])" for i in range(parts))
    workspace = open_model(model(body, x=f"float[{parts}]"))
    workspace.optimize()
    assert ops(workspace).count("Split") == splits


def test_a_normalization_of_unknown_rank_is_refused(open_model):
    """Here x turns out to have one column, which only the scale makes four."""
    body = """q = Squeeze(x)  u = Unsqueeze(q, [-1])  p = Pow(u, 2.0)  m = ReduceMean(p, [-1])
        e = Add(m, 0.1)  r = Sqrt(e)  d = Div(u, r)  y = Mul(d, scale)"""
    workspace = open_model(proto := model(body, 23, x="float[n]", scale=weights(4)))
    workspace.optimize()
    assert "RMSNormalization" not in ops(workspace)
    assert_equivalent(proto, workspace.to_proto(), runs=[(3, True)])


def test_a_joined_piece_does_not_inherit_the_stored_shape_of_its_first_part(open_model):
    body = """x = Squeeze(z)  a, b, d = Split<axis=1>(x, [2, 2, 2])  e = Relu(d)
        g = Concat<axis=1>(a, b, e)  y = MatMul(g, w)"""
    proto = model(body, z="float[n,6]", w=weights(6, 6))
    proto.graph.value_info.extend(onnx.helper.make_tensor_value_info(n, 1, [3, 2]) for n in "abd")
    workspace = open_model(proto)
    workspace.optimize()
    assert len(workspace.stepper.node("a").outputs) == 2
    assert_equivalent(proto, workspace.to_proto(), runs=[(3, True)])


@pytest.mark.parametrize(
    ("stored", "written"), [([1, -1, 4], [1, 0, 4]), ([1, 9, 4], [1, 2, 4]), ([8], [1, 2, 4])]
)
def test_the_stored_shape_of_an_output_is_put_right(open_model, stored, written):
    body = "b = Shape<end=1>(x)  t = Concat<axis=0>(b, [-1, 4])  y = Reshape(x, t)"
    proto = model(body, x="float[1,8]")
    proto.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, stored))
    workspace = open_model(proto)
    workspace.optimize()
    result = workspace.to_proto()
    assert [dim.dim_value for dim in result.graph.output[0].type.tensor_type.shape.dim] == written
    assert_equivalent(proto, result)


@pytest.mark.parametrize(
    "before",
    [
        _HIDDEN,
        "t = Identity([2, 3])  r = Reshape(x, t)",
        "f = Floor([2.5, 3.5])  t = Cast<to=7>(f)  r = Reshape(x, t)",
        "a1 = Neg([-2])  a2 = Neg([-3])  t = Concat<axis=0>(a1, a2)  r = Reshape(x, t)",
    ],
)
def test_no_rewrite_shows_a_fault_in_a_branch_that_never_runs(open_model, before):
    workspace = open_model(with_faulty_branch(before))
    workspace.optimize()
    x = weights(6)
    assert (
        run(workspace.to_proto(), {"x": x, "c": np.array(False)})[0].tolist()
        == x.reshape(2, 3).tolist()
    )
    explanation = workspace.explain("t")
    assert [cause.code for cause in explanation.causes] == ["untaken-branch"]
    assert "MatMul `a`" in explanation.sentence


def test_the_fold_goes_ahead_once_the_faulty_branch_is_gone(open_model):
    workspace = open_model(with_faulty_branch(_HIDDEN))
    workspace.set("bind", "c=false")
    workspace.optimize()
    assert ops(workspace) == ["Reshape", "Relu"]


def test_a_pin_that_would_stop_the_model_from_loading_is_refused(open_model):
    workspace = open_model(with_faulty_branch("r = Neg(x)", x="float[n,d]"))
    original = saved(workspace)
    with pytest.raises(FoldlightError, match="--pin d=3 the model would no longer load: MatMul"):
        workspace.set("pin", "d=3")
    assert (saved(workspace), workspace.position) == (original, 0)
    workspace.set("pin", "d=4")


def test_a_pin_may_rule_the_faulty_branch_out(open_model, tmp_path):
    before = "r = Neg(x)  d = Shape<start=1>(x)  fits = Equal(d, [4])"
    workspace = open_model(with_faulty_branch(before, "fits", x="float[n,d]"))
    workspace.set("pin", "d=3")
    with pytest.raises(FoldlightError, match="first bad step is 1, pin"):
        workspace.save(tmp_path / "early.onnx")
    workspace.optimize()
    workspace.save(path := tmp_path / "pinned.onnx")
    assert run(path, {"x": -np.ones((1, 3), np.float32), "c": np.array(True)})[0].tolist() == [
        [1, 1, 1]
    ]


_BREAKING = """from foldlight_passes import op, replace, rule
import numpy as np
@rule("Neg")
def shorten(node, facts):
    return replace(node, op.Reshape(node.inputs[0], np.int64([-1, 2])))
"""


def test_an_invalid_result_is_not_saved_and_the_first_bad_step_is_named(
    open_model, tmp_path, monkeypatch
):
    body = (
        "i = Identity(x)  s = Squeeze(i)  n = Neg(s)  k = Exp(1.0)  a = Add(n, k)  y = MatMul(a, w)"
    )
    proto = model(body, x="float[m,3,2,2000]", w=weights(2000, 2))
    onnx.save(proto, source := tmp_path / "model.onnx", save_as_external_data=True)
    (rules := tmp_path / "bad.py").write_text(_BREAKING)
    workspace = open_model(source)
    workspace.run_pass("remove-noops")
    workspace.run_pass(workspace.load_rules(rules))
    workspace.run_pass("fold-constants")
    monkeypatch.setattr(FileSpan, "chunks", lambda _: pytest.fail("a weight was read"))
    with pytest.raises(FoldlightError, match=r"Nothing was written.* step is 2, shorten"):
        workspace.save(tmp_path / "result.onnx")
    assert not list(tmp_path.glob("*result*"))
    assert workspace.position == 3


def test_a_model_that_was_not_valid_before_can_still_be_saved(open_model, tmp_path):
    proto = model("i = Identity(x)  y = MatMul(i, i)", x="float[2,3]", outputs="float[2,3] y")
    workspace = open_model(proto)
    workspace.optimize()
    workspace.save(path := tmp_path / "result.onnx")
    assert [node.op_type for node in onnx.load(path).graph.node] == ["MatMul"]


@pytest.mark.parametrize("as_node", [True, False])
def test_a_constant_that_is_written_twice_is_one(open_model, as_node):
    start = "k = Constant<value = float {2}>()" if as_node else ""
    arrays = {} if as_node else {"k": np.float32(2)}
    proto = model(f"{start}  i = Identity(x)  y = Mul(i, k)", x="float[1]", **arrays)
    twice = proto.graph.node if as_node else proto.graph.initializer
    twice.insert(0, twice[0])
    workspace = open_model(proto)
    workspace.optimize()
    assert_valid(workspace.to_proto())
    assert run(workspace.to_proto(), {"x": np.float32([3])})[0].tolist() == [6]


def test_two_different_constants_of_one_name_are_a_fault(open_model):
    body = "k = Constant<value = float {2}>()  k = Constant<value = float {3}>()  y = Mul(x, k)"
    with pytest.raises(FoldlightError, match="Two values are named `k`"):
        open_model(model(body, x="float[1]", outputs="float[1] y")).optimize()


_SIX_TO_ZERO = "s = Shape(x)  d = Sub(s, [6])"


@pytest.mark.parametrize(
    ("before", "fault"),
    [
        (f"{_SIX_TO_ZERO}  r = Neg(x)", "i = Cast<to=7>(x)  q = Div(i, d)  a = Cast<to=1>(q)"),
        (f"{_HIDDEN}  u = SequenceConstruct(r, r)  e = SequenceAt(u, k)", "a = MatMul(e, w)"),
        (_HIDDEN, "a = com.microsoft.FusedMatMul(r, w)"),
    ],
    ids=["a kernel checks its divisor", "through a sequence", "an operator of onnxruntime"],
)
def test_optimize_takes_back_a_step_that_only_loading_shows_to_be_bad(
    open_model, tmp_path, before, fault
):
    body = f"{before}  {_FAULTY.replace('CONDITION', 'c').replace('a = MatMul(r, w)', fault)}"
    kinds = {"x": "float[6]", "c": "bool", "k": "int64"}
    proto = model(body, outputs="float[p,q] y", w=weights(4, 400), **kinds)
    onnx.save(proto, source := tmp_path / "model.onnx")
    workspace = open_model(source)
    changes = workspace.optimize()
    assert "hold" in [change.rule for change in changes]
    workspace.save(path := tmp_path / "result.onnx")
    given = {"x": weights(6), "c": np.array(False), "k": np.array(0)}
    assert run(path, given)[0].tolist() == run(proto, given)[0].tolist()
    workspace.save_history(history := tmp_path / "steps.foldlight")
    again = open_model(source)
    assert (again.replay(history), saved(again)) == ([], saved(workspace))
    workspace.saver.save_in_two_stages(tmp_path / "main.onnx", tmp_path / "folder.onnx")


def test_a_node_that_is_held_says_why_and_offers_no_remedy(open_model):
    """onnx works 10 * 0.7 out as 6, and onnxruntime as 7."""
    body = 's = Shape(x)  f = Cast<to=1>(s)  a = Div(7.0, f)  y = Resize(x, "", a)'
    workspace = open_model(model(body, x="float[10]", outputs="float[7] y"))
    workspace.optimize()
    assert_valid(workspace.to_proto())
    explanation = workspace.explain("a")
    assert "rewriting it would leave a model that is not valid (Resize" in explanation.sentence
    assert (explanation.remedies, workspace.presenter.status().branches) == ((), ())
    workspace.undo()
    assert workspace.position == 0


def test_a_false_stored_symbol_is_dropped(open_model):
    body = "a = Exp(x)  i = Identity(a)  p = ReduceSum(i)  q = Add(z, p)  c = Sin(q)  y = Neg(c)"
    proto = model(body, x="float[n]", z="float[m]")
    proto.graph.value_info.extend(onnx.helper.make_tensor_value_info(v, 1, ["n"]) for v in "ac")
    workspace = open_model(proto)
    workspace.optimize()
    assert [info.name for info in workspace.to_proto().graph.value_info] == ["a"]


def test_no_gather_is_made_for_strings(open_model):
    body = "u = Unsqueeze(x, [1])  e = Expand(u, [2, 2, 2])  y = Reshape(e, [4, 2])"
    workspace = open_model(model(body, x="string[2,2]", outputs="string[4,2] y"))
    workspace.optimize()
    (rows,) = run(workspace.to_proto(), {"x": np.array([["a", "b"], ["c", "d"]], object)})
    assert "".join(rows.ravel()) == "ababcdcd"


@pytest.mark.parametrize(
    "body",
    [
        f"a = Slice(x, [1], [{2**63 - 1}])  y = Slice(a, [1], [9], [0], [{2**63 - 1}])",
        "h = Shape(x)  y = Slice(x, h, h, [3])",
        'n = Neg(none)  y = Pad(x, none, "", n)',
    ],
)
def test_no_rule_raises_on_odd_arguments(open_model, body):
    workspace = open_model(model(body, x="float[6]", none=np.int64([]), outputs="float[n] y"))
    workspace.optimize()
    assert workspace.stepper.driver.faults == {}


def test_a_stored_length_that_keeps_onnx_right_about_an_einsum_stays(open_model, tmp_path):
    """With `a` as [m,4], onnx takes the 1 of the weights for the length of the result."""
    body = 'i = Identity(x)  a = Relu(i)  y = Einsum<equation="...jk,...j->...k">(w, a)'
    proto = model(body, x="float[m,4]", w=np.ones((1, 4, 3), np.float32), outputs="float[4,3] y")
    proto.graph.value_info.append(onnx.helper.make_tensor_value_info("a", 1, [4, 4]))
    workspace = open_model(proto)
    workspace.optimize()
    workspace.save(tmp_path / "m.onnx")
    assert ops(workspace) == ["Relu", "Einsum"]
    assert_valid(onnx.load(tmp_path / "m.onnx"))
