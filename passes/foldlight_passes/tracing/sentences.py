"""Says in one sentence what a transformer of onnxruntime has done."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from foldlight_passes.model.graph import Node
from foldlight_passes.support.wording import counted, listing, plural
from foldlight_passes.tracing.regions import Kind, Region

_MOST_IN_A_ROW = 9
_MOST_FORMS = 3


def operator_name(node: Node) -> str:
    """Tell an operator for another layout from the usual one, as in "nchwc.Conv"."""
    if node.domain.startswith("com.microsoft."):
        return f"{node.domain.removeprefix('com.microsoft.')}.{node.op}"
    return node.op


def _counted(nodes: Sequence[Node]) -> str:
    return counted(map(operator_name, nodes))


def in_a_row(nodes: Sequence[Node]) -> str:
    """Such as "Gelu" or "(Div, Erf, Add, Mul, Mul)"."""
    if len(nodes) == 1:
        return operator_name(nodes[0])
    if len(nodes) > _MOST_IN_A_ROW:
        return f"({_counted(nodes)})"
    return f"({', '.join(map(operator_name, nodes))})"


def describe(optimizer: str, regions: Sequence[Region], constants_saved: int) -> str:
    """Such as "GeluFusion: 6 × (Div, Erf, Add, Mul, Mul) became Gelu"."""

    def old_nodes(kind: Kind) -> list[Node]:
        return [node for region in regions if region.kind is kind for node in region.old]

    parts = _fusions([region for region in regions if region.kind in (Kind.FUSED, Kind.REPLACED)])
    if inlined := old_nodes(Kind.INLINED):
        ifs = sum(node.kind == "If" for node in inlined)
        counts = {"If": ifs, "call": len(inlined) - ifs}
        parts.append(f"inlined {listing(plural(n, noun) for noun, n in counts.items() if n)}")
    verbs = {Kind.FOLDED: "folded", Kind.REMOVED: "removed", Kind.REBUILT: "changed"}
    parts += [
        f"{verb} {_counted(old_nodes(kind))}" for kind, verb in verbs.items() if old_nodes(kind)
    ]
    helpers = [node for region in regions for node in _helpers(region)]
    if helpers:
        parts.append(f"added {_counted(helpers)}")
    if not parts and constants_saved > 0:
        parts.append(f"removed {plural(constants_saved, 'constant')}")
    return f"{optimizer}: {'; '.join(parts) or 'lets some nodes read other values'}."


def _helpers(region: Region) -> list[Node]:
    """List the new nodes that stand for no old one, such as Casts around a rebuilt node."""
    if region.kind not in (Kind.ADDED, Kind.REBUILT):
        return []
    old_ops = {node.op for node in region.old}
    return [node for node in region.new if node.op not in old_ops]


def _fusions(regions: Sequence[Region]) -> list[str]:
    forms = Counter(f"{in_a_row(each.old)} became {in_a_row(each.new)}" for each in regions)
    common = forms.most_common()
    parts = [f"{count:,} × {form}" if count > 1 else form for form, count in common[:_MOST_FORMS]]
    if rest := sum(count for _, count in common[_MOST_FORMS:]):
        parts.append(plural(rest, "other replacement"))
    return parts
