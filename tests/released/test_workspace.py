"""`Workspace` and its results, as docs/api.md of the first release (738a809) has them."""

import inspect
from pathlib import Path

import numpy as np
import onnx
import pytest

import foldlight_app
import foldlight_passes
from foldlight_passes import FoldlightError, InputSpec, RunOptions, Workspace
from tests.released.names import PASSES, PASSES_AND_RULES
from tests.released.samples import MODEL, operators

REQUIRED = inspect.Parameter.empty
RUNNING = {"inputs": InputSpec(), "options": RunOptions()}
SIGNATURES = {
    "Workspace": {"source": REQUIRED},
    "Workspace.from_text": {"text": REQUIRED},
    "Workspace.preview": {"pass_name": REQUIRED},
    "Workspace.step": {"pass_name": None},
    "Workspace.run_pass": {"pass_name": REQUIRED},
    "Workspace.optimize": {"passes": None},
    "Workspace.set": {"option": REQUIRED, "value": ""},
    "Workspace.undo": {},
    "Workspace.redo": {},
    "Workspace.jump": {"position": REQUIRED},
    "Workspace.changes": {},
    "Workspace.explain": {"node": REQUIRED},
    "Workspace.run": RUNNING,
    "Workspace.check": RUNNING,
    "Workspace.first_bad_step": RUNNING,
    "Workspace.save": {"path": REQUIRED},
    "Workspace.to_proto": {},
    "Workspace.save_history": {"path": REQUIRED},
    "Workspace.replay": {"path": REQUIRED},
    "Workspace.load_rules": {"path": REQUIRED},
    "Workspace.close": {},
    "producer": {"value": REQUIRED},
    "only_for": {"value": REQUIRED},
}


@pytest.fixture
def workspace(open_model):
    return open_model(MODEL)


def test_the_public_names():
    names = {
        "NO_MATCH", "Cause", "FoldlightError", "InputSpec", "Refusal", "RunOptions", "Workspace",
        "constant", "only_for", "op", "producer", "replace", "rule",
    }  # fmt: skip
    assert names <= set(foldlight_passes.__all__)
    assert all(hasattr(foldlight_passes, name) for name in names)
    assert "show" in foldlight_app.__all__


def assert_takes(function, expected):
    """It starts with these parameters, by position or by name, and needs no others."""
    found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    first, later = found[: len(expected)], found[len(expected) :]
    assert [(p.name, p.default) for p in first] == list(expected.items())
    assert all(p.kind is p.POSITIONAL_OR_KEYWORD for p in first)
    assert all(p.default is not REQUIRED or p.kind is p.VAR_POSITIONAL for p in later)


@pytest.mark.parametrize("name", SIGNATURES)
def test_arguments_keep_their_names_order_and_defaults(name):
    function = foldlight_passes
    for part in name.split("."):
        function = getattr(function, part)
    assert_takes(function, SIGNATURES[name])


def test_the_arguments_of_show():
    assert_takes(foldlight_app.show, {"source": REQUIRED, "screenshot": None})


def test_the_fields_of_inputs_and_options():
    inputs, options = InputSpec(), RunOptions()
    assert (inputs.seed, inputs.sizes, inputs.typed, inputs.file) == (0, {}, {}, None)
    assert (options.device, options.repeats) == ("cpu", 0)
    assert (options.optimize, options.profile) == (False, False)
    by_name = InputSpec(seed=1, sizes={"n": 2}, typed={"x": "1"}, file=Path("x.npz"))
    assert InputSpec(1, {"n": 2}, {"x": "1"}, Path("x.npz")) == by_name
    by_name = RunOptions(device="webgpu", repeats=2, optimize=True, profile=False)
    assert RunOptions("webgpu", 2, True, False) == by_name


def test_a_workspace_opens_text_a_proto_or_a_path():
    with Workspace.from_text(text=MODEL) as typed:
        proto = typed.to_proto()
        typed.save(path="model.onnx")
    assert operators(proto) == ["Neg", "Abs", "Identity", "Mul", "Neg", "Shape"]
    for source in (proto, "model.onnx", Path("model.onnx")):
        workspace = Workspace(source=source)
        assert (workspace.to_proto(), workspace.node_count, workspace.position) == (proto, 6, 0)
        workspace.close()


def test_the_passes_keep_their_names_and_order(workspace):
    assert [name for name in workspace.passes if name in PASSES] == PASSES


