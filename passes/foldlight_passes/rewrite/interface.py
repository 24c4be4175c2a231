"""Carries out the edits of a model's interface: its inputs, its outputs and their types."""

from __future__ import annotations

from onnx import TypeProto, ValueInfoProto

from foldlight_passes.model.graph import Value
from foldlight_passes.rewrite.edits import BrokenGraph
from foldlight_passes.rewrite.journal import Journal


def add_input(journal: Journal, value: Value, type_: TypeProto) -> None:
    if value.id or value.producer or value.tensor:
        raise BrokenGraph("a new input must be a new value, with no node and no data")
    model = journal.model
    graph = model.graph
    journal.assign(value, "id", model.new_id())
    value.graph = graph
    store_type(journal, value, type_)
    journal.assign(graph, "inputs", (*graph.inputs, value))
    journal.touch([graph.entry])


def drop_input(journal: Journal, value: Value) -> None:
    model = journal.model
    graph = model.graph
    if not graph.has_input(value):
        raise BrokenGraph(f"{value} is not an input of the model")
    if value.name in model.trained:
        raise BrokenGraph(f"the model's training graph needs {value}")
    journal.assign(graph, "inputs", tuple(other for other in graph.inputs if other is not value))
    if value.default:
        journal.assign(model, "constant_bytes", model.constant_bytes - value.default.nbytes)
    journal.touch([graph.entry])


def add_output(journal: Journal, value: Value, type_: TypeProto) -> None:
    graph = journal.model.graph
    if graph.exit in value.uses:
        raise BrokenGraph(f"{value} is an output of the model already")
    if not value.is_input:  # an input keeps the type that it is declared with
        store_type(journal, value, type_)
    journal.set_inputs(graph.exit, [*graph.outputs, value])


def drop_output(journal: Journal, value: Value) -> None:
    graph = journal.model.graph
    if graph.exit not in value.uses:
        raise BrokenGraph(f"{value} is not an output of the model")
    journal.set_inputs(graph.exit, [other for other in graph.outputs if other is not value])


def set_type(journal: Journal, value: Value, type_: TypeProto) -> None:
    if not journal.model.is_interface(value):
        raise BrokenGraph(f"{value} is neither an input nor an output of the model")
    if value.default and type_.tensor_type.elem_type != value.default.dtype:
        raise BrokenGraph(f"{value} has an initializer of another type")
    store_type(journal, value, type_)


def store_type(journal: Journal, value: Value, type_: TypeProto) -> None:
    """Set the type that the file stores for a value. Its description and metadata stay."""
    info = ValueInfoProto()
    if value.info:
        info.CopyFrom(value.info)
    info.type.CopyFrom(type_)
    journal.assign(value, "info", info)
