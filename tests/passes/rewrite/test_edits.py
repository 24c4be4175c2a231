"""Every kind of edit is saved, inferred again, drawn again, undone and redone exactly."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from onnx import TensorProto, helper

from foldlight_passes import Cause, FoldlightError
from foldlight_passes.data.steps import Accuracy, ChangeModel
from foldlight_passes.data.view import View
from foldlight_passes.formats.load import load
from foldlight_passes.hand_edits.stored_types import correct_element_types
from foldlight_passes.hand_edits.surgery import surgery
from foldlight_passes.model.graph import Value
from foldlight_passes.rewrite.build import constant, make, op, set_attribute
from foldlight_passes.rewrite.edits import (
    AddInput,
    AddOutput,
    BrokenGraph,
    DropInput,
    DropOutput,
    Reconnect,
    Rename,
    Replace,
    SetOpset,
    SetType,
)
from foldlight_passes.rewrite.rule import Pass, Rewrite, rule
from foldlight_passes.shapes.analysis import Analysis
from foldlight_passes.shapes.type_protos import to_type
from tests.models import assert_valid, model, ops, run, saved
from tests.passes.random_graphs import random_model
from tests.seeds import seeds

BY_HAND = ChangeModel("by-hand", Accuracy.NONE)


def floats(*shape):
    return helper.make_tensor_type_proto(TensorProto.FLOAT, shape)


class Editing:
    """A workspace with a picture that follows it, as the window's does."""

    def __init__(self, workspace):
        self.workspace = workspace
        self.model = workspace.stepper.model
        self.analysis = workspace.stepper.driver.analysis
        self._view = View()

    def __getitem__(self, name):
        values = (value for graph in self.model.graphs() for value in graph.values())
        return next(value for value in values if value.name == name)

    def node(self, name):
        return self[name].producer

    def type_of(self, name):
        return str(self.analysis[self[name]])

    def problems(self):
        return [problem.message for problem in self.model.problems]

    def state(self):
        """All that must come back on undo, after a check that the picture is not behind."""
        presenter = self.workspace.presenter
        view = self._view = self._view.updated(presenter.view_update())
        whole = View().updated(presenter.view_at(self.workspace.position))
        assert (view.nodes, view.graphs) == (whole.nodes, whole.graphs)
        assert {key: view.values[key] for key in whole.values} == whole.values
        model = self.model
        counts = (model.node_count, model.constant_bytes, model.last_id)
        return saved(self.workspace), whole.nodes, whole.values, counts, self.problems()

    def make(self, *edits):
        with surgery(self.analysis, BY_HAND.name) as work:
            work.apply(edits)
            correct_element_types(work)
        self.workspace.stepper.record([work.record(BY_HAND, "Edited.")])

    def apply(self, *edits):
        before = self.state()
        self.make(*edits)
        after = self.state()
        self.workspace.undo()
        assert self.state() == before
        self.workspace.redo()
        assert self.state() == after

    def refuses(self, words, *edits):
        before = self.state()
        with pytest.raises(BrokenGraph, match=words):
            self.make(*edits)
        assert self.state() == before

    def run(self, **inputs):
        proto = self.workspace.to_proto()
        assert_valid(proto)
        arrays = {name: np.float32(data) for name, data in inputs.items()}
        outputs = run(proto, arrays)
        return {info.name: a.tolist() for info, a in zip(proto.graph.output, outputs, strict=True)}


@pytest.fixture
def editing(open_model):
    return lambda body, **named: Editing(open_model(model(body, **{"x": "float[2]", **named})))


def test_one_node_replaces_two_values_that_are_far_apart(editing):
    body = """a = Slice(x, [0], [1])  y1 = Neg(a)  c = Identity(x)  b = Slice(c, [1], [2])
        y2 = Abs(b)"""
    for order in (1, -1):
        edit = editing(body)
        split = make("Split", edit["c"], outputs=2, num_outputs=2)
        edit.apply(
            *[Replace(edit["a"], split.outputs[0]), Replace(edit["b"], split.outputs[1])][::order]
        )
        assert ops(edit.workspace) == ["Identity", "Split", "Neg", "Abs"]
        assert edit.run(x=[3, -4]) == {"y1": [-3], "y2": [4]}


def test_an_output_that_is_replaced_gives_up_its_name_even_if_its_node_stays(editing):
    edit = editing("y, b = Split<num_outputs=2>(x)  n = Neg(b)  y1 = Abs(n)")
    edit.apply(Replace(edit["y"], edit["n"]))
    assert edit.run(x=[1, 2]) == {"y": [-2], "y1": [2]}


