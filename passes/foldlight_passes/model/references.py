"""Parts of a file that refer to something outside themselves, and must go on finding it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from google.protobuf.message import Message
from onnx import GraphProto, ModelProto, NodeProto, TensorProto


def external_tensors(message: Message) -> Iterator[TensorProto]:
    """Yield the tensors in a proto, at any depth, whose data lies in another file."""
    if isinstance(message, TensorProto):
        if message.data_location == TensorProto.EXTERNAL:
            yield message
        return
    for field, content in message.ListFields():
        if field.message_type is not None:
            parts = [content] if isinstance(content, Message) else content
            for part in parts:
                yield from external_tensors(part)


def trained_names(model: ModelProto) -> frozenset[str]:
    """Return the names of the initializers that the model's training graphs overwrite."""
    names = set()
    for training in model.training_info:
        for binding in (*training.initialization_binding, *training.update_binding):
            names.add(binding.key)
    return frozenset(names)


def referrers(model: ModelProto, graphs: Iterable[GraphProto]) -> dict[str, str]:
    """Find the values that something other than a node refers to by name.

    The result maps each such name to words for what refers to it, for use in a refusal.
    """
    found: dict[str, str] = {}
    for graph in graphs:
        for note in graph.quantization_annotation:
            parameters = [entry.value for entry in note.quant_parameter_tensor_names]
            for name in (note.tensor_name, *parameters):
                found[name] = "a quantization annotation"
    for training in model.training_info:
        outputs = [output.name for output in training.algorithm.output]
        updates = [binding.value for binding in training.update_binding]
        for name in (*_names_read(training.algorithm.node), *outputs, *updates):
            found[name] = "the model's training graph"
    found.pop("", None)  # it stands for an input that is left out
    return found


def _names_read(nodes: Iterable[NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            for body in (attribute.g, *attribute.graphs):
                yield from _names_read(body.node)
