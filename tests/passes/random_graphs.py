"""Random models that run, of any opset, with nested If, Loop and functions."""

import numpy as np
import onnx

from tests.models import model, run
from tests.passes.random_writer import INPUTS, Writer

NEWEST_OPSET = 28  # that onnxruntime runs
# The lengths n and m, and the flag. In float32, 41 * (1 / 41) is below 1.
_RUNS = ((3, 4, True), (1, 2, False), (2, 1, False), (0, 3, True), (2, 0, False), (41, 5, True))


def attempt(proto, inputs):
    try:
        return run(proto, inputs)
    except Exception:
        return None


def inputs_for(n, m, flag):
    rng, lengths = np.random.default_rng([n, m]), {"n": n, "m": m}
    arrays = {
        name: rng.normal(0, 2, [lengths.get(dim, dim) for dim in shape]).astype(np.float32)
        for name, shape in INPUTS.items()
    }
    return arrays | {"c": np.array(flag)}


def good_runs(proto):
    """The inputs that the model runs on, each with its outputs."""
    runs = ((given, attempt(proto, given)) for given in (inputs_for(*each) for each in _RUNS))
    return [(given, outputs) for given, outputs in runs if outputs is not None]


def with_every_value_an_output(proto):
    tapped = onnx.ModelProto()
    tapped.CopyFrom(proto)
    del tapped.graph.output[:], tapped.graph.value_info[:]
    names = [name for node in proto.graph.node for name in node.output]
    tapped.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return tapped


def _store_shapes(proto, rng):
    """As exporters do: true ones, with -1 for what is open, or just those of one example run."""
    tapped = with_every_value_an_output(proto)
    results = [outputs for _, outputs in good_runs(tapped)]
    if rng.random() < 0.3:
        results = results[:1]
    open_length = rng.choice([None, None, -1])
    outputs = {info.name: info for info in proto.graph.output}
    for info, arrays in zip(tapped.graph.output, zip(*results, strict=True), strict=False):
        if not isinstance(arrays[0], np.ndarray) or len({array.ndim for array in arrays}) > 1:
            continue
        lengths = zip(*(array.shape for array in arrays), strict=True)
        shape = [seen[0] if len(set(seen)) == 1 else open_length for seen in lengths]
        dtype = onnx.helper.np_dtype_to_tensor_dtype(arrays[0].dtype)
        stored = onnx.helper.make_tensor_value_info(info.name, dtype, shape)
        if info.name in outputs:
            outputs[info.name].CopyFrom(stored)
        elif rng.random() < 0.7:
            proto.graph.value_info.append(stored)


def _draft(rng):
    writer = Writer(rng, rng.choice([rng.randint(7, 13), rng.randint(14, NEWEST_OPSET)]))
    writer.grow(rng.randint(3, 14))
    names = list(writer.values)
    for index, name in enumerate({names[-1]: None, rng.choice(names): None}):
        writer.lines.append(f"y{index} = Identity({name})")
    inputs = {name: f"float[{','.join(map(str, shape))}]" for name, shape in INPUTS.items()}
    results = ", ".join(line.split()[0] for line in writer.lines if line.startswith("y"))
    body, functions = "\n".join(writer.lines), "\n".join(writer.functions)
    return model(body, writer.opset, functions, results, c="bool", **inputs, **writer.arrays)


def random_model(rng):
    """Some drafts do not run, for want of a kernel at an old opset, say. They are drawn again."""
    for _ in range(20):
        proto = _draft(rng)
        outputs = attempt(proto, inputs_for(*_RUNS[0]))
        if outputs is None:
            continue
        for info, array in zip(proto.graph.output, outputs, strict=True):
            info.type.CopyFrom(onnx.helper.make_tensor_type_proto(1, [None] * array.ndim))
        if rng.random() < 0.4:
            _store_shapes(proto, rng)
        if attempt(proto, inputs_for(*_RUNS[0])) is not None:
            return proto
    raise AssertionError("twenty drafts in a row did not run")
