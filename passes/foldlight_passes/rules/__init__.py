"""The passes, in the order in which they run."""

from foldlight_passes.data.view import Role
from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import (
    fold_constants,
    fuse_groups,
    fuse_patterns,
    inline_functions,
    inline_ifs,
    merge_duplicates,
    merge_transposes,
    remove_dead,
    remove_noops,
)
from foldlight_passes.rules.fuse_patterns import activations, linear, normalizations, weights
from foldlight_passes.rules.simplify_shapes import reshapes, sequences, sizes
from foldlight_passes.rules.simplify_slices import concats, slices

INLINE_FUNCTIONS = Pass.of("inline-functions", inline_functions, made=Role.INLINED)
FOLD = Pass.of(
    "fold-constants", fold_constants, made=Role.FOLDED, in_functions=True, spends_growth=True
)
INLINE_IFS = Pass.of("inline-ifs", inline_ifs, made=Role.INLINED, in_functions=True)
FUSE_PATTERNS = Pass.of(
    "fuse-patterns", fuse_patterns, normalizations, activations, weights, linear, spends_growth=True
)
UNGROUP = Pass("ungroup", "", (fuse_groups.ungroup,), made=Role.INLINED, default=False)

PASSES = (
    INLINE_FUNCTIONS,
    FOLD,
    INLINE_IFS,
    Pass.of("remove-dead", remove_dead, in_functions=True),
    Pass.of("remove-noops", remove_noops),
    Pass.of("simplify-shapes", reshapes, sizes, sequences),
    Pass.of("merge-duplicates", merge_duplicates),
    Pass.of("merge-transposes", merge_transposes),
    Pass.of("simplify-slices", slices, concats),
    FUSE_PATTERNS,
    Pass(
        "fuse-groups",
        fuse_groups.__doc__ or "",
        (fuse_groups.fuse_group,),
        made=Role.GROUP,
        default=False,
    ),
)
