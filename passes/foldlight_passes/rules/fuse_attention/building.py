"""Builds the fused operator from the parts of a block, with the fewest nodes around it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldlight_passes.data.causes import Cause
from foldlight_passes.model.graph import Node, Value
from foldlight_passes.model.schemas import MICROSOFT
from foldlight_passes.rewrite.build import constant, make, split
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.rule import producer
from foldlight_passes.rules.fuse_attention.layouts import (
    BY_HEAD,
    BY_POSITION,
    Axis,
    Form,
    Layout,
    Place,
    best_place,
    cost_at,
    places_before,
    rearranged,
    taken_from,
)
from foldlight_passes.rules.fuse_attention.lengths import Lengths
from foldlight_passes.rules.fuse_attention.masks import fit_mask
from foldlight_passes.rules.fuse_attention.obstacles import Obstacle
from foldlight_passes.rules.fuse_attention.operands import PARTS, Cache, cache_at, cut_at, trace
from foldlight_passes.rules.fuse_attention.parts import Parts, in_groups

# MultiHeadAttention has no grouped heads. But the heads of one group all read the same keys, so
# they can be laid one below the other, as further positions of one head.
_STACKED: Form = ((Axis.BATCH,), (Axis.GROUP, Axis.POSITION), (Axis.HEAD, Axis.WIDTH))
_PACKED: Form = ((Axis.BATCH,), (Axis.POSITION,), (Axis.PART, Axis.HEAD, Axis.WIDTH))
_SMALLEST_SCALE = 1e-15
_LARGEST_SCALE = 1e15


class Fused(NamedTuple):
    node: Node
    edits: list[Replace]


class _Operands(NamedTuple):
    """The queries, keys and values in the forms that the operator takes."""

    tensors: list[Value]
    query_form: Form  # which is also that of the result
    factor: float  # that the queries and the keys no longer carry


def build(parts: Parts, lengths: Lengths, *, is_standard: bool) -> Fused:
    """Let the operator append to the cache, unless one of its other inputs needs the result."""
    keys = cache_at(parts.keys[-1], lengths)
    values = cache_at(parts.values[-1], lengths)
    if keys and values and keys.present is not values.present:
        same_length = keys.new.layout.sizes[Axis.POSITION] == values.new.layout.sizes[Axis.POSITION]
        same_width = keys.new.layout.sizes[Axis.WIDTH] == values.new.layout.sizes[Axis.WIDTH]
        if same_length and same_width:
            fused = _build(parts, (keys, values), lengths.afresh(), is_standard)
            if not _reads_any(fused.node, [keys.present, values.present]):
                return fused
    return _build(parts, (), lengths.afresh(), is_standard)


def _build(parts: Parts, caches: Sequence[Cache], lengths: Lengths, is_standard: bool) -> Fused:
    heads = parts.sizes.heads
    key_heads = parts.key_heads
    stacked_heads = 1 if is_standard else parts.group
    parts = parts._replace(
        queries=in_groups(parts.queries, parts), results=in_groups(parts.results, parts)
    )
    if caches:
        keys, values = (trace(cache.new, lengths, through_factors=False) for cache in caches)
        parts = parts._replace(keys=keys, values=values)
        lengths.also_read(*(cache.past for cache in caches))
    operands = _unpacked(parts, lengths) or _operands(parts, lengths, is_standard, bool(caches))
    masking = fit_mask(
        parts.mask,
        parts.sizes,
        lengths,
        is_guarded=parts.is_guarded,
        is_standard=is_standard,
        stacked_heads=stacked_heads,
    )
    scale = _usable(parts.scale * operands.factor, lengths.site)
    pasts = [cache.past for cache in caches]
    outputs = 1 + len(caches)
    if is_standard:
        counts = {"q_num_heads": heads, "kv_num_heads": key_heads}
        if operands.query_form == BY_HEAD:  # the shapes tell them
            counts = {}
        inputs = [*operands.tensors, masking.mask, *pasts]
        node = make("Attention", *inputs, outputs=outputs, like=None, scale=scale, **counts)
    else:
        inputs = [*_with_biases(operands.tensors, lengths), None, masking.mask, *pasts]
        kind = f"{MICROSOFT}::MultiHeadAttention"
        node = make(kind, *inputs, outputs=outputs, num_heads=key_heads, scale=scale)
    result = masking.finish(node.output, len(operands.query_form), lengths)
    edits = [_delivered(result, operands.query_form, parts.results, lengths)]
    for cache, present in zip(caches, node.results[1:], strict=True):
        edits.append(Replace(cache.present, present))
    return Fused(node, edits)


def _usable(scale: float, softmax: Node) -> float:
    """The standard operator takes the root of the scale, and 0 asks for the default."""
    if not (math.isfinite(scale) and _SMALLEST_SCALE < scale < _LARGEST_SCALE):
        reason = f"the scores are scaled by {scale:g}, and only a moderate factor above 0 is safe"
        raise Obstacle(Cause.CONDITION, reason, softmax)
    return scale


def _operands(parts: Parts, lengths: Lengths, is_standard: bool, has_cache: bool) -> _Operands:
    """Take the tensors split into heads or as they were projected, whichever is cheaper."""
    if is_standard:
        choices = [(BY_POSITION, BY_POSITION), (BY_HEAD, BY_HEAD)]
    else:
        query_form = _STACKED if parts.group > 1 else BY_POSITION
        choices = [(query_form, BY_POSITION)]
        same_width = (
            parts.keys[0].layout.sizes[Axis.WIDTH] == parts.values[0].layout.sizes[Axis.WIDTH]
        )
        if same_width and not has_cache:
            choices.append((query_form, BY_HEAD))

    def places(choice: tuple[Form, Form]) -> list[tuple[Place, Form]]:
        query_form, key_form = choice
        wanted = [(parts.queries, query_form), (parts.keys, key_form), (parts.values, key_form)]
        return [(best_place(options, form, lengths), form) for options, form in wanted]

    def cost(choice: tuple[Form, Form]) -> int:
        delivery = min(cost_at(place, choice[0], lengths) for place in parts.results)
        return delivery + sum(cost_at(place, form, lengths) for place, form in places(choice))

    best = min(choices, key=cost)
    chosen = places(best)
    return _Operands(
        tensors=[taken_from(place, form, lengths) for place, form in chosen],
        query_form=best[0],
        factor=math.prod(place.factor for place, _ in chosen),
    )


def _unpacked(parts: Parts, lengths: Lengths) -> _Operands | None:
    """If one projection is split into heads and then cut in three, cut it first instead."""
    ends = [parts.queries[-1], parts.keys[-1], parts.values[-1]]
    cuts = [cut for place in ends if (cut := cut_at(place, lengths))]
    if parts.group > 1 or sorted(cut.part for cut in cuts) != list(range(PARTS)):
        return None
    whole = cuts[0].whole
    for cut in cuts:
        if cut.whole.value is not whole.value or cut.whole.layout.order != whole.layout.order:
            return None
        if cut.whole.layout.shape(_PACKED) != whole.layout.shape(_PACKED):
            return None
    source = best_place(list(places_before(whole, lengths)), _PACKED, lengths)
    if source.value is whole.value and lengths.shape(whole.value) == whole.layout.shape(_PACKED):
        return None  # the cut comes first already
    width = whole.layout.length((Axis.HEAD, Axis.WIDTH))
    assert isinstance(width, int)
    packed = taken_from(source, _PACKED, lengths)
    pieces = split(packed, [width] * PARTS, axis=2, opset=lengths.site.opset).results
    factor = math.prod(place.factor for place in ends)
    return _Operands([pieces[cut.part] for cut in cuts], BY_POSITION, factor)


def _with_biases(tensors: list[Value], lengths: Lengths) -> list[Value | None]:
    """MultiHeadAttention can add the biases of the projections while it splits the heads."""
    facts = lengths.facts
    inputs: list[Value | None] = []
    biases = []
    for tensor in tensors:
        add = producer(tensor, "Add")
        shape = lengths.shape(tensor) or ()
        if add is None or not tensor.id or len(shape) != len(BY_POSITION):
            return [*tensors, None]
        data, bias = sorted(add.operands, key=lambda value: value.tensor is not None)
        numbers = facts.array(bias)
        is_shared = sum(user.kind != "Shape" for user in tensor.uses) > 1
        if (
            numbers is None
            or numbers.shape != shape[-1:]
            or lengths.shape(data) != shape
            or is_shared
        ):
            return [*tensors, None]
        inputs.append(data)
        biases.append(numbers)
    return [*inputs, constant(np.concatenate(biases))]


def _delivered(result: Value, form: Form, places: Sequence[Place], lengths: Lengths) -> Replace:
    """Put the result where it needs the least rearranging."""
    fitting = [place for place in places if place.layout.form(lengths.shape(place.value))]
    place = best_place(fitting, form, lengths)
    wanted = place.layout.form(lengths.shape(place.value))
    assert wanted is not None
    layout = Layout.of(form, place.layout.sizes)
    return Replace(place.value, rearranged(result, layout.shape(form), layout, wanted, lengths))


def _reads_any(node: Node, values: Sequence[Value]) -> bool:
    """Tell whether a new node depends on one of these values of the model."""
    earliest = min(value.producer.rank for value in values if value.producer)
    waiting = list(node.operands)
    seen = set()
    while waiting:
        value = waiting.pop()
        source = value.producer
        if value in values:
            return True
        if source and source not in seen and (not value.id or source.rank > earliest):
            seen.add(source)
            waiting += source.needs()
    return False
