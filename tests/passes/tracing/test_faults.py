import subprocess
import sys
import zipfile

import onnx
import onnxruntime
import pytest

from foldlight_passes import FoldlightError, InputSpec, TraceOptions
from tests.models import assert_close, feeds, run
from tests.passes.tracing.graphs import GELU, spelled, unloadable, wrong_normalization


def unpacked(path):
    zipfile.ZipFile(path).extractall(folder := path.with_suffix(""))
    script = subprocess.run(
        [sys.executable, folder / "reproduce.py"], capture_output=True, text=True
    )
    operators = [node.op_type for node in onnx.load(folder / "model.onnx").graph.node]
    return script, operators, (folder / "README.txt").read_text()


def test_wrong_values_are_traced_to_their_transformer(open_model, tmp_path):
    proto = wrong_normalization()
    check = open_model(proto).check_runtime(reproducer=tmp_path / "bug.zip")
    assert (check.comparison.verdict, check.tensor) == ("different", "out")
    assert check.culprit.startswith("LayerNormFusion")
    names = {"onnxruntime": onnxruntime, "path": proto.SerializeToString()}
    exec(check.session_code, names)
    assert_close(run(proto, feeds(proto)), names["session"].run(None, feeds(proto)))

    script, operators, readme = unpacked(tmp_path / "bug.zip")
    assert (script.returncode, "right" in script.stdout, "WRONG" in script.stdout) == (
        1,
        True,
        True,
    )
    assert not {"Sin", "Cos"} & set(operators)
    assert onnxruntime.__version__ in readme


def test_every_name_of_the_cure_is_needed(open_model):
    proto = wrong_normalization()
    disable = open_model(proto).check_runtime().disable
    assert len(disable) > 1  # another transformer steps in for the first
    for name in disable:
        others = set(disable) - {name}
        session = onnxruntime.InferenceSession(
            proto.SerializeToString(), disabled_optimizers=others
        )
        with pytest.raises(AssertionError):
            assert_close(run(proto, feeds(proto)), session.run(None, feeds(proto)))


def test_a_failure_to_load_is_traced_to_its_rule(open_model, tmp_path):
    check = open_model(unloadable()).check_runtime(reproducer=tmp_path / "bug.zip")
    assert (check.culprit, check.rule) == ("Level1_RuleBasedTransformer", "FuseReluClip")
    assert check.disable == ("FuseReluClip",)
    script, operators, _ = unpacked(tmp_path / "bug.zip")
    assert (script.returncode, operators) == (1, ["Relu", "Clip"])


def test_a_sound_optimizer_is_not_blamed(open_model, tmp_path):
    workspace = open_model(spelled(GELU))
    check = workspace.check_runtime(reproducer=tmp_path / "bug.zip")
    assert check.comparison.verdict in ("identical", "within rounding")
    assert (check.culprit, list(tmp_path.iterdir())) == ("", [])
    with pytest.raises(FoldlightError, match="nothing to save"):
        workspace.tracer.save_reproducer(tmp_path / "bug.zip", InputSpec(), TraceOptions())


def test_random_outputs_blame_no_optimizer(open_model):
    check = open_model(spelled(f"{GELU}  y1 = RandomNormalLike(x)")).check_runtime()
    assert (check.comparison.verdict != "different", check.culprit) == (True, "")
