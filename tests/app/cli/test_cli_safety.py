"""The command line loses nothing, and its exit code means what it says."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

from foldlight_app.cli.program import main
from foldlight_app.engine.pytorch.convert import Conversion, convert
from foldlight_passes import FoldlightError, Workspace
from foldlight_passes.support import log, scratch
from tests.models import model, weights

WRONG_RULE = """
from foldlight_passes import op, replace, rule

@rule("Add")
def wrong(node, facts):
    "Wrong."
    return replace(node, op.Sub(*node.inputs))
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(tmp_path)
    proto = model("t = Identity(x)  y = Add(t, w)", x="float[300]", w=weights(300))
    onnx.save(proto, "m.onnx")
    onnx.save(proto, "e.onnx", save_as_external_data=True, location="weights.svg")
    onnx.save(model("t = Identity(x)  y = RandomNormalLike(t)", x="float[4]"), "random.onnx")
    Path("wrong.py").write_text(WRONG_RULE)
    np.savez("x.npz", x=weights(300))
    with Workspace("m.onnx") as workspace:
        workspace.save_history("h.foldlight")
    Path("loop").symlink_to("loop")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize(
    ("command", "code", "written"),
    [
        ("m.onnx -o m.onnx --check --rules wrong.py", 1, None),
        ("m.onnx -o link.onnx --check --rules wrong.py", 1, None),
        ("m.onnx -o out.onnx --check --rules wrong.py", 1, ["Sub"]),
        ("m.onnx -o m.onnx --require-check", 0, ["Add"]),
        ("random.onnx -o random.onnx --require-check", 1, None),
        ("random.onnx -o out.onnx --require-check", 1, ["RandomNormalLike"]),
        ("random.onnx -o random.onnx --check", 0, ["RandomNormalLike"]),
    ],
)
def test_a_failed_check_never_replaces_the_original(capsys, command, code, written):
    Path("link.onnx").symlink_to("m.onnx")
    before = contents()
    assert main(["optimize", *command.split(), "--json"]) == code
    assert json.loads(capsys.readouterr().out)["written"] == bool(written)
    if written:
        assert operators(command.split()[2]) == written
    else:
        assert contents() == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("optimize e.onnx -o out.onnx --record weights.svg", "holds the weights"),
        ("optimize e.onnx -o out.onnx --record e.onnx", "is the open model"),
        ("optimize e.onnx -o out.onnx --record out.onnx", "Two outputs"),
        ("optimize e.onnx -o out.onnx --record out.onnx.data", "Two outputs"),
        ("optimize e.onnx -o out.onnx --split-folder e.onnx", "is the open model"),
        ("optimize e.onnx -o out.onnx --split-folder out.onnx.data", "Two outputs"),
        ("optimize e.onnx -o e.onnx --split-folder out.onnx", "is the open model"),
        ("optimize m.onnx -o x.npz --check --inputs x.npz", "being read"),
        ("optimize m.onnx -o wrong.py --rules wrong.py", "being read"),
        ("optimize m.onnx -o h.foldlight --replay h.foldlight", "being read"),
        ("optimize m.onnx -o out.onnx --record no/h.foldlight", "does not exist"),
        ("optimize m.onnx -o out.onnx --record no/../m.onnx", "No such file"),
        ("optimize m.onnx -o .", "is a folder"),
        ("optimize m.onnx -o new/", "names a folder"),
        ("optimize m.onnx --output=", "is empty"),
        ("optimize m.onnx -o loop", "symbolic links"),
        ("optimize m.onnx -o loop/out.onnx", "symbolic links"),
        ("optimize loop -o out.onnx", "symbolic links"),
        ("optimize m.onnx -o m.onnx/out.onnx", "Not a directory"),
        (f"optimize m.onnx -o {'n' * 300}", "too long"),
        (f"optimize e.onnx -o {'n' * 253}", "too long"),
        (f"{'n' * 300} m.onnx", "no command or file"),
        ("optimize m.onnx -o a\0b", "not the name of a file"),
        ("render e.onnx -o weights.svg --passes all", "holds the weights"),
        ("m.onnx --screenshot m.onnx", "is the open model"),
    ],
    ids=lambda text: text[:60].replace("\0", ""),
)
def test_a_bad_output_is_refused_before_any_work(capsys, monkeypatch, command, cause):
    monkeypatch.setattr(Workspace, "optimize", lambda *_: pytest.fail("the work has begun"))
    before = contents()
    assert main(command.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert "Unexpected" not in message
    assert contents() == before


def test_a_history_may_be_recorded_over_the_one_that_is_replayed():
    command = "optimize m.onnx -o out.onnx --replay h.foldlight --record h.foldlight --passes all"
    assert main(command.split()) == 0
    assert json.loads(Path("h.foldlight").read_text())["position"] == 1


def test_an_unexpected_error_gets_one_line_and_the_log_gets_the_traceback(capsys, monkeypatch):
    monkeypatch.setattr(Workspace, "optimize", lambda *_: {}["no such key"])
    assert main(["optimize", "m.onnx", "-o", "out.onnx"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert str(log.log_path()) in message
    assert log.log_path().read_text().endswith("KeyError: 'no such key'\n")


def test_only_a_model_with_a_shape_clash_gets_a_warning(capsys):
    assert main(["optimize", "m.onnx", "-o", "out.onnx", "--exact"]) == 0
    assert capsys.readouterr().err == ""
    clash = model("y = MatMul(a, b)", a="float[2,3]", b="float[2,3]", outputs="float[2,3] y")
    onnx.save(clash, "clash.onnx")
    for command in (["optimize", "-o", "out.onnx"], ["explain"]):
        assert main([*command, "clash.onnx"]) == 0
        assert "warning: MatMul `y` has invalid inputs" in capsys.readouterr().err
    with Workspace(clash) as workspace:
        workspace.presenter.view_update()
        assert len(workspace.presenter.status().problems) == 1


def test_a_model_is_written_when_no_inputs_can_be_made(capsys):
    huge = model("t = Identity(x)  y = Neg(t)", x="float[99999,99999]", outputs="float[?,?] y")
    onnx.save(huge, "huge.onnx")
    assert main(["optimize", "huge.onnx", "-o", "out.onnx", "--check", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["check"]["verdict"] == "not checked"
    assert operators("out.onnx") == ["Neg"]


def test_each_start_sweeps(monkeypatch):
    sweeps = []
    monkeypatch.setattr(scratch, "remove_abandoned", lambda: sweeps.append(True))
    main(["explain", "m.onnx"])
    assert sweeps == [True]


def in_shell(command, **options):
    script = f'"{sys.executable}" -m foldlight_app {command}'
    options["env"] = os.environ | {"PYTHONUNBUFFERED": ""}  # so the last flush has work to do
    return subprocess.run(script, shell=True, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command", ["explain m.onnx >/dev/full", "run --help >/dev/full", "explain m.onnx --json >&-"]
)
def test_a_stdout_that_fails_is_an_error(command):
    done = in_shell(command)
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "standard output" in message) == (2, True)


@pytest.mark.parametrize("stderr", ["2>/dev/full", "2>&-"])
def test_a_stderr_that_fails_changes_no_exit_code(stderr):
    assert in_shell(f"optimize {stderr}").returncode == 2


def test_a_reader_that_leaves_does_not_hide_a_difference():
    reader, writer = os.pipe()
    os.close(reader)
    done = in_shell("optimize m.onnx -o out.onnx --check --rules wrong.py", stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_conversion_from_pytorch_is_saved_like_any_model(monkeypatch):
    python = Path("python").absolute()  # it is called with the script, the source and the target
    python.write_text('#!/bin/sh\nprintf "$ORT_DISABLE_TELEMETRY" > "$3"\n')
    python.chmod(0o700)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    source = Path("net.pt2")
    source.touch()
    with pytest.raises(FoldlightError, match="being read"):
        convert(Conversion(source, source, str(python)), threading.Event())
    Path("link.onnx").symlink_to("m.onnx")
    convert(Conversion(source, Path("link.onnx"), str(python)), threading.Event())
    assert Path("m.onnx").read_text() == "1"


def test_a_flag_that_has_no_effect_gets_a_warning_and_a_rule_cannot_spoil_json(tmp_path, capsys):
    (source := tmp_path / "m.onnxtxt").write_text("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    (rules := tmp_path / "noisy.py").write_text(
        "from foldlight_passes import rule\nprint('hello')\n"
        "@rule('Neg')\ndef idle(node, facts): pass"
    )
    flags = ["--rules", str(rules), "--passes", "remove-dead", "--seed", "1", "--parameter", "w"]
    assert main(["optimize", str(source), "-o", str(tmp_path / "o.onnx"), "--json", *flags]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["written"]
    for words in ("without --check", "without --split-folder", "noisy do not run", "hello"):
        assert words in err
