"""Ordinary files go through open, step, undo, run and save, and lose nothing."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from foldlight_passes.data.view import View
from tests.models import difference_of, model, ops, saved, weights

_FOLDABLE = "k = Neg(1.0)  t = Add(x, k)"


def zip_map():
    proto = model(f"{_FOLDABLE}  y = Identity(t)", x="float[n,2]")
    proto.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    proto.graph.node.extend(
        [
            helper.make_node(
                "LinearClassifier",
                ["y"],
                ["label", "scores"],
                domain="ai.onnx.ml",
                classlabels_strings=["a", "ü"],
                coefficients=[1.0, 2.0, 3.0, 4.0],
                intercepts=[0.0, 0.0],
            ),
            helper.make_node(
                "ZipMap", ["scores"], ["map"], domain="ai.onnx.ml", classlabels_strings=["a", "ü"]
            ),
        ]
    )
    kind = helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(1, []))
    proto.graph.output.extend(
        [
            helper.make_tensor_value_info("label", 8, [None]),
            helper.make_value_info("map", helper.make_sequence_type_proto(kind)),
        ]
    )
    return proto


def sparse():
    proto = model(f"{_FOLDABLE}  y = Add(t, thin)", x="float[4]", outputs="float[4] y")
    values, places = (
        numpy_helper.from_array(np.float32([5]), "thin"),
        numpy_helper.from_array(np.int64([2])),
    )
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [4]))
    return proto


def old(ir_version, opset):
    proto = model(
        f"{_FOLDABLE}  u = Transpose(w)  y = MatMul(t, u)", opset, x="float[2,3]", w=weights(4, 3)
    )
    proto.ir_version = ir_version
    proto.graph.input.extend(
        helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in proto.graph.initializer
    )
    return proto


def training():
    proto = model(f"{_FOLDABLE}  y = Abs(t)", x="float[2]", unused=weights(2))
    step = helper.make_graph(
        [helper.make_node("Neg", ["unused"], ["new"])],
        "step",
        [],
        [helper.make_tensor_value_info("new", 1, [2])],
    )
    proto.training_info.append(helper.make_training_info(step, [("unused", "new")], None, None))
    helper.set_model_props(proto, {"author": "é"})
    proto.doc_string = proto.graph.doc_string = proto.graph.node[2].doc_string = "kept"
    return proto


def odd_names():
    proto = model(f"{_FOLDABLE}  u = Abs(t)  y = Sin(u)", x="float[2]")
    for node, name in zip(proto.graph.node, ["", "同", "同", "a b\n"], strict=True):
        node.name = name
    proto.graph.node[2].output[0] = proto.graph.node[3].input[0] = "名 前/😀"
    return proto


def unsorted():
    proto = model(f"{_FOLDABLE}  y = Abs(t)", x="float[2]")
    proto.graph.node.reverse()
    return proto


def narrow(dtype):
    data = np.array([1, 2, 3, 4], dtype)
    return model(
        f"{_FOLDABLE}  w = DequantizeLinear(q, 0.5)  y = Add(t, w)", 21, x="float[4]", q=data
    )


MAKERS = {
    "zip map": zip_map,
    "sparse": sparse,
    "IR 3, opset 7": lambda: old(3, 7),
    "IR 3, opset 9": lambda: old(3, 9),
    "training": training,
    "names": odd_names,
    "unsorted": unsorted,
    "strings": lambda: model(
        f"{_FOLDABLE}  y1 = Abs(t)  y = Concat<axis=0>(s, w)",
        x="float[2]",
        s="string[2]",
        w=np.array(["é", ""], object),
        outputs="string[4] y, float[2] y1",
    ),
    "sequence": lambda: model(
        f"{_FOLDABLE}  y = SequenceInsert(s, t)",
        x="float[2]",
        s="seq(float[2])",
        outputs="seq(float[2]) y",
    ),
    "optional": lambda: model(
        f"{_FOLDABLE}  y1 = Abs(t)  y = OptionalHasElement(o)",
        x="float[2]",
        o="optional(float[2])",
        outputs="bool y, float[2] y1",
    ),
    "fp16": lambda: model("k = Neg(w)  y = Add(x, k)", x="float16[2]", w=np.float16([1, 2])),
    "bf16": lambda: model(
        f"{_FOLDABLE}  c = Cast<to=1>(h)  y = Add(t, c)",
        x="float[2]",
        h="bfloat16[2]",
        outputs="float[2] y",
    ),
    "fp8": lambda: narrow(ml_dtypes.float8_e4m3fn),
    "int4": lambda: narrow(ml_dtypes.int4),
    "QDQ": lambda: model(
        f"{_FOLDABLE}  q = QuantizeLinear(t, 0.1)  y = DequantizeLinear(q, 0.1)", x="float[4]"
    ),
    "com.microsoft": lambda: model(f"{_FOLDABLE}  y = com.microsoft.Gelu(t)", x="float[2]"),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_open_step_undo_run_save(open_model, tmp_path, kind):
    proto, path = MAKERS[kind](), tmp_path / "model.onnx"
    onnx.save(proto, path)
    workspace = open_model(path)
    original = saved(workspace)
    if kind != "unsorted":
        assert workspace.to_proto() == proto
    view = View().updated(workspace.presenter.view_update())
    assert all(workspace.presenter.details(key).title for key in (0, *view.nodes, *view.values))
    workspace.optimize()
    assert "Neg" not in ops(workspace)
    assert (workspace.presenter.status().problems, workspace.presenter.status().faults) == ((), ())
    assert workspace.check().verdict == "identical"
    workspace.save(result := tmp_path / "result.onnx")
    after = onnx.load(result)
    if kind not in ("sparse", "names"):  # onnx's checker refuses their originals too
        onnx.checker.check_model(after)
    assert (
        after.training_info,
        after.metadata_props,
        after.graph.sparse_initializer,
        after.graph.output,
    ) == (
        proto.training_info,
        proto.metadata_props,
        proto.graph.sparse_initializer,
        proto.graph.output,
    )
    workspace.undo()
    assert saved(workspace) == original


def test_a_custom_operator_stays_and_is_not_checked(open_model):
    workspace = open_model(
        model(f"{_FOLDABLE}  y = local.Odd<mode=3>(t)", x="float[2]", outputs="float[2] y")
    )
    workspace.optimize()
    assert ops(workspace) == ["Add", "Odd"]
    assert workspace.check().verdict == "not checked"


@pytest.mark.parametrize("suffix", [".onnxtxt", ".textproto", ".json", ".ONNXTXT"])
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("utf-16-be", "\r\n")]
)
def test_text_models_open_whichever_editor_saved_them(
    open_model, tmp_path, suffix, encoding, newline
):
    original = open_model(model(f"{_FOLDABLE}  y = Abs(t)", x="float[2]"))
    original.save(path := tmp_path / f"model{suffix}")
    clean = saved(open_model(path))
    path.write_bytes(path.read_text().replace("\n", newline).encode(encoding))
    assert saved(open_model(path)) == clean
    assert not difference_of(original, open_model(path)).differs


@pytest.mark.parametrize(
    ("option", "spellings"),
    [
        ("bind", ["c=true", "c=True", "c=1", " c = TRUE "]),
        ("max-growth", ["2MiB", "2 MiB", "2mib", "2097152"]),
        ("max-growth", ["2MB", "2 mb", "2000kB"]),
    ],
)
def test_spellings_of_an_option_agree(open_model, option, spellings):
    results = set()
    for text in spellings:
        workspace = open_model(model("y = Where(c, x, 0.0)", x="float[2]", c="bool"))
        workspace.set(option, text)
        results.add((saved(workspace), workspace.stepper.model.options))
    assert len(results) == 1
