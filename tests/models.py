"""Small models from short text, and an outside judge of them: onnx's checker and onnxruntime."""

import re

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from foldlight_passes.compare.diffing import diff
from foldlight_passes.data.results import InputSpec, RunOptions
from foldlight_passes.formats.load import load
from foldlight_passes.formats.model_file import parse_text

onnxruntime.set_default_logger_severity(4)
_LITERAL = re.compile(r"\[[^\]]*\]|(?<![\w.])(?:-?\d[\d.e-]*|true|false)(?!\w)")


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.5, 1.5, shape).astype(np.float32)


def model(body, opset=18, functions="", outputs=None, **named):
    """From ONNX statements. Each value called y, y1, y2… is an output.

    A keyword with a type is an input, and one with an array an initializer. An argument may be a
    literal: `1`, `0.5`, `true` or `[1, -1]`. Unless `outputs` is given, a run finds their types.
    """
    arrays = {name: data for name, data in named.items() if not isinstance(data, str)}

    def constant(match):
        data = np.array(eval(match[0], {"true": True, "false": False}))
        arrays[name := f"k{len(arrays)}"] = data.astype(np.float32) if data.dtype == float else data
        return name

    body = re.sub(r"(?<=[\w>])\([^()]*\)", lambda call: _LITERAL.sub(constant, call[0]), body)
    inputs = ", ".join(f"{kind} {name}" for name, kind in named.items() if isinstance(kind, str))
    results = outputs or ", ".join(sorted(set(re.findall(r"\by\d*\b", body))))
    domains = "".join(
        f', "{name}" : 1' for name in ("local", "com.microsoft") if f"{name}." in body + functions
    )
    header = f'<ir_version: 10, opset_import: ["" : {opset}{domains}]>'
    functions = re.sub(
        r"(?m)^ *def ", f'<domain: "local", opset_import: ["" : {opset}{domains}]> ', functions
    )
    proto = parse_text(f"{header} g ({inputs}) => ({results}) {{ {body} }} {functions}")
    used = set(re.findall(r"\w+", body))
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(a), n)
        for n, a in arrays.items()
        if n in used or n.startswith("unused")
    )
    if outputs is None:
        for info, data in zip(proto.graph.output, run(proto, feeds(proto)), strict=True):
            info.type.CopyFrom(
                helper.make_tensor_type_proto(
                    helper.np_dtype_to_tensor_dtype(data.dtype), [None] * data.ndim
                )
            )
    return proto


def feeds(proto, size=3, flag=True):
    """The first symbol gets `size`, and each further one is longer by one."""
    rng, sizes, found = np.random.default_rng(size), {}, {}
    stored = {tensor.name for tensor in proto.graph.initializer}
    for info in (info for info in proto.graph.input if info.name not in stored):
        kind = info.type.tensor_type
        shape = [
            d.dim_value
            if d.HasField("dim_value")
            else sizes.setdefault(d.dim_param, size + len(sizes))
            for d in kind.shape.dim
        ]
        data = (
            np.full(shape, flag) if kind.elem_type == TensorProto.BOOL else rng.normal(0, 2, shape)
        )
        found[info.name] = np.asarray(data).astype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return found


def open_session(proto):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = proto.SerializeToString() if isinstance(proto, onnx.ModelProto) else str(proto)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def run(proto, inputs):
    session = open_session(proto)
    names = {info.name for info in (*session.get_inputs(), *session.get_overridable_initializers())}
    return session.run(None, {name: data for name, data in inputs.items() if name in names})


def assert_close(expected, found):
    for a, b in zip(expected, found, strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        if a.dtype.kind == "f":
            np.testing.assert_allclose(
                b, a, rtol=1e-4, atol=1e-5 * np.abs(a[np.isfinite(a)]).max(initial=1)
            )
        else:
            np.testing.assert_array_equal(b, a)


def _is_onnxruntimes(node):
    return not node.domain and node.op.endswith("LayerNormalization") and node.schema is None


def assert_valid(proto):
    # onnxruntime keeps two operators of its own in the standard's domain, which onnx refuses.
    if any(_is_onnxruntimes(node) for node in load(proto).nodes()):
        return
    onnx.checker.check_model(proto, full_check=True)


def is_valid(proto):
    try:
        assert_valid(proto)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def assert_equivalent(before, after, runs=((3, True), (1, False))):
    assert_valid(after)
    assert [o.name for o in after.graph.output] == [o.name for o in before.graph.output]
    for size, flag in runs:
        inputs = feeds(before, size, flag)
        assert_close(run(before, inputs), run(after, inputs))


def saved(workspace):
    return workspace.to_proto().SerializeToString(deterministic=True)


def ops(workspace):
    return [node.op for node in workspace.stepper.model.graph.walk()]


def difference_of(left, right, inputs=InputSpec()):
    """What `foldlight diff` finds between two workspaces."""
    return diff(left.runner, right.runner, inputs, RunOptions())
