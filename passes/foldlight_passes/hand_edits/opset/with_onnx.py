"""Finds the nodes whose operators have changed, and has onnx's version converter convert one."""

from __future__ import annotations

from functools import cache

import onnx
from onnx import NodeProto, helper
from onnx.defs import OpSchema

from foldlight_passes.hand_edits.opset.conversions import CannotFollow, Raising
from foldlight_passes.hand_edits.snippets import read_snippet
from foldlight_passes.model import schemas
from foldlight_passes.rewrite.edits import Edit, Replace
from foldlight_passes.shapes.type_protos import to_type
from foldlight_passes.support.wording import shorten

# In these opsets the meaning changed in a way that the schemas do not show.
_HIDDEN_CHANGES = {"RoiAlign": 16, "Scan": 9}
_IR_VERSION = 10


def differs(raising: Raising) -> bool:
    """Whether the node, as it stands, could mean something else or nothing in the new opset."""
    node = raising.node
    if raising.passes(_HIDDEN_CHANGES.get(node.op, 0)):
        return True
    new = schemas.schema("", node.op, raising.target)
    if new is None or len(node.outputs) > new.max_output:
        return True
    if any(name not in new.attributes for name in node.attributes):
        return True
    return _schema_differs(node.op, node.opset, raising.target)


@cache
def _schema_differs(op: str, old_opset: int, new_opset: int) -> bool:
    old = onnx.defs.get_schema(op, old_opset)
    new = onnx.defs.get_schema(op, new_opset)
    if old.since_version == new.since_version:
        return False
    old_defaults = schemas.defaults("", op, old_opset)
    new_defaults = schemas.defaults("", op, new_opset)
    if any(new_defaults.get(name) != default for name, default in old_defaults.items()):
        return True
    return bool(new.deprecated or new.min_input > old.min_input or _required(new) - _required(old))


def _required(schema: OpSchema) -> set[str]:
    return {name for name, formal in schema.attributes.items() if formal.required}


def converted_by_onnx(raising: Raising) -> list[Edit]:
    node = raising.node
    if node.bodies or node.forwards_attributes:
        part = "has a body" if node.bodies else "takes attributes from the call of its function"
        raise CannotFollow(f"its operator has changed, and it {part}")
    inputs = {f"input{slot}": value for slot, value in enumerate(node.inputs) if value}
    outputs = {f"output{slot}": value for slot, value in enumerate(node.outputs) if value}
    proto = NodeProto(
        op_type=node.op,
        input=[f"input{slot}" if value else "" for slot, value in enumerate(node.inputs)],
        output=[f"output{slot}" if value else "" for slot, value in enumerate(node.outputs)],
        attribute=node.attributes.values(),
    )
    graph = helper.make_graph(
        [proto],
        "one node",
        [
            helper.make_value_info(name, to_type(raising.facts[each]))
            for name, each in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
    )
    imports = [helper.make_opsetid("", node.opset)]
    model = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=imports, graph=graph)
    try:
        converted = onnx.version_converter.convert_version(model, raising.target)
    except Exception as error:  # the C++ side raises several unrelated types
        complaint = str(error).rpartition("failed: ")[2]
        raise CannotFollow(f"onnx cannot convert it ({shorten(complaint, 200)})") from error
    del converted.graph.output[:]
    del converted.graph.value_info[:]
    defined = read_snippet(converted, inputs.__getitem__)
    for value in defined.values():
        value.name = ""  # so that it is named after the result that it serves
    return [Replace(old, defined[name]) for name, old in outputs.items()]
