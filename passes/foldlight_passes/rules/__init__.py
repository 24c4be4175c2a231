"""The passes, in the order in which they run.

Each pass is a file or a folder of its name, whose docstring describes it in the manual. A new rule
in one of the modules below needs no other entry. At one node, rules are asked in the listed order.
"""

import inspect
from types import ModuleType

from foldlight_passes.data.view import Role
from foldlight_passes.rewrite.patterns.overlaps import competing_rules, fusions_in
from foldlight_passes.rewrite.rule import Pass, rules_in
from foldlight_passes.rules import (
    fold_constants,
    fuse_attention,
    fuse_groups,
    fuse_patterns,
    inline_functions,
    inline_ifs,
    merge_duplicates,
    merge_matmuls,
    merge_transposes,
    pack_attention,
    remove_dead,
    remove_noops,
    simplify_shapes,
    simplify_slices,
    unroll_loops,
)
from foldlight_passes.rules.fuse_attention import attention, rotary, trimming
from foldlight_passes.rules.fuse_patterns import (
    activations,
    extremes,
    factors,
    linear,
    normalizations,
    pools,
    preceding,
    weights,
)
from foldlight_passes.rules.merge_transposes import beside_reshapes, cancelling, layouts, stored
from foldlight_passes.rules.remove_noops import (
    arithmetic,
    casts,
    defaults,
    identities,
    movement,
    scatters,
)
from foldlight_passes.rules.simplify_shapes import (
    reductions,
    reshapes,
    resizes,
    sequences,
    sizes,
    targets,
)
from foldlight_passes.rules.simplify_slices import chains, concats, splits, tracing


def _doc(module: ModuleType) -> str:
    return inspect.getdoc(module) or ""


INLINE_FUNCTIONS = Pass(
    "inline-functions", _doc(inline_functions), rules_in(inline_functions), made=Role.INLINED
)
FOLD = Pass(
    "fold-constants",
    _doc(fold_constants),
    rules_in(fold_constants),
    made=Role.FOLDED,
    in_functions=True,
    spends_growth=True,
)
INLINE_IFS = Pass(
    "inline-ifs", _doc(inline_ifs), rules_in(inline_ifs), made=Role.INLINED, in_functions=True
)
FUSE_ATTENTION = Pass("fuse-attention", _doc(fuse_attention), rules_in(rotary, attention, trimming))
FUSE_PATTERNS = Pass(
    "fuse-patterns",
    _doc(fuse_patterns),
    competing_rules(
        fusions_in(
            normalizations, activations, weights, factors, linear, pools, extremes, preceding
        )
    ),
    spends_growth=True,
)
PACK_ATTENTION = Pass(
    "pack-attention", _doc(pack_attention), rules_in(pack_attention), default=False
)
MERGE_MATMULS = Pass("merge-matmuls", _doc(merge_matmuls), rules_in(merge_matmuls), default=False)
UNROLL_LOOPS = Pass(
    "unroll-loops", _doc(unroll_loops), rules_in(unroll_loops), made=Role.INLINED, default=False
)

PASSES = (
    INLINE_FUNCTIONS,
    FOLD,
    INLINE_IFS,
    Pass("remove-dead", _doc(remove_dead), rules_in(remove_dead), in_functions=True),
    Pass(
        "remove-noops",
        _doc(remove_noops),
        rules_in(identities, casts, movement, arithmetic, scatters, defaults),
    ),
    Pass(
        "simplify-shapes",
        _doc(simplify_shapes),
        rules_in(reshapes, targets, sizes, sequences, reductions, resizes),
    ),
    Pass("merge-duplicates", _doc(merge_duplicates), rules_in(merge_duplicates)),
    FUSE_ATTENTION,
    Pass(
        "merge-transposes",
        _doc(merge_transposes),
        rules_in(cancelling, beside_reshapes, stored, layouts),
    ),
    Pass("simplify-slices", _doc(simplify_slices), rules_in(tracing, splits, concats, chains)),
    FUSE_PATTERNS,
    PACK_ATTENTION,
    MERGE_MATMULS,
    UNROLL_LOOPS,
    Pass(
        "fuse-groups",
        _doc(fuse_groups),
        (fuse_groups.fuse_group,),
        made=Role.GROUP,
        default=False,
        last=True,
    ),
)

# It is in no list of passes: the user asks for it at one node.
UNGROUP = Pass("ungroup", "", (fuse_groups.ungroup,), made=Role.INLINED, default=False)
