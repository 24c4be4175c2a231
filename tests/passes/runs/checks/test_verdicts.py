"""Wrong rules must be caught, and right ones never blamed."""

import numpy as np
import pytest

from foldlight_passes import FoldlightError, InputSpec, RunOptions
from tests.models import difference_of, model, weights

XZ = {"x": "float[4]", "z": "float[4]"}
WHOLE_NUMBERS = InputSpec(typed={"x": "1,2,3,4", "z": "1,2,3,4"})
PASSING = ("identical", "within rounding")
FIRST = "op.Identity(a)"
# Merging the two factors rounds differently, and the Sin makes much of that.
AMPLIFIER = "m = Mul(x, 1234567.9)  n = Mul(m, 7.7)  s = Sin(n)"
MERGE = "op.Mul(a.producer.inputs[0], f32(1234567.9) * f32(7.7)) if a.producer else op.Mul(a, b)"


def verdicts(comparison):
    return {entry.output: entry.verdict for entry in comparison.differences}


def branches(then, otherwise):
    return (
        f"<then_branch = t () => (float[4] p) {{ {then} }}, "
        f"else_branch = e () => (float[4] q) {{ {otherwise} }}>"
    )


@pytest.mark.parametrize(
    ("body", "inputs", "kind", "result"),
    [
        ("y = Mul(x, mask)", {"x": "float[1,8]", "mask": "float[1,8]"}, "Mul", FIRST),
        ("y = Mul(x, mask)", {"x": "float[2]", "mask": "float[2]"}, "Mul", FIRST),
        ("y = Mul(x, mask)", {"x": "float[2,5,3]", "mask": "float[2,5,1]"}, "Mul", FIRST),
        (
            "f = Cast<to=1>(attention_mask)  y = Mul(x, f)",
            {"x": "float[b,n]", "attention_mask": "int64[b,n]"},
            "Mul",
            FIRST,
        ),
        (
            "y = Where(keep, x, 0.0)",
            {"x": "float[8]", "keep": "bool[8]"},
            "Where",
            "op.Identity(b)",
        ),
        (
            "s = Add(x, mask)  y = Softmax(s)",
            {"x": "float[2,8]", "mask": "float[2,8]"},
            "Add",
            FIRST,
        ),
        ("y = Softmax<axis=1>(x)", {"x": "float[b,4]"}, "Softmax", "op.Softmax(a, axis=0)"),
        (
            "y = Relu(x)",
            {"x": "float[?,4]"},
            "Relu",
            "op.Max(op.ReduceMax(a, np.array([0])), op.Sub(a, a))",
        ),
        (
            "y = Size(x)  y1 = Neg(z)",
            {"x": "float[n]", "z": "float[m]"},
            "Size",
            "op.Size(node.graph.inputs[1])",
        ),
        ("y = Size(x)", {"x": "float[n]"}, "Size", "constant(np.int64(16))"),
        ("y = Mul(i, i)", {"i": "int64[32]"}, "Mul", FIRST),
        ("y = Clip(x, 0.0, 6.0)", {"x": "float[b,64]"}, "Clip", "op.Relu(a)"),
        ("y = Abs(x)", {"x": "float[4]"}, "Abs", FIRST),
        ("y = Mul(x, speed)", {"x": "float[9]", "speed": "float[1]"}, "Mul", FIRST),
    ],
)
def test_the_inputs_show_a_wrong_rule(rewritten, body, inputs, kind, result):
    workspace = rewritten(model(body, **inputs), kind, result)
    assert workspace.check().verdict == "different"
    assert workspace.first_bad_step().position == 1


def test_a_difference_says_which_inputs_show_it(rewritten):
    source = model("y = Mul(x, mask)", x="float[batch,8]", mask="float[batch,8]")
    reason = rewritten(source, "Mul", FIRST).check().reason
    assert "set of inputs (holes in the masks and batch=3). Step 1, mine, is wrong" in reason


def test_the_blamed_nodes_are_saved_with_inputs_that_show_the_fault(rewritten, tmp_path):
    source = model("y = Mul(x, mask)", x="float[batch,8]", mask="float[batch,8]")
    workspace = rewritten(source, "Mul", "op.Mul(a, op.Max(b, f32(1)))")
    workspace.runner.save_part(
        [workspace.first_bad_step().node], tmp_path / "part.onnx", InputSpec()
    )
    assert not np.load(tmp_path / "part.npz")["mask"].all()


