"""Takes a block of attention apart: its sizes, its three operands, its scale and its mask."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.fuse_attention.block import Block
from foldlight_passes.rules.fuse_attention.layouts import (
    MOVES,
    Axis,
    Layout,
    Order,
    Place,
    places_after,
)
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle
from foldlight_passes.rules.fuse_attention.operands import before_repeat, trace
from foldlight_passes.rules.fuse_attention.products import Product, Term, read_product
from foldlight_passes.rules.fuse_attention.scores import Sizes, read_scoring, zeroes_nans
from foldlight_passes.rules.helpers.transposing import inverse
from foldlight_passes.shapes import dims
from foldlight_passes.shapes.dims import Dim
from foldlight_passes.shapes.fact import Shape

_ROWS_FIRST = (Axis.POSITION, Axis.WIDTH)
_COLUMNS_FIRST = (Axis.WIDTH, Axis.POSITION)


class Parts(NamedTuple):
    """result = Softmax(scale * queries @ keys.T + mask) @ values

    Each tensor is given by all the places where a fusion could take it, or put it.
    """

    sizes: Sizes
    queries: list[Place]
    keys: list[Place]
    values: list[Place]
    results: list[Place]
    scale: float
    mask: Value | None
    is_guarded: bool  # NaNs that come out of the Softmax become zeros

    @property
    def key_heads(self) -> int:
        heads = self.keys[0].layout.sizes[Axis.HEAD]
        assert isinstance(heads, int)
        return heads

    @property
    def group(self) -> int:
        """How many heads of the queries share one of the keys."""
        return self.sizes.heads // self.key_heads


def take_apart(block: Block, lengths: Lengths) -> Parts:
    """Raises Obstacle if the block does not compute plain attention."""
    scoring = _product(block.scoring, lengths, left=None)
    mixing = _product(block.mixing, lengths, left=block.weights)
    _require_rows_of_weights(block, scoring, mixing, lengths)
    sizes = _sizes(block, scoring, lengths)
    width = _fixed(_plain_shape(scoring.left, lengths)[-1], "the width of a head", scoring.left)
    value_width = _fixed(
        _plain_shape(mixing.right, lengths)[-1], "the width of a head", mixing.right
    )

    def start(term: Term, matrix: Order, positions: Dim, width: int) -> Place:
        may_share = term in (scoring.right, mixing.right)
        return _start(term, matrix, sizes, positions, width, lengths, may_share_head=may_share)

    queries = start(scoring.left, _ROWS_FIRST, sizes.queries, width)
    keys = start(scoring.right, _COLUMNS_FIRST, sizes.keys, width)
    values = start(mixing.right, _ROWS_FIRST, sizes.keys, value_width)
    result = start(mixing.result, _ROWS_FIRST, sizes.queries, value_width)
    if keys.layout.sizes[Axis.HEAD] != values.layout.sizes[Axis.HEAD]:
        reason = "its keys and its values do not have the same number of heads"
        raise Obstacle(Cause.CONDITION, reason, keys.value, values.value)
    scale, mask = read_scoring(block, sizes, lengths)
    return Parts(
        sizes=sizes,
        queries=trace(queries, lengths, through_factors=True),
        keys=trace(keys, lengths, through_factors=True),
        values=trace(values, lengths, through_factors=False),
        results=list(places_after(result, lengths)),
        scale=scale * scoring.factor,
        mask=mask,
        is_guarded=zeroes_nans(block, sizes, lengths),
    )


def without_repeats(parts: Parts, lengths: Lengths) -> Parts | None:
    """Take the keys and values from before their heads are repeated, if they are."""
    keys = before_repeat(parts.keys[-1], lengths)
    values = before_repeat(parts.values[-1], lengths)
    if keys is None or values is None:
        return None
    if keys.layout.sizes[Axis.HEAD] != values.layout.sizes[Axis.HEAD]:
        return None
    return parts._replace(
        keys=trace(keys, lengths, through_factors=True),
        values=trace(values, lengths, through_factors=False),
    )


def in_groups(places: Sequence[Place], parts: Parts) -> list[Place]:
    """Tell apart, in the heads of the queries or the result, the group and the member."""
    return [
        place._replace(layout=place.layout.in_groups(parts.key_heads, parts.group))
        for place in places
    ]


def _product(node: Node, lengths: Lengths, left: Value | None) -> Product:
    for value in node.operands:
        if lengths.shape(value) is None:
            raise Obstacle(Cause.UNKNOWN_SHAPE, f"the shape of {value} is not known", value)
    product = read_product(node, lengths.facts, left)
    if product is None:
        reason = f"{node} is not a product of two stacks of matrices, with three or four axes each"
        raise Obstacle(Cause.MISMATCH, reason, node)
    return product


def _require_rows_of_weights(
    block: Block, scoring: Product, mixing: Product, lengths: Lengths
) -> None:
    """Each query must get one row of weights that add up to 1, and that row mixes the values."""
    softmax = block.softmax
    rank = lengths.facts[softmax.output].rank
    if rank is None or softmax.attr("axis") not in (-1, rank - 1) or not scoring.result.is_plain:
        raise Obstacle(Cause.MISMATCH, f"{softmax} does not run over the keys", softmax)
    if mixing.left.value is not block.weights or not mixing.left.is_plain or mixing.factor != 1:
        reason = f"{block.mixing} does not just multiply the result of the Softmax by the values"
        raise Obstacle(Cause.MISMATCH, reason, block.mixing)


def _plain_shape(term: Term, lengths: Lengths) -> Shape:
    """Give the shape that a plain MatMul would see."""
    shape = lengths.shape(term.value)
    if shape is None:
        raise Obstacle(Cause.UNKNOWN_SHAPE, f"the shape of {term.value} is not known", term.value)
    return tuple(shape[axis] for axis in inverse(term.perm))


def _fixed(length: Dim, what: str, term: Term) -> int:
    if not isinstance(length, int) or length < 1:
        reason = f"{what} must be a fixed number, and in {term.value} it is {length}"
        raise Obstacle(Cause.SYMBOLIC_DIM, reason, term.value)
    return length


def _sizes(block: Block, scoring: Product, lengths: Lengths) -> Sizes:
    *stack, queries, width = _plain_shape(scoring.left, lengths)
    keys = _plain_shape(scoring.right, lengths)[-1]
    if len(stack) == 2:
        return Sizes(stack[0], _fixed(stack[1], "the number of heads", scoring.left), queries, keys)
    # The batch and the heads are merged. Any split of them is right, and one needs no Transpose.
    for heads in _likely_heads(block, scoring.left.value, width, lengths):
        batch = dims.exact_quotient(stack[0], heads) if isinstance(heads, int) else None
        if isinstance(heads, int) and batch is not None:
            return Sizes(batch, heads, queries, keys)
    return Sizes(stack[0], 1, queries, keys)


def _likely_heads(block: Block, queries: Value, width: Dim, lengths: Lengths) -> list[Dim | None]:
    """Scores with four axes show the heads. Otherwise the projection of the queries may."""
    shapes = [lengths.shape(step.node.output) or () for step in (*block.before, *block.after)]
    guesses: list[Dim | None] = [shape[1] for shape in shapes if len(shape) == len(Sizes._fields)]
    earlier = []
    while node := producer(queries, *MOVES, "Mul", "Div"):
        queries = next((value for value in node.operands if not value.tensor), node.operand())
        earlier.append(lengths.shape(queries) or (width,))
    for shape in earlier:
        if shape[-1] != width:
            guesses.append(dims.exact_quotient(shape[-1], width))
    return guesses


def _start(
    term: Term,
    matrix: Order,
    sizes: Sizes,
    positions: Dim,
    width: int,
    lengths: Lengths,
    *,
    may_share_head: bool,
) -> Place:
    """Name the axes of one tensor of a product, and check that it has their lengths."""
    shape = _plain_shape(term, lengths)
    form: list[Order] = [(Axis.BATCH, Axis.HEAD)]
    heads = sizes.heads
    if len(shape) == len(sizes):
        form = [(Axis.BATCH,), (Axis.HEAD,)]
        if may_share_head and shape[1] == 1:  # multi-query attention, by broadcasting
            heads = 1
    form += [(axis,) for axis in matrix]
    lengths_of_axes = {
        Axis.BATCH: sizes.batch,
        Axis.HEAD: heads,
        Axis.POSITION: positions,
        Axis.WIDTH: width,
    }
    layout = Layout.of((form[axis] for axis in term.perm), lengths_of_axes)
    if layout.shape(form) != shape:
        found = ", ".join(map(str, shape))
        wanted = ", ".join(map(str, layout.shape(form)))
        reason = (
            f"{term.value} holds [{found}] where [{wanted}] is needed. The two are not known to be "
            "equal, and a fused operator does not broadcast"
        )
        raise Obstacle(Cause.SYMBOLIC_DIM, reason, term.value)
    return Place(term.value, layout)
