import onnx
import pytest
from hypothesis import given, settings

from foldlight_passes import FoldlightError, TraceOptions, Workspace
from foldlight_passes.data.devices import CPU
from foldlight_passes.data.view import Role
from foldlight_passes.explain.origins import origin_rows
from foldlight_passes.ort.optimizer_log import OptimizerLog
from foldlight_passes.support.calls import record_call
from foldlight_passes.support.errors import Cancelled
from foldlight_passes.support.process import ChildDied
from foldlight_passes.tracing import workbench
from tests.models import assert_close, feeds, model, ops, run, saved, weights
from tests.passes.random_graphs import good_runs, random_model
from tests.passes.tracing.graphs import GELU, NORM, bert, left_by_onnxruntime, spelled, unloadable
from tests.seeds import EXAMPLES, seeds

EXTENDED = TraceOptions(level="extended")
CONV = {"x": "float[1,2,4,4]", "w": weights(2, 2, 3, 3), "s": weights(2)}


def sentences(workspace, options=EXTENDED):
    return [step.sentence for step in workspace.trace(options).steps]


@pytest.mark.parametrize(
    ("proto", "expected"),
    [
        (spelled(GELU), "(Div, Erf, Add, Mul, Mul) became Gelu."),
        (spelled("k = Neg(g)  y = Mul(x, k)"), "ConstantFolding: folded 1 Neg."),
        (spelled("a = Sin(x)  b = Sin(x)  y = Add(a, b)"), "Elimination: removed 1 Sin."),
        (spelled("k = Cast<to=1>(g)  y = Mul(x, k)"), "Transformer: removed 1 Cast."),
        (
            model("c = Conv(x, w)  y = BatchNormalization(c, s, s, s, s)", **CONV),
            ": (Conv, BatchNormalization) became Conv.",
        ),
        (
            spelled("y = local.f(x)", functions="def f (a) => (b) { t = Sin(a)  b = Cos(t) }"),
            "Loading: inlined 1 call.",
        ),
        (
            spelled(
                "y = If(true) <then_branch = t () => (float[b,s,8] p) { p = Sin(x) },"
                " else_branch = e () => (float[b,s,8] q) { q = Cos(x) }>"
            ),
            "ConstantFolding: inlined 1 If.",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_step_says_what_it_did(open_model, proto, expected):
    (sentence,) = sentences(open_model(proto))
    assert sentence.endswith(expected)


def test_a_weight_that_is_folded_and_then_fused_in_one_step_counts_as_folded(open_model):
    body = "i = Identity(x)  b = Reshape(s, [1,2,1,1])  c = Conv(i, w)  y = Add(c, b)"
    last = sentences(open_model(model(body, **CONV)))[-1]
    assert last == "ConstantFolding: (Conv, Add) became Conv; folded 1 Reshape."


def test_equal_fusions_are_counted_and_summed_up_by_operator(open_model):
    second = (
        "d2 = Div(f, 1.4142135) e2 = Erf(d2) a2 = Add(e2, 1.0) m2 = Mul(f, a2) z = Mul(m2, 0.5)"
    )
    body = f"{GELU.replace('y =', 'f =')}  {second}  t = Add(z, x)  y = LayerNormalization(t, g)"
    trace = open_model(spelled(body, x="float[b,8]")).trace()
    assert "2 × (Div, Erf, Add, Mul, Mul) became Gelu" in trace.steps[-1].sentence
    assert trace.steps[-1].operators == {"Add": -2, "Div": -2, "Erf": -2, "Gelu": 2, "Mul": -4}
    assert trace.operators_made == "2 Gelu, 0 SkipLayerNormalization"


def test_the_level_decides_which_transformers_run(open_model):
    workspace = open_model(spelled(GELU))
    assert sentences(workspace, TraceOptions(level="basic")) == []
    with pytest.raises(FoldlightError, match="no level 'most'"):
        workspace.trace(TraceOptions(level="most"))


@settings(max_examples=EXAMPLES // 2)
@given(seeds)
def test_the_last_step_is_onnxruntimes_own_result(open_model, tmp_path, rng):
    proto = random_model(rng)
    try:
        theirs = left_by_onnxruntime(proto, tmp_path)
    except Exception:
        return
    workspace = open_model(proto)
    before = saved(workspace)
    fates = workspace.tracer.fates(TraceOptions())
    assert all(fate.optimizer for fate in fates if fate.fate in ("folded", "fused"))
    trace = workspace.tracer.open_trace(TraceOptions())
    workspace.jump(len(trace.steps))
    assert (trace.after, sorted(theirs.elements())) == (
        theirs,
        sorted(node.op for node in workspace.stepper.model.graph.walk()),
    )
    result = onnx.load(tmp_path / "theirs.onnx")
    for inputs, expected in good_runs(result)[:1]:
        assert_close(expected, run(workspace.to_proto(), inputs))
    workspace.tracer.close_trace()
    assert saved(workspace) == before


def test_kept_nodes_keep_their_ids_and_new_ones_link_to_the_old(open_model):
    workspace = open_model(model(f"x = Sin(z)  {GELU}", z="float[4]"))
    stepper = workspace.stepper
    sine, erf = stepper.node("x"), stepper.node("e")
    workspace.tracer.open_trace(EXTENDED)
    gelu = stepper.node("y")
    assert (stepper.node("x") is sine, gelu.op) == (True, "Gelu")
    assert workspace.presenter.marks().roles == {gelu.id: Role.NEW}
    replaced = [row.target for row in origin_rows(stepper.history, gelu) if row.label == "Replaces"]
    assert (len(replaced), erf.id in replaced) == (5, True)
    assert len(workspace.tracer.explain(gelu.id, EXTENDED).replaces) == 5


def test_a_trace_is_read_only_and_no_part_of_the_work(open_model, tmp_path):
    onnx.save(spelled(f"i = Identity(x)  {GELU.replace('(x', '(i')}"), tmp_path / "m.onnx")
    workspace = open_model(tmp_path / "m.onnx")
    workspace.step("remove-noops")
    workspace.save(tmp_path / "own.onnx")
    workspace.tracer.open_trace(EXTENDED)
    assert ops(workspace) == ["Gelu"]
    for change in (workspace.optimize, workspace.tune, lambda: workspace.set("exact", True)):
        with pytest.raises(FoldlightError, match="read-only"):
            change()
    assert workspace.presenter.status().saved
    workspace.save(tmp_path / "again.onnx")
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "own.onnx").read_bytes()
    workspace.save_history(tmp_path / "h.foldlight")
    other = open_model(tmp_path / "m.onnx")
    assert (other.replay(tmp_path / "h.foldlight"), len(other.changes())) == ([], 1)


def test_undone_steps_outlast_a_trace_and_a_change_ends_it(open_model):
    workspace = open_model(spelled(GELU))
    workspace.set("pin", "b=1")
    workspace.undo()
    workspace.tracer.open_trace(EXTENDED)
    workspace.tracer.close_trace()
    assert [change.rule for change in workspace.changes()] == ["pin"]
    workspace.tracer.open_trace(EXTENDED)
    workspace.undo()
    workspace.set("exact", True)
    status = workspace.presenter.status()
    assert (status.trace, [branch.title for branch in status.branches]) == (None, ["pin b=1"])


def test_external_weights_are_traced_and_stay_where_they_are(tmp_path):
    proto = model(
        "t = Transpose(w)  m = MatMul(x, t)  y = MatMul(m, v)",
        x="float[2,32]",
        w=weights(32, 32),
        v=weights(32, 32, seed=1),
    )
    inputs = feeds(proto)
    expected = run(proto, inputs)
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    with Workspace(tmp_path / "m.onnx") as workspace:
        assert workspace.tracer.open_trace(TraceOptions()).after == {"MatMul": 2}
        assert_close(expected, run(workspace.to_proto(), inputs))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.data", "m.onnx"]


def test_attention_is_one_region(open_model):
    fate = open_model(bert()).explain_runtime("p")
    assert (fate.fate, fate.optimizer) == ("fused", "AttentionFusion")


def test_a_transformer_that_raises_is_named_and_left_out(open_model):
    trace = open_model(unloadable()).trace()
    assert "because Level1_RuleBasedTransformer fails" in trace.remarks[0]
    assert trace.after["Relu"] == 1


def test_a_transformer_that_kills_the_process_is_named_and_left_out(open_model, monkeypatch):
    workspace = open_model(spelled(NORM))
    call = workspace.stepper.ort.call

    def dying(use, **options):
        request = record_call(use).keywords
        if request.get("log") and not request["model"].disabled_optimizers:
            line = (
                "[V:onnxruntime:, mgr.cc:55 Apply] Applying graph transformer GeluFusionL2 on step"
            )
            request["log"].write_text(line)
            raise ChildDied("onnxruntime crashed (signal SIGSEGV).")
        return call(use, **options)

    monkeypatch.setattr(workspace.stepper.ort, "call", dying)
    trace = workspace.trace()
    assert "GeluFusionL2 fails: onnxruntime crashed" in trace.remarks[0]
    assert trace.after == {"LayerNormalization": 1}


def test_a_model_that_never_loads_gets_one_message(open_model):
    proto = model("y = com.microsoft.Nothing(x)", x="float[2]", outputs="float[2] y")
    with pytest.raises(FoldlightError, match=r"onnxruntime cannot load the model: .*Nothing"):
        open_model(proto).trace()


def test_an_unknown_log_gives_whole_levels(open_model, monkeypatch):
    monkeypatch.setattr(workbench, "read_log", lambda data: OptimizerLog())
    trace = open_model(spelled(f"k = Neg(g)  {GELU}  y1 = Mul(x, k)")).trace()
    assert [step.optimizer for step in trace.steps] == ["Level basic", "Level extended"]
    assert "each step is a whole level" in trace.remarks[0]


def test_a_device_whose_graph_cannot_be_saved_gives_the_cpus_steps(open_model, monkeypatch):
    compiling = CPU._replace(id="compiling", name="A compiler")
    attempt = workbench.Workbench.attempt

    def refusing(bench, deployment, saved=True, logged=False):
        if saved and deployment.device == compiling:
            return workbench.Attempt(None, OptimizerLog(), "it contains compiled nodes")
        return attempt(bench, deployment, saved, logged)

    monkeypatch.setattr(workbench.Workbench, "attempt", refusing)
    workspace = open_model(spelled(NORM))
    monkeypatch.setattr(workspace.stepper.driver.evaluator, "device", lambda name: compiling)
    trace = workspace.trace()
    assert trace.after == {"LayerNormalization": 1}
    assert "cannot save its graph for A compiler" in trace.remarks[0]


def test_cancelling_leaves_the_model_as_it_was(open_model):
    workspace = open_model(bert())
    before = saved(workspace)
    monitor = workspace.stepper.monitor
    monitor.on_progress = lambda text: "2 of" in text and monitor.stop.set()
    with pytest.raises(Cancelled):
        workspace.tracer.open_trace(TraceOptions())
    assert (saved(workspace), workspace.changes()) == (before, [])


def test_names_that_onnxruntime_would_refuse_are_pointed_out(open_model):
    proto = spelled("t = Sin(x)  y = Cos(t)")
    for node in proto.graph.node:
        node.name = "twin"
    assert "2 nodes are named `twin`" in open_model(proto).trace().remarks[0]
