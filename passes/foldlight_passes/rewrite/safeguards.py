"""The conditions that hold for the result of every rewrite, whichever rule made it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.conformance import schema_fault, type_fault
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import FLOATS, STRING, dtype_name
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import refused_by_exact
from foldlight_passes.rewrite.rule import Refusal
from foldlight_passes.rewrite.transaction import Transaction
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.standard import plain_error
from foldlight_passes.shapes.type_protos import of_type, type_name
from foldlight_passes.support.wording import quote, shorten

WIDEST_SPLIT = 7  # WebGPU promises a shader eight buffers, and the input takes one
# onnxruntime lays out constant weights for another kernel. How many follow each operator's data:
_PACKING = dict.fromkeys(["MatMul", "Gemm", "FusedMatMul", "FusedGemm", "ConvTranspose"], 1)
_PACKING |= {"LSTM": 2, "GRU": 2}


def harm_of_replacing(replacements: Sequence[Replace], facts: Facts) -> Refusal | None:
    """What would happen further down if these values were replaced, however right the new ones."""
    return _exposed_fault(replacements, facts) or _packed_weight(replacements, facts)


def _packed_weight(replacements: Sequence[Replace], facts: Facts) -> Refusal | None:
    product = product_with_new_weight(replacements)
    if product is None:
        return None
    difference = f"onnxruntime sums in another order in {product} once its weight is a constant"
    refusal = refused_by_exact(facts, difference)
    return refusal._replace(blockers=[product]) if refusal else None


def product_with_new_weight(replacements: Sequence[Replace]) -> Node | None:
    """Find a matrix product whose computed weight would become a constant. It then rounds anew."""
    for old, new in replacements:
        if new.tensor is None or old.tensor is not None or new.tensor.dtype not in FLOATS:
            continue
        for user in old.users():
            if user.op in _PACKING and old in user.inputs[1 : 1 + _PACKING[user.op]]:
                return user
    return None


def _exposed_fault(replacements: Sequence[Replace], facts: Facts) -> Refusal | None:
    """A refusal if a runtime would then find a fault, and no longer load the model."""
    exposure = facts.loading.exposed_by(replacements) if facts.cautious else None
    if exposure is None:
        return None
    node = exposure.node
    error = shorten(plain_error(exposure.error), 160).rstrip(". ")
    if node.graph.owner is None:
        reason = f"onnx's shape inference would then stop the model at {node} ({error})"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason, [node])
    reason = (
        f"the model would no longer load: the runtime would find a fault in {node} ({error}), "
        f"even if that part of {node.graph.owner} never runs"
    )
    return Refusal(Cause.UNTAKEN_BRANCH, reason, [node])


def needed_by_name(names: Iterable[str], model: Model) -> Refusal | None:
    """A refusal if something outside the graph refers to one of these values."""
    for name in names:
        if name in model.referrers:
            reason = f"{model.referrers[name]} refers to {quote(name)}, which must stay"
            return Refusal(Cause.PROTECTED, reason)
    return None


def invalid_part(work: Transaction, facts: Facts) -> Refusal | None:
    """A refusal if the model's opset does not allow one of the new nodes or constants."""
    for node in work.added:
        if node.template is not None or facts.model.callee(node):
            continue  # a copy is as valid as its original
        if fault := schema_fault(node, _input_types(node, facts)):
            return Refusal(Cause.OPSET, f"its new {node.op} would not be valid: it {fault}")
        if fault := type_fault(node, [facts[value].dtype for value in node.inputs]):
            return Refusal(Cause.MISMATCH, f"its new {node.op} would not be valid: {fault}")
    for value in work.constants:
        graph, dtype = value.graph, facts[value].dtype
        must_be_node = graph.function is not None and graph.owner is None
        if must_be_node and not schemas.constant_holds(graph.opsets.get("", 0), dtype):
            reason = f"a Constant of its function's opset cannot hold {dtype_name(dtype)}"
            return Refusal(Cause.OPSET, reason)
    return None


def _input_types(node: Node, facts: Facts) -> list[str]:
    types = [type_name(facts[value]) for value in node.inputs]
    if node.kind == "Identity" and types == [""] and node.output.info:
        return [type_name(Fact(container=of_type(node.output.info.type).container))]
    return types


def other_harm(work: Transaction, facts: Facts) -> Refusal | None:
    """What else speaks against a rewrite that has been carried out, and can still be undone."""
    harm = _lost_name(work) or _hidden_name(work)
    return harm or _wide_split(work, facts) or _gather_of_strings(work, facts)


def _gather_of_strings(work: Transaction, facts: Facts) -> Refusal | None:
    for node in work.added:
        if node.kind == "Gather" and node.template is None and facts[node.output].dtype == STRING:
            reason = "onnxruntime's Gather gives wrong results for rows of strings"
            return Refusal(Cause.NO_KERNEL, reason)
    return None


def _lost_name(work: Transaction) -> Refusal | None:
    if not work.model.referrers:
        return None
    heirs = {value.name for node in work.added for value in node.results}
    heirs.update(value.name for value in work.constants)
    heirs.update(new.name for _, new in work.replaced)
    return needed_by_name((name for name in work.lost_names if name not in heirs), work.model)


def _hidden_name(work: Transaction) -> Refusal | None:
    """Saving renames one of two values that share a name, but some pairs allow neither."""
    model = work.model
    suspects = [new for _, new in work.replaced]
    bodies = (graph for node in work.added for body in node.bodies for graph in body.graphs())
    if any(graph.keeps_names for graph in bodies):
        suspects += [*model.graph.inputs, *model.graph.outputs]
    for value in suspects:
        if model.value_names.counts[value.name] < 2 or not value.alive:
            continue
        if not (model.is_interface(value) or value.graph.keeps_names):
            continue
        for graph in value.graph.graphs():
            if graph is not value.graph and graph.keeps_names and _collides(value, graph):
                reason = (
                    f"{graph.owner} has a value of its own that is called {value} too, and neither "
                    "of the two may be renamed"
                )
                return Refusal(Cause.CONDITION, reason, [graph.owner])
    return None


def _collides(outer: Value, body: Graph) -> bool:
    """A body's input may hide an outer value that the body does not read; no other value may."""
    twin = next((value for value in body.values() if value.name == outer.name), None)
    if twin is None:
        return False
    if twin.is_input:
        return outer in body.captures()
    return outer.producer is None or outer.producer.rank < body.entry.rank


def _wide_split(work: Transaction, facts: Facts) -> Refusal | None:
    if not facts.cautious:
        return None
    replaced = (len(node.outputs) for node in work.removed if node.kind == "Split")
    widest = max([WIDEST_SPLIT, *replaced])
    for node in work.added:
        if node.kind == "Split" and node.template is None and len(node.outputs) > widest:
            reason = (
                f"a Split into {len(node.outputs)} parts would not run on WebGPU, which promises "
                f"buffers for only {WIDEST_SPLIT}"
            )
            return Refusal(Cause.TARGET, reason)
    return None
