"""The metadata in a saved model that says where a node or a constant came from."""

from __future__ import annotations

from collections.abc import Iterable

from onnx import NodeProto, TensorProto, ValueInfoProto

from foldlight_passes.model.graph import Node, Origin

OWN_PREFIX = "foldlight."
_NAMESPACE = "namespace"  # the module that PyTorch's exporter found the node in
_ORIGIN_PREFIXES = (OWN_PREFIX, _NAMESPACE, "pkg.torch.", "pkg.onnxscript.")

_Described = NodeProto | TensorProto | ValueInfoProto


def write_origin(proto: NodeProto | TensorProto, origin: Origin) -> None:
    """Record the rule that made something, and the nodes of the file that it was made from.

    A new node also inherits the namespace of the first of them, so that it stays in its module.
    """
    sources = file_nodes(origin.sources)
    entries = {}
    if isinstance(proto, NodeProto) and sources and sources[0].proto is not None:
        for entry in sources[0].proto.metadata_props:
            if entry.key == _NAMESPACE:
                entries[_NAMESPACE] = entry.value
    for entry in proto.metadata_props:
        entries[entry.key] = entry.value
    entries[f"{OWN_PREFIX}rule"] = origin.rule
    entries[f"{OWN_PREFIX}from"] = ", ".join(source.label for source in sources)
    _replace_metadata(proto, entries.items())


def drop_origins(proto: _Described) -> None:
    """Remove the origins that Foldlight and the exporters have recorded. Other metadata stays."""
    kept = [
        (entry.key, entry.value)
        for entry in proto.metadata_props
        if not entry.key.startswith(_ORIGIN_PREFIXES)
    ]
    _replace_metadata(proto, kept)


def file_nodes(nodes: Iterable[Node], most: int = 8) -> list[Node]:
    """Follow the origins of these nodes back, depth first, to the first few nodes of the file."""
    found: list[Node] = []
    seen: set[Node] = set()
    stack = list(reversed(list(nodes)))
    while stack and len(found) < most:
        node = stack.pop()
        if node in seen:
            continue
        seen.add(node)
        if node.origin:
            stack.extend(reversed(node.origin.sources[: most + 1]))
        else:
            found.append(node)
    return found


def _replace_metadata(proto: _Described, entries: Iterable[tuple[str, str]]) -> None:
    del proto.metadata_props[:]
    for key, text in entries:
        proto.metadata_props.add(key=key, value=text)
