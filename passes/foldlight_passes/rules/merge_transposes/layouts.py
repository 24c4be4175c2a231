"""A rule that changes the layout of a whole region, so that the Transposes around it cancel.

TensorFlow keeps the channels last, and ONNX's Conv wants them first. So an export is full of this:

    Conv -> Transpose -> Pad -> Add -> Transpose -> Conv    becomes    Conv -> Pad -> Add -> Conv

`spreading` finds the nodes that could work in another order of axes, by what `axes` and `operators`
know of them. `choosing` picks those that should, and `rebuilding` makes them anew.
"""

from __future__ import annotations

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node, by_rank
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import inexact
from foldlight_passes.rewrite.rule import NO_MATCH, Outcome, Refusal, Rewrite, rule
from foldlight_passes.rules.helpers.counting import exchange
from foldlight_passes.rules.helpers.transposing import inverse, is_identity, perm_of
from foldlight_passes.rules.merge_transposes import drawbacks
from foldlight_passes.rules.merge_transposes.cancelling import cancel_through_operators
from foldlight_passes.rules.merge_transposes.choosing import best_moves, moves_data, typical_size
from foldlight_passes.rules.merge_transposes.operators import Move
from foldlight_passes.rules.merge_transposes.rebuilding import Rebuilt
from foldlight_passes.rules.merge_transposes.spreading import Layout, Region
from foldlight_passes.support.wording import plural

_REDUCING = schemas.REDUCTIONS | {"ArgMax", "ArgMin"}
_MOST_FREED = 4096  # more nodes than lie in and around any region


@rule("Transpose")
def change_layout(node: Node, facts: Facts) -> Outcome:
    """The nodes between Transposes take their axes in another order, so that the Transposes go.

    Pad, Slice, Concat, Split, Gather, Resize, the reductions and the like have their axes renamed,
    and constants are transposed ahead of time. The nodes that change are those that leave the
    fewest Transposes (a minimum cut). The rule applies only if fewer are left, and the model should
    be no slower. It keeps normalizations and quantized operators in the form that runtimes fuse.
    """
    perm = perm_of(node, facts)
    if perm is None or is_identity(perm):
        return NO_MATCH
    # The nodes after it may do without it, or the nodes before it may do its work.
    first_refusal = None
    is_alone = True
    for start in (Layout(node.output, inverse(perm)), Layout(node.operand(), perm)):
        region = Region(start, node.graph, facts)
        if node not in region.transposes or not _could_gain(region):
            continue
        is_alone = False
        outcome = _change(node, region, facts)
        if isinstance(outcome, Rewrite):
            return outcome
        first_refusal = first_refusal or outcome
    if is_alone:
        reason = "the nodes around it that may change their layout lead to no second Transpose"
        return Refusal(Cause.NO_GAIN, reason)
    return first_refusal


def _change(node: Node, region: Region, facts: Facts) -> Outcome:
    moves = best_moves(region, region.moves, facts)
    if not moves:
        reason = "no other order of the axes around it would leave fewer Transposes"
        return Refusal(Cause.NO_GAIN, reason, list(region.moves))

    obstacles = drawbacks.obstacles(region.moves, facts)
    if met := [obstacles[move.node] for move in moves if move.node in obstacles]:
        allowed = {part: move for part, move in region.moves.items() if part not in obstacles}
        outcome = _rewrite(node, region, best_moves(region, allowed, facts), facts)
        return met[0] if isinstance(outcome, Refusal) else outcome
    return _rewrite(node, region, moves, facts)


def _could_gain(region: Region) -> bool:
    """A Transpose goes only if it meets another one, or if the axes that it moves are dropped."""
    if not region.moves:
        return False
    return len(region.transposes) > 1 or any(map(_shrinks_axes, region.moves.values()))


def _shrinks_axes(move: Move) -> bool:
    return move.node.kind in _REDUCING or 0 < len(move.sources) < len(move.order)


def _rewrite(node: Node, region: Region, moves: list[Move], facts: Facts) -> Outcome:
    rebuilt = Rebuilt(region, moves, facts)
    new_values = [edit.new for edit in rebuilt.edits]
    freed, added = exchange(rebuilt.replaced_nodes, new_values, _MOST_FREED)
    old = sorted((part for part in freed if part.kind == "Transpose"), key=by_rank)
    new = [part for part in added if part.kind == "Transpose"]
    moved = [move.node for move in moves]
    if len(new) >= len(old):
        reason = "another order of the axes around it would not leave fewer Transposes"
        return Refusal(Cause.NO_GAIN, reason, moved)
    if node not in old or _is_for_simpler_rule(old, facts):
        return NO_MATCH

    if new and (refusal := drawbacks.risk_of_new_transpose(region.moves)):
        return refusal
    time_added = sum(rebuilt.sizes.get(part, 0) for part in new)
    time_added += sum(drawbacks.hidden_work(move, facts) for move in moves)
    time_saved = sum(_elements_moved(part, facts) for part in old)
    time_saved += (len(old) - len(new)) * drawbacks.COST_OF_A_NODE
    if time_added > time_saved:
        reason = "fewer Transposes would be left, but more data would be moved"
        return Refusal(Cause.NO_GAIN, reason, moved)

    others = sorted([*moved, *(part for part in old if part is not node)], key=by_rank)
    summary = (
        f"Changed the order of the axes in {plural(len(moved), 'node')} next to {node}, "
        f"which saves {plural(len(old) - len(new), 'Transpose')}."
    )
    edits = sorted(
        rebuilt.edits, key=lambda edit: edit.old.producer.rank if edit.old.producer else ()
    )
    rewrite = Rewrite(summary, [*others, node], edits)
    for move in moves:
        if difference := drawbacks.changed_bits(move, facts):
            return inexact(rewrite, facts, difference)
    return rewrite


def _is_for_simpler_rule(transposes: list[Node], facts: Facts) -> bool:
    """A plain pair of Transposes is left to the rule that explains it in fewer words."""
    if len(transposes) != 2 or cancel_through_operators.name in facts.model.options.disabled:
        return False
    return isinstance(cancel_through_operators.function(transposes[-1], facts), Rewrite)


def _elements_moved(transpose: Node, facts: Facts) -> int:
    shape = facts[transpose.operand()].shape
    perm = perm_of(transpose, facts)
    if shape is None or perm is None or not moves_data(shape, perm):
        return 0
    return typical_size(shape)
