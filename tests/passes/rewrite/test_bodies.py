"""Bodies are copied whole, and those of an operator that we do not understand keep their names."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.models import assert_equivalent, model, ops, run, weights

_LOOP = """def F(a, n, go) => (b) { b = Loop(n, go, a)<
    body = l (int64 i, bool more, float[2] s) => (bool on, float[2] t) {
        on = Identity(more)  t = Add(s, a) }> }"""
_COUNT = """def F(a, n, go) => (b) { b = Loop(n, "")<
    body = l (int64 i, bool more) => (bool on, float[2] t) { on = Identity(more)  t = Neg(a) }> }"""
_SCAN = """def F(a, n, go) => (b) { b = Scan(a)<num_scan_inputs = 1,
    body = l (float s) => (float t) { t = Neg(s) }> }"""
_MAP = """def F(a, n, go) => (b) { s = SequenceConstruct(a, a)
    m = SequenceMap(s)<body = l (float[2] e) => (float[2] f) { f = Add(e, a) }>
    b = ConcatFromSequence<axis=0>(m) }"""
_SEARCH = """com.microsoft.GreedySearch<eos_token_id=7, pad_token_id=7, model_type=0, decoder =
    d (int32[B,S] input_ids, int32[B,S] position_ids, int32[B,T] attention_mask,
       float[2,B,1,P,8] past_0) => (float[B,S,8] logits, float[2,B,1,T,8] present_0) {
        found = Gather(table, input_ids)  logits = Identity(found)  u = Unsqueeze(logits, [0, 2])
        both = Concat<axis=0>(u, u)  present_0 = Concat<axis=3>(past_0, both) }>"""


@pytest.mark.parametrize(
    "function", [_LOOP, _COUNT, _SCAN, _MAP], ids=["Loop", "no condition", "Scan", "SequenceMap"]
)
def test_a_function_with_a_body_in_it_is_inlined_whole(open_model, function):
    proto = model(
        "a = local.F(x, 3, true)  y = local.F(x, 2, true)  y1 = Neg(a)", 18, function, x="float[2]"
    )
    workspace = open_model(proto)
    workspace.optimize()
    assert "F" not in ops(workspace)
    assert_equivalent(proto, workspace.to_proto())


def decoder_of(proto):
    (search,) = (node for node in proto.graph.node if node.op_type == "GreedySearch")
    return helper.get_node_attr_value(search, "decoder")


@pytest.mark.parametrize(
    "body",
    [
        f"n = Identity(longest)  y = {_SEARCH}(input_ids, n)",
        f"past_0 = Abs(longest)  n = Identity(past_0)  y = {_SEARCH}(input_ids, n)",
        f"""y = If(true)<
            then_branch = t () => (int32[B,L] a) {{ a = {_SEARCH}(input_ids, longest) }},
            else_branch = e () => (int32[B,L] b) {{ b = Neg(input_ids) }}>""",
    ],
    ids=["saved", "beside an outer name", "moved out of a branch"],
)
def test_a_search_finds_the_values_of_its_decoder_by_name(open_model, body):
    table = weights(8, 8) - 99 * np.eye(8, dtype=np.float32)[7]
    proto = model(
        body,
        outputs="int32[B,L] y",
        input_ids="int32[B,S]",
        longest="int32[1]",
        table=table,
    )
    workspace = open_model(proto)
    workspace.optimize()
    result = workspace.to_proto()
    assert {"Identity", "If"}.isdisjoint(ops(workspace))
    assert [info.name for info in (*decoder_of(result).input, *decoder_of(result).output)] == [
        *("input_ids", "position_ids", "attention_mask", "past_0", "logits", "present_0")
    ]
    onnx.checker.check_model(result)
    prompt = {"input_ids": np.int32([[1, 2]]), "longest": np.int32([4])}
    expected = [1, 2, first := table[2].argmax(), table[first].argmax()]
    assert run(result, prompt)[0].tolist() == [expected]


def test_no_input_is_brought_into_a_body_that_hides_its_name(open_model):
    body = """same = Identity(x)
        y = local.Mystery<body = b (float[2] x) => (float[2] r) { r = Add(x, same) }>(x)"""
    workspace = open_model(model(body, x="float[2]", outputs="float[2] y"))
    assert workspace.optimize() == []
    assert "neither of the two may be renamed" in workspace.presenter.rule_answers("same")[1].text


def test_a_branch_with_a_sparse_initializer_stays_and_says_why(open_model):
    body = """y = If(true)<then_branch = t () => (float[2] a) { a = Add(x, s) },
                           else_branch = e () => (float[2] b) { b = Neg(x) }>"""
    proto = model(body, x="float[2]", outputs="float[2] y")
    values, indices = (
        numpy_helper.from_array(np.float32([5]), "s"),
        numpy_helper.from_array(np.int64([1])),
    )
    branch = helper.get_node_attr_value(proto.graph.node[0], "then_branch")
    branch.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2]))
    workspace = open_model(proto)
    workspace.optimize()
    assert not workspace.stepper.driver.faults
    assert "sparse initializer `s`" in workspace.preview("inline-ifs").refusal
    assert run(workspace.to_proto(), {"x": np.float32([1, 1])})[0].tolist() == [1, 6]


def test_no_group_is_made_inside_a_sequence_map(open_model):
    body = """s = SequenceConstruct(x, x)  m = SequenceMap(s)<
        body = l (float[2] e) => (float[2] f) { n = Neg(e)  f = Add(n, x) }>
        y = ConcatFromSequence<axis=0>(m)"""
    workspace = open_model(model(body, x="float[2]"))
    assert workspace.run_pass("fuse-groups") == []


def test_a_loop_that_never_runs_keeps_the_shape_of_its_result(open_model):
    body = """y = Loop(0, true)<body = l (int64 i, bool more) => (bool on, float[2] t) {
        on = Identity(more)  same = Identity(x)  t = Neg(same) }>"""
    workspace = open_model(model(body, x="float[n]", outputs="float[a,b] y"))
    workspace.run_pass("remove-noops")
    assert run(workspace.to_proto(), {"x": weights(2)})[0].shape == (0, 2)
