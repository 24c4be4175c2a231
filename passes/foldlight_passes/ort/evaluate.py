"""Computes one node on constant inputs, in the onnxruntime process."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

from foldlight_passes.data.devices import CPU, Device, find_device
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
_SMALL_BYTES = 1 << 12  # such a tensor is cheap to hash, and shape inference may need to read it
_CACHE_BYTES = 16 << 20
_ENTRY_BYTES = 512  # roughly, beside its tensors
_IR_VERSION = 10

Data = Tensor | list[Tensor] | None  # a tensor, a sequence, or an empty optional


def pack(data: Data) -> Any:
    """Turn data into what can cross to the onnxruntime process."""
    if isinstance(data, Tensor):
        if data.dtype == STRING or numpy_dtype(data.dtype).isbuiltin == 1:
            return data.array()
        return Packed(data.dtype, data.shape, b"".join(data.chunks()))
    return None if data is None else [pack(item) for item in data]


def unpack(raw: Any) -> Any:
    """The inverse of `pack`."""
    if isinstance(raw, Packed):
        return Tensor(onnx.TensorProto(dims=raw.shape, data_type=raw.dtype, raw_data=raw.data))
    if isinstance(raw, list):
        return [unpack(item) for item in raw]
    return Tensor.of(raw) if isinstance(raw, np.ndarray) else raw


class _Answer(NamedTuple):
    """The results of a node, or what onnxruntime said when it failed."""

    results: list[Data]
    failure: str | None = None


class _AnswerCache:
    """The answers that were used last, up to a total size. Repeated layers ask the same again."""

    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, _Answer] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}
        self._total_bytes = 0

    def get(self, key: Hashable) -> _Answer | None:
        if key in self._answers:
            self._answers.move_to_end(key)
        return self._answers.get(key)

    def put(self, key: Hashable, answer: _Answer, key_bytes: int) -> None:
        size = _ENTRY_BYTES + key_bytes + sum(map(_size, answer.results))
        if size >= _CACHE_BYTES:
            return
        self._answers[key] = answer
        self._sizes[key] = size
        self._total_bytes += size
        while self._total_bytes > _CACHE_BYTES:
            oldest, _ = self._answers.popitem(last=False)
            self._total_bytes -= self._sizes.pop(oldest)


class Evaluator:
    """Asks onnxruntime about single nodes, for the rules. The Stepper owns it."""

    def __init__(self, worker: OrtWorker, cancelled: Callable[[], bool]) -> None:
        self.worker = worker
        self._cancelled = cancelled
        self._answers = _AnswerCache()
        self._kernels: dict[tuple[bytes, Device], bool] = {}
        self._devices: list[Device] = []

    def evaluate(
        self, model: Model, node: Node, data: Mapping[Value, Data], facts: Mapping[Value, Fact]
    ) -> list[Data]:
        """Give an item for each output that the node has, or raise EvaluationFailed."""
        key = _question_key(model, node, data)
        answer = self._answers.get(key)
        if answer is None:
            try:
                answer = _Answer(self._run(model, node, data, facts))
            except Cancelled:
                raise
            except FoldlightError as error:
                answer = _Answer([], failure=str(error))
            # The key keeps these alive. The model's own constants are in memory anyway.
            computed = [item for value, item in data.items() if value.tensor is None]
            self._answers.put(key, answer, key_bytes=sum(map(_size, computed)))
        if answer.failure is not None:
            raise EvaluationFailed(answer.failure)
        return answer.results

    def _run(
        self, model: Model, node: Node, data: Mapping[Value, Data], facts: Mapping[Value, Fact]
    ) -> list[Data]:
        proto = _one_node_model(model, node)
        feeds = {}
        for value, item in data.items():
            if isinstance(item, Tensor) and (item.nbytes <= _SMALL_BYTES or item.dtype == STRING):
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

    def devices(self) -> list[Device]:
        if not self._devices:
            self._devices = self.worker.call(lambda ort: ort.devices(), cancelled=self._cancelled)
        return self._devices

    def device(self, name: str) -> Device:
        """Raises FoldlightError if this machine has no such device."""
        return CPU if name == CPU.id else find_device(self.devices(), name)

    def has_kernel(self, model: Model, node: Node, facts: list[Fact], device: Device = CPU) -> bool:
        """Whether onnxruntime can run this new node on the device, for inputs of these types."""
        probe = _probe_model(model, node, facts).SerializeToString()
        if (probe, device) not in self._kernels:
            self._kernels[probe, device] = self._loads_on(probe, device)
        return self._kernels[probe, device]

    def _loads_on(self, probe: bytes, device: Device) -> bool:
        if device == CPU:
            return not self.load_fault(probe)
        try:
            return self.worker.call(
                lambda ort: ort.has_kernel(model=probe, device=device), cancelled=self._cancelled
            )
        except ChildDied:
            return False

    def load_fault(self, model: bytes) -> str:
        """Why onnxruntime does not load this model on the CPU; empty if it does."""
        try:
            return self.worker.call(
                lambda ort: ort.load_fault(model=model), cancelled=self._cancelled
            )
        except ChildDied as error:
            return str(error)


def model_around(graph: onnx.GraphProto, opsets: Mapping[str, int]) -> onnx.ModelProto:
    """Make a model of a few nodes, for onnxruntime to run."""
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
    proto = model_around(onnx.GraphProto(name="fold"), model.graph.opsets | node.graph.opsets)
    serializer.node(node, proto.graph.node.add(), {value.name for value in node.needs()})
    proto.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in node.results)
    proto.functions.extend(map(serializer.function, model.functions_behind(node)))
    _drop_stored_shapes(proto.graph.node[0])
    for function in proto.functions:
        del function.value_info[:]
        for inner in function.node:
            _drop_stored_shapes(inner)
    return proto


def _probe_model(model: Model, node: Node, facts: list[Fact]) -> onnx.ModelProto:
    """Make a model of just this node. Its inputs have the given types and ranks, but no lengths."""
    results = [f"o{index}" if value else "" for index, value in enumerate(node.outputs)]
    proto = helper.make_node(node.op, [], results, domain=node.domain)
    proto.attribute.extend(node.attributes.values())
    inputs = []
    for index, (value, fact) in enumerate(zip(node.inputs, facts, strict=True)):
        name = f"i{index}" if value else ""
        proto.input.append(name)
        if value:
            shape = None if fact.shape is None else [None] * len(fact.shape)
            inputs.append(helper.make_tensor_value_info(name, fact.dtype, shape))
    graph = helper.make_graph([proto], "probe", inputs, [onnx.ValueInfoProto(name=results[0])])
    opsets = {domain: model.graph.opsets.get(domain, 1) for domain in ("", node.domain)}
    return model_around(graph, opsets)


def _size(data: Data) -> int:
    return data.nbytes if isinstance(data, Tensor) else sum(map(_size, data or ()))


def _question_key(model: Model, node: Node, data: Mapping[Value, Data]) -> Hashable:
    """Give a key that is equal for two nodes only if they compute the same."""
    is_unique = bool(node.bodies or node.domain)  # its attributes do not say all that it does
    return (
        node.kind,
        node.opset,
        (node, model.meaning) if is_unique else None,
        tuple(attribute.SerializeToString() for attribute in node.attributes.values()),
        tuple(_identity(data[value]) for value in node.needs()),
        tuple(value is None for value in (*node.inputs, *node.outputs)),
    )


def _identity(data: Data) -> Hashable:
    if isinstance(data, Tensor):
        return data.digest if data.nbytes <= _SMALL_BYTES else data
    if not data:  # an empty sequence or optional does not show its type, so it equals nothing
        return object()
    return tuple(map(_identity, data))
