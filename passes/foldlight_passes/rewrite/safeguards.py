"""The conditions that hold for every rewrite, whichever rule made it.

The driver asks `forbidden_node` and `harm_of_replacing` before it makes the edits. It asks
`invalid_part` and `other_harm` afterwards, while the edits can still be taken back.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from foldlight_passes.data.causes import Cause
from foldlight_passes.model import schemas
from foldlight_passes.model.conformance import schema_fault, type_fault
from foldlight_passes.model.graph import Graph, Node, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.problems import has_unknown_opset
from foldlight_passes.model.tensor import FLOATS, STRING, dtype_name
from foldlight_passes.rewrite.edits import (
    Edit,
    Inherit,
    Reconnect,
    Remove,
    Rename,
    Replace,
    SetAttribute,
)
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.rounding import refused_by_exact
from foldlight_passes.rewrite.rule import Refusal, Rewrite
from foldlight_passes.rewrite.transaction import Transaction
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.standard import plain_error
from foldlight_passes.shapes.type_protos import of_type, type_name
from foldlight_passes.support.wording import quote, shorten

WIDEST_SPLIT = 7  # WebGPU promises a shader eight buffers, and the input takes one
# If these inputs are constant, onnxruntime lays them out for another kernel, which sums in
# another order.
_PACKED_INPUTS = {
    "MatMul": (1,),
    "Gemm": (1,),
    "FusedMatMul": (1,),
    "FusedGemm": (1,),
    "ConvTranspose": (1,),
    "LSTM": (1, 2),
    "GRU": (1, 2),
}
_LONGEST_ERROR = 160


# Before the edits are made


def forbidden_node(rewrite: Rewrite, model: Model) -> Refusal | None:
    """Refuse a rewrite of a protected node, or of one whose meaning we do not know."""
    if has_unknown_opset(model) and any(not node.domain for node in rewrite.matched):
        return Refusal(Cause.OPSET, "the model's opset is newer than we know")
    options = model.options
    if not options.protected:
        return None
    nodes = list(rewrite.matched)
    for edit in rewrite.edits:
        if changed := _node_changed_by(edit):
            nodes += [changed, *changed.nested()]
    for node in nodes:
        if node.id in options.protected:
            return Refusal(Cause.PROTECTED, options.protection(node.id, str(node)), [node])
    return None


def _node_changed_by(edit: Edit) -> Node | None:
    if isinstance(edit, Replace | Inherit):
        return edit.old.producer
    if isinstance(edit, SetAttribute | Reconnect):
        return edit.node
    if isinstance(edit, Remove | Rename) and isinstance(edit.target, Node):
        return edit.target
    return None


def harm_of_replacing(replacements: Sequence[Replace], facts: Facts) -> Refusal | None:
    """Refuse new values that are right in themselves, but would do harm further down."""
    return _exposed_fault(replacements, facts) or _packed_weight(replacements, facts)


def _exposed_fault(replacements: Sequence[Replace], facts: Facts) -> Refusal | None:
    """Refuse if a runtime would then find a fault, and no longer load the model."""
    if not facts.cautious:
        return None
    exposure = facts.loading.exposed_by(replacements)
    if exposure is None:
        return None
    node = exposure.node
    error = shorten(plain_error(exposure.error), _LONGEST_ERROR).rstrip(". ")
    if node.graph.owner is None:
        reason = f"onnx's shape inference would then stop the model at {node} ({error})"
        return Refusal(Cause.EVALUATORS_DISAGREE, reason, [node])
    reason = (
        f"the model would no longer load: the runtime would find a fault in {node} ({error}), "
        f"even if that part of {node.graph.owner} never runs"
    )
    return Refusal(Cause.UNTAKEN_BRANCH, reason, [node])


def _packed_weight(replacements: Sequence[Replace], facts: Facts) -> Refusal | None:
    product = product_with_new_weight(replacements)
    if product is None:
        return None
    difference = f"onnxruntime sums in another order in {product} once its weight is a constant"
    refusal = refused_by_exact(facts, difference)
    return refusal._replace(blockers=[product]) if refusal else None


def product_with_new_weight(replacements: Sequence[Replace]) -> Node | None:
    """Find a matrix product that would round differently, because its weight becomes constant."""
    for old, new in replacements:
        if old.tensor is not None or new.tensor is None or new.tensor.dtype not in FLOATS:
            continue
        for user in old.users():
            if any(user.input(index) is old for index in _PACKED_INPUTS.get(user.op, ())):
                return user
    return None


# After the edits are made


def invalid_part(work: Transaction, facts: Facts) -> Refusal | None:
    """Refuse if the model's opset does not allow a new or edited node, or a new constant."""
    new_nodes = [node for node in work.added if node.template is None]  # copies are valid already
    edited_nodes = [node for node in work.edited if node.alive]
    for node in (*new_nodes, *edited_nodes):
        if facts.model.callee(node):
            continue
        if fault := schema_fault(node, _input_types(node, facts)):
            return Refusal(Cause.OPSET, f"its new {node.op} would not be valid: it {fault}")
        if fault := type_fault(node, [facts[value].dtype for value in node.inputs]):
            return Refusal(Cause.MISMATCH, f"its new {node.op} would not be valid: {fault}")
    for value in work.constants:
        graph = value.graph
        dtype = facts[value].dtype
        must_be_node = graph.function is not None and graph.owner is None  # it has no initializers
        if must_be_node and not schemas.constant_holds(graph.opsets.get("", 0), dtype):
            reason = f"a Constant of its function's opset cannot hold {dtype_name(dtype)}"
            return Refusal(Cause.OPSET, reason)
    return None


