"""What the manual has added to the interface since the first release (738a809)."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from foldlight_passes import Cause, InputSpec
from tests.released.samples import MODEL, UNKNOWN_OPERATOR, operators

FACTORS = """g (float[2] x) => (float[2] y) <float a = {0.1}, float b = {0.3}> {
    m = Mul(x, a)  y = Mul(m, b) }"""


def test_the_new_causes():
    assert (Cause.UNTAKEN_BRANCH, Cause.ROUNDING) == ("untaken-branch", "rounding")


def test_passes_may_be_one_string_or_none_at_all(open_model):
    workspace = open_model(MODEL)
    assert workspace.optimize(passes=[]) == []
    changes = workspace.optimize(passes="fold-constants,remove-noops")
    assert [change.rule for change in changes] == ["fold", "drop-identity"]


@pytest.mark.parametrize(("value", "nodes"), [(True, 2), ("on", 2), (False, 1), ("off", 1)])
def test_the_values_of_a_switch(open_model, value, nodes):
    workspace = open_model(FACTORS)
    workspace.set(option="exact", value=value)
    workspace.optimize()
    assert workspace.node_count == nodes


@pytest.mark.parametrize(
    "given",
    [{"typed": {"x": [1, 2, 3]}}, {"typed": {"x": np.float32([1, 2, 3])}}, {"file": "x.npy"}],
)
def test_inputs_may_be_lists_arrays_or_a_file_name(open_model, given):
    np.save("x.npy", np.float32([1, 2, 3]))
    assert open_model(MODEL).run(inputs=InputSpec(**given)).outputs[0].shape == (3,)


def test_a_run_gives_its_lengths_and_is_timed_only_on_request(open_model):
    result = open_model(MODEL).run(inputs=InputSpec(sizes={"n": 5}))
    assert (result.lengths, result.timing.median) == ({"n": 5}, 0)


def test_a_save_that_leaves_nothing_out_has_no_remarks(open_model):
    assert open_model(MODEL).save(path="out.onnxtxt") == []


def test_the_json_of_run_has_the_lengths(cli):
    assert cli("run model.onnxtxt --json --dim n=5")["lengths"] == {"n": 5}


def test_exact(cli):
    Path("model.onnxtxt").write_text(FACTORS)
    assert cli("optimize model.onnxtxt -o out.onnx --json --exact")["rewrites"] == {}


def test_disable_takes_a_list(cli):
    result = cli("optimize model.onnxtxt -o out.onnx --json --disable fold-constants,drop-identity")
    assert result["rewrites"] == {}


def test_a_required_check_that_cannot_be_made_exits_with_1(cli):
    Path("model.onnxtxt").write_text(UNKNOWN_OPERATOR)
    result = cli("optimize model.onnxtxt -o out.onnx --json --require-check", code=1)
    assert result["check"]["verdict"] == "not checked"
    assert result["written"] is True
    assert operators(onnx.load("out.onnx")) == ["Op"]


def test_a_failed_check_keeps_the_model_as_it_was(cli):
    result = cli("optimize model.onnxtxt -o model.onnxtxt --json --rules wrong.py --check", code=1)
    assert result["written"] is False
    assert Path("model.onnxtxt").read_text() == MODEL
