"""Broken files explain themselves, and damage brings only clear errors."""

import contextlib
import json
from pathlib import Path

import onnx
import pytest
from hypothesis import given

from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.data.view import View
from foldlight_passes.lessons.playing import Player
from foldlight_passes.support import files
from foldlight_resources import bundled
from foldlight_viewer.layout.arrange import Layout
from foldlight_viewer.layout.display import Display
from tests.models import model, weights
from tests.passes.random_graphs import random_model
from tests.seeds import seeds

FIXTURES = Path(__file__).parents[2] / "fixtures"


def chain():
    return model("a = Neg(x)  b = Add(a, w)  y = Abs(b)", x="float[200]", w=weights(200))


def draw(workspace):
    view = View().updated(workspace.presenter.view_update())
    return Layout(lambda text, title: 7 * len(text), lambda structure: None).scene(view, Display())


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite"),
        (b'\x20\0\0\0\0\0\0\0{"w":{}}', "safetensors"),
        (b"GGUF\3\0\0\0" + bytes(40), "GGUF"),
        (b"\x14\0\0\0ORTM" + bytes(40), "ORT format"),
        (b"hello there", "not an ONNX model"),
        (chain().SerializeToString()[:300], "truncated"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_file_is_named_for_what_it_is(tmp_path, data, words):
    (path := tmp_path / "model.onnx").write_bytes(data)
    with pytest.raises(FoldlightError, match=words):
        Workspace(path)


@pytest.mark.parametrize(
    ("source", "words", "node", "editable"),
    [
        ("y", "cycle", "a", False),
        ("a", "cycle", "a", False),
        ("nowhere", "nothing produces", "a", False),
        ("whole", "invalid inputs", "b", True),
        ("short", "invalid inputs", "b", True),
    ],
)
def test_a_faulty_graph_still_draws_and_leads_to_the_node(
    open_model, source, words, node, editable
):
    proto = chain()
    proto.graph.input.extend(
        [
            onnx.helper.make_tensor_value_info("whole", 7, [200]),
            onnx.helper.make_tensor_value_info("short", 1, [3]),
        ]
    )
    proto.graph.node[0].input[0] = source
    workspace = open_model(proto)
    scene, status = draw(workspace), workspace.presenter.status()
    (problem,) = status.problems
    assert (words in problem.text, problem.id, status.editable) == (
        True,
        workspace.stepper.node(node).id,
        editable,
    )
    assert all(scene.locate(key) for key in scene.view.nodes)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y = Shape()", "has 0 inputs, but needs at least 1"),
        ("y = Relu(x, x)", "has 2 inputs, but can have at most 1"),
        ("y = Gather(, x)", "lacks its input data"),
        ("y = Concat(x, x)", "lacks its attribute axis"),
        ("y = Einsum(x)", "lacks its attribute equation"),
        ("y = Einsum<equation=1>(x)", "wrong type"),
        ("y = Softmax<axis=1.5>(x)", "wrong type"),
    ],
)
def test_a_node_that_breaks_its_schema_is_a_problem(open_model, body, words):
    workspace = open_model(model(body, x="float[2]", outputs="float[2] y"))
    assert draw(workspace).parts
    assert workspace.presenter.details(workspace.stepper.node("y").id)
    with pytest.raises(FoldlightError, match=words):
        workspace.optimize()


def test_a_newer_opset_is_drawn_and_left_alone(open_model):
    workspace = open_model(
        model(
            "t = Identity(x)  k = Neg(1.0)  y = Add(t, k)", 99, x="float[2]", outputs="float[2] y"
        )
    )
    assert draw(workspace).parts
    assert "Opset 99" in workspace.presenter.status().problems[0].text
    assert workspace.optimize() == []


def test_typed_files_have_limits(tmp_path, monkeypatch):
    with pytest.raises(FoldlightError, match="nested more than"):
        Workspace.from_text("g (" + "seq(" * 100_000)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 10)
    (path := tmp_path / "model.onnxtxt").write_text(" " * 11)
    with pytest.raises(FoldlightError, match="the limit"):
        Workspace(path)


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at, way = rng.randrange(len(data)), rng.random()
        if way < 0.8:
            data[at] = rng.choice([rng.randrange(256), rng.choice(data), data[at] ^ 1])
        else:
            del data[at : at + rng.randint(1, 12)]
    return bytes(data)


