"""Whether a fused operator suits the device that the target onnxruntime is meant for.

docs/devices.md has the reasons and the measurements.
"""

from __future__ import annotations

from collections.abc import Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.data.devices import CPU, device_family
from foldlight_passes.model import schemas
from foldlight_passes.model.graph import Node
from foldlight_passes.model.tensor import dtype_name
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.support.errors import Cancelled, FoldlightError

# These take longer on the CPU than the nodes that they would replace.
_SLOW_ON_CPU = ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
# These compile whole runs of standard nodes, and any other operator cuts such a run in two.
_COMPILERS = ("tensorrt", "coreml")


def is_for_cpu(facts: Facts) -> bool:
    options = facts.model.options
    return options.target == "onnxruntime" and options.target_device == CPU.id


def unfit_for_device(node: Node, inputs: Sequence[Fact], facts: Facts) -> Refusal | None:
    """Refuse a new node that has no kernel on the device, or is known to lose there."""
    options = facts.model.options
    name = options.target_device if options.target == "onnxruntime" else CPU.id
    if not facts.cautious and name != CPU.id:
        return None  # a history must replay on a machine that lacks the device
    if facts.cautious and name == CPU.id and node.op in _SLOW_ON_CPU:
        reason = f"onnxruntime's {node.op} is slower on the CPU than the nodes that it replaces"
        return Refusal(Cause.SLOWER, reason)
    is_standard = not node.domain and schemas.schema("", node.op, facts.model.graph.opsets[""])
    if device_family(name) in _COMPILERS:
        if is_standard:
            return None
        reason = f"{name} compiles only standard operators, and {node.op} would cut its work in two"
        return Refusal(Cause.SLOWER, reason)
    try:
        device = facts.evaluator.device(name)
    except Cancelled:
        raise
    except FoldlightError:
        return Refusal(Cause.NO_KERNEL, f"this machine cannot tell which kernels {name} has")
    if facts.evaluator.has_kernel(facts.model, node, list(inputs), device):
        return None
    place = "" if device == CPU else f" on {name}"
    reason = f"onnxruntime has no {node.op} for {dtype_name(inputs[0].dtype)}{place}"
    return Refusal(Cause.NO_KERNEL, reason)
