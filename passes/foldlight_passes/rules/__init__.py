"""The passes, in the order in which they run."""

from foldlight_passes.rewrite.rule import Pass
from foldlight_passes.rules import (
    concats,
    dead,
    duplicates,
    folding,
    functions,
    groups,
    ifs,
    noops,
    patterns,
    reshapes,
    sequences,
    sizes,
    slices,
    transposes,
)
from foldlight_passes.rules.patterns import activations, linear, normalizations, weights
from foldlight_passes.view import Role

INLINE_FUNCTIONS = Pass.of("inline-functions", functions, made=Role.INLINED)
FOLD = Pass.of("fold-constants", folding, made=Role.FOLDED, in_functions=True, spends_growth=True)
INLINE_IFS = Pass.of("inline-ifs", ifs, made=Role.INLINED, in_functions=True)
FUSE_PATTERNS = Pass.of(
    "fuse-patterns", patterns, normalizations, activations, weights, linear, spends_growth=True
)
UNGROUP = Pass("ungroup", "", (groups.ungroup,), made=Role.INLINED, default=False)

PASSES = (
    INLINE_FUNCTIONS,
    FOLD,
    INLINE_IFS,
    Pass.of("remove-dead", dead, in_functions=True),
    Pass.of("remove-noops", noops),
    Pass.of("simplify-shapes", reshapes, sizes, sequences),
    Pass.of("merge-duplicates", duplicates),
    Pass.of("merge-transposes", transposes),
    Pass.of("simplify-slices", slices, concats),
    FUSE_PATTERNS,
    Pass("fuse-groups", groups.__doc__ or "", (groups.fuse_group,), made=Role.GROUP, default=False),
)