def mutated(proto, rng):
    """Still a protobuf, but no longer a sound model."""
    nodes = list(proto.graph.node)
    nodes += [inner for node in nodes for attribute in node.attribute for inner in attribute.g.node]
    for node in rng.sample(nodes, 2):
        other, way = rng.choice(nodes), rng.randrange(7)
        if way == 0:
            node.op_type = rng.choice(
                [other.op_type, "If", "Loop", "Conv", "Constant", "Split", "Gemm"]
            )
        elif way == 1:
            del node.input[-1:]
        elif way == 2:
            del node.attribute[-1:]
        elif way == 3:
            node.input[:1] = rng.choice([[""], other.input[-1:]])
        elif way == 4:
            node.output[:] = rng.choice([[], [""], [*node.output, "extra"]])
        elif way == 5:
            node.attribute.extend(list(other.attribute))
        else:
            node.input.extend(list(other.input))
    return proto.SerializeToString()


@given(seeds)
def test_damaged_models(open_model, tmp_path, rng):
    proto = random_model(rng)
    (path := tmp_path / "model.onnx").write_bytes(
        mutated(proto, rng) if rng.random() < 0.5 else damaged(proto.SerializeToString(), rng)
    )
    try:
        workspace = open_model(path)
    except FoldlightError as error:
        assert "\n" not in str(error)
        return
    scene = draw(workspace)
    assert all(scene.locate(node.id) for node in workspace.stepper.model.graph.nodes)
    actions = [lambda key=key: workspace.presenter.details(key) for key in (0, *scene.view.nodes)]
    actions += [lambda key=key: workspace.explain(key) for key in list(scene.view.nodes)[-2:]]
    actions += [workspace.explainer.blockers, workspace.optimize, workspace.check, workspace.undo]
    for action in (*actions, lambda: workspace.save(tmp_path / "saved.onnx")):
        with contextlib.suppress(FoldlightError):
            action()


@given(seeds)
def test_damaged_histories(open_model, tmp_path, rng):
    text = (FIXTURES / "history-1.foldlight").read_bytes()
    if rng.random() < 0.5:
        holders = [data := json.loads(text)]
        for holder in holders:
            holders += [
                item
                for item in (holder.values() if isinstance(holder, dict) else holder)
                if item and isinstance(item, dict | list)
            ]
        holder = rng.choice(holders)
        holder[rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))] = (
            rng.choice([None, -1, 10**30, "", "pin", "fold", [], {}, 1.5])
        )
        text = json.dumps(data).encode()
    else:
        text = damaged(text, rng)
    (path := tmp_path / "steps.foldlight").write_bytes(text)
    workspace = open_model(FIXTURES / "history-1.onnxtxt")
    with contextlib.suppress(FoldlightError):
        workspace.replay(path)
    onnx.checker.check_model(workspace.to_proto())


@given(seeds)
def test_damaged_lessons(shared_worker, tmp_path, rng):
    (path := tmp_path / "mine.lesson").write_bytes(
        damaged(rng.choice(bundled("lessons"))[0].read_bytes(), rng)
    )
    try:
        player = Player(path)
    except FoldlightError as error:
        assert "mine.lesson" in str(error)
        return
    player.workspace.stepper.driver.evaluator.worker = shared_worker
    assert player.turn_to(99).number == len(player.lesson.pages) - 1
    player.workspace.runner.close()


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("relu", "Unknown operator `relu` in the node `y`. Did you mean `Relu`?"),
        ("Rellu", "Unknown operator `Rellu` in the node `y`. Did you mean `Relu`?"),
        ("Frobnicate", "It is not part of the ONNX standard."),
        ("Swish", "`Swish` in the node `y` needs opset 24 or later, but the model uses opset 21."),
    ],
)
def test_an_unknown_operator_is_a_problem_that_says_what_was_meant(open_model, op, message):
    status = open_model(f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}").presenter.status()
    assert status.problems[0].text.endswith(message)
    assert status.editable


def test_a_loop_that_returns_too_little_is_drawn_and_left(open_model):
    body = """y = Loop(n, , x)<body = b (int64 i, bool c, float[2] v) => (bool d) {
        d = Identity(c)
    }>"""
    source = '<ir_version: 9, opset_import: ["": 18]> g (int64 n, float[2] x) => (float[2] y)'
    workspace = open_model(onnx.parser.parse_model(f"{source} {{ {body} }}"))
    assert draw(workspace).locate(workspace.stepper.node("y").id)
    workspace.optimize()
    assert workspace.stepper.node("y").op == "Loop"