def test_an_additive_mask_keeps_a_place_with_zero(open_model):
    workspace = open_model(model("y = Add(x, mask)", x="float[8]", mask="float[8]"))
    workspace.run(InputSpec(typed={"x": 0}))
    assert not workspace.runner.last_outputs["y"].any()


def test_the_branch_for_any_other_value_is_run(rewritten):
    body = f"c = Equal(rate, 16000)  y = If(c){branches('p = Neg(x)', 'q = Add(x, z)')}"
    comparison = rewritten(model(body, rate="int64", outputs="float[4] y", **XZ)).check()
    assert verdicts(comparison) == {"y (rate=16000)": "identical", "y (rate=8000)": "different"}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Abs(x)  n = Neg(a)  l = Log(n)  y = Add(l, z)", "`y` is all NaN"),
        ("a = Abs(x)  d = Div(a, 0.0)  y = Add(d, z)", "`y` is all infinite"),
        ("a = Add(x, z)  k = Greater(a, 1e9)  y = Compress(a, k)", "`y` is empty"),
    ],
)
def test_an_output_that_shows_nothing_is_not_checked(rewritten, body, words):
    workspace = rewritten(model(f"{body}  y1 = Neg(x)", **XZ))
    comparison = workspace.check()
    assert verdicts(comparison) == {"y": "not checked", "y1": "identical"}
    assert comparison.verdict == "not checked"
    assert words in comparison.reason
    assert "1 other output agrees" in comparison.reason
    assert workspace.first_bad_step().position == 0


def test_positive_numbers_are_tried_where_others_give_nan(rewritten):
    source = model("m = ReduceMin(x)  l = Log(m)  y = Add(l, x)", x="float[8,8]")
    assert rewritten(source).check().verdict == "different"


def test_a_random_output_excuses_only_itself(rewritten):
    source = model("y = Add(x, z)  r = RandomNormalLike(x)  y1 = Add(r, z)  y2 = Shape(r)", **XZ)
    workspace = rewritten(source)
    comparison = workspace.check()
    assert verdicts(comparison) == {"y": "different", "y1": "not checked", "y2": "identical"}
    assert comparison.verdict == "different"
    assert workspace.first_bad_step().tensor == "y"


@pytest.mark.parametrize(
    ("body", "functions"),
    [
        ("y, y1 = local.f(x)", "def f (a) => (r, n) { r = RandomNormalLike(a)  n = Neg(a) }"),
        (
            "r = RandomNormalLike(x)  y, y1 = local.f(r, x)",
            "def f (a, b) => (c, d) { c = Neg(a)  d = Neg(b) }",
        ),
        (
            """y, y1 = If(true)<
            then_branch = t () => (float[4] a, float[4] b) { a = RandomNormalLike(x)  b = Neg(x) },
            else_branch = e () => (float[4] c, float[4] d) { c = Abs(x)  d = Abs(x) }>""",
            "",
        ),
    ],
)
def test_randomness_is_followed_through_bodies(open_model, body, functions):
    comparison = open_model(model(body, functions=functions, x="float[4]")).check()
    assert verdicts(comparison) == {"y": "not checked", "y1": "identical"}


def test_a_rule_that_adds_randomness_is_wrong(rewritten):
    workspace = rewritten(model("y = Neg(x)", x="float[4]"), "Neg", "op.RandomNormalLike(a)")
    assert workspace.check().verdict == "different"


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("c = Ceil(x)  y = Add(c, z)", "op.Sub(a, b)"),
        ("s = Add(x, z)  y = Ceil(s)", "op.Sub(a, b)"),
        ("s = Add(x, z)  y = Ceil(s)", "op.Mul(op.Add(a, b), f32(1.0005))"),
        (f"c = Ceil(x)  y = If(true){branches('p = Add(c, z)', 'q = Neg(c)')}", "op.Sub(a, b)"),
        (
            "y = Loop(3, true, x)<body = b (int64 i, bool go, float[4] s) => (bool on, float[4] t) "
            "{ on = Identity(go)  c = Ceil(s)  t = Add(c, z) }>",
            "op.Sub(a, b)",
        ),
        (
            "y = Scan(x)<num_scan_inputs = 1, scan_output_axes = [0], "
            "body = b (float e) => (float t) { c = Ceil(e)  t = Add(c, e) }>",
            "op.Sub(a, b)",
        ),
    ],
)
def test_a_step_function_does_not_excuse_a_wrong_rule(rewritten, body, result):
    workspace = rewritten(model(body, **XZ), result=result)
    assert workspace.check(WHOLE_NUMBERS).verdict == "different"
    assert workspace.first_bad_step(WHOLE_NUMBERS).position == 1