def test_every_pass_and_rule_can_be_switched_off_by_its_name(workspace):
    for name in (*PASSES, *(rule for _, rule in PASSES_AND_RULES)):
        assert name in workspace.set(option="disable", value=name).summary
    assert workspace.optimize() == []


def test_a_preview_tells_what_a_step_does(workspace):
    preview = workspace.preview(pass_name="fold-constants")
    assert (preview.count, workspace.position) == (1, 0)
    change = workspace.step(pass_name="fold-constants")
    assert (change.rule, change.position, change.nodes, change.bytes) == ("fold", 1, 4, 4)
    assert change.summary == preview.first
    assert workspace.step(pass_name="fold-constants") is None
    assert workspace.step().rule == "drop-identity"


def test_passes_give_lists_of_changes_and_the_history_moves(workspace):
    changes = workspace.run_pass(pass_name="remove-noops")
    changes += workspace.optimize(passes=["fold-constants"])
    assert [change.rule for change in changes] == ["drop-identity", "fold"]
    workspace.undo()
    assert (workspace.position, workspace.node_count) == (1, 5)
    assert workspace.changes() == changes
    workspace.redo()
    assert (workspace.position, workspace.node_count) == (2, 3)
    workspace.jump(position=0)
    assert (workspace.position, workspace.node_count) == (0, 6)


def test_an_explanation(workspace):
    assert workspace.explain(node="negate").verdict == "foldable"
    explanation = workspace.explain(node="size")
    (cause,), (remedy,) = explanation.causes, explanation.remedies
    assert (explanation.verdict, cause.code, cause.subject) == ("blocked", "symbolic-dim", "n")
    assert (list(remedy.flags), remedy.folds) == (["--pin", "n=128"], 1)
    for text in (explanation.sentence, cause.message, remedy.message):
        assert isinstance(text, str) and text


def test_a_run(workspace):
    result = workspace.run(inputs=InputSpec(sizes={"n": 5}), options=RunOptions(repeats=2))
    outputs = [(output.name, output.dtype, output.shape) for output in result.outputs]
    assert outputs == [("y", "float32", (5,)), ("size", "int64", (1,))]
    assert isinstance(result.timing.median, float)
    assert result.placement == {"CPUExecutionProvider": 6}


def test_typed_inputs_win_over_a_file(workspace):
    np.savez("x.npz", x=np.float32([1, 2, 3, 4]))
    assert workspace.run(InputSpec(file=Path("x.npz"))).outputs[0].shape == (4,)
    both = InputSpec(file=Path("x.npz"), typed={"x": "[1, 2]"})
    assert workspace.run(both).outputs[0].shape == (2,)


def test_a_check_and_the_first_bad_step(workspace):
    workspace.optimize()
    assert workspace.check().verdict == "identical"
    assert workspace.load_rules(path="wrong.py") == "wrong"
    wrong = workspace.step("wrong")
    check = workspace.check(inputs=InputSpec(seed=1), options=RunOptions())
    assert check.verdict == "different"
    assert isinstance(check.reason, str)
    culprit = workspace.first_bad_step(inputs=InputSpec(seed=1), options=RunOptions())
    assert (culprit.position, culprit.tensor) == (wrong.position, "scaled")
    assert "add-instead" in culprit.sentence


def test_saving_and_replaying(workspace, open_model):
    workspace.set(option="pin", value="n=2")
    workspace.optimize()
    workspace.save(path="out.onnx")
    workspace.save_history(path="steps.foldlight")
    assert operators(onnx.load("out.onnx")) == ["Mul", "Neg"]
    again = open_model(MODEL)
    assert again.replay(path="steps.foldlight") == []
    assert again.to_proto() == onnx.load("out.onnx")
    (problem,) = open_model(MODEL.replace("Identity", "Sin")).replay(path="steps.foldlight")
    assert "drop-identity" in problem


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("preview", ["nothing"]),
        ("step", ["nothing"]),
        ("run_pass", ["nothing"]),
        ("optimize", [["fold-constants", "nothing"]]),
        ("set", ["nothing"]),
        ("set", ["pin", "nothing=1"]),
        ("jump", [9]),
        ("explain", ["nothing"]),
        ("replay", ["nothing.foldlight"]),
        ("load_rules", ["nothing.py"]),
    ],
)
def test_bad_input_raises_and_changes_nothing(workspace, method, arguments):
    before = workspace.to_proto()
    with pytest.raises(FoldlightError):
        getattr(workspace, method)(*arguments)
    assert (workspace.to_proto(), workspace.changes()) == (before, [])