def test_an_attribute_changes_the_shapes_after_it(editing):
    edit = editing("t = Transpose<perm=[0,1]>(x)  y = Neg(t)", x="float[1,2]")
    node = edit.node("t")
    edit.apply(set_attribute(node, "perm", [1, 0]))
    assert edit.node("t") is node
    assert edit.type_of("y") == "float32[2, 1]"
    assert edit.run(x=[[1, 2]]) == {"y": [[-1], [-2]]}


def test_stored_element_types_follow_an_edit(editing):
    edit = editing("c = Cast<to=1>(x)  y = Neg(c)")
    edit.apply(set_attribute(edit.node("c"), "to", TensorProto.INT32))
    assert edit.run(x=[1.5, 2.5]) == {"y": [-1, -2]}


def test_an_edit_in_a_function_reaches_its_calls_and_their_folds(editing):
    function = "def F(a) => (b) { b = Transpose<perm=[0,1]>(a) }"
    edit = editing("f = local.F(w)  y = Neg(f)", functions=function, w=np.float32([[1, 2]]))
    assert edit.workspace.preview("fold-constants").count == 1  # the result is now cached
    edit.apply(set_attribute(edit.node("b"), "perm", [1, 0]))
    assert edit.type_of("y") == "float32[2, 1]"
    edit.workspace.run_pass("fold-constants")
    assert edit.workspace.node_count == 0
    assert edit.run(x=[0, 0]) == {"y": [[-1], [-2]]}


def test_replacing_what_a_loop_captures_changes_what_is_known_of_the_loop(editing):
    body = """b (int64 i, bool go, float[] v) => (bool on, float[] w) {
        on = Identity(go)  w = Neg(a) }"""
    edit = editing(f"a = Abs(x)  y = Loop(2, true, x)<body = {body}>")
    assert edit.type_of("y") == "float32[2]"
    edit.apply(Replace(edit["a"], constant(np.float32([1, 2, 3]))))
    assert edit.analysis[edit["y"]].shape != (2,)


def test_reconnecting_moves_nodes_and_removes_what_is_left_unused(editing):
    branches = """then_branch = p () => (float[2] t) { t = Neg(b) },
        else_branch = q () => (float[2] e) { e = Abs(b) }"""
    edit = editing(f"a = Exp(x)  b = Relu(a)  y = If(true)<{branches}>  y1 = Add(x, x)")
    edit.apply(Reconnect(edit.node("b"), 0, edit["y1"]))
    assert [node.op for node in edit.model.graph.ordered()] == ["Add", "Relu", "If"]
    assert edit.run(x=[1, -1]) == {"y": [-2, 0], "y1": [2, -2]}


def test_an_optional_input_is_added_and_left_out(editing):
    edit = editing("y = Clip(x)")
    edit.apply(Reconnect(edit.node("y"), 2, op.Neg(constant(np.float32(1)))))
    assert edit.run(x=[0, -3]) == {"y": [-1, -3]}
    edit.apply(Reconnect(edit.node("y"), 2, None))
    assert [node.input for node in edit.workspace.to_proto().graph.node] == [["x"]]
    assert edit.model.constant_bytes == 0


def test_renaming(editing):
    edit = editing("a = Neg(x)  y = Abs(a)", x="float[?]")
    edit.apply(Rename(edit["x"], "in"), Rename(edit["y"], "x"), Rename(edit.node("a"), "first"))
    assert edit.run(**{"in": [-1]}) == {"x": [1]}
    assert edit.workspace.to_proto().graph.node[0].name == "first"
    edit.apply(Rename(edit["a"], "y"))  # a name that was given up is free
    edit.refuses("another value is named `x`", Rename(edit["y"], "x"))
    edit.refuses("another node is named `first`", Rename(edit.node("x"), "first"))
    edit.refuses("cannot be empty", Rename(edit["y"], ""))


def test_a_model_is_cut_at_both_ends(editing):
    edit = editing("a = Exp(x)  b = Neg(a)  y = Abs(b)")
    start = Value("a")
    edit.apply(
        Replace(edit["a"], start),
        AddInput(start, floats("n")),
        DropInput(edit["x"]),
        DropOutput(edit["y"]),
        AddOutput(edit["b"], floats("n")),
    )
    assert ops(edit.workspace) == ["Neg"]
    assert edit.type_of("b") == "float32[n]"
    assert edit.run(a=[1, 2, 3]) == {"b": [-1, -2, -3]}


