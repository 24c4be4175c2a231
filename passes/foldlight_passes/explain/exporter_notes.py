"""What the exporter wrote about a node: its original operator, class and source line."""

from __future__ import annotations

import re

from foldlight_passes.data.reports import Row
from foldlight_passes.explain.stacks import StackFrame, own_frame, read_stack
from foldlight_passes.model.graph import Node
from foldlight_passes.support.wording import plural, shorten

_LONGEST_STACK = 20_000  # characters; no exporter writes more
_LONGEST_LINE = 300


def exporter_rows(node: Node) -> list[Row]:
    """Give what the exporter wrote about a node of the file."""
    if node.proto is None:
        return []
    metadata = {entry.key: entry.value for entry in node.proto.metadata_props}
    rows = []
    if operator := re.search(r"target=([^\]]+)", metadata.get("pkg.torch.onnx.fx_node", "")):
        rows.append(Row("Exported from", operator[1].removeprefix("torch.ops.")))
    if hierarchy := re.findall(r"'([^']+)'", metadata.get("pkg.torch.onnx.class_hierarchy", "")):
        classes = hierarchy[:-1] or hierarchy  # its last entry is the operator
        rows.append(Row("Class", classes[-1]))
    rows += _source_rows(metadata.get("pkg.torch.onnx.stack_trace") or node.proto.doc_string)
    if "foldlight.rule" in metadata:
        text = f"{metadata['foldlight.rule']} from {metadata.get('foldlight.from')}"
        rows.append(Row("Made earlier by", text))
    return [row for row in rows if row.text]


def module_class(node: Node, path: tuple[str, ...]) -> str:
    """Give the class of a module that the node lies in, if the exporter wrote it down."""
    if node.proto is None:
        return ""
    metadata = {entry.key: entry.value for entry in node.proto.metadata_props}
    remaining = list(path)
    for part in metadata.get("namespace", "").split("/")[:-1]:
        name, _, class_name = part.partition(": ")  # such as "encoder.layer.0: BertLayer"
        if f".{name}".endswith(f".{remaining[0]}"):
            del remaining[0]
            if not remaining:
                return class_name.rpartition(".")[2]
    return ""


def _source_rows(stack_text: str) -> list[Row]:
    """Name the innermost line of the model's own code, with the whole stack behind it."""
    stack = read_stack(stack_text[:_LONGEST_STACK])
    if not stack:
        return []
    own = own_frame(stack)
    rows = [Row("Source", shorten(own.place, _LONGEST_LINE)), Row("Line", _as_code(own))]
    frames = tuple(
        Row("", f"{frame.place}\n{_as_code(frame)}".strip(), detail=frame.file) for frame in stack
    )
    rows.append(Row("Stack", plural(len(stack), "frame"), folded=frames))
    return rows


def _as_code(frame: StackFrame) -> str:
    code = shorten(frame.code.strip(), _LONGEST_LINE)
    return f"`{code}`" if code else ""
