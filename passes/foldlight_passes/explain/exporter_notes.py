"""What the exporter wrote about a node: its original operator, class and source line."""

from __future__ import annotations

import re

from foldlight_passes.data.reports import Row
from foldlight_passes.model.graph import Node

_PYTHON_FRAME = re.compile(r'File "([^"]+)", line (\d+), in (\S+)\n?\s*(.*)')
_TORCHSCRIPT_FRAME = re.compile(r"^(\S+\.py)\((\d+)\): (\S+)", re.MULTILINE)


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
    doc = node.proto.doc_string
    rows += _source_rows(metadata.get("pkg.torch.onnx.stack_trace") or doc, doc)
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


def _source_rows(python_stack: str, torchscript_stack: str) -> list[Row]:
    """Name the innermost line of the user's own code."""
    if frames := _PYTHON_FRAME.findall(python_stack):
        own = [frame for frame in frames if "/torch/" not in frame[0].replace("\\", "/")]
        file, line, function, code = (own or frames)[-1]
        return [Row("Source", f"{file}:{line} in {function}"), Row("Line", code.strip())]
    if frame := _TORCHSCRIPT_FRAME.search(torchscript_stack):
        file, line, function = frame.groups()
        return [Row("Source", f"{file}:{line} in {function}")]
    return []
