import shlex

import numpy as np
import onnx
import pytest

from foldlight_app.cli.commands import edit
from tests.models import model, weights
from tests.passes.hand_edits.cases import interface


@pytest.fixture
def source(cli, tmp_path):
    body = "i = Identity(x)  t = Transpose(W)  a = MatMul(i, t)  b = Sigmoid(a)  y = Neg(b)"
    onnx.save(model(body, x="float[N,8]", W=weights(8, 8)), path := tmp_path / "in.onnx")
    return path


def test_edits_apply_in_order_and_equal_flags_make_one_step(cli, source):
    flags = "--end-at b --end-at a --rename a=product --save-constant W=w.npy"
    answer = cli("edit", "in.onnx", "-o", "out.onnx", "--json", *flags.split())
    assert [step["name"] for step in answer["steps"]] == ["end-at", "rename"]
    assert interface(onnx.load("out.onnx")) == "x[N,8] => b[N,8] product[N,8]"
    assert np.array_equal(np.load("w.npy"), weights(8, 8))


def test_optimize_lowers_the_precision_after_its_passes(cli, source):
    answer = cli("optimize", "in.onnx", "-o", "out.onnx", "--int8", "--check", "--json")
    assert answer["precision"][0]["converted"] == answer["after"]["operators"]["MatMulInteger"] == 1
    assert answer["check"]["verdict"] == "within rounding"


def test_a_dry_run_shows_error_size_and_time(cli, source, monkeypatch):
    monkeypatch.setattr(edit, "_TIMING_SECONDS", 0.01)
    text = cli(
        "edit", "in.onnx", "--dry-run", "--fp16", "--keep-float32", "b", "--node-errors", "--check"
    )
    for words in (
        "you chose to keep it",
        "Error that it adds",
        "relative error",
        "256 B → 128 B",
        "Time:",
    ):
        assert words in text
    assert list(source.parent.glob("*.onnx")) == [source]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-o out.onnx", "No edit is given"),
        ("--bypass b", "-o OUT"),
        ("-o out.onnx --bypass b --keep-float32 a", "need --fp16 or --int8"),
        ("-o out.onnx --fp16 --error-budget much", "no error budget"),
    ],
)
def test_bad_flags(cli, source, flags, words):
    assert words in cli("edit", "in.onnx", *flags.split(), code=2)


def test_the_copied_command_line_makes_the_same_model(cli, source, open_model):
    workspace = open_model(source)
    workspace.set("exact", True)
    workspace.edit("replace", "b = Abs(a)  # it's simpler")
    workspace.run_pass("remove-noops")
    workspace.edit("rename", "a=-a")
    workspace.edit("end-at", "b")
    workspace.edit("end-at", "-a")
    workspace.optimize()
    workspace.edit("fp16")
    commands = workspace.command_line().split(" && ")
    assert len(commands) == 3
    for command in commands:
        cli(*shlex.split(command)[1:])
    expected = workspace.to_proto().graph
    found = onnx.load("in.edited.onnx").graph
    assert [(n.op_type, n.input, n.output) for n in found.node] == [
        (n.op_type, n.input, n.output) for n in expected.node
    ]


def test_a_replay_that_loses_an_edit_writes_nothing(cli, source):
    np.save("w.npy", weights(8, 8, seed=1))
    cli("edit", "in.onnx", "--dry-run", "--constant", "W=w.npy", "--record", "work.foldlight")
    (source.parent / "w.npy").unlink()
    complaint = cli("edit", "in.onnx", "-o", "out.onnx", "--replay", "work.foldlight", code=2)
    assert "w.npy does not exist" in complaint
    assert not (source.parent / "out.onnx").exists()


def test_single_steps_have_no_command_line(source, open_model):
    workspace = open_model(source)
    workspace.set("skip", "fold=t")
    assert workspace.command_line() is None
