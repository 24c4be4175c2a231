"""The reasons for which a rule refuses. docs/causes.md describes them."""

from __future__ import annotations

from enum import StrEnum


class Cause(StrEnum):
    """The code of a refusal. The values are public: JSON and lessons name them."""

    # Root causes of a node that does not fold.
    RUNTIME_INPUT = "runtime-input"
    SYMBOLIC_DIM = "symbolic-dim"
    UNKNOWN_SHAPE = "unknown-shape"
    OVERRIDABLE_INITIALIZER = "overridable-initializer"
    NONDETERMINISTIC = "nondeterministic"
    LOOP_CARRIED = "loop-carried"
    FUNCTION_PARAMETER = "function-parameter"
    CONTROL_FLOW = "control-flow"
    TOO_LARGE = "too-large"
    QUANTIZATION = "quantization"
    NO_KERNEL = "no-kernel"
    UNKNOWN_OP = "unknown-op"
    EVALUATION_FAILED = "evaluation-failed"
    EVALUATORS_DISAGREE = "evaluators-disagree"
    NON_TENSOR = "non-tensor"
    PROTECTED = "protected"
    UNTAKEN_BRANCH = "untaken-branch"
    ROUNDING = "rounding"
    # Reasons of single rules.
    NOT_CONSTANT = "not-constant"
    SWITCHED_OFF = "switched-off"
    USED_ELSEWHERE = "used-elsewhere"
    MISMATCH = "mismatch"
    CONDITION = "condition"
    MAY_BE_EMPTY = "may-be-empty"
    NO_GAIN = "no-gain"
    SLOWER = "slower"
    OPSET = "opset"
    TARGET = "target"
    RECURSION = "recursion"
    RULE_FAILED = "rule-failed"
    # Why onnxruntime keeps a node.
    RUNTIME_PATTERN = "runtime-pattern"
    RUNTIME_LEVEL = "runtime-level"
    RUNTIME_LACKS_REWRITE = "runtime-lacks-rewrite"
