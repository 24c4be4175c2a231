import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from PySide6.QtGui import QImage

from foldlight_app import show
from foldlight_passes import FoldlightError, Workspace
from foldlight_resources import ROOT
from tests.app.layered import stack
from tests.models import model, weights
from tests.passes.tracing.graphs import GELU, spelled, wrong_normalization
from tests.screenshots import assert_shows_a_window

FOLDING, SHAPES = (
    str(ROOT / "examples" / name) for name in ("1-folding.onnxtxt", "5-symbolic-shapes.onnxtxt")
)


def in_process(*arguments, prelude="", **environment):
    """With no display."""
    clean = {
        k: v
        for k, v in os.environ.items()
        if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    script = f"import sys\n{prelude}\nfrom foldlight_app.cli import main\nsys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        env=clean | environment,
        capture_output=True,
        text=True,
        check=False,
    )


def test_optimize_prints_a_table_and_checks(cli):
    lines = [
        line.split() for line in cli("optimize", FOLDING, "-o", "out.onnx", "--check").splitlines()
    ]
    assert ["Nodes", "7", "2", "-5"] in lines
    assert lines[-1][0] == "Outputs"
    report = cli(
        "optimize",
        FOLDING,
        "-o",
        "out.onnx",
        "--passes",
        "fold-constants",
        "--protect",
        "root",
        "--json",
    )
    assert (report["rewrites"], report["after"]["operators"]["Sqrt"]) == ({"fold": 1}, 1)


def test_record_and_replay_give_the_same_file(cli):
    cli("optimize", SHAPES, "-o", "a.onnx", "--pin", "sequence=5", "--record", "steps.foldlight")
    cli("optimize", SHAPES, "-o", "b.onnx", "--replay", "steps.foldlight")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()
    assert "Range" not in [node.op_type for node in onnx.load("b.onnx").graph.node]


def test_split_folder_writes_two_models(cli):
    cli("optimize", FOLDING, "-o", "main.onnx", "--split-folder", "folder.onnx")
    assert {value.name for value in onnx.load("folder.onnx").graph.input} == {"weight", "bias"}


def test_a_check_that_finds_a_difference_exits_with_1(cli):
    Path("wrong.py").write_text(
        "from foldlight_passes import *\n@rule('Relu')\ndef flip(node, facts):\n    return "
        "replace(node, op.Neg(node.inputs[0]))"
    )
    assert "Outputs different" in cli(
        "optimize", FOLDING, "-o", "out.onnx", "--rules", "wrong.py", "--check", code=1
    )
    assert cli("diff", FOLDING, "out.onnx", "--json", code=1)["check"]["verdict"] == "different"
    assert "0 removed, 0 added, 0 changed" in cli("diff", FOLDING, FOLDING)


def test_explain(cli):
    answer = cli("explain", SHAPES, "steps", "--json")
    assert (answer["op"], answer["verdict"], answer["causes"][0]["code"]) == (
        "Range",
        "blocked",
        "symbolic-dim",
    )
    assert (
        cli("explain", SHAPES, "steps", *answer["remedies"][0]["flags"], "--json")["verdict"]
        == "foldable"
    )
    assert cli("explain", SHAPES, "--json")["blockers"][0]["subject"] == "sequence"
    assert "Pin `sequence`" in cli("explain", SHAPES, "steps")


def test_run_and_devices(cli):
    result = cli("run", FOLDING, "--dim", "batch=5", "--json")
    assert result["outputs"] == [{"name": "y", "dtype": "float32", "shape": [5, 2]}]
    assert result["placement"] == {"CPUExecutionProvider": 7}
    assert cli("devices", "--json")[0] == {"id": "cpu", "kind": "cpu", "name": "CPU"}


