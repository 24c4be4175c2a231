import numpy as np
import onnx
import pytest
from hypothesis import given

from foldlight_passes import FoldlightError
from tests.models import assert_close, assert_equivalent, model, ops, run, weights
from tests.passes.hand_edits.cases import edited, refused
from tests.passes.random_graphs import NEWEST_OPSET, good_runs, random_model
from tests.seeds import seeds

IMAGE = "float[N,4,5,6]"
CASES = [
    (11, "y = Unsqueeze<axes=[0]>(x)"),
    (
        11,
        "y = ReduceSum<axes=[1]>(x)  y1 = ReduceMean<axes=[-1], keepdims=0>(x)  y2 = ReduceMax(x)",
    ),
    (11, "y, y1 = Split<axis=1, split=[1, 3]>(x)  y2, y3 = Split<axis=1>(x)"),
    (11, "y = Softmax(x)  y1 = Hardmax<axis=2>(x)  y2 = LogSoftmax<axis=3>(x)"),
    (9, "y = Slice<starts=[1], ends=[3], axes=[2]>(x)"),
    (9, "v, i = TopK<k=2>(x)  y = Neg(v)"),
    (9, "y = Dropout<ratio=0.3>(x)"),
    (9, "d = Cast<to=11>(x)  y = Pad<pads=[0,0,0,1,0,0,0,1], value=2.0>(d)"),
    (9, "y = Clip<min=0.0>(x)  y1 = Clip<max=0.5>(x)"),
    (9, "y = Upsample(x, [1.0, 1.0, 1.7, 2.6])"),
    (7, 'y = Upsample<mode="linear", scales=[1.0, 1.0, 2.0, 2.0]>(x)'),
    (10, "y = Resize(x, [1.0, 1.0, 0.7, 0.6])  y1 = Resize(x, [1.0, 1.0, 1.7, 2.6])"),
    (10, "y = RoiAlign<output_height=2>(x, R, [0])"),
    (9, "y = Scatter<axis=1>(x, I, U)"),
    (7, "y = BatchNormalization<spatial=1>(x, C, C, C, C)"),
    (16, 'y = GridSample<mode="bicubic">(U, G)'),
]
ARRAYS = {
    "R": np.float32([[0, 0, 3, 3]]),
    "I": np.zeros((1, 1, 5, 6), np.int64),
    "U": weights(1, 1, 5, 6),
    "C": weights(4),
    "G": weights(1, 2, 2, 2) - 1,
}


@pytest.mark.parametrize(("opset", "body"), CASES)
def test_old_forms_mean_the_same_afterwards(open_model, opset, body):
    source = model(body, opset, x=IMAGE, **ARRAYS)
    for target in (13, 21):
        if target > opset:
            assert_equivalent(source, edited(open_model(source), "opset", target))


def test_forms_that_no_runtime_here_runs(open_model):
    x = weights(2, 4, 3)
    groups = np.float32([2, 3])
    slopes = np.float32([1, 2, 3, 4])

    def raised(body, opset, **arrays):
        source = model(body, opset, outputs="float[2,4,3] y", x="float[2,4,3]", **arrays)
        return run(edited(open_model(source), "opset", 21), {"x": -x})

    assert_close([slopes[:, None] - x], raised("y = Add<broadcast=1, axis=1>(x, S)", 6, S=slopes))
    assert_close([slopes[:, None] * -x], raised("y = PRelu(x, S)", 6, S=slopes))
    by_group = -x.reshape(2, 2, 6)
    normal = (by_group - by_group.mean(2, keepdims=True)) / np.sqrt(
        by_group.var(2, keepdims=True) + 1e-5
    )
    expected = (normal * groups[:, None] + groups[:, None]).reshape(x.shape)
    assert_close([expected], raised("y = GroupNormalization<num_groups=2>(x, G, G)", 18, G=groups))


def test_the_limits_of_a_clip_take_the_type_of_its_data(open_model):
    source = model("y = Clip<min=0.0>(x)", 6, outputs="double[2] y", x="double[2]")
    [found] = run(edited(open_model(source), "opset", 13), {"x": np.array([-1, 1e300])})
    assert found.tolist() == [0, np.finfo(np.float32).max]


def test_bodies_and_functions_follow(open_model):
    source = model(
        """f = local.F<along=[1]>(x)
           y = If(c) <then_branch = t () => (float[N,1] p) { p = ReduceMax<axes=[1]>(x) },
                      else_branch = e () => (float[N,1] q) { q = Identity(f) }>""",
        11,
        "def F <along> (a) => (b) { s = Softmax(a)  b = ReduceMean<axes: ints = @along>(s) }",
        x="float[N,4]",
        c="bool",
    )
    workspace = open_model(source)
    result = edited(workspace, "opset", 18)
    assert_equivalent(source, result)
    assert "Converted 3 nodes" in workspace.changes()[-1].summary
    assert result.functions[0].opset_import[0].version == 18


def test_what_cannot_follow_is_named(open_model):
    source = model("y = Resize(x, s)", 10, outputs=f"{IMAGE} y", x=IMAGE, s="float[4]")
    workspace = open_model(source)
    refused(workspace, "Resize `y` cannot follow to opset 13", "opset", 13)
    refused(workspace, "can only be raised", "opset", 9)
    refused(workspace, "not an opset", "opset", "new")


def test_why_offers_the_opset_that_a_fusion_needs(open_model):
    body = "d = Div(x, 1.41421356)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  y = Mul(m, 0.5)"
    workspace = open_model(model(body, 13, x="float[N,4]"))
    remedies = workspace.explain("e").remedies
    assert [remedy.flags for remedy in remedies] == [["--target", "onnxruntime"], ["--opset", "20"]]
    workspace.stepper.set_options(remedies[1].steps)
    workspace.optimize()
    assert ops(workspace) == ["Gelu"]


@given(rng=seeds)
def test_random_graphs_keep_their_outputs(open_model, rng):
    source = random_model(rng)
    workspace = open_model(source)
    opset = workspace.stepper.model.graph.opsets[""]
    try:
        workspace.edit("opset", rng.randint(opset, NEWEST_OPSET))
    except FoldlightError as error:
        assert "onnxruntime would not load" in str(error) or "cannot follow" in str(error)
        return
    # onnxruntime computes float16 in float32 in some opsets, and not in others.
    has_float16 = "to: int = 10" in onnx.printer.to_text(source)
    for inputs, outputs in good_runs(source)[: 0 if has_float16 else 3]:
        assert_close(outputs, run(workspace.to_proto(), inputs))
