"""Two-stage folding: a folder that turns parameters into constants, and a model that takes them."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import helper

from foldlight_passes.data.steps import Accuracy, ChangeModel
from foldlight_passes.model.graph import Node, Origin, Value
from foldlight_passes.model.model import Model
from foldlight_passes.model.tensor import FLOATS
from foldlight_passes.rewrite.build import op
from foldlight_passes.rewrite.edits import Replace
from foldlight_passes.rewrite.extract import boundary, extract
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
    value.id, value.graph = model.new_id(), model.graph
    value.info = helper.make_value_info(name, to_type(fact))
    return value


def _lift_parameters(stepper: Stepper, listed: Sequence[str]) -> list[Value]:
    """Make the parameters inputs without data, so that no rule can look at their values."""
    model = stepper.model
    graph = model.graph
    stored = [
        v for g in graph.graphs() for v in g.values() if v.default or (v.tensor and not v.proto)
    ]
    for name in set(listed) - {value.name for value in stored}:
        raise FoldlightError(
            f"The model has no initializer '{name}'.{suggest(name, (v.name for v in stored))}"
        )
    parameters = []
    with transaction(model, _ORIGIN) as work:
        inputs = [value for value in graph.inputs if not value.default]
        for old in stored:
            tensor = old.tensor or old.default
            assert tensor is not None
            usual = tensor.dtype in FLOATS and bool(tensor.shape) and tensor.size > 0
            if old.default or (old.name in listed if listed else usual):
                unique = model.value_names.counts[old.name] <= 1
                name = old.name if unique else work.journal.fresh_name(model.value_names, old.name)
                new = _declare(model, name, Fact(tensor.dtype, tensor.shape))
                parameters.append(new)
                if old.is_output:
                    work.apply([Replace(old, op.Identity(new))])
                for user in old.users():
                    work.journal.rewire(user, old, new)
                if old.tensor and old.alive:
                    work.journal.remove(old)
        work.journal.assign(graph, "inputs", (*inputs, *parameters))
        work.journal.assign(model, "rewritten", True)
        work.journal.touch([graph.entry])
    _record(stepper, work, "Made the parameters inputs.")
    return parameters


def _split_off_folder(stepper: Stepper, parameters: list[Value]) -> Model:
    """Move what depends on parameters and constants alone out of the model, into the result."""
    driver = stepper.driver
    model = stepper.model
    graph = model.graph
    facts = driver.facts()
    ready = set(parameters)
    moved: dict[Node, None] = {}
    for node in graph.ordered():
        needs = node.needs()
        if not any(v in ready for v in needs) or not all(v.tensor or v in ready for v in needs):
            continue
        typed = all(
            facts[v].dtype and facts[v].shape is not None and not v.is_output for v in node.results
        )
        allowed = node.id not in model.options.protected and not model.functions_behind(node)
        if typed and allowed and not (unpredictable(node, facts) or barrier(node, facts)):
            moved[node] = None
            ready.update(node.results)
    staying = (user for user in (*graph.nodes, graph.exit) if user not in moved)
    needed = {value for user in staying for value in user.needs()}
    frontier = [value for value in parameters if value in needed] + boundary(list(moved))[1]
    names = [
        model.value_names.fresh(f"{v.name}.folded") if v.is_input else v.name for v in frontier
    ]
    types = [facts[value] for value in frontier]
    folder = extract(
        driver.analysis, parameters, list(moved), dict(zip(names, frontier, strict=True))
    )
    with transaction(model, _ORIGIN) as work:
        taken = [_declare(model, name, fact) for name, fact in zip(names, types, strict=True)]
        for old, new in zip(frontier, taken, strict=True):
            for user in old.users():
                work.journal.rewire(user, old, new)
        for node in reversed(moved):
            work.journal.remove(node)
        for value in [value for value in graph.constants if not value.uses]:
            work.journal.remove(value)
        work.journal.assign(graph, "inputs", (*(v for v in graph.inputs if v not in ready), *taken))
        work.journal.touch([graph.entry])
    _record(stepper, work, "Moved the folder's nodes out of the main model.")
    return folder