def test_swapping_the_build_downloads_before_it_removes(cli, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "foldlight_app.cli.commands.devices._pip", lambda *words: calls.append(words)
    )
    cli("devices", "--use", "onnxruntime-gpu")
    assert [call[0] for call in calls] == ["download", "uninstall", "install", "install"]
    assert {"onnxruntime", "onnxruntime-gpu"} <= set(calls[1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["optimize", "none.onnx", "-o", "o.onnx"], "does not exist"),
        (["optimize", FOLDING], "required"),
        (["optimise", FOLDING], "Nearest: optimize"),
        (["optimize", FOLDING, "-o", "o.onnx", "--passes", "fold"], "fold-constants"),
        (["optimize", FOLDING, "-o", "o.onnx", "--max-growth", "lots"], "not a size"),
        (["optimize", FOLDING, "-o", "o.onnx", "--pin", "bach=1"], "Nearest: batch"),
        (["optimize", FOLDING, "-o", "o.onnx", "--replay", FOLDING], "damaged"),
        (["optimize", FOLDING, "-o", "no/o.onnx"], "does not exist"),
        (["run", FOLDING, "--device", "abacus"], "no device"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(cli, arguments, words):
    (line,) = cli(*arguments, code=2).splitlines()
    assert words in line
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "arguments",
    [
        ["optimize", FOLDING, "-o", "o.onnx"],
        ["explain", FOLDING],
        ["run", FOLDING],
        ["devices"],
        ["diff", FOLDING, FOLDING],
    ],
)
def test_only_the_window_needs_qt(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    assert in_process(*arguments, prelude="sys.modules['PySide6'] = None").returncode == 0


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_render_needs_no_display(tmp_path, suffix, start):
    path = tmp_path / f"graph.{suffix}"
    assert in_process("render", FOLDING, "-o", path, "--preview", "fold-constants").returncode == 0
    assert path.read_bytes().startswith(start)
    assert suffix in ("PNG", "pdf") or b"frontier, to be stored" in path.read_bytes()


def test_render_draws_the_overview(tmp_path):
    onnx.save(stack(), tmp_path / "m.onnx")
    path = tmp_path / "graph.svg"
    for flags, has_overview in ((["--collapse"], True), ([], False)):
        assert in_process("render", tmp_path / "m.onnx", "-o", path, *flags).returncode == 0
        assert ("layer ×8" in path.read_text("utf-8")) is has_overview


def test_a_screenshot_loads_no_onnx_into_the_window(tmp_path):
    prelude = "sys.modules['onnx'] = sys.modules['onnxruntime'] = None"
    result = in_process(FOLDING, "--screenshot", tmp_path / "shot.png", prelude=prelude)
    assert (result.returncode, QImage(str(tmp_path / "shot.png")).width() >= 1280) == (0, True)
    result = in_process("none.onnx", "--screenshot", tmp_path / "none.png")
    assert (
        result.returncode,
        "does not exist" in result.stderr,
        (tmp_path / "none.png").exists(),
    ) == (2, True, False)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there always is a display")
@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({}, "no display"),
        ({"DISPLAY": ":4321"}, "does not answer"),
        ({"prelude": "sys.modules['PySide6'] = None"}, "apt-get install"),
    ],
)
def test_what_qt_lacks_is_said(how, words):
    result = in_process(FOLDING, **how)
    assert (result.returncode, words in result.stderr) == (2, True)


def test_show_opens_a_workspace_from_a_script(tmp_path):
    with Workspace(model("k = Neg(1.0)  y = Add(x, k)", x="float[2]")) as workspace:
        workspace.optimize()
        show(workspace, screenshot=tmp_path / "shot.png")
    assert_shows_a_window(tmp_path / "shot.png")
    with pytest.raises(FoldlightError, match="does not exist"):
        show(tmp_path / "none.onnx", screenshot=tmp_path / "shot.png")


def test_summary(cli):
    body = '["/net/fc/MatMul"] y = MatMul(x, w)'
    onnx.save(model(body, x="float[batch,4]", w=weights(4, 500)), "dense.onnx")
    summary = cli("summary", "dense.onnx", "--json", "--dim", "batch=3")
    cost = {"parameters": 2000, "bytes": 8000, "macs": 6000, "activation_bytes": 6000}
    assert summary.items() >= (cost | {"lengths": {"batch": 3}, "unknown": []}).items()
    assert (
        summary["modules"][1] == {"path": "net/fc", "nodes": 1, "repeats": 1, "unknown": []} | cost
    )
    assert cli("summary", "dense.onnx", "--json", "--profile")["operators"][0]["seconds"] > 0

    lines = [" ".join(line.split()) for line in cli("summary", "dense.onnx").splitlines()]
    assert lines[0] == "2,000 parameters and 2,000 multiply-accumulates."
    assert lines[1].startswith("Counted at batch=1.")
    assert "fc 1 2.00 k 7.8 KiB 2.00 k 100% 2.0 KiB" in lines


