"""onnx's own node test cases: as they are, and with their inputs made constants."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from foldlight_passes import Cause
from tests.models import run
from tests.passes.node_cases import as_array, is_tensor, node_cases

_SHARDS = 8


def agrees(found, expected, case):
    if isinstance(expected, list):
        return len(found) == len(expected) and all(
            agrees(a, b, case) for a, b in zip(found, expected, strict=True)
        )
    if expected is None:
        return found is None
    found, expected = np.asarray(found), np.asarray(as_array(expected))
    if found.shape != expected.shape or expected.dtype.kind in "OUS":
        return (
            found.shape == expected.shape
            and found.astype(str).tolist() == expected.astype(str).tolist()
        )
    # onnx's own runner widens the tolerance for bfloat16 in the same way.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    return found.dtype == expected.dtype and np.allclose(
        found.astype(complex), expected.astype(complex), rtol, case.atol, equal_nan=True
    )


def attempt(proto, inputs):
    try:
        return run(proto, inputs)
    except Exception:
        return None


def optimized(open_model, proto):
    workspace = open_model(proto)
    workspace.optimize()
    assert not workspace.stepper.driver.faults
    return workspace


def test_the_cases_are_all_there():
    assert len(node_cases()) >= 2228


@pytest.mark.parametrize("shard", range(_SHARDS))
def test_as_they_are(open_model, shard):
    wrong = []
    for case in node_cases()[shard::_SHARDS]:
        workspace, (inputs, expected) = optimized(open_model, case.model), case.data_sets[0]
        if workspace.position:
            onnx.checker.check_model(result := workspace.to_proto())
            given = {
                info.name: np.asarray(as_array(data)) if is_tensor(data) else data
                for info, data in zip(case.model.graph.input, inputs, strict=True)
            }
            before = attempt(case.model, given)
            if (
                before
                and agrees(before, list(expected), case)
                and not agrees(attempt(result, given) or [], list(expected), case)
            ):
                wrong.append(case.name)
    assert wrong == []


def truth_of_expansion(case, index):
    """An expanded case expects the fused operator's value, which its own graph may not reach.

    Only where onnx's reference evaluator misses that value too does its result count instead.
    """
    expected = case.data_sets[0][1][index]
    if "_expanded" in case.name:
        reference = ReferenceEvaluator(with_constant_inputs(case)).run(None, {})[index]
        return expected if agrees(reference, expected, case) else reference
    return expected


def with_constant_inputs(case):
    proto = onnx.ModelProto()
    proto.CopyFrom(case.model)
    proto.ir_version = max(proto.ir_version, 4)
    del proto.graph.input[:]
    for info, data in zip(case.model.graph.input, case.data_sets[0][0], strict=True):
        if is_tensor(data):
            proto.graph.initializer.append(
                numpy_helper.from_array(np.asarray(as_array(data)), info.name)
            )
        else:
            proto.graph.input.append(info)
    return proto


@pytest.mark.parametrize("shard", range(_SHARDS))
def test_with_constant_inputs(open_model, shard):
    wrong, folded, cases = [], 0, node_cases()[shard::_SHARDS]
    for case in cases:
        workspace = optimized(open_model, with_constant_inputs(case))
        for index, value in enumerate(workspace.stepper.model.graph.outputs):
            expected = case.data_sets[0][1][index]
            while value.producer and value.producer.op == "Identity":
                value = value.producer.operand()
            if (
                value.tensor
                and not agrees(value.tensor.array(), expected, case)
                and not agrees(value.tensor.array(), truth_of_expansion(case, index), case)
            ):
                wrong.append(case.name)
        folded += not workspace.node_count
        for node in workspace.stepper.model.graph.nodes:
            causes = workspace.explain(node.id, remedies_too=False).causes
            assert causes, case.name
            assert Cause.SWITCHED_OFF not in {cause.code for cause in causes}, case.name
    assert wrong == []
    assert folded > 0.6 * len(cases)
