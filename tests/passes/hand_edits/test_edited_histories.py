"""Hand edits among the other steps: checks, saved histories, and random sequences."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given

from foldlight_passes import FoldlightError, InputSpec, SpeedOptions
from tests.models import assert_valid, is_valid, model, ops, saved, weights
from tests.passes.hand_edits.cases import interface
from tests.passes.random_graphs import random_model
from tests.seeds import seeds

FIXTURES = Path(__file__).parents[2] / "fixtures"
WRONG = """from foldlight_passes import *
@rule("{}")
def wrong(node, facts):
    "Wrong."
    return replace(node, {})
"""


@pytest.fixture
def workspace(open_model):
    body = "i = Identity(x)  a = Neg(i)  b = Abs(a)  y = MatMul(b, W)"
    return open_model(model(body, x="float[N,4]", W=weights(4, 4)))


def break_it(workspace, tmp_path, kind="Abs", result="op.Exp(*node.inputs)"):
    (path := tmp_path / "wrong.py").write_text(WRONG.format(kind, result))
    return workspace.run_pass(workspace.load_rules(path))[0].position


def verdicts(comparison):
    return {row.output: row.verdict for row in comparison.differences}


def test_renames_still_compare_with_the_original(workspace, tmp_path):
    workspace.optimize()
    for renaming in ("x=t", "y=x", "t=y", "N=batch"):  # the input and the output swap names
        workspace.edit("rename", renaming)
    inputs = InputSpec(typed={"y": np.ones((2, 4))}, sizes={"batch": 2})
    assert verdicts(workspace.check(inputs)) == {"x": "identical"}
    assert len(workspace.bench(options=SpeedOptions(seconds=0.01)).models) == 2
    position = break_it(workspace, tmp_path)
    assert workspace.check(inputs).verdict == "different"
    assert workspace.first_bad_step(inputs).position == position


def test_an_added_output_is_compared_with_the_value_that_it_came_from(workspace, tmp_path):
    position = break_it(workspace, tmp_path, "Neg", "op.Identity(*node.inputs)")  # Abs hides it
    workspace.edit("add-output", "a")
    assert verdicts(workspace.check()) == {"y": "identical", "a": "different"}
    assert workspace.first_bad_step().position == position
    workspace.edit("drop-output", "y")
    assert verdicts(workspace.check()) == {"a": "different"}


def test_a_change_of_meaning_is_the_new_reference(workspace, tmp_path):
    workspace.edit("bypass", "b")
    alone = workspace.check()
    assert (alone.verdict, "Step 1, bypass, changed" in alone.reason) == ("not checked", True)
    workspace.optimize()
    assert workspace.check().verdict == "identical"
    position = break_it(workspace, tmp_path, "Neg")
    assert workspace.first_bad_step().position == position
    assert workspace.presenter.status().reference == 1


@pytest.mark.parametrize("is_first", [True, False])
def test_a_lower_precision_does_not_cover_a_slightly_wrong_rewrite(workspace, tmp_path, is_first):
    if not is_first:
        workspace.edit("int8")
    position = break_it(workspace, tmp_path, "Neg", "op.Mul(*node.inputs, constant(-1.02, 1))")
    if is_first:
        workspace.edit("int8")
    assert workspace.check().verdict == "different"
    assert workspace.first_bad_step().position == position


def export(path, seed, opset=13):
    body = (
        "i = Identity(x)  r = Reshape(i, [1, 2, 2])  p = MatMul(r, W)  a = Add(p, B)  y = Relu(a)"
    )
    onnx.save(model(body, opset, x="float[1,4]", W=weights(2, 3, seed=seed), B=weights(3)), path)
    return path


def test_a_history_with_edits_replays_on_a_fresh_export(open_model, tmp_path):
    (old := tmp_path / "old").mkdir()
    first = open_model(export(old / "model.onnx", seed=1))
    np.save(old / "bias.npy", np.float32([1, 2, 3]))
    for edit in ("open-dim x:0=batch", f"constant B={old}/bias.npy", "rename x=image", "opset 20"):
        first.edit(*edit.split(maxsplit=1))
    first.optimize()
    first.edit("end-at", "a")
    first.edit("fp16")
    first.save_history(old / "work.foldlight")
    moved = shutil.move(old, tmp_path / "moved")

    second = open_model(export(moved / "model.onnx", seed=2))
    assert second.replay(moved / "work.foldlight") == [
        "The model has changed since this history was saved."
    ]
    assert (ops(second), interface(second.to_proto())) == (
        ops(first),
        "image[batch,4] => a[batch,2,3]",
    )

    np.save(moved / "bias.npy", np.float32([0, 0, 0]))
    assert (
        "bias.npy has changed"
        in open_model(moved / "model.onnx").replay(moved / "work.foldlight")[1]
    )


def test_only_a_history_with_edits_needs_version_2(open_model, tmp_path):
    workspace = open_model(export(tmp_path / "model.onnx", seed=1))
    versions = []
    for work in (workspace.optimize, lambda: workspace.edit("opset", 18)):
        work()
        workspace.save_history(path := tmp_path / "work.foldlight")
        versions.append(json.loads(path.read_text())["version"])
    assert versions == [1, 2]


def test_a_history_of_version_2_repairs_its_model(open_model):
    path = FIXTURES / "history-2.foldlight"
    workspace = open_model(json.loads(path.read_text())["model"]["text"])
    assert workspace.replay(path) == []
    assert (ops(workspace), interface(workspace.to_proto())) == (
        ["Cast", "Abs", "Cast"],
        "image[n,2] => y[n,2]",
    )


def random_edit(workspace, rng):
    graph = workspace.stepper.model.graph
    nodes = [node for node in workspace.stepper.model.nodes() if node.results]
    values = [value.name for each in graph.graphs() for value in each.values()]
    node = rng.choice(nodes).output.name if nodes else "none"
    value = rng.choice(values)
    return rng.choice(
        [
            ("add-output", value),
            ("drop-output", rng.choice(graph.outputs).name),
            ("start-at", value),
            ("end-at", value),
            ("rename", f"{value}=new{rng.randrange(3)}"),
            ("rename", "n=rows"),
            ("bypass", node),
            ("delete", node),
            ("connect", f"{node}:{rng.randrange(2)}={value}"),
            ("set", f"{node}:axis={rng.randrange(-1, 2)}"),
            ("constant", f"{value}={rng.randrange(3)}"),
            ("replace", f'"{node}" = Neg("{value}")'),
            ("opset", rng.randint(13, 23)),
        ]
    )


@given(rng=seeds)
def test_random_edits_and_passes_keep_a_model_valid_and_undo_exactly(open_model, rng):
    source = random_model(rng)
    workspace = open_model(source)
    workspace.stepper.prove_last_edit = lambda: None  # runs are slow, and change nothing
    states = {None: saved(workspace)}
    for _ in range(10):
        act = rng.choice(["edit"] * 6 + ["run_pass", "run_pass", "undo", "redo"])
        arguments = {
            "edit": random_edit(workspace, rng),
            "run_pass": [rng.choice(workspace.passes)],
        }
        try:
            getattr(workspace, act)(*arguments.get(act, ()))
        except FoldlightError:
            assert act == "edit"
        assert states.setdefault(workspace.stepper.history.state, saved(workspace)) == saved(
            workspace
        )
        if act == "edit" and is_valid(source):
            assert_valid(workspace.to_proto())
    workspace.jump(0)
    assert saved(workspace) == states[None]