def test_a_dimension_is_opened(editing):
    edit = editing("s = Shape(x)  y = Cast<to=1>(s)")
    edit.apply(SetType(edit["x"], floats("n")))
    edit.workspace.optimize()
    assert edit.run(x=[0, 0, 0]) == {"y": [3]}


def test_edits_that_would_break_the_graph_change_nothing(editing):
    branch = "p () => (float[2] {0}) {{ {0} = Neg(b) }}"
    branches = f"then_branch = {branch.format('t')}, else_branch = {branch.format('e')}"
    edit = editing(f"a = Exp(x)  b = Relu(a)  y = If(true)<{branches}>")
    first = edit.node("a")
    edit.refuses("before it is computed", Reconnect(first, 0, edit["y"]))
    edit.refuses("before it is computed", Reconnect(edit.node("t"), 0, edit["y"]))
    edit.refuses("not in the scope", Reconnect(first, 0, edit["t"]))
    edit.refuses("not in the scope", AddOutput(edit["t"], floats(2)))
    edit.refuses("is a graph", set_attribute(edit.node("y"), "then_branch", None))
    edit.refuses("still needed by Exp", DropInput(edit["x"]))
    edit.refuses("stays an input", Replace(edit["x"], constant(np.float32([1, 2]))))
    edit.refuses("at least one output", DropOutput(edit["y"]))
    edit.refuses("not an output", DropOutput(edit["a"]))
    edit.refuses("an output of the model already", AddOutput(edit["y"], floats(2)))
    edit.refuses("another value is named `a`", AddInput(Value("a"), floats(2)))
    edit.refuses("neither an input nor an output", SetType(edit["a"], floats(2)))
    edit.refuses("no opset 0", SetOpset(0))


def test_the_opset_changes_everywhere_at_once(editing):
    function = "def F(a) => (b) { b = Neg(a) }"
    edit = editing("f = local.F(x)  y = ReduceMax<axes=[0]>(f)", opset=17, functions=function)
    node = edit.node("y")
    edit.apply(SetOpset(18), set_attribute(node, "axes", None), Reconnect(node, 1, constant([0])))
    proto = edit.workspace.to_proto()
    assert [part.opset_import[0].version for part in (proto, *proto.functions)] == [18, 18]
    assert {node.opset for node in edit.model.nodes() if not node.domain} == {18}
    assert edit.run(x=[1, 2]) == {"y": [-1]}


def test_rules_follow_the_opset(editing):
    edit = editing("a = Identity(x)  y = Neg(a)")
    edit.apply(SetOpset(onnx.defs.onnx_opset_version() + 1))
    assert "newer than the installed onnx" in edit.problems()[0]
    assert edit.workspace.optimize() == []
    edit.apply(SetOpset(18))
    assert edit.problems() == []
    assert len(edit.workspace.optimize()) == 1


def test_an_edit_makes_a_problem_and_another_mends_it(editing):
    edit = editing("y = Concat<axis=0>(x, x)")
    edit.apply(set_attribute(edit.node("y"), "axis", None))
    with pytest.raises(FoldlightError, match="axis"):
        edit.workspace.optimize()
    edit.apply(Rename(edit["y"], "joined"))
    assert "`joined`" in edit.problems()[0]
    edit.apply(set_attribute(edit.node("joined"), "axis", 0))
    assert edit.problems() == []


def test_a_problem_goes_with_the_node_that_a_pass_removes(editing):
    edit = editing("d = relu(x)  y = Neg(x)", outputs="float[2] y")
    assert len(edit.problems()) == 1
    edit.workspace.run_pass("remove-dead")
    assert edit.problems() == []
    edit.workspace.undo()
    assert len(edit.problems()) == 1


def test_a_missing_value_is_a_problem_while_anything_reads_it(editing):
    edit = editing("a = Neg(gone)  y = Add(a, gone)", outputs="float[2] y")
    edit.refuses("nothing produces", Replace(edit.node("a").input(0), op.Abs(edit["x"])))
    edit.apply(Reconnect(edit.node("a"), 0, edit["x"]))
    assert edit.problems() == ["Add `y` reads `gone`, but nothing produces a value of that name."]
    edit.apply(Reconnect(edit.node("y"), 1, edit["x"]))
    assert edit.problems() == []


def test_a_cycle_can_be_broken(editing):
    edit = editing("a = Add(x, b)  b = Neg(a)  y = Abs(a)", outputs="float[2] y")
    assert "cycle" in edit.problems()[0]
    edit.make(Reconnect(edit.node("b"), 0, edit["x"]))
    assert edit.problems() == []
    assert edit.run(x=[1, 2]) == {"y": [0, 0]}


