"""The names that the first release (738a809) used. Files and scripts hold them, so none may go."""

RULES = {
    "inline-functions": "inline-call drop-unused-function",
    "fold-constants": "fold cast-like-to-cast",
    "inline-ifs": "inline-if",
    "remove-dead": "remove-dead-node remove-dead-constant drop-unused-if-outputs",
    "remove-noops": """
        drop-identity drop-dropout drop-cast merge-casts drop-same-shape drop-whole-slice
        drop-empty-pad drop-idle-transpose drop-empty-parts drop-neutral-operand
        drop-settled-where drop-repeated drop-needless-broadcast""",
    "simplify-shapes": """
        merge-reshapes cancel-reshapes-through-operators repeat-by-gather fix-reshape-target
        fix-expand-target fix-slice-bounds share-sizes read-sizes-directly dissolve-sequence""",
    "merge-duplicates": "merge-constants merge-nodes",
    "merge-transposes": """
        compose-transposes cancel-through-operators transpose-as-reshape
        transpose-without-reshapes compose-across-reshape""",
    "simplify-slices": """
        trace-to-source join-split-run join-adjacent-slices flatten-concats slices-to-split""",
    "fuse-patterns": """
        layer-normalization rms-normalization skip-normalization merge-clips hard-swish
        hard-sigmoid gelu tanh-gelu bias-gelu swish reciprocal-to-division scale-into-conv
        scale-into-gemm scale-into-matmul scale-into-normalization merge-factors
        merge-matmul-factors factor-into-next-conv factor-into-weights pad-into-conv add-into-gemm
        transpose-into-product factor-into-product activation-into-layer dequantize-product""",
    "fuse-groups": "fuse-group",
}
PASSES = list(RULES)
PASSES_AND_RULES = [(name, rule) for name, rules in RULES.items() for rule in rules.split()]

OPTIONS = [
    "target", "max-growth", "fold-quantized", "trust-stored-shapes", "protect", "unprotect",
    "disable", "enable", "order", "pin", "bind", "freeze-initializers",
]  # fmt: skip

CAUSES = [
    "runtime-input", "symbolic-dim", "unknown-shape", "overridable-initializer",
    "nondeterministic", "loop-carried", "function-parameter", "control-flow", "too-large",
    "quantization", "no-kernel", "unknown-op", "evaluation-failed", "evaluators-disagree",
    "non-tensor", "protected", "not-constant", "switched-off", "used-elsewhere", "mismatch",
    "condition", "may-be-empty", "no-gain", "opset", "target", "recursion", "rule-failed",
]  # fmt: skip
