"""What we know of the spellings that onnxruntime's fusions insist on.

It gives no reason when it leaves a pattern, so these are inferences. The tests hold each against
the installed onnxruntime.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from foldlight_passes.explain.patterns import nearest, readers, sources
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.patterns.fusion import Fusion
from foldlight_passes.rewrite.patterns.matching import Matcher
from foldlight_passes.rules.fuse_attention.block import Block, extent, find_block
from foldlight_passes.rules.fuse_attention.products import PRODUCTS
from foldlight_passes.rules.fuse_patterns.activations import gelu
from foldlight_passes.rules.fuse_patterns.normalizations import (
    layer_normalization,
    rms_normalization,
)
from foldlight_passes.support.wording import listing

_NEARBY_NODES = 24
_LAST_OPSET_OF_ATTENTION = 12
_FUSED_PRODUCT = "com.microsoft::FusedMatMul"

Shape = list[int | str | None]
ShapesOf = Callable[[Sequence[Value]], list[Shape] | None]  # as onnxruntime infers them


class Scene(NamedTuple):
    """The graph as a transformer finds it."""

    facts: Facts
    shapes_of: ShapesOf


class Obstacle(NamedTuple):
    """Why a transformer leaves a pattern that the node is part of."""

    reason: str  # continues "onnxruntime keeps this Erf: ..."
    source: Node
    observed: str = ""  # a sentence of what onnxruntime itself has said
    needs_shapes: bool = False  # fixed lengths may remove it
    remark: str = ""


class Habit(NamedTuple):
    transformer: str  # the beginning of its name
    obstacle: Callable[[Node, Scene], Obstacle | None]


def _match_around(node: Node, fusion: Fusion, facts: Facts) -> list[Node]:
    """Find the largest match of one of our patterns that holds the node. Its root comes first."""
    roots = nearest(node, readers, _NEARBY_NODES)
    matches = (match for root in roots for match in Matcher(facts).search(fusion.pattern, root))
    return max((list(each.nodes) for each in matches if node in each.nodes), key=len, default=[])


def _gelu(node: Node, scene: Scene) -> Obstacle | None:
    match = _match_around(node, gelu, scene.facts)
    if not match:
        return None
    erf = next(each for each in match if each.kind == "Erf")
    scaling = erf.operand().producer
    if scaling and scaling.kind == "Mul":
        reason = "it finds Gelu only when x is divided by √2, and here it is multiplied"
        return Obstacle(reason, scaling)
    for each in match:
        if each.kind == "Div" and each is not scaling:
            reason = "it finds Gelu only with a factor of 0.5, and here there is a division by 2"
            return Obstacle(reason, each)
        is_halving = each.kind == "Mul" and 0.5 in map(scene.facts.scalar, each.operands)
        if is_halving and any(other in match and other.kind == "Add" for other in sources(each)):
            reason = "it finds Gelu only when x or the whole product is halved, and here 1 + Erf is"
            return Obstacle(reason, each)
    return None


def _layer_normalization(node: Node, scene: Scene) -> Obstacle | None:
    return _in_normalization(_match_around(node, layer_normalization, scene.facts))


def _rms_normalization(node: Node, scene: Scene) -> Obstacle | None:
    if _match_around(node, layer_normalization, scene.facts):
        return None
    return _in_normalization(_match_around(node, rms_normalization, scene.facts))


def _in_normalization(match: list[Node]) -> Obstacle | None:
    finds = "it finds a normalization only"
    for each in match:
        if each.kind == "Mul" and each.operand(0) is each.operand(1):
            return Obstacle(f"{finds} when the square is a Pow, and here it is a Mul", each)
        if each.kind == "Reciprocal":
            return Obstacle(f"{finds} with a Div by the root, and here there is a Reciprocal", each)
    if match and match[0].kind == "Div":
        return Obstacle(f"{finds} when a Mul by a scale follows, and here none does", match[0])
    return None


def residual_of(normalization: Node) -> Node | None:
    """Give the Add of two computed values that a LayerNormalization reads."""
    if normalization.kind != "LayerNormalization":
        return None
    add = normalization.operand().producer
    if add and add.kind == "Add" and all(value.tensor is None for value in add.operands):
        return add
    return None


def _skip_normalization(node: Node, scene: Scene) -> Obstacle | None:
    adds = map(residual_of, (node, *readers(node)))
    add = next((add for add in adds if add and node in (add, *add.output.uses)), None)
    if add is None:
        return None
    makes = "it makes SkipLayerNormalization only"
    if len(add.output.uses) > 1:
        reason = (
            f"{makes} when nothing else needs the sum, and {add.output} is needed elsewhere too"
        )
        return Obstacle(reason, add)
    shapes = scene.shapes_of(add.operands)
    if shapes is None:
        return None
    left, right = shapes
    if len(left) == 3 and left == right and None not in left:
        return None
    known = listing(map(_written, shapes))
    return Obstacle(
        f"{makes} when it knows that both inputs of the Add have one shape, with three axes",
        add,
        observed=f"onnxruntime's own shape inference gives the Add's inputs as {known}.",
        needs_shapes=True,
        remark="On the CPU that is no loss: the fused operator takes longer than the two nodes.",
    )


def _written(shape: Shape) -> str:
    if not shape:
        return "unknown"
    return f"[{', '.join('?' if length is None else str(length) for length in shape)}]"


def is_in_attention(softmax: Node) -> bool:
    """Also once onnxruntime has made a FusedMatMul of a product."""
    before = nearest(softmax, sources, _NEARBY_NODES // 2)
    after = nearest(softmax, readers, _NEARBY_NODES // 2)

    def has_product(nodes: list[Node]) -> bool:
        products = (node for node in nodes if node.kind in (*PRODUCTS, _FUSED_PRODUCT))
        return any(all(value.tensor is None for value in node.operands) for node in products)

    return has_product(before) and has_product(after)


def _attention(node: Node, scene: Scene) -> Obstacle | None:
    after = nearest(node, readers, 2 * _NEARBY_NODES)
    starts = [node, *(each for each in after if each.kind in PRODUCTS)]
    before = [each for start in starts for each in nearest(start, sources, _NEARBY_NODES)]
    blocks = (find_block(each) for each in dict.fromkeys(after + before) if each.kind == "Softmax")
    block = next((block for block in blocks if block and node in extent(block)), None)
    if block is None:
        return None
    reason = "it fuses attention only in a few exact spellings, such as that of early BERT exports"
    differences = "; ".join(_differences_from_bert(block))
    remark = f"This block differs from that spelling: {differences}." if differences else ""
    return Obstacle(reason, block.softmax, remark=remark)


def _differences_from_bert(block: Block) -> Iterator[str]:
    opset = block.softmax.opset
    if opset > _LAST_OPSET_OF_ATTENTION:
        yield f"the opset is {opset}, not {_LAST_OPSET_OF_ATTENTION} or lower"
    if any(node.kind == "Reshape" and node.operand(1).tensor is None for node in extent(block)):
        yield "the shapes of the heads are computed at run time"
    between = [step.node.kind for step in block.before]
    if "Div" not in between:
        yield "the scores are not scaled by a Div"
    if "Add" not in between:
        yield "no mask is added"
    if block.after:
        yield f"a {block.after[0].node.op} follows the Softmax"


HABITS = (
    Habit("GeluFusion", _gelu),
    Habit("LayerNormFusion", _layer_normalization),
    Habit("SimplifiedLayerNormFusion", _rms_normalization),
    Habit("AttentionFusion", _attention),
    Habit("SkipLayerNormFusion", _skip_normalization),
)