def test_a_step_function_does_not_excuse_another_file(open_model):
    right = open_model(model("c = Ceil(x)  y = Add(c, z)", **XZ))
    wrong = open_model(model("c = Ceil(x)  y = Sub(c, z)", **XZ))
    assert difference_of(right, wrong, WHOLE_NUMBERS).outputs.verdict == "different"


def test_amplified_rounding_excuses_only_the_outputs_behind_it(rewritten):
    source = model(f"{AMPLIFIER}  y = Neg(s)  y1 = Abs(n)", x="float[500]")
    workspace = rewritten(source, "Mul", MERGE)
    comparison = workspace.check()
    assert verdicts(comparison) == {"y": "not checked", "y1": "within rounding"}
    assert "amplifies rounding" in comparison.reason
    assert workspace.first_bad_step().position == 0


@pytest.mark.parametrize("in_function", [False, True])
def test_a_wrong_rule_is_found_behind_amplified_rounding(open_model, apply_rule, in_function):
    if in_function:
        inner = AMPLIFIER.replace("1234567.9", "k").replace("7.7", "j")
        functions = f"def f (x, k, j) => (w) {{ {inner}  w = Add(s, x) }}"
        source = model("y = local.f(x, 1234567.9, 7.7)", functions=functions, x="float[500]")
    else:
        source = model(f"{AMPLIFIER}  y = Add(s, x)", x="float[500]")
    workspace = open_model(source)
    workspace.run_pass("inline-functions")
    apply_rule(workspace, "Mul", MERGE)
    apply_rule(workspace, "Add", "op.Add(a, op.Mul(b, f32(1.01)))")
    assert workspace.check(position=workspace.position - 1).verdict == "not checked"
    assert workspace.check().verdict == "different"
    assert workspace.first_bad_step().position == workspace.position


def test_a_saturated_output_does_not_hide_a_wrong_rule(rewritten):
    source = model("s = Add(x, z)  t = Mul(s, 1e-3)  u = Abs(t)  y = Ceil(u)", **XZ)
    workspace = rewritten(source)
    assert workspace.check().verdict == "different"
    assert workspace.first_bad_step().tensor == "s"
    assert rewritten(source, result="op.Add(b, a)").check().verdict == "identical"


TIED = InputSpec(typed={"x": [[1, 5, 5, 0], [0, 0, 7, 7]]})
LAST = "op.{}(a, axis=1, select_last_index=1)"


@pytest.mark.parametrize(
    ("body", "kind", "result"),
    [
        ("y = ArgMax<axis=1>(x)", "ArgMax", LAST.format("ArgMax")),
        ("i = ArgMin<axis=1>(x)  y = Cast<to=6>(i)", "ArgMin", LAST.format("ArgMin")),
        (
            "r = Relu(x)  y = ArgMax<axis=1, keepdims=0>(r)",
            "Relu",
            "op.Add(a, f32([0, 0, 1e-6, 2e-6]))",
        ),
        ("r = Relu(x)  y1, y = TopK(r, [2])", "Relu", "op.Add(a, f32([0, 0, 1e-6, 2e-6]))"),
    ],
)
def test_a_tie_is_no_wrong_model(rewritten, body, kind, result):
    workspace = rewritten(model(body, x="float[2,4]"), kind, result)
    comparison = workspace.check(TIED)
    assert (comparison.verdict, "met a tie" in comparison.reason) == ("within rounding", True)
    assert workspace.first_bad_step(TIED).position == 0


def test_what_follows_from_a_tie_is_not_checked(rewritten):
    source = model("i = ArgMax<axis=1>(x)  y = Gather(w, i)", x="float[2,4]", w=weights(4, 3))
    assert rewritten(source, "ArgMax", LAST.format("ArgMax")).check(TIED).verdict == "not checked"


def test_another_index_is_wrong_where_nothing_ties(rewritten):
    source = model("s = Add(x, 1000.0)  y = ArgMax<axis=1>(s)", x="float[2,4]")
    workspace = rewritten(source, "ArgMax", "op.ArgMin(a, axis=1)")
    assert workspace.check().verdict == "different"


