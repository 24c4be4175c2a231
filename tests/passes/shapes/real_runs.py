"""Holds the shapes that the analysis claims for one node against runs of that node.

The nodes are those of onnx's own test cases. Each is run with its lengths changed: to 0, to 1
(which broadcasts), and to another number.
"""

from collections import Counter
from functools import cache
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from foldlight_passes import FoldlightError
from foldlight_passes.formats.load import load
from foldlight_passes.model import schemas
from foldlight_passes.model.tensor import Tensor
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.fact import Fact, of_tensor
from foldlight_passes.support.process import ChildDied, TimedOut
from tests.passes.node_cases import as_array, is_tensor, node_cases

_OLDEST_OPSET = 7  # onnxruntime runs nothing older


class Sample(NamedTuple):
    name: str
    node: onnx.NodeProto
    opset: int
    arrays: dict  # by the name of the input
    never_empty: tuple = ()  # the kernel crashes if an axis of one of these lengths becomes empty

    @property
    def kind(self):
        return f"{self.node.domain}::{self.node.op_type}".removeprefix("::")

    def model(self):
        inputs = [
            helper.make_tensor_value_info(name, _dtype_of(array), None)
            for name, array in self.arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.node.output if name]
        opsets = {"": 18, self.node.domain: self.opset}
        return helper.make_model(
            helper.make_graph([self.node], "g", inputs, outputs),
            opset_imports=[helper.make_opsetid(*entry) for entry in opsets.items()],
            ir_version=10,
        )


def sample(kind, *arrays, outputs=1, opset=18, attributes=None, **named):
    domain, _, op = kind.rpartition("::")
    opset = {"": opset, "ai.onnx.ml": 3, schemas.MICROSOFT: 1}[domain]
    names = ["" if array is None else f"i{index}" for index, array in enumerate(arrays)]
    given = {name: array for name, array in zip(names, arrays, strict=True) if name}
    results = [f"o{index}" for index in range(outputs)]
    node = helper.make_node(op, names, results, domain=domain, **named, **attributes or {})
    return Sample(f"own {op}", node, opset, given)


@cache
def samples_from_onnx():
    """By operator, and of those that differ only in their data or its type, one."""
    found = {}
    for case in node_cases():
        graph, given = case.model.graph, case.data_sets[0][0]
        if len(graph.node) != 1 or not given or not all(map(is_tensor, given)):
            continue
        arrays = {i.name: np.asarray(as_array(a)) for i, a in zip(graph.input, given, strict=True)}
        node = graph.node[0]
        if any(a.HasField("g") for a in node.attribute):
            continue
        if any(array.dtype.isbuiltin != 1 or array.size > 50_000 for array in arrays.values()):
            continue
        opset = next(i.version for i in case.model.opset_import if i.domain == node.domain)
        one = Sample(case.name, node, opset, arrays)
        form = (str(node.attribute), str(node.input), *(array.shape for array in arrays.values()))
        found.setdefault(one.kind, {}).setdefault(form, one)
    return {kind: list(forms.values()) for kind, forms in found.items()}


def in_each_version(one):
    """Each version of an operator has an inference of its own."""
    node, versions = one.node, {}
    for opset in range(1 if node.domain else _OLDEST_OPSET, one.opset + 1):
        if schema := schemas.schema(node.domain, node.op_type, opset):
            versions.setdefault(schema.since_version, one._replace(opset=opset))
    return list(versions.values()) or [one]


def _is_argument(array):
    """Such as axes, a target shape or scales."""
    return array.ndim == 0 or (array.ndim == 1 and array.size <= 8)


