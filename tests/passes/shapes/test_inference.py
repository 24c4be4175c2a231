"""Every inference that a rewrite may rest on agrees with real runs."""

import os
from collections import Counter

import numpy as np
import onnx
import pytest

from foldlight_passes.formats.load import load
from foldlight_passes.shapes import analysis, inferrer, standard
from foldlight_passes.shapes.operators import INFERENCES
from tests.models import model, ops, run, weights
from tests.passes.node_cases import as_array, is_tensor, node_cases
from tests.passes.shapes.real_runs import compare, in_each_version, sample, samples_from_onnx
from tests.passes.shapes.runtime_samples import RUNTIME_SAMPLES

_FROM_ONNX = 1000 if os.environ.get("FOLDLIGHT_EXAMPLES") else 2  # samples for each operator
_ML, _ORT = "ai.onnx.ml::", "com.microsoft::"
x, matrix, row = weights(2, 3, 9), weights(4, 9), weights(9)
bytes_ = (weights(2, 3, 9) * 9).astype(np.uint8), (weights(9, 4) * 9).astype(np.uint8)
heads, past = weights(2, 3, 4, 8), weights(2, 3, 5, 8)

OWN_SAMPLES = [
    *RUNTIME_SAMPLES,
    sample("Einsum", weights(2, 3, 4), weights(2, 4, 5), equation="bij,bjk->bik"),
    sample("Einsum", weights(2, 3, 4), weights(2, 4, 5), equation="...ij, ...jk"),
    sample("Einsum", weights(2, 3, 4), weights(2, 4, 3), equation="i...j,ijk->k..."),
    sample("Einsum", weights(3, 4), weights(3, 4), equation="ab,ab->ba"),
    sample("Einsum", weights(3, 4), weights(4, 5), equation="ab,bC"),
    sample("Attention", heads, heads, heads, weights(4, 9), past, past, outputs=4, opset=23),
    sample("Attention", x, x, x, q_num_heads=3, kv_num_heads=3, opset=23),
    sample("Attention", x, x, x, None, *[weights(2, 3, 5, 3)] * 2, outputs=3, opset=23,
           q_num_heads=3, kv_num_heads=3),
    sample("RotaryEmbedding", weights(2, 3, 16), *[weights(2, 3, 4)] * 2, num_heads=2, opset=23),
    sample("LayerNormalization", x, row, row, outputs=3),
    sample("BatchNormalization", x, *[weights(3)] * 4, outputs=3, training_mode=1),
    sample("MaxRoiPool", heads, np.float32([[0, 0, 0, 2, 2]] * 2), pooled_shape=[2, 2]),
    sample("Multinomial", matrix, sample_size=3),
    sample("RandomNormal", shape=[2, 3]),
    sample("RandomUniform", shape=[2, 3]),
    sample("RandomNormalLike", x),
    sample("RandomUniformLike", x),
    sample("SimplifiedLayerNormalization", x, row),
    sample(_ML + "CategoryMapper", np.int64(matrix), cats_int64s=[1], cats_strings=["a"]),
    sample(_ML + "OneHotEncoder", np.int64(matrix), cats_int64s=[0, 1]),
    sample(
        _ML + "LinearClassifier", matrix, outputs=2,
        coefficients=[1.0] * 27, intercepts=[0.0] * 3, classlabels_ints=[0, 1, 2],
    ),
    sample(
        _ML + "TreeEnsembleRegressor", matrix, n_targets=1,
        nodes_treeids=[0], nodes_nodeids=[0], nodes_featureids=[0], nodes_values=[0.0],
        nodes_modes=["LEAF"], nodes_truenodeids=[0], nodes_falsenodeids=[0],
        target_treeids=[0], target_nodeids=[0], target_ids=[0], target_weights=[1.0],
    ),
    *(sample(_ORT + op, x) for op in ("Gelu", "QuickGelu")),
    *(sample(_ORT + op, x, row) for op in ("BiasGelu", "FastGelu")),
    sample(_ORT + "SkipLayerNormalization", x, x, row, outputs=4),
    sample(_ORT + "SkipSimplifiedLayerNormalization", x, x, row, outputs=4),
    sample(_ORT + "FusedConv", heads, weights(5, 3, 2, 2), activation="Relu", strides=[2, 1]),
    sample(_ORT + "FusedGemm", matrix, matrix, activation="Relu", transB=1),
    sample(_ORT + "FusedMatMul", x, weights(2, 5, 9), transB=1),
    sample(_ORT + "FusedMatMul", x, weights(3, 9, 5), transBatchA=1),
    sample(_ORT + "MatMulIntegerToFloat", *bytes_, np.float32([1]), np.float32([1])),
    sample(_ORT + "DynamicQuantizeMatMul", x, bytes_[1], np.float32([1])),
]  # fmt: skip
# Its input is a sequence, which has no shape; the random graphs run it.
_ON_CONTAINERS = {"SequenceLength"}
RELIED_ON = sorted({*INFERENCES, *standard.TESTED} - _ON_CONTAINERS)


