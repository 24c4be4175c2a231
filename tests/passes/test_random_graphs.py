"""Properties that must hold of any model, under any order of passes, undo and redo."""

import random
from collections import Counter

import numpy as np
import onnx
from hypothesis import given

from foldlight_passes import Cause
from foldlight_passes.data.view import View
from foldlight_passes.explain.lineage import survivors
from foldlight_passes.formats.load import load
from foldlight_passes.shapes import dims
from tests.models import assert_close, assert_valid, is_valid, open_session, run, saved
from tests.passes.random_graphs import (
    good_runs,
    random_model,
    with_every_value_an_output,
)
from tests.seeds import seeds


def test_the_graphs_hold_what_they_should():
    """Drafts that do not run are dropped, which must not drop a whole kind."""
    seen = Counter()
    for seed in range(120):
        proto = random_model(random.Random(seed))
        nodes = list(load(proto).nodes())
        seen.update({node.op for node in nodes})
        seen["Loop in a function"] += any(n.op == "Loop" and n.graph.function for n in nodes)
        seen["float16"] += any(node.op == "Cast" and node.attr("to") == 10 for node in nodes)
        seen["stored shapes"] += bool(proto.graph.value_info)
        seen["length zero"] += any(inputs["x"].size == 0 for inputs, _ in good_runs(proto))
        seen[f"opsets from {proto.opset_import[0].version // 4 * 4}"] += 1
    wanted = ["Loop in a function", "float16", "stored shapes", "length zero", "Einsum"]
    wanted += ["SequenceMap", "SequenceAt", "Reciprocal", "Compress", "ReduceMean", "And"]
    wanted += [f"opsets from {opset}" for opset in range(4, 29, 4)]
    assert [kind for kind in wanted if not seen[kind]] == []


@given(seeds)
def test_every_rewrite_keeps_the_model_valid_and_equivalent(open_model, rng):
    proto = random_model(rng)
    runs, was_valid = good_runs(proto), is_valid(proto)
    workspace = open_model(proto)
    workspace.set("target", rng.choice(["onnx", "onnxruntime"]))
    states, view = {None: saved(open_model(proto))}, View()
    for _ in range(12):
        way = rng.choice(["step", "step", "pass", "pass", "undo", "redo", "all", "preview"])
        name = rng.choice(workspace.passes)
        {"step": workspace.step, "pass": workspace.run_pass, "preview": workspace.preview}.get(
            way, bool
        )(name)
        {"undo": workspace.undo, "redo": workspace.redo, "all": workspace.optimize}.get(way, bool)()
        assert states.setdefault(workspace.stepper.history.state, saved(workspace)) == saved(
            workspace
        )
        view = view.updated(workspace.presenter.view_update())
        whole = View().updated(workspace.presenter.view_at(workspace.position))
        assert (view.nodes, view.graphs) == (whole.nodes, whole.graphs)
    workspace.optimize()
    assert not workspace.stepper.driver.faults
    for position in range(workspace.position, -1, -1):
        workspace.jump(position)
        result = workspace.to_proto()
        if was_valid:
            assert_valid(result)
        session = open_session(result)
        for inputs, outputs in runs:
            assert_close(outputs, session.run(None, inputs))
    assert saved(workspace) == states[None]


@given(seeds)
def test_exact_rewrites_keep_every_bit_and_can_be_saved(open_model, tmp_path, rng):
    proto = random_model(rng)
    workspace = open_model(proto)
    workspace.set("exact")
    workspace.set("target", rng.choice(["onnx", "onnxruntime"]))
    workspace.optimize()
    workspace.save(path := tmp_path / "exact.onnx")
    for inputs, outputs in good_runs(proto):
        for before, after in zip(outputs, run(path, inputs), strict=True):
            np.testing.assert_array_equal(after, before, strict=True)


@given(seeds)
def test_each_claimed_shape_agrees_with_real_runs(open_model, rng):
    proto = random_model(rng)
    workspace = open_model(proto)
    graph = workspace.stepper.model.graph
    values = [value for node in graph.ordered() for value in node.results]
    for inputs, results in good_runs(with_every_value_an_output(proto)):
        lengths = {}
        arrays = [*(inputs[value.name] for value in graph.inputs), *results]
        for value, array in zip((*graph.inputs, *values), arrays, strict=True):
            fact = workspace.stepper.facts[value]
            claims = [] if fact.shape is None else list(zip(fact.shape, array.shape, strict=True))
            claims += (
                zip(fact.elements, array.ravel().tolist(), strict=True) if fact.elements else ()
            )
            for claim, real in claims:
                low, high = dims.bounds(claim)
                assert low <= real <= high, (value.name, claim)
                assert lengths.setdefault(claim, real) == real, (value.name, claim)
                assert worked_out(claim, lengths) in (None, real), (value.name, claim)


def worked_out(claim, lengths):
    """The claim as the inspector prints it, evaluated by Python; None if it has an unknown."""
    names = {str(dim): length for dim, length in lengths.items() if str(dim) in ("n", "m")}
    text = str(claim)
    return None if "?" in text else int(eval(text, {"min": min, "max": max, **names}))


@given(seeds)
def test_explanations_agree_with_the_passes(open_model, rng):
    workspace = open_model(random_model(rng))
    workspace.optimize(rng.sample(workspace.passes, 2))
    nodes, start = list(workspace.stepper.model.nodes()), workspace.position
    answers = {node: workspace.explain(node.id, remedies_too=False) for node in nodes}
    workspace.optimize(["fold-constants"])
    gone = {node for node in nodes if not node.alive}
    workspace.optimize(["fold-constants", "inline-ifs"])
    gone |= {node for node in nodes if node.kind == "If"} - survivors(workspace.stepper.model)
    assert {node for node in nodes if answers[node].verdict == "foldable"} == gone
    for node in set(nodes) - gone:
        assert answers[node].causes
        assert all(cause.code != Cause.SWITCHED_OFF for cause in answers[node].causes)
    workspace.jump(start)
    for node in rng.sample(nodes, min(len(nodes), 3)):
        answer = workspace.explain(node.id)
        for remedy in answer.remedies:
            workspace.stepper.set_options(remedy.steps)
            if answer.works_on_data:
                workspace.optimize()
                assert node not in survivors(workspace.stepper.model)
            else:
                assert workspace.explain(node.id, remedies_too=False).verdict == "foldable"
            workspace.jump(start)


@given(seeds)
def test_a_saved_history_replays_to_the_same_bytes(open_model, tmp_path, rng):
    onnx.save(random_model(rng), path := tmp_path / "model.onnx")
    workspace = open_model(path)
    for name in rng.choices(workspace.passes, k=8):
        rng.choice([workspace.step, workspace.run_pass, lambda _: workspace.undo()])(name)
    workspace.save_history(history := tmp_path / "steps.foldlight")
    again = open_model(path)
    assert again.replay(history) == []
    for each in (again, workspace):
        each.presenter.view_update()  # finds all problems
    assert (saved(again), again.presenter.status()) == (
        saved(workspace),
        workspace.presenter.status(),
    )