def _changes(arrays):
    """Which axes, as (input, axis), get which length: one alone, or all that are equal."""
    places = [(name, axis) for name, array in arrays.items() for axis in range(array.ndim)]
    groups = [frozenset([place]) for place in places]
    for name, axis in places:
        length = arrays[name].shape[axis]
        equal = [(other, i) for other, i in places if arrays[other].shape[i] == length]
        groups += [frozenset(equal), frozenset(place for place in equal if place[1] == axis)]
    yield frozenset(), 0
    for group in dict.fromkeys(groups):
        name, axis = min(group)
        for length in (0, 1, arrays[name].shape[axis] * 2 + 1):
            yield group, length


def _resized(arrays, places, length):
    return {
        name: np.resize(a, [length if (name, i) in places else n for i, n in enumerate(a.shape)])
        for name, a in arrays.items()
    }


def _descriptions(arrays, changed):
    """Ways to declare these inputs, each with the lengths that its symbols stand for."""
    for mode in ("fixed", "changed are open", "all are open", "arguments are unknown"):
        facts, lengths = {}, {}
        for name, array in arrays.items():
            is_changed = any(other == name for other, _ in changed)
            if _is_argument(array) and not is_changed and mode != "arguments are unknown":
                facts[name] = of_tensor(Tensor(numpy_helper.from_array(array)))
                continue
            shape = []
            for axis, length in enumerate(array.shape):
                is_open = mode == "changed are open" and (name, axis) in changed
                if is_open or mode == "all are open":
                    shape.append(dims.symbol(f"{name}_{axis}"))
                    lengths[dims.as_atom(shape[-1])] = length
                else:
                    shape.append(length)
            facts[name] = Fact(_dtype_of(array), tuple(shape))
        yield facts, lengths


def _only_onnxruntime_allows(node, arrays):
    """It lets an empty input of a Concat have any shape. The standard does not."""
    if node.op_type != "Concat":
        return False
    axis = helper.get_node_attr_value(node, "axis")
    return len({tuple(np.delete(array.shape, axis)) for array in arrays.values()}) > 1


def compare(one, worker):
    """The wrong claims, and how many runs succeeded at each kind of length."""
    proto = one.model()
    model = load(proto)
    analysis, (node,) = Analysis(model), model.graph.nodes
    wrong, runs, deadly = [], Counter(), set()
    for changed, length in _changes(one.arrays):
        lengths_before = {one.arrays[name].shape[axis] for name, axis in changed}
        if length == 0 and lengths_before.intersection(one.never_empty):
            continue
        arrays = _resized(one.arrays, changed, length)
        if length in deadly or _only_onnxruntime_allows(one.node, arrays):
            continue
        try:
            patience = 2 if changed and length == 0 else 60
            results = worker.call(
                methodcaller("evaluate", proto.SerializeToString(), arrays), seconds=patience
            )
        except (ChildDied, TimedOut):
            deadly.add(length)  # some kernels crash or hang on an empty input, which is slow
            continue
        except FoldlightError:
            if not changed:
                break  # onnxruntime has no kernel for this version
            continue
        runs["as given" if not changed else {0: "zero", 1: "one"}.get(length, "other")] += 1
        for facts, lengths in _descriptions(arrays, changed):
            given = {value: facts[value.name] for value in node.operands}
            for claim, result in zip(analysis.predict(node, given), results, strict=True):
                if one.node.domain and claim.dtype not in (0, _dtype_of(result)):
                    wrong.append(f"{one.name}: it is said to give {claim}, not {result.dtype}")
                if claim.shape is not None and not _holds(claim.shape, result.shape, lengths):
                    inputs = ", ".join(map(str, facts.values()))
                    shapes = [list(array.shape) for array in arrays.values()]
                    wrong.append(
                        f"{one.name}, opset {one.opset}: {inputs} is said to give {claim}, "
                        f"but {shapes} gives {list(result.shape)}"
                    )
    return wrong, runs


def _dtype_of(array):
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def _holds(claimed, real, lengths):
    if len(claimed) != len(real):
        return False
    pairs = zip(claimed, real, strict=True)
    return all(dims.evaluate(claim, lengths) in (None, length) for claim, length in pairs)
