"""The modules of the original network that a node lies in."""

from __future__ import annotations

import re
from collections.abc import Sequence

from foldlight_passes.data.modules import ModulePath
from foldlight_passes.model.graph import Node

# The name of a function that stands for a module: its class, then its path with underscores.
_MODULE_FUNCTION = re.compile(r"_[A-Z][A-Za-z0-9]*_(?P<path>.*?)(_\d+)?$")
_PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_MODULE_DOMAINS = ("pkg.torch", "pkg.transformers")
# PyTorch writes this in place of a module, for the nodes that it adds by itself.
_NO_MODULE = "_empty_nn_module_stack_from_metadata_hook"


def module_path(node: Node) -> ModulePath:
    """Give the modules that a node lies in, outermost first.

    A node that a rewrite made has the path of the one that it replaced. A node that was inlined
    also lies in the functions that it came from.
    """
    inlined: ModulePath = ()
    while node.origin and node.origin.sources:
        replaced = _main_source(node.origin.sources)
        if node.origin.rule == "inline-call":
            inlined = _path_of_call(replaced) + (inlined or _path_in_file(node))
            node = replaced
        else:
            node = node.template or replaced
    if inlined:
        return _without_repeats(inlined, separator="_")
    return _path_in_file(node)


def _main_source(sources: Sequence[Node]) -> Node:
    """A fusion stays in the module of its matrix product, so that weights and work do too."""
    products = [source for source in sources if source.op in _PRODUCTS]
    placed = [product for product in products if product.origin or _path_in_file(product)]
    return (placed or sources)[-1]


def _path_in_file(node: Node) -> ModulePath:
    """PyTorch's newer exporter stores the path as metadata, and the older one in the name."""
    if node.proto is None:
        return ()
    namespace = _metadata(node).get("namespace")
    if not namespace:
        return tuple(part for part in node.proto.name.split("/")[:-1] if part)
    names = [part.partition(": ")[0] for part in namespace.split("/")[:-1]]  # "name: Class"
    return _without_repeats(
        tuple(name for name in names if name not in ("", _NO_MODULE)), separator="."
    )


def _path_of_call(call: Node) -> ModulePath:
    if call.domain.startswith(_MODULE_DOMAINS):
        found = _MODULE_FUNCTION.search(call.op)
        return (found["path"],) if found else ()
    if call.domain.startswith("pkg."):  # one of the exporter's helper functions
        return ()
    return _path_in_file(call)[-1:] or (call.op,)


def _without_repeats(path: ModulePath, separator: str) -> ModulePath:
    """Turn ("encoder", "encoder.layer") into ("encoder", "layer")."""
    parts = []
    outer = ""
    for part in path:
        parts.append(part.removeprefix(outer + separator))
        outer = part
    return tuple(parts)


def _metadata(node: Node) -> dict[str, str]:
    if node.proto is None or not node.proto.metadata_props:
        return {}
    return {entry.key: entry.value for entry in node.proto.metadata_props}
