import numpy as np
import onnx
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.hand_edits.attributes import fields_of
from tests.models import assert_close, feeds, model, ops, run, weights
from tests.passes.hand_edits.cases import edited, interface, refused

CHAIN = """g (float[N,4] x, float[N,4] z) => (float[N,4] y, float[N,4] w) {
    a = Exp(x)  b = LeakyRelu<alpha=0.5>(a)  c = Neg(b)  y = Tanh(c)  w = Add(b, z) }"""
BRANCHES = """g (float[2] x, bool c) => (float[2] y) <float[2] k = {1, 2}> {
    y = If(c) <then_branch = t () => (float[2] p) { n = Neg(x)  p = Mul(n, k) },
               else_branch = e () => (float[2] q) { q = Elu<alpha=2.0>(x) }> }"""
X = np.float32([1, -2])


@pytest.mark.parametrize(
    ("edit", "signature", "operators"),
    [
        ("add-output c", "x[N,4] z[N,4] => y[N,4] w[N,4] c[N,4]", "Exp LeakyRelu Neg Tanh Add"),
        ("drop-output w", "x[N,4] => y[N,4]", "Exp LeakyRelu Neg Tanh"),
        ("end-at a c", "x[N,4] => a[N,4] c[N,4]", "Exp LeakyRelu Neg"),
        ("end-at w", "x[N,4] z[N,4] => w[N,4]", "Exp LeakyRelu Add"),
        ("start-at b", "z[N,4] b[N,4] => y[N,4] w[N,4]", "Neg Tanh Add"),
        ("start-at c", "x[N,4] z[N,4] c[N,4] => y[N,4] w[N,4]", "Exp LeakyRelu Tanh Add"),
        ("start-at a b", "z[N,4] b[N,4] => y[N,4] w[N,4]", "Neg Tanh Add"),
        ("delete c", "x[N,4] z[N,4] => w[N,4]", "Exp LeakyRelu Add"),
        ("bypass a b", "x[N,4] z[N,4] => y[N,4] w[N,4]", "Neg Tanh Add"),
        ("bypass y", "x[N,4] z[N,4] => y[N,4] w[N,4]", "Exp LeakyRelu Neg Add"),
        ("connect c:X=z", "x[N,4] z[N,4] => y[N,4] w[N,4]", "Exp LeakyRelu Neg Tanh Add"),
        ("rename x=a:b", "a:b[N,4] z[N,4] => y[N,4] w[N,4]", "Exp LeakyRelu Neg Tanh Add"),
        ("rename N=n", "x[n,4] z[n,4] => y[n,4] w[n,4]", "Exp LeakyRelu Neg Tanh Add"),
    ],
)
def test_the_interface_and_the_nodes(open_model, edit, signature, operators):
    workspace = open_model(CHAIN)
    assert interface(edited(workspace, *edit.split())) == signature
    assert ops(workspace) == operators.split()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("add-output y", "an output of the model already"),
        ("add-output cc", "no value 'cc'. Nearest: c"),
        ("drop-output y w", "at least one output"),
        ("start-at x", "an input already"),
        ("delete a", "Every output depends on Exp"),
        ("rename a=b", "another value is named `b`"),
        ("rename N=7", "cannot name a dimension"),
        ("rename nothing", "the form OLD=NEW"),
        ("connect a:0=c", "before it is computed"),
        ("connect w:1=", "Add `w` has 1 input|lacks its input"),
        ("connect c:5=x", "no input '5'"),
        ("set b:alfa=1", "no attribute 'alfa'. Nearest: alpha"),
        ("set b:alpha=much", "not a value for 'alpha'"),
        ("constant a=1", "not a constant"),
        ("metadata model_version=one", "whole number"),
        ("polish a", "no edit 'polish'"),
        ("bypass", "needs a value"),
    ],
)
def test_bad_input_changes_nothing(open_model, edit, words):
    refused(open_model(CHAIN), words, *edit.split())


@pytest.mark.parametrize(
    ("body", "edit", "words"),
    [
        ("r = Reshape(x, [4, 3])  y = MatMul(r, W)", "bypass r", "MatMul `y` would fail"),
        ("i = Cast<to=7>(x)  f = Cast<to=1>(i)  y = Exp(f)", "bypass f", "Exp `y` would fail"),
        ("y = Softmax(x)", "set y:axis=5", "Softmax"),
        ('y = Pad<mode="edge">(x, [0, 1, 0, 1])', "set y:mode=any", "would not load this Pad"),
        ("y = Gather(x, I)", "constant I=[99]", "no longer run. Gather `y` failed"),
    ],
)
def test_an_edit_that_breaks_the_model_names_the_node(open_model, body, edit, words):
    source = model(body, x="float[2,6]", W=weights(3, 5), I=np.int64([0]))
    refused(open_model(source), words, *edit.split())


def test_a_cut_reads_the_batch_from_its_new_input(open_model):
    body = """s = Shape(x)  n = Gather(s, 0)  u = Unsqueeze(n, [0])  t = Concat<axis=0>(u, [2, 2])
              a = Exp(x)  y = Reshape(a, t)"""
    proto = edited(open_model(model(body, x="float[N,4]")), "start-at", "a")
    assert interface(proto).startswith("a[N,4] =>")
    assert run(proto, feeds(proto, 5))[0].shape == (5, 2, 2)