def test_a_collapsed_picture_has_its_costs(cli):
    body = "".join(f'["/layer.{n}/MatMul"] h{n + 1} = MatMul(h{n}, w{n})\n' for n in range(3))
    stored = {f"w{n}": weights(4, 4) for n in range(3)}
    onnx.save(model(body, h0="float[rows,2,4]", outputs="h3", **stored), "stack.onnx")
    cli("render", "stack.onnx", "--collapse", "-o", "stack.svg")
    picture = Path("stack.svg").read_text(encoding="utf-8")
    assert "48 params · 96 MACs" in picture
    assert "at rows=1" in picture


def test_bench_reports_each_file_against_the_first(cli):
    cli("optimize", FOLDING, "-o", "out.onnx")
    report = cli("bench", FOLDING, "out.onnx", "--seconds", "0.01", FOLDING, "--json")
    first, second, third = report["models"]
    assert (first["ratio"], second["path"], third["path"]) == (1, "out.onnx", FOLDING)
    assert second["interval"][0] < second["ratio"] < second["interval"][1]
    assert report["setup"]["ort_optimizations"] and second["kernels"] > 0
    text = cli("bench", FOLDING, "--seconds", "0.01", "--no-ort-optimizations", "--threads", "1")
    assert "runs in" in text and "1 thread" in text and "optimizations off" in text
    assert "missing.onnx" in cli("bench", FOLDING, "missing.onnx", code=2)


def test_tune_writes_a_model_and_a_history_that_makes_it(cli):
    flags = ("-o", "out.onnx", "--seconds", "0.5", "--record", "steps.foldlight")
    report = cli("tune", FOLDING, *flags, "--json")
    assert report["helped"] == (report["verdict"] == "faster")
    assert "'out.onnx'" in report["python"]
    cli("optimize", FOLDING, "-o", "again.onnx", "--replay", "steps.foldlight")
    assert Path("again.onnx").read_bytes() == Path("out.onnx").read_bytes()
    assert "Open it as it was measured" in cli("tune", FOLDING, *flags[:4])


def test_optimize_counts_kernels_when_asked(cli):
    report = cli("optimize", FOLDING, "-o", "out.onnx", "--kernels", "--json")
    assert report["before"]["nodes"] > report["before"]["kernels"] >= report["after"]["kernels"] > 0


def test_trace_lists_the_steps_and_finds_the_culprit(cli):
    onnx.save(wrong_normalization(), "m.onnx")
    assert "became LayerNormalization" in cli("trace", "m.onnx")
    plain = cli("trace", "m.onnx", "--json")
    assert (plain["steps"][-1]["nodes"], plain["check"], plain["culprit"]) == (3, None, None)
    checked = cli("trace", "m.onnx", "--reproducer", "bug.zip", "--json", code=1)
    assert (checked["culprit"] in checked["disable"], Path("bug.zip").exists()) == (True, True)
    assert "is the open model" in cli("trace", "m.onnx", "--reproducer", "m.onnx", code=2)


def test_explain_answers_for_onnxruntime(cli):
    onnx.save(spelled(GELU, "Div(x, 1.4142135)", "Mul(x, 0.70710678)"), "m.onnx")
    answer = cli("explain", "m.onnx", "e", "--by", "onnxruntime", "--json")
    assert (answer["fate"], answer["optimizer"]) == ("kept", None)
    assert {cause["evidence"] for cause in answer["causes"]} == {"observed", "inferred"}
    cli("optimize", "m.onnx", "-o", "out.onnx", *answer["remedies"][0]["flags"])
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Gelu"]
    assert "--target onnxruntime" in cli("explain", "m.onnx", "--by", "onnxruntime")


def test_diff_says_what_the_second_model_still_holds(cli):
    answer = cli("diff", FOLDING, FOLDING, "--why", "--json")
    assert (answer["leftovers"][0]["rule"], answer["blockers"][0]["code"]) == (
        "fold",
        "runtime-input",
    )


def test_optimize_ends_with_the_options_that_would_unlock_more(cli):
    assert "--pin for " in cli("optimize", SHAPES, "-o", "out.onnx").splitlines()[-1]