def _input_types(node: Node, facts: Facts) -> list[str]:
    types = [type_name(facts[value]) for value in node.inputs]
    # An old Identity takes no sequence. If the input's type is unknown, the output's may be stored.
    if node.kind == "Identity" and types == [""] and node.output.info:
        return [type_name(Fact(container=of_type(node.output.info.type).container))]
    return types


def other_harm(work: Transaction, facts: Facts) -> Refusal | None:
    """Refuse a result that is valid, but could not be saved or would not run everywhere."""
    return harm_to_names(work) or _wide_split(work, facts) or _gather_of_strings(work, facts)


def harm_to_names(work: Transaction) -> Refusal | None:
    """Refuse if a name that must stay is gone, or if two values that must keep a name clash."""
    return _lost_name(work) or _hidden_name(work)


def needed_by_name(names: Iterable[str], model: Model) -> Refusal | None:
    """Refuse if something outside the graph refers to one of these values."""
    for name in names:
        if name in model.referrers:
            reason = f"{model.referrers[name]} refers to {quote(name)}, which must stay"
            return Refusal(Cause.PROTECTED, reason)
    return None


def _lost_name(work: Transaction) -> Refusal | None:
    if not work.model.referrers:
        return None
    values = [*work.constants, *(edit.new for edit in work.replaced)]
    for node in work.added:
        values += node.results
    taken_over = {value.name for value in values}
    return needed_by_name((name for name in work.lost_names if name not in taken_over), work.model)


def _hidden_name(work: Transaction) -> Refusal | None:
    """Saving renames one of two values that share a name, but some pairs allow neither."""
    model = work.model
    suspects = [edit.new for edit in work.replaced]
    if any(_has_body_that_keeps_names(node) for node in work.added):
        suspects += [*model.graph.inputs, *model.graph.outputs]
    for value in suspects:
        if model.value_names.counts[value.name] < 2 or not value.alive:
            continue
        if not (model.is_interface(value) or value.graph.keeps_names):
            continue
        for graph in value.graph.graphs():
            if graph is not value.graph and graph.keeps_names and _clashes(value, graph):
                reason = (
                    f"{graph.owner} has a value of its own that is called {value} too, and neither "
                    "of the two may be renamed"
                )
                return Refusal(Cause.CONDITION, reason, [graph.owner])
    return None


def _has_body_that_keeps_names(node: Node) -> bool:
    return any(graph.keeps_names for body in node.bodies for graph in body.graphs())


def _clashes(outer: Value, body: Graph) -> bool:
    """A body's input may hide an outer value that the body does not read; no other value may."""
    twin = next((value for value in body.values() if value.name == outer.name), None)
    if twin is None:
        return False
    if twin.is_input:
        return outer in body.captures()
    return outer.producer is None or outer.producer.rank < body.entry.rank


def _new_nodes(work: Transaction, kind: str) -> list[Node]:
    """List the added nodes of one operator, without the copies of nodes that were there."""
    return [node for node in work.added if node.kind == kind and node.template is None]


def _wide_split(work: Transaction, facts: Facts) -> Refusal | None:
    if not facts.cautious:
        return None
    for node in _new_nodes(work, "Split"):
        replaced = [len(old.outputs) for old in work.removed if old.kind == "Split"]
        if len(node.outputs) > max([WIDEST_SPLIT, *replaced]):
            reason = (
                f"a Split into {len(node.outputs)} parts would not run on WebGPU, which promises "
                f"buffers for only {WIDEST_SPLIT}"
            )
            return Refusal(Cause.TARGET, reason)
    return None


def _gather_of_strings(work: Transaction, facts: Facts) -> Refusal | None:
    if any(facts[node.output].dtype == STRING for node in _new_nodes(work, "Gather")):
        reason = "onnxruntime's Gather gives wrong results for rows of strings"
        return Refusal(Cause.NO_KERNEL, reason)
    return None