def test_a_bypass_keeps_the_type_if_it_can_and_says_if_not(open_model):
    workspace = open_model(model("w = Where(c, 0.0, x)  y = IsNaN(w)", x="float[2]", c="bool[2]"))
    assert "now read `x`" in workspace.edit("bypass", "w").summary
    assert "`y` is now float32[2], and was bool[2]" in workspace.edit("bypass", "y").summary


def test_stored_shapes_follow_an_edit(open_model):
    text = """g (float[2,6] x) => (float[3,4] y) <float[3,4] r, int64[2] s = {3, 4}> {
        r = Reshape(x, s)  y = Neg(r) }"""
    proto = edited(open_model(text), "constant", "s=[4, 3]")
    assert interface(proto) == "x[2,6] => y[4,3]"


@pytest.mark.parametrize(
    ("edit", "flag", "expected"),
    [
        ("bypass n", True, [1, -4]),
        ("connect p:1=x", True, [-1, -4]),
        ("constant k=3", True, [-3, 6]),
        ("set q:alpha=", False, [1, np.expm1(-2)]),
        ("rename n=minus", True, [-1, 4]),
    ],
)
def test_edits_work_inside_bodies(open_model, edit, flag, expected):
    proto = edited(open_model(BRANCHES), *edit.split())
    assert_close([np.float32(expected)], run(proto, {"x": X, "c": np.array(flag)}))


def test_what_a_body_does_not_allow_is_named(open_model):
    workspace = open_model(BRANCHES)
    refused(workspace, "exists only inside If", "add-output", "n")
    refused(workspace, "If `y` would lack its result", "delete", "n")
    refused(workspace, "not in the scope", "connect", "q:0=n")


@pytest.mark.parametrize(
    ("body", "edit"),
    [
        ("a = Neg(x)  y = Abs(missing)", ["connect", "y:0=a"]),
        ("a = Neg(y)  y = Abs(a)", ["connect", "a:0=x"]),
        ("y = Cast(x)", ["set", "y:to=float32"]),
        ("y = relu(x)", ["replace", "y = Relu(x)"]),
        ("a = Unheard(x)  y = Abs(a)", ["bypass", "a"]),
    ],
)
def test_an_edit_repairs_a_model(open_model, body, edit):
    workspace = open_model(f"g (float[2] x) => (float[2] y) {{ {body} }}")
    assert workspace.stepper.model.problems
    edited(workspace, *edit)
    assert not workspace.stepper.model.problems
    assert workspace.run().outputs[0].shape == (2,)


def test_attributes_know_their_types_and_defaults(open_model):
    workspace = open_model(model("y = MaxPool<kernel_shape=[2]>(x)", x="float[1,1,8]"))
    edited(workspace, "set", "y:strides=2")
    proto = edited(workspace, "set", "y:auto_pad=SAME_UPPER")
    assert run(proto, feeds(proto))[0].shape == (1, 1, 4)
    fields = {field.name: field for field in fields_of(workspace.stepper.node("y"))}
    assert fields["strides"][1:4] == ("list of ints", "[2]", "")
    assert fields["auto_pad"][1:4] == ("string", "SAME_UPPER", "NOTSET")


def test_a_constant_goes_to_a_file_and_comes_back_changed(open_model, tmp_path):
    workspace = open_model(model("y = MatMul(x, W)", x="float[1,3]", W=weights(3, 5)))
    path = tmp_path / "w.npy"
    workspace.save_constant("W", path)
    np.save(path, np.load(path)[:, :2].astype(np.float64))
    proto = edited(workspace, "constant", f"W={path}")
    assert_close([weights(3, 5)[:1, :2]], run(proto, {"x": np.float32([[1, 0, 0]])}))
    with pytest.raises(FoldlightError, match="Cannot write"):
        workspace.save_constant("W", path)  # the history needs it


def test_metadata_is_set_and_removed(open_model):
    workspace = open_model(CHAIN)
    edited(workspace, "metadata", "labels=a=1", "old=x", "model_version=3")
    proto = edited(workspace, "metadata", "old=")
    assert (proto.model_version, [(e.key, e.value) for e in proto.metadata_props]) == (
        3,
        [("labels", "a=1")],
    )


def test_names_may_hold_the_signs_of_the_flags(open_model):
    proto = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {CHAIN}')
    proto.graph.node[1].name = "onnx::a:alpha=b"
    edited(workspace := open_model(proto), "set", "onnx::a:alpha=b:alpha=0.25")
    edited(workspace, "rename", "onnx::a:alpha=b=plain")
    assert workspace.stepper.node("plain").attr("alpha") == 0.25


def test_a_preview_changes_nothing_and_keeps_what_can_be_redone(open_model):
    workspace = open_model(CHAIN)
    workspace.edit("bypass", "a")
    workspace.undo()
    preview = workspace.preview_edit("end-at", "a")
    assert "Removed 4 nodes, and the input `z`" in preview.summary
    assert len(preview.highlight.roles) == 4
    workspace.redo()
    assert (ops(workspace)[0], workspace.stepper.history.branches) == ("LeakyRelu", [])