def test_a_shared_name_is_mended_by_renaming(editing):
    edit = editing("a = Neg(x)  a = Abs(x)  y = Relu(a)", outputs="float[2] y")
    assert edit.problems() == ["Two values are named `a`."]
    edit.apply(Rename(edit["a"], "b"))
    assert edit.problems() == []


def test_a_rule_may_edit_in_place_under_the_usual_safeguards(editing):
    def answer(workspace, name):
        @rule("Softmax")
        def count_from_the_back(node, facts):
            return Rewrite("Changed the axis.", [], [set_attribute(node, name, -1)])

        stepper = workspace.stepper
        pass_ = Pass("mine", "", (count_from_the_back,))
        return stepper.driver.consult(pass_, count_from_the_back, stepper.node("y"), stepper.facts)

    workspace = editing("y = Softmax<axis=0>(x)").workspace
    assert answer(workspace, "axis").summary == "Changed the axis."
    assert answer(workspace, "axes").code is Cause.OPSET
    workspace.set("protect", "y")
    assert answer(workspace, "axis").code is Cause.PROTECTED


def _random_edits(edit, rng):
    """Some of them break the graph, and many leave a model that does not run."""
    model = edit.model
    main = model.graph
    # A Constant whose attribute is set in a function would be loaded as a value, not a node.
    nodes = [node for node in model.nodes() if node.op != "Constant"]
    if not nodes:
        return [AddOutput(op.Neg(main.outputs[0]), floats(None))]
    node = rng.choice(nodes)
    visible = [value for graph in node.graph.scopes() for value in graph.values()]
    value = rng.choice(visible)
    in_main = rng.choice(list(main.values()))
    name = f"name{rng.randrange(12)}"
    new_input = Value(name)
    halves = make("Split", value, outputs=2).results
    targets = [part.output for part in rng.choices(node.graph.ordered(), k=2)]
    attribute = rng.choice([*node.attributes, "axis"])
    slot = rng.randrange(len(node.inputs) + 1)
    return rng.choice(
        [
            list(map(Replace, dict.fromkeys(targets), halves)),
            [Replace(node.output, value)],
            [set_attribute(node, attribute, rng.choice([None, 0, 1, [1, 0]]))],
            [Reconnect(node, slot, rng.choice([value, value, None, op.Abs(value)]))],
            [Rename(rng.choice([node, value]), name)],
            [AddInput(new_input, floats("k", 2)), Replace(in_main, new_input)],
            [DropInput(in_main), Replace(in_main, constant(np.float32([1])))],
            [AddOutput(in_main, to_type(edit.analysis[in_main]))],
            [DropOutput(rng.choice(main.outputs))],
            [SetType(rng.choice([*main.inputs, *main.outputs]), floats(rng.choice([2, "k"]), 3))],
            [SetOpset(rng.randint(7, 23))],
        ]
    )


def _assert_as_if_loaded(edit):
    """What was kept up to date must be what one finds by starting again."""
    model = edit.model
    fresh = Analysis(model)
    model.watchers.pop()
    for graph in model.graphs():
        for node in (*graph.nodes, graph.exit):
            for value in node.operands:
                assert value.alive and node in value.uses
                assert value.producer is None or value.producer.rank < node.rank
        for value in graph.values():
            assert edit.analysis[value] == fresh[value], value.name
    loaded = load(edit.workspace.to_proto())
    assert loaded.node_count == model.node_count
    assert loaded.constant_bytes == model.constant_bytes
    assert [(n.op, n.opset) for n in loaded.nodes()] == [(n.op, n.opset) for n in model.nodes()]
    assert [n.attributes for n in loaded.nodes()] == [n.attributes for n in model.nodes()]
    for ends in ("inputs", "outputs"):
        names = [[value.name for value in getattr(each.graph, ends)] for each in (loaded, model)]
        assert names[0] == names[1]
    kinds = [
        sorted((problem.kind.name, problem.fatal) for problem in each.problems)
        for each in (loaded, model)
    ]
    assert kinds[0] == kinds[1]


@given(seeds)
def test_any_edits_are_kept_up_to_date_and_taken_back_exactly(open_model, rng):
    edit = Editing(open_model(random_model(rng)))
    workspace = edit.workspace
    states = [edit.state()]
    for _ in range(10):
        try:
            edit.make(*_random_edits(edit, rng))
        except BrokenGraph:
            assert edit.state() == states[-1]
            continue
        states.append(edit.state())
        _assert_as_if_loaded(edit)
    for position in rng.choices(range(len(states)), k=6):
        workspace.jump(position)
        assert edit.state() == states[position]