def test_the_search_for_a_bad_step_runs_as_the_check_does(rewritten):
    workspace = rewritten(model("y = Add(x, z)", **XZ))
    options = RunOptions(optimize=True)
    assert workspace.check(options=options).verdict == "different"
    assert workspace.first_bad_step(options=options).tensor == "y"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g (float[] x) => (float[] y) { y = Neg(x) }", "no shape to generate it from"),
        ("g (float[99999,99999] x) => (float[a,b] y) { y = Neg(x) }", "the limit"),
        (
            "g (float[2,n,3] x) => (float[5,7] y) <int64[2] s = {5, 7}> { y = Reshape(x, s) }",
            "other sets of inputs failed too",
        ),
    ],
)
def test_a_model_that_gets_no_inputs_is_not_checked(open_model, text, words):
    workspace = open_model(text)
    comparison = workspace.check()
    assert (comparison.verdict, words in comparison.reason) == ("not checked", True)
    assert words in workspace.first_bad_step().sentence
    with pytest.raises(FoldlightError, match=words):
        workspace.run()


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        (InputSpec(typed={"w": "1"}), RunOptions(), "no input 'w'"),
        (InputSpec(typed={"x": "[[1]]", "z": "[1, 2]"}), RunOptions(), "has the shape"),
        (InputSpec(sizes={"m": 1}), RunOptions(), "open dimension 'm'"),
        (InputSpec(sizes={"n": 10**12}), RunOptions(), "the limit"),
        (InputSpec(file="none.npz"), RunOptions(), "does not exist"),
        (InputSpec(), RunOptions("abacus"), "no device"),
    ],
)
def test_what_the_user_gave_wrongly_is_an_error(open_model, inputs, options, words):
    workspace = open_model(model("y = Neg(x)  y1 = Neg(z)", x="float[n]", z="float[4]"))
    with pytest.raises(FoldlightError, match=words):
        workspace.check(inputs, options)


def test_pins_and_binds_hold_for_the_original_too(open_model):
    source = model("y = Add(x, z)  y1 = Neg(v)", x="float[n]", z="float[n]", v="float[m]")
    workspace = open_model(source)
    workspace.set("bind", "z=[1, 2, 3]")
    workspace.set("pin", "m=5")
    comparison = workspace.check()
    assert (comparison.verdict, comparison.reason) == ("identical", "")
    assert [output.shape for output in comparison.before.outputs] == [(3,), (5,)]


def test_a_verdict_says_which_lengths_it_could_not_vary(open_model):
    source = model("y = Reshape(x, [5, 7])", x="float[n]", outputs="float[5,7] y")
    comparison = open_model(source).check()
    assert comparison.verdict in PASSING
    assert comparison.reason == "No other length was found to run than n=35."


@pytest.mark.parametrize(
    "hiding",
    [
        "m = Mul(a, 0.0)  y = Add(m, x)",
        "big = Greater(x, 1e30)  y = Where(big, a, x)",
        "y = Add(a, 1e9)  y1 = Neg(x)",
    ],
)
def test_outputs_that_hide_a_users_wrong_step_do_not_vouch_for_it(rewritten, hiding):
    body = f"n = Neg(x)  a = Max(x, n)  {hiding}"
    comparison = rewritten(model(body, x="float[8]"), "Max", "op.Min(a, b)").check()
    assert comparison.verdict in ("not checked", "different")
    assert "Step 1, mine" in comparison.reason


def test_a_users_step_in_a_branch_that_never_ran_is_not_checked(rewritten):
    body = """y = If(c)<then_branch = t () => (float[8] r) { r = Add(x, x) },
                        else_branch = e () => (float[8] q) { q = Neg(x) }>"""
    workspace = rewritten(model(body, x="float[8]", c="bool"), "Add", "op.Mul(a, f32(2))")
    assert workspace.check().verdict == "identical"
    comparison = workspace.check(InputSpec(typed={"c": "false"}))
    assert comparison.verdict == "not checked"
    assert "a part of If `y` that these inputs never ran" in comparison.reason


def test_a_random_branch_does_not_excuse_the_other_one(rewritten):
    body = """y = If(c)<then_branch = t () => (float[8] r) { r = RandomNormalLike(x) },
                        else_branch = e () => (float[8] q) { q = Add(x, x) }>"""
    assert rewritten(model(body, x="float[8]", c="bool")).check().verdict == "different"
