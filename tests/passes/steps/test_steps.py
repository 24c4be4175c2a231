"""The kinds of step, and the table of options."""

import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.data.options import OPTIONS, Options
from foldlight_passes.data.steps import Accuracy, ApplyRule, ChangeModel, HoldNode, SetOption
from foldlight_passes.formats import history_file
from foldlight_passes.formats.history_file import SavedEntry, SavedHistory

MODEL = """g (float[n] x) => (float[n] y) <float a = {0.1}, float b = {0.3}> {
    same = Identity(x)  m = Mul(same, a)  y = Mul(m, b) }"""
VALUES = {
    "": "",
    "onnx|onnxruntime": "onnxruntime",
    "ID": "cuda:1",
    "DIM=N": "n=2",
    "INPUT=VALUE": "x=[1, 2]",
    "NODE": "y",
    "SIZE|none": "none",
    "A,B": "remove-dead",
    "RULE=NAME": "fold=y",
}


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_every_option_of_the_table_applies_and_is_undone(open_model, option):
    workspace = open_model(MODEL)
    before = workspace.to_proto()
    change = workspace.set(option.name, VALUES[option.value_form])
    assert (change.rule, change.is_rewrite) == (option.name, False)
    if option.switch:
        assert option.switch.is_on(workspace.stepper.model.options)
    workspace.undo()
    assert (workspace.to_proto(), workspace.stepper.model.options) == (before, Options())


def test_a_step_says_how_well_it_keeps_the_values(open_model, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from foldlight_passes import *\n"
        "@rule('Mul')\n"
        "def add(node, facts): return replace(node, op.Add(*node.inputs))"
    )
    workspace = open_model(MODEL)
    workspace.set("pin", "n=2")
    workspace.optimize()
    workspace.step(workspace.load_rules(tmp_path / "mine.py"))
    expected = [Accuracy.EXACT, Accuracy.EXACT, Accuracy.ROUNDING, Accuracy.NONE]
    assert [change.accuracy for change in workspace.changes()] == expected


def test_making_an_input_constant_may_change_the_rounding(open_model):
    assert open_model(MODEL).set("bind", "x=1").accuracy is Accuracy.ROUNDING


def history_of(*steps):
    return SavedHistory(None, "", MODEL, len(steps), [SavedEntry("title", list(steps))], [])


def test_a_history_file_keeps_each_kind_of_step(tmp_path):
    history = history_of(
        ApplyRule("a-pass", "a-rule", "y", 7, starts_sweep=True),
        SetOption("bind", "x=1"),
        HoldNode("two\nlines", "it is not valid"),
    )
    history_file.write(history, tmp_path / "h.foldlight")
    assert history_file.read(tmp_path / "h.foldlight") == history


def test_a_step_that_cannot_be_replayed_is_not_saved(tmp_path):
    history = history_of(ChangeModel("split-folder", Accuracy.EXACT))
    with pytest.raises(FoldlightError, match="split-folder cannot be saved"):
        history_file.write(history, tmp_path / "h.foldlight")
    assert not list(tmp_path.iterdir())
