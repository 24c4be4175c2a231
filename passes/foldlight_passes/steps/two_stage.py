"""Two-stage folding, for a model whose weights change from time to time.

The first stage, the *folder*, is a model that computes all that depends only on the parameters.
It runs once for each set of weights. The *main* stage takes its results as inputs.
"""

from __future__ import annotations

from collections.abc import Sequence

from onnx import helper

from foldlight_passes.data.steps import Accuracy, ChangeModel
from foldlight_passes.model.graph import Graph, Node, Origin, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import FLOATS, Tensor
from foldlight_passes.rewrite.build import op
from foldlight_passes.rewrite.edits import DropInput, Replace
from foldlight_passes.rewrite.extract import boundary, extract
from foldlight_passes.rewrite.facts import Facts
from foldlight_passes.rewrite.record import record_of
from foldlight_passes.rewrite.transaction import Transaction, transaction
from foldlight_passes.rules.helpers.evaluability import barrier, unpredictable
from foldlight_passes.shapes.fact import Fact
from foldlight_passes.shapes.type_protos import to_type
from foldlight_passes.steps.stepper import Stepper
from foldlight_passes.steps.verify import require_valid_result
from foldlight_passes.support.errors import FoldlightError
from foldlight_passes.support.wording import suggest

_ORIGIN = Origin("split-folder", ())


def split(stepper: Stepper, passes: Sequence[str] | None, listed: Sequence[str]) -> Model:
    """Turn the stepper's model into the main stage, and give the folder."""
    model = stepper.model
    if model.proto.training_info or model.referrers:
        raise FoldlightError(
            "A model with training_info or quantization annotations cannot be saved in two "
            "stages: they name tensors that would move to the other file."
        )
    parameters = _lift_parameters(stepper, listed)
    stepper.optimize(passes)
    require_valid_result(stepper.driver, stepper.history)  # while it has the nodes of both stages
    folder = _split_off_folder(stepper, parameters)
    require_valid_result(stepper.driver, stepper.history)
    return folder


def _record(stepper: Stepper, work: Transaction, summary: str) -> None:
    """Make it a step, since the test of validity goes back through the history."""
    step = ChangeModel(_ORIGIN.rule, Accuracy.EXACT)
    stepper.record([record_of(work, step, summary)])


def _declare(model: Model, name: str, fact: Fact) -> Value:
    value = Value(name)
    value.id = model.new_id()
    value.graph = model.graph
    value.info = helper.make_value_info(name, to_type(fact))
    return value


def _lift_parameters(stepper: Stepper, listed: Sequence[str]) -> list[Value]:
    """Make the parameters inputs without data, so that no rule can look at their values."""
    model = stepper.model
    graph = model.graph
    chosen = _choose_parameters(graph, listed)
    with transaction(model, _ORIGIN) as work:
        inputs = graph.required_inputs
        parameters = [_lift(work, value) for value in chosen]
        work.journal.assign(graph, "inputs", (*inputs, *parameters))
        work.journal.assign(model, "rewritten", True)
        work.journal.touch([graph.entry])
    _record(stepper, work, "Made the parameters inputs.")
    return parameters


def _choose_parameters(main: Graph, listed: Sequence[str]) -> list[Value]:
    """List the overridable initializers, and the listed ones or else all float weights."""
    values = [value for graph in main.graphs() for value in graph.values()]
    initializers = [
        value for value in values if value.default or (value.tensor and not value.proto)
    ]
    names = [value.name for value in initializers]
    for name in listed:
        if name not in names:
            raise FoldlightError(f"The model has no initializer '{name}'.{suggest(name, names)}")
    if listed:
        return [value for value in initializers if value.default or value.name in listed]
    return [value for value in initializers if value.default or _is_weight(value.tensor)]


def _is_weight(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.dtype in FLOATS and bool(tensor.shape) and tensor.size > 0


def _lift(work: Transaction, old: Value) -> Value:
    """Give a new input, which the users of an initializer read from now on."""
    model = work.model
    tensor = old.stored_tensor
    assert tensor is not None
    name = old.name
    if model.value_names.counts[name] > 1:  # several bodies have an initializer of this name
        name = work.journal.fresh_name(model.value_names, name)
    new = _declare(model, name, Fact(tensor.dtype, tensor.shape))
    if old.is_output:
        dropped = [DropInput(old)] if old.is_input else []
        work.apply([*dropped, Replace(old, op.Identity(new))])
    for user in old.users():
        work.journal.rewire(user, old, new)
    if old.tensor and old.alive:
        work.journal.remove(old)
    return new


def _nodes_of_folder(parameters: list[Value], facts: Facts) -> list[Node]:
    """List the nodes that depend on some parameter, and on nothing else but constants."""
    computed = set(parameters)
    nodes = []
    for node in facts.model.graph.ordered():
        variables = [value for value in node.needs() if not value.tensor]
        if variables and computed.issuperset(variables) and _can_move(node, facts):
            nodes.append(node)
            computed.update(node.results)
    return nodes


def _can_move(node: Node, facts: Facts) -> bool:
    model = facts.model
    if node.id in model.options.protected or model.functions_behind(node):
        return False
    for value in node.results:  # each may become an input, which needs a type and a rank
        if value.is_output or not facts[value].dtype or facts[value].shape is None:
            return False
    return not unpredictable(node, facts) and not barrier(node, facts)


def _split_off_folder(stepper: Stepper, parameters: list[Value]) -> Model:
    """Move what depends only on parameters and constants out of the model, into the result."""
    model = stepper.model
    graph = model.graph
    facts = stepper.driver.facts()
    moved = _nodes_of_folder(parameters, facts)
    staying = {*graph.nodes, graph.exit}.difference(moved)
    needed = {value for user in staying for value in user.needs()}
    _, results = boundary(moved)

    handed_over: dict[str, Value] = {}  # the folder's outputs, which are the new inputs
    for value in parameters:
        if value in needed:  # a model's output cannot have the name of its input
            handed_over[model.value_names.fresh(f"{value.name}.folded")] = value
    handed_over.update({value.name: value for value in results})
    types = {name: facts[value] for name, value in handed_over.items()}
    folder = extract(stepper.driver.analysis, parameters, moved, handed_over)

    with transaction(model, _ORIGIN) as work:
        lifted = set(parameters)
        inputs = [value for value in graph.inputs if value not in lifted]
        for name, old in handed_over.items():
            new = _declare(model, name, types[name])
            inputs.append(new)
            for user in old.users():
                work.journal.rewire(user, old, new)
        for node in reversed(moved):
            work.journal.remove(node)
        for value in [value for value in graph.constants if not value.uses]:
            work.journal.remove(value)
        work.journal.assign(graph, "inputs", tuple(inputs))
        work.journal.touch([graph.entry])
    _record(stepper, work, "Moved the folder's nodes out of the main model.")
    return folder
