"""Tuning with real models and sessions. The times are made up from what each session holds."""

import onnx
import pytest

from foldlight_passes import FoldlightError, InputSpec, SpeedOptions
from foldlight_passes.data.speed import Benchmark, Ratio, Speed
from foldlight_passes.runs.speed.budget import Budget
from foldlight_passes.runs.speed.timing import Timer
from foldlight_passes.support.errors import Cancelled
from tests.models import model, ops, saved, weights
from tests.passes.rules.test_attention import MATRICES, PLAIN, PROJECTED

GELU = "d = Div(z, 1.4142135)  e = Erf(d)  f = Add(e, 1.0)  g = Mul(z, f)  y1 = Mul(g, 0.5)"


@pytest.fixture
def workspace(open_model):
    return open_model(
        model(f"{PROJECTED} {PLAIN} {GELU}", x="float[b,s,4]", z="float[4]", **MATRICES)
    )


@pytest.fixture
def costs(monkeypatch):
    """What each operator, and each optimizer that is switched off, adds to a time of 1."""
    table = {}

    def seconds(deployment):
        present = {node.op_type for node in onnx.load(deployment.path).graph.node}
        return 1 + sum(table.get(name, 0) for name in present | {*deployment.disabled_optimizers})

    def compare(timer, entrants, feeds, _seconds, title):
        timer.stepper.monitor.report(title)
        timer.stepper.monitor.poll()
        times = [seconds(entrant.deployment) for entrant in entrants]
        ratios = [time / times[0] for time in times]
        speeds = [Speed("", ratio, Ratio(ratio, ratio - 0.01, ratio + 0.01)) for ratio in ratios]
        return Benchmark(timer.setup(feeds), tuple(speeds), 1, 0)

    monkeypatch.setattr(Timer, "compare", compare)
    return table


def names(findings):
    return [finding.name for finding in findings]


def test_it_keeps_what_wins_and_drops_what_loses(workspace, costs):
    costs.update(Softmax=1, Gelu=0.5, Attention=-0.25, GeluFusionL2=-0.1)
    before = saved(workspace)
    tuning = workspace.tune()
    assert {"Attention", "Erf"} <= set(ops(workspace))
    assert {"attention", "pack-attention"} <= set(names(tuning.kept))
    assert names(tuning.dropped) == ["activations", "GeluFusionL2"]
    assert tuning.disabled_optimizers == ("GeluFusionL2",)
    assert tuning.helped and tuning.check.verdict in ("identical", "within rounding")
    assert tuning.ratio.value == pytest.approx(0.65 / 2)
    assert tuning.kept[0].effect == "1.67× faster"
    assert "GeluFusionL2" in workspace.presenter.status().entries[-1].note
    workspace.undo()
    assert (workspace.position, saved(workspace)) == (0, before)


def test_the_code_opens_the_saved_model(workspace, costs, tmp_path):
    costs.update(Softmax=1, Gelu=0.5, GeluFusionL2=-0.1)
    tuning = workspace.tune(options=SpeedOptions(threads=1))
    workspace.save(path := tmp_path / 'it\'s "tuned".onnx')
    exec(code := tuning.session_code(str(path)), scope := {})
    assert "disabled_optimizers=['GeluFusionL2']" in code
    assert scope["session"].get_session_options().intra_op_num_threads == 1


def test_if_nothing_helps_nothing_changes_and_redo_is_kept(workspace, costs):
    workspace.set("pin", "b=2")
    workspace.undo()
    before = saved(workspace)
    tuning = workspace.tune()
    assert (tuning.helped, tuning.ratio, tuning.disabled_optimizers) == (False, Ratio(), ())
    assert "Nothing helped" in tuning.sentence
    assert (workspace.position, saved(workspace)) == (0, before)
    assert [change.rule for change in workspace.changes()] == ["pin"]


def test_a_chosen_target_is_respected(workspace, costs):
    costs.update(Softmax=1, Div=1)
    workspace.set("target", "onnx")
    workspace.tune()
    assert "Softmax" in ops(workspace)


def test_a_fast_model_with_wrong_outputs_is_refused(workspace, costs, tmp_path):
    costs.update(Erf=1)
    (rules := tmp_path / "wrong.py").write_text(
        "from foldlight_passes import *\n"
        "@rule('Erf')\n"
        "def drop(node, facts): return replace(node, node.inputs[0])\n"
    )
    tuning = workspace.tune(passes=[workspace.load_rules(rules)])
    assert (tuning.helped, tuning.check.verdict, workspace.position) == (False, "different", 0)


@pytest.mark.parametrize("stage", ["Trying", "Confirming"])
def test_cancelling_leaves_the_model_as_it_was(workspace, costs, stage):
    costs.update(Softmax=1)
    before = saved(workspace)
    monitor = workspace.stepper.monitor
    monitor.on_progress = lambda text: text.startswith(stage) and monitor.stop.set()
    with pytest.raises(Cancelled):
        workspace.tune()
    assert (workspace.changes(), saved(workspace)) == ([], before)


def test_what_does_not_fit_the_budget_is_listed_as_untried(workspace, costs, monkeypatch):
    costs.update(Softmax=1)
    monkeypatch.setattr(Budget, "allows_trial", lambda self: False)
    tuning = workspace.tune()
    assert tuning.helped
    assert {each.effect for each in (*tuning.kept, *tuning.dropped)} == {"not tried: out of time"}


def test_a_benchmark_states_its_setup_and_counts_kernels(open_model):
    workspace = open_model(model(GELU, z="float[n,4]"))
    options = SpeedOptions(threads=1, seconds=0.01)
    (alone,) = workspace.bench(options=options).models
    assert (alone.kernels, alone.ratio) == (1, Ratio())  # onnxruntime finds the Gelu
    workspace.set("pin", "n=3")
    benchmark = workspace.bench(InputSpec(), options._replace(optimize=False))
    assert [speed.kernels for speed in benchmark.models] == [None, None]
    assert benchmark.setup.shapes == {"z": (3, 4)}
    assert "1 thread, onnxruntime 1." in str(benchmark.setup)
    assert "optimizations off" in str(benchmark.setup)


def test_no_default_rewrite_costs_a_kernel(open_model):
    body = GELU.replace("y1 =", "h =") + "  y = Conv(h, W)"
    workspace = open_model(model(body, z="float[1,3,4]", W=weights(2, 3, 1)))
    workspace.optimize()
    assert workspace.speedometer.kernels("cpu", workspace.position) == 2


def test_the_model_that_does_not_run_is_named(workspace, tmp_path):
    onnx.save(model("y = Neg(other)", other="float[2]"), path := tmp_path / "other.onnx")
    with pytest.raises(FoldlightError, match=r"Could not run \S+other.onnx: it takes other inputs"):
        workspace.bench(options=SpeedOptions(seconds=0.01), others=[path])


@pytest.mark.parametrize(
    "options",
    [SpeedOptions(threads=-1), SpeedOptions(seconds=0), SpeedOptions(seconds=float("nan"))],
)
def test_bad_options_are_refused(workspace, options):
    with pytest.raises(FoldlightError, match="is not a"):
        workspace.bench(options=options)
