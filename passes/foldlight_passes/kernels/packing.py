"""Turns a plan into a job for the kernel process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import onnx
from onnx import helper, numpy_helper

from foldlight_passes.formats.serialize import Serializer
from foldlight_passes.kernels.code import Function
from foldlight_passes.kernels.jobs import Job, Program, Slot
from foldlight_passes.kernels.plan import Buffer, Plan, Step
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import Array
from foldlight_passes.ort.evaluate import model_around


def program(function: Function) -> Program:
    inputs = [_slot(buffer) for buffer in function.inputs]
    return Program(function.form.source, inputs, [_slot(buffer) for buffer in function.outputs])


def _slot(buffer: Buffer) -> Slot:
    return Slot(buffer.value.name, buffer.dtype, buffer.stored_shape, buffer.is_constant)


def job(
    model: Model, plan: Plan, separate: Function, fused: Function, tensors: Mapping[str, Array]
) -> Job:
    """`tensors` are the group's arguments, by their names in its function."""
    anchor = plan.anchor
    steps = [anchor, *plan.steps] if anchor else list(plan.steps)
    return Job(
        separate=program(separate),
        fused=program(fused),
        model=_as_model(model, steps, plan.results, tensors),
        anchor_model=_as_model(model, [anchor], anchor.results, tensors) if anchor else None,
        tensors=dict(tensors),
    )


def _as_model(
    model: Model, steps: Sequence[Step], results: Sequence[Buffer], tensors: Mapping[str, Array]
) -> bytes:
    """Constants stay constants, so that onnxruntime prepares them as it would in the model."""
    graph = onnx.GraphProto(name="group")
    serializer = Serializer(model, strip_origins=True)
    for step in steps:
        serializer.node(step.node, graph.node.add(), set())
    for buffer in dict.fromkeys(operand for step in steps for operand in step.operands):
        name = buffer.value.name
        if name not in tensors:
            continue
        array = tensors[name]
        if buffer.is_constant:
            graph.initializer.append(numpy_helper.from_array(array, name))
        else:
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
    graph.output.extend(onnx.ValueInfoProto(name=result.value.name) for result in results)
    return model_around(graph, {"": steps[0].node.opset}).SerializeToString()
