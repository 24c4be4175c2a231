"""Computes one node on constant inputs, in the onnxruntime process."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper

from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import STRING, Tensor, numpy_dtype
from foldlight_passes.ort.api import OrtWorker
from foldlight_passes.ort.failures import EvaluationFailed
from foldlight_passes.ort.packed import Packed
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.type_protos import to_type
from foldlight_passes.support.errors import Cancelled, FoldlightError
from foldlight_passes.support.process import ChildDied

FOLD_SECONDS = 20
_SMALL, _CACHE_BYTES = 1 << 12, 16 << 20
_IR_VERSION = 10

Data = Tensor | list[Tensor] | None  # a tensor, a sequence, or an empty optional


def pack(data: Data) -> Any:
    if isinstance(data, Tensor):
        if data.dtype == STRING or numpy_dtype(data.dtype).isbuiltin == 1:
            return data.array()
        return Packed(data.dtype, data.shape, b"".join(data.chunks()))
    return data and [pack(item) for item in data]


def unpack(raw: Any) -> Any:
    if isinstance(raw, Packed):
        return Tensor(onnx.TensorProto(dims=raw.shape, data_type=raw.dtype, raw_data=raw.data))
    if isinstance(raw, list):
        return [unpack(item) for item in raw]
    return Tensor.of(raw) if isinstance(raw, np.ndarray) else raw


class Evaluator:
    """Repeated layers ask the same questions, so answers are kept, failures too."""

    def __init__(self, worker: OrtWorker, cancelled: Callable[[], bool]) -> None:
        self.worker, self._cancelled = worker, cancelled
        self._cache: OrderedDict[Hashable, tuple[list[Data] | str, int]] = OrderedDict()
        self._cached_bytes = 0
        self._kernels: dict[bytes, bool] = {}

    def evaluate(
        self, model: Model, node: Node, data: Mapping[Value, Data], facts: Mapping[Value, Fact]
    ) -> list[Data]:
        """One item for each of the node's present outputs."""
        given = (node.kind, node.opset, node if node.bodies or node.domain else None)
        attributes = tuple(a.SerializeToString() for a in node.attributes.values())
        inputs = tuple(_identity(data[value]) for value in node.needs())
        key = (given, attributes, inputs, tuple(v is None for v in (*node.inputs, *node.outputs)))
        if key in self._cache:
            self._cache.move_to_end(key)
            answer = self._cache[key][0]
        else:
            try:
                answer = self._run(model, node, data, facts)
            except Cancelled:
                raise
            except FoldlightError as error:
                answer = str(error)
            self._remember(key, answer, sum(_size(data[v]) for v in data if v.tensor is None))
        if isinstance(answer, str):
            raise EvaluationFailed(answer)
        return answer

    def _remember(self, key: Hashable, answer: list[Data] | str, held: int) -> None:
        size = 512 + held + (0 if isinstance(answer, str) else sum(map(_size, answer)))
        if size < _CACHE_BYTES:
            self._cache[key] = answer, size
            self._cached_bytes += size
        while self._cached_bytes > _CACHE_BYTES:
            self._cached_bytes -= self._cache.popitem(last=False)[1][1]

    def _run(
        self, model: Model, node: Node, data: Mapping[Value, Data], facts: Mapping[Value, Fact]
    ) -> list[Data]:
        proto, feeds = _one_node_model(model, node), {}
        for value, item in data.items():
            if isinstance(item, Tensor) and (item.nbytes <= _SMALL or item.dtype == STRING):
                proto.graph.initializer.append(item.whole())
                proto.graph.initializer[-1].name = value.name
            else:
                fact = Fact(item.dtype, item.shape) if isinstance(item, Tensor) else facts[value]
                proto.graph.input.append(helper.make_value_info(value.name, to_type(fact)))
                feeds[value.name] = pack(item)
        results = self.worker.call(
            lambda ort: ort.evaluate(model=proto.SerializeToString(), feeds=feeds),
            seconds=FOLD_SECONDS,
            cancelled=self._cancelled,
        )
        return list(map(unpack, results))

    def has_kernel(self, model: Model, node: Node, facts: list[Fact]) -> bool:
        """Whether onnxruntime can run this new node on the CPU, for inputs of these types."""
        proto = helper.make_node(
            node.op,
            [f"i{i}" if value else "" for i, value in enumerate(node.inputs)],
            ["result"],
            domain=node.domain,
        )
        proto.attribute.extend(node.attributes.values())
        inputs = [
            helper.make_tensor_value_info(
                name, fact.dtype, None if fact.shape is None else [None] * len(fact.shape)
            )
            for name, fact in zip(proto.input, facts, strict=True)
            if name
        ]
        graph = helper.make_graph([proto], "probe", inputs, [onnx.ValueInfoProto(name="result")])
        opsets = {
            "": model.graph.opsets.get("", 1),
            node.domain: model.graph.opsets.get(node.domain, 1),
        }
        probe = _wrap(graph, opsets).SerializeToString()
        if probe not in self._kernels:
            self._kernels[probe] = not self.load_fault(probe)
        return self._kernels[probe]

    def load_fault(self, model: bytes) -> str:
        """Why onnxruntime does not load this model on the CPU; empty if it does."""
        try:
            return self.worker.call(
                lambda ort: ort.load_fault(model=model), cancelled=self._cancelled
            )
        except ChildDied as error:
            return str(error)


def _wrap(graph: onnx.GraphProto, opsets: Mapping[str, int]) -> onnx.ModelProto:
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return onnx.ModelProto(ir_version=_IR_VERSION, opset_import=imports, graph=graph)


def _drop_stored_shapes(node: onnx.NodeProto) -> None:
    """A stale shape in a body would make the evaluation fail, and only its inputs need one."""
    for attribute in node.attribute:
        if attribute.HasField("g"):
            del attribute.g.value_info[:]
            for info in attribute.g.output:
                if info.type.HasField("tensor_type"):
                    info.type.tensor_type.ClearField("shape")
            for inner in attribute.g.node:
                _drop_stored_shapes(inner)


def _one_node_model(model: Model, node: Node) -> onnx.ModelProto:
    serializer = Serializer(model, strip_origins=True)
    proto = _wrap(onnx.GraphProto(name="fold"), model.graph.opsets | node.graph.opsets)
    serializer.node(node, proto.graph.node.add(), {value.name for value in node.needs()})
    proto.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in node.results)
    proto.functions.extend(map(serializer.function, model.functions_behind(node)))
    _drop_stored_shapes(proto.graph.node[0])
    for function in proto.functions:
        del function.value_info[:]
        for inner in function.node:
            _drop_stored_shapes(inner)
    return proto


def _size(data: Data) -> int:
    return data.nbytes if isinstance(data, Tensor) else sum(map(_size, data or ()))


def _identity(data: Data) -> Hashable:
    if isinstance(data, Tensor):
        return data.digest if data.nbytes <= _SMALL else data
    return tuple(map(_identity, data)) if data else object()