def samples_of(kind):
    from_onnx = samples_from_onnx().get(kind, [])
    spread = from_onnx[:: max(1, len(from_onnx) // _FROM_ONNX)][:_FROM_ONNX]
    return [*spread, *(one for one in OWN_SAMPLES if one.kind == kind)]


def judge(kind, worker):
    wrong, runs = [], Counter()
    for index, one in enumerate(samples_of(kind)):
        for version in in_each_version(one) if index == 0 else [one]:
            claims, succeeded = compare(version, worker)
            wrong += claims
            runs += succeeded
    return wrong, runs


@pytest.mark.parametrize("kind", RELIED_ON)
def test_claims_hold_at_open_broadcast_and_zero_lengths(shared_worker, kind):
    wrong, runs = judge(kind, shared_worker)
    assert wrong == []
    assert runs["as given"]
    if kind not in ("Range", "RandomNormal", "RandomUniform"):  # their inputs have no axes
        assert runs["zero"] + runs["one"] + runs["other"]


def test_claims_agree_with_the_results_that_onnx_expects():
    """This reaches the versions of operators that are too new for onnxruntime."""
    wrong = []
    for case in node_cases():
        if len(case.model.graph.node) != 1:
            continue
        loaded = load(case.model)
        facts = analysis.Analysis(loaded)
        wrong += [(case.name, error) for error in facts.current_errors().values()]
        for value, expected in zip(loaded.graph.outputs, case.data_sets[0][1], strict=True):
            claim = facts[value].static_shape
            if is_tensor(expected) and claim not in (None, as_array(expected).shape):
                wrong.append((case.name, claim))
    assert wrong == []


@pytest.mark.parametrize("kind", ["Einsum", "Attention"])
def test_the_comparison_catches_the_faults_of_onnx(shared_worker, monkeypatch, kind):
    monkeypatch.setattr(inferrer, "INFERENCES", {})
    monkeypatch.setattr(standard, "TESTED", {kind})
    assert judge(kind, shared_worker)[0]


def test_no_rewrite_rests_on_an_untested_inference(open_model):
    body = """l = NegativeLogLikelihoodLoss<reduction="none">(x, t)  y = Shape(l)"""
    workspace = open_model(model(body, x="float[3,5]", t="int64[n]", outputs="int64[1] y"))
    workspace.optimize()
    assert ops(workspace) == ["NegativeLogLikelihoodLoss", "Shape"]
    assert "is untested" in workspace.explain("y").sentence


def test_the_batch_of_an_einsum_is_the_broadcast_one(open_model):
    body = 'r = Einsum<equation="bij,bjk->bik">(a, b)  y = Shape(r)'
    workspace = open_model(model(body, a="float[1,2,3]", b="float[n,3,5]"))
    workspace.optimize()
    given = {"a": weights(1, 2, 3), "b": weights(4, 3, 5)}
    assert run(workspace.to_proto(), given)[0].tolist() == [4, 2, 5]


@pytest.mark.parametrize(
    ("target", "stored", "shape"),
    [("[5, 2], n", "[5,2,n]", (5, 2, 4)), ("n, [-1]", "[4,10]", (4, 10))],
)
def test_no_rewrite_spreads_the_shape_that_onnx_gets_wrong(
    open_model, tmp_path, target, stored, shape
):
    body = f"""r = Einsum<equation="bij,bjk->bik">(a, b)  n = Shape<end=1>(r)
        t = Concat<axis=0>({target})  y = Reshape(r, t)"""
    workspace = open_model(
        model(body, a="float[1,2,3]", b="float[4,3,5]", outputs=f"float{stored} y")
    )
    workspace.optimize()
    workspace.save(path := tmp_path / "result.onnx")
    assert run(path, {"a": weights(1, 2, 3), "b": weights(4, 3, 5)})[0].shape == shape


def test_a_zero_in_the_target_of_an_empty_tensor_copies_a_length(open_model):
    body = "n = Shape<end=1>(x)  t = Concat<axis=0>([4, 0], n)  r = Reshape(x, t)  y = Shape(r)"
    workspace = open_model(model(body, x="float[n,0,4]"))
    workspace.optimize()
    assert run(workspace.to_proto(), {"x": weights(0, 0, 4)})[0].tolist() == [4, 0, 4]


def test_the_scores_of_attention_count_the_past(open_model):
    body = 'o, k, v, s = Attention(q, q, q, "", p, p)  y = Shape(s)'
    workspace = open_model(model(body, 23, q="float[1,2,3,4]", p="float[1,2,5,4]"))
    workspace.optimize()
    (result,) = workspace.to_proto().graph.node
    assert onnx.numpy_helper.to_array(result.attribute[0].t).tolist() == [1, 2, 3, 8]


def test_the_analysis_goes_on_behind_the_operators_of_onnxruntime(open_model):
    body = """q = com.microsoft.MatMulNBits<K=32, N=32, bits=4, block_size=32>(x, w, scales)
        a, k, v = com.microsoft.MultiHeadAttention<num_heads=4>(q, q, q, "", "", "", p, p)
        s = Shape<end=2>(a)  t = Concat<axis=0>(s, [4, 8])  y = Reshape(a, t)"""
    given = {"w": np.ones((32, 1, 16), np.uint8), "scales": weights(32)}
    workspace = open_model(model(body, x="float[b,n,32]", p="float[b,4,past,8]", **given))
    workspace.optimize()
    assert ops(workspace) == ["MatMulNBits", "MultiHeadAttention", "Reshape"]
    keys = workspace.stepper.facts[workspace.stepper.node("a").outputs[1]]
    assert str(keys) == "float32[b, 4, n+past, 8]"


@pytest.mark.parametrize(
    ("body", "inputs", "words"),
    [
        ("y = MatMul(a, b)", ("[2,3]", "[2,3]"), "but 3 and 2 must be equal"),
        ("y = Gemm<transB=1>(a, b)", ("[2,3]", "[3,2]"), "but 3 and 2 must be equal"),
        ("y = Add(a, b)", ("[2,3]", "[4]"), "3 and 4 do not broadcast"),
        ("y = Conv(a, b)", ("[n,3,8,8]", "[4,2,1,1]"), "3 channels, but its weights are for 2"),
        ("y = Concat<axis=0>(a, b)", ("[n,3]", "[2,4]"), "may differ only on axis 0"),
        ("y = Reshape(a, [4, -1])", ("[2,3]", "[1]"), "cannot reshape 6 elements to [4, -1]"),
        ("y, z = Split(a, [1, 2])", ("[4]", "[1]"), "cannot split a length of 4 into [1, 2]"),
        ("y = Transpose<perm=[1,0]>(a)", ("[2,3,4]", "[1]"), "not a permutation of the 3 axes"),
        ("y = Concat<axis=0>(a, b)", ("[2,3]", "[2]"), "must have one rank, but have 2 and 1"),
        ("y = Tile(a, [2])", ("[2,3]", "[1]"), "one repeat count for each axis"),
        ("y = Pad(a, [1, 1])", ("[2,3]", "[1]"), "two pads for each axis, 4 in all, not 2"),
        ("y = Slice(a, [0, 0], [1])", ("[2,3]", "[1]"), "lists of the same length"),
        ("y = Squeeze(a, [1])", ("[2,3]", "[1]"), "axis 1, whose length is 3"),
        ("y = Conv(a, b)", ("[n,3,8,8]", "[4,3]"), "do not fit this operator"),
        ("y = InstanceNormalization(a, b, b)", ("[1,3,4]", "[2]"), "3 channels"),
        ("c = Concat<axis=1>(a, a)  y = MatMul(c, b)", ("[n,3]", "[3,3]"), "6 and 3 must be equal"),
    ],
)
def test_a_shape_clash_is_a_problem(open_model, body, inputs, words):
    a, b = (f"float{shape}" for shape in inputs)
    workspace = open_model(model(body, a=a, b=b, outputs="float[] y"))
    workspace.presenter.view_update()
    (problem,) = workspace.presenter.status().problems
    assert words in problem.text
    assert problem.id == workspace.stepper.node("y").id


@pytest.mark.parametrize(("condition", "count"), [("c", 1), ("true", 1), ("false", 0)])
def test_a_clash_in_a_branch_is_a_problem_unless_the_branch_is_ruled_out(
    open_model, condition, count
):
    body = f"""y = If({condition})<then_branch = t () => (float[] p) {{ p = MatMul(x, x) }},
                                   else_branch = e () => (float[] q) {{ q = Neg(x) }}>"""
    workspace = open_model(model(body, x="float[2,3]", c="bool", outputs="float[] y"))
    workspace.presenter.view_update()
    assert len(workspace.presenter.status().problems) == count
