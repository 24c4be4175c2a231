"""The commands, as docs/command-line.md of the first release (738a809) has them."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from foldlight_app.cli import main
from tests.released.samples import MODEL, UNKNOWN_OPERATOR, operators

OPTIONS = """--passes --target --pin --bind --protect --unprotect --max-growth --disable --rules
    --freeze-initializers --fold-quantized --trust-stored-shapes"""
INPUTS = "--device --inputs --input --dim --seed"
FLAGS = {
    "": "--screenshot --device --rules",
    "optimize": f"""-o --output --check --record --replay --strip-origins --split-folder
        --parameter --json {OPTIONS} {INPUTS}""",
    "explain": f"--json {OPTIONS}",
    "run": f"--save-outputs --profile --ort-optimizations --json {INPUTS}",
    "devices": "--use --json",
    "render": f"-o --output --preview --theme {OPTIONS}",
    "diff": f"--json {INPUTS}",
}

SIZE = {"nodes": int, "bytes": int, "operators": {str: int}}
CHECK = {
    "verdict": str,
    "reason": str,
    "outputs": [{"name": str, "verdict": str, "absolute": float, "relative": float, "nans": [int]}],
}
NODE = {"node": str, "op": str, "outputs": [str], "verdict": str, "message": str, "later": str}
CAUSE = {"code": str, "subject": str, "message": str, "path": [str]}
ENTRY = {"op": str, "node": str, "note": str}


def assert_form(data, form, place="the JSON"):
    """Fields may be added. Lists and maps must not be empty, so that their items are checked."""
    if isinstance(form, type):
        assert type(data) is form, place
        return
    assert type(data) is type(form) and data, place
    if isinstance(form, list):
        for item in data:
            assert_form(item, form[0], f"an item of {place}")
    elif str in form:
        assert_form(list(data.values()), [form[str]], place)
    else:
        for name, inner in form.items():
            assert_form(data[name], inner, f"{name} of {place}")


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_offered(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    offered = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", capsys.readouterr().out)
    assert set(FLAGS[command].split()) <= set(offered)


def test_the_json_of_optimize(cli):
    result = cli("optimize model.onnxtxt -o out.onnx --check --json --device cpu --seed 1")
    assert_form(result, {"before": SIZE, "after": SIZE, "rewrites": {str: int}, "check": CHECK})
    assert (result["before"]["nodes"], result["after"]["nodes"]) == (6, 3)
    assert result["after"]["operators"] == {"Mul": 1, "Neg": 1, "Shape": 1}
    assert result["rewrites"] == {"fold": 1, "drop-identity": 1}
    assert result["check"]["verdict"] == "identical"


def test_the_json_of_explain(cli):
    result = cli("explain model.onnxtxt size --json")
    remedy = {"message": str, "flags": [str], "folds": int}
    assert_form(result, NODE | {"causes": [CAUSE], "remedies": [remedy]})
    assert (result["node"], result["op"], result["outputs"]) == ("measure", "Shape", ["size"])
    assert (result["verdict"], result["causes"][0]["code"]) == ("blocked", "symbolic-dim")
    flags = " ".join(result["remedies"][0]["flags"])
    assert cli(f"explain model.onnxtxt measure --json {flags}")["verdict"] == "foldable"


def test_the_json_of_explain_for_a_whole_model(cli):
    result = cli("explain model.onnxtxt --json --passes fold-constants")
    node = NODE | {"causes": [CAUSE], "remedies": list}
    assert_form(
        result, {"nodes": [node], "blockers": [{"code": str, "subject": str, "nodes": int}]}
    )
    blockers = [(b["code"], b["subject"], b["nodes"]) for b in result["blockers"]]
    assert sorted(blockers) == [("runtime-input", "x", 3), ("symbolic-dim", "n", 1)]


def test_the_json_of_run(cli):
    result = cli("run model.onnxtxt --json --profile --dim n=5")
    form = {
        "device": str,
        "outputs": [{"name": str, "dtype": str, "shape": [int]}],
        "placement": {str: int},
        "seconds": {"load": float, "median": float},
        "profile": [{"node": str, "op": str, "seconds": float}],
    }
    assert_form(result, form)
    first = result["outputs"][0]
    assert (first["name"], first["dtype"], first["shape"]) == ("y", "float32", [5])
    assert (result["device"], list(result["placement"])) == ("cpu", ["CPUExecutionProvider"])


def test_the_json_of_devices(cli):
    devices = cli("devices --json")
    assert_form(devices, [{"id": str, "kind": str, "name": str}])
    assert ("cpu", "cpu") in [(device["id"], device["kind"]) for device in devices]
    assert {device["kind"] for device in devices} <= {"cpu", "gpu", "software"}


def test_the_json_of_diff(cli):
    text = "g (float[2] x{}) => (float[2] y) <float k = {{{}}}> {{ m = Mul(x, k)  {} }}"
    Path("a.onnxtxt").write_text(text.format("", 2, "e = Elu<alpha=1.0>(m)  y = Sin(e)"))
    longer = "e = Elu<alpha=2.0>(m)  c = Cos(e)  y = Abs(c)"
    Path("b.onnxtxt").write_text(text.format(", float z", 3, longer))
    result = cli("diff a.onnxtxt b.onnxtxt --json --seed 1", code=1)
    entries = {"removed": [ENTRY], "added": [ENTRY], "changed": [ENTRY]}
    rest = {"matched": int, "interface": [str], "weights": [str], "check": {"verdict": str}}
    assert_form(result, entries | rest)


def test_equal_models_have_no_difference(cli):
    assert cli("diff model.onnxtxt model.onnxtxt --json")["check"]["verdict"] == "identical"


def test_a_check_that_finds_a_difference_exits_with_1(cli):
    result = cli("optimize model.onnxtxt -o out.onnx --rules wrong.py --check --json", code=1)
    assert result["check"]["verdict"] == "different"
    assert "Add" in operators(onnx.load("out.onnx"))


def test_not_checked_is_no_difference(cli):
    Path("model.onnxtxt").write_text(UNKNOWN_OPERATOR)
    result = cli("optimize model.onnxtxt -o out.onnx --check --json")
    assert result["check"]["verdict"] == "not checked"


@pytest.mark.parametrize(
    "line",
    [
        "optimize nothing.onnx -o out.onnx",
        "optimize model.onnxtxt -o out.onnx --passes nothing",
        "optimize model.onnxtxt -o out.onnx --nothing",
        "explain model.onnxtxt nothing",
        "run model.onnxtxt --input nothing=1",
        "devices --nothing",
        "diff model.onnxtxt nothing.onnx",
    ],
)
def test_bad_input_exits_with_2_and_is_named(cli, line):
    assert "nothing" in cli(line, code=2)
    assert not Path("out.onnx").exists()


OVERRIDABLE = "g (float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Neg(w) }"
QUANTIZED = """g () => (float[2] y) <int8[2] q = {1, 2}, float s = {0.5}> {
    y = DequantizeLinear(q, s) }"""
GROWING = "g () => (float[400] y) <int64[1] s = {400}> { y = ConstantOfShape(s) }"
STORED = """<ir_version: 10, opset_import: ["" : 21, "custom" : 1]>
    g (float[2] x) => (int64[1] y) <float[2] u> { u = custom.Op(x)  y = Shape(u) }"""
SWISH = "g (float[2] x) => (float[2] y) { s = Sigmoid(x)  y = Mul(x, s) }"
EFFECTS = [
    (MODEL, "--passes all", "Mul Neg Shape"),
    (MODEL, "--passes remove-noops,remove-dead", "Neg Abs Mul Neg Shape"),
    (MODEL, "--pin n=2", "Mul Neg"),
    (MODEL, "--pin x:0=2", "Mul Neg"),
    (MODEL, "--bind x=[1,2]", ""),
    (MODEL, "--protect root", "Abs Mul Neg Shape"),
    (MODEL, "--protect root --unprotect root", "Mul Neg Shape"),
    (MODEL, "--disable fold-constants --disable drop-identity", "Neg Abs Identity Mul Neg Shape"),
    (OVERRIDABLE, "", "Neg"),
    (OVERRIDABLE, "--freeze-initializers", ""),
    (QUANTIZED, "", "DequantizeLinear"),
    (QUANTIZED, "--fold-quantized", ""),
    (GROWING, "--max-growth 100", "ConstantOfShape"),
    (GROWING, "--max-growth 100 --max-growth 2MB", ""),
    (GROWING, "--max-growth 100 --max-growth none", ""),
    (STORED, "", "Op Shape"),
    (STORED, "--trust-stored-shapes", ""),
    (SWISH, "--target onnx", "Sigmoid Mul"),
    (SWISH, "--target onnxruntime", "QuickGelu"),
]


@pytest.mark.parametrize(("text", "flags", "left"), EFFECTS, ids=[case[1] for case in EFFECTS])
def test_what_an_option_does(cli, text, flags, left):
    Path("model.onnxtxt").write_text(text)
    assert cli(f"optimize model.onnxtxt -o out.onnx --json {flags}")["check"] is None
    assert operators(onnx.load("out.onnx")) == left.split()


def test_a_replay_runs_passes_only_if_they_are_given(cli):
    cli("optimize model.onnxtxt -o first.onnx --passes remove-noops --record steps.foldlight")
    cli("optimize model.onnxtxt -o again.onnx --replay steps.foldlight")
    assert onnx.load("again.onnx") == onnx.load("first.onnx")
    cli("optimize model.onnxtxt -o more.onnx --replay steps.foldlight --passes fold-constants")
    assert operators(onnx.load("more.onnx")) == ["Mul", "Neg", "Shape"]


@pytest.mark.parametrize(("flags", "recorded"), [("", True), ("--strip-origins", False)])
def test_origins_are_recorded_unless_stripped(cli, flags, recorded):
    cli(f"optimize model.onnxtxt -o out.onnx --rules wrong.py {flags}")
    (made,) = [node for node in onnx.load("out.onnx").graph.node if node.op_type == "Add"]
    assert any("add-instead" in entry.value for entry in made.metadata_props) == recorded


@pytest.mark.parametrize("flags", ["--input x=[1,2]", "--inputs x.npz --ort-optimizations"])
def test_outputs_are_saved_by_name(cli, flags):
    np.savez("x.npz", x=np.float32([1, 2]))
    cli(f"run model.onnxtxt --save-outputs out.npz {flags}")
    with np.load("out.npz") as saved:
        assert {name: saved[name].tolist() for name in saved} == {"y": [-2, -4], "size": [2]}


@pytest.mark.usefixtures("qapp")  # or `render` starts a Qt that later tests open no windows in
def test_render_follows_its_flags_and_the_suffix(cli):
    drawings = set()
    for flags in ("", "--theme dark", "--preview fold-constants", "--passes remove-noops"):
        cli(f"render model.onnxtxt -o graph.svg {flags}")
        words = "".join(ElementTree.parse("graph.svg").getroot().itertext())
        assert ("Identity" in words) == ("remove-noops" not in flags)
        drawings.add(Path("graph.svg").read_bytes())
    assert len(drawings) == 4
    for suffix, start in {"png": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}.items():
        cli(f"render model.onnxtxt -o graph.{suffix} --theme light")
        assert Path(f"graph.{suffix}").read_bytes().startswith(start)
