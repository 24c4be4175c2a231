"""The exporter's own record of a node: module path, original operator and source line."""

from __future__ import annotations

import re

from foldlight_passes.model.graph import Node

_FRAME = re.compile(r'File "([^"]+)", line (\d+), in (\S+)\n?\s*(.*)')
_SCRIPT_FRAME = re.compile(r"^(\S+\.py)\((\d+)\): (\S+)", re.MULTILINE)
_TORCH_PACKAGES = ("pkg.torch", "pkg.transformers")


def _metadata(node: Node) -> dict[str, str]:
    return {entry.key: entry.value for entry in node.proto.metadata_props} if node.proto else {}


def _own_path(node: Node) -> tuple[str, ...]:
    if node.proto is None:
        return ()
    if node.proto.metadata_props and (namespace := _metadata(node).get("namespace")):
        parts = [part.partition(": ")[0] for part in namespace.split("/")[:-1]]
        full = [part for part in parts if part]
        # Each part repeats the dotted path of the one before.
        return tuple(b.removeprefix(f"{a}.") for a, b in zip(["", *full], full, strict=False))
    return tuple(part for part in node.proto.name.split("/")[:-1] if part)


def _call_label(call: Node) -> tuple[str, ...]:
    if call.domain.startswith(_TORCH_PACKAGES):  # the class, then the module path with underscores
        found = re.search(r"_([A-Z][A-Za-z0-9]*)_(.*?)(_\d+)?$", call.op)
        return (found[2],) if found else ()
    return () if call.domain.startswith("pkg.") else _own_path(call)[-1:] or (call.op,)


def module_path(node: Node) -> tuple[str, ...]:
    """Such as ("encoder", "layer.0", "attention"). A new node has that of the one it replaced."""
    inner: tuple[str, ...] = ()
    while node.origin and node.origin.sources:
        last = node.origin.sources[-1]
        if node.origin.rule == "inline-call":
            inner = _call_label(last) + (inner or _own_path(node))
        node = node.template if node.template and node.origin.rule != "inline-call" else last
    path = (() if inner else _own_path(node)) + inner
    if inner:
        path = tuple(b.removeprefix(f"{a}_") for a, b in zip(("", *path), path, strict=False))
    return path


def exporter_record(node: Node) -> list[tuple[str, str]]:
    """For a node of the file."""
    metadata = _metadata(node)
    rows = []
    if operator := re.search(r"target=([^\]]+)", metadata.get("pkg.torch.onnx.fx_node", "")):
        rows.append(("Exported from", operator[1].removeprefix("torch.ops.")))
    if classes := re.findall(r"'([^']+)'", metadata.get("pkg.torch.onnx.class_hierarchy", "")):
        rows.append(("Class", classes[max(len(classes) - 2, 0)]))
    doc = node.proto.doc_string if node.proto else ""
    if frames := _FRAME.findall(metadata.get("pkg.torch.onnx.stack_trace") or doc):
        own = [frame for frame in frames if "/torch/" not in frame[0].replace("\\", "/")] or frames
        file, line, function, code = own[-1]
        rows += [("Source", f"{file}:{line} in {function}"), ("Line", code.strip())]
    elif frame := _SCRIPT_FRAME.search(doc):
        rows.append(("Source", f"{frame[1]}:{frame[2]} in {frame[3]}"))
    if "foldlight.rule" in metadata:
        rows.append(
            (
                "Made earlier by",
                f"{metadata['foldlight.rule']} from {metadata.get('foldlight.from')}",
            )
        )
    return [row for row in rows if row[1]]
