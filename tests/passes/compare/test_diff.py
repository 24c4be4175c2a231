import random

import numpy as np
from hypothesis import given, settings

from tests.models import difference_of, model, weights
from tests.passes.random_graphs import random_model
from tests.seeds import numbers

BODY = "q = MatMul(x, a)  k = MatMul(x, b)  s = Softmax<axis=0>(q)  y = Sub(s, k)"
NAMED = {"x": "float[2,4]", "a": weights(4, 4), "b": weights(4, 4, seed=1)}


def rename(graph):
    def other(name):
        return f"renamed_{name[::-1]}" if name[:1] in ("t", "w", "k") else name

    for item in (*graph.initializer, *graph.input, *graph.output):
        item.name = other(item.name)
    for node in graph.node:
        node.input[:], node.output[:] = map(other, list(node.input)), map(other, list(node.output))
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rename(attribute.g)


@settings(max_examples=25)
@given(numbers)
def test_renaming_is_no_difference(open_model, seed):
    original, renamed = (open_model(random_model(random.Random(seed))) for _ in range(2))
    for workspace in (original, renamed):
        workspace.optimize(["remove-dead"])
    rename((proto := renamed.to_proto()).graph)
    found = difference_of(original, open_model(proto))
    assert (found.entries, found.differs) == ((), False)
    assert all(entry.verdict == "identical" or entry.note for entry in found.outputs.differences)
    assert found.outputs.verdict == original.check().verdict  # an output may be empty or NaN


def test_each_kind_of_change_is_reported(open_model):
    changed = (
        "k = MatMul(x, b)  q = MatMul(x, a)  r = Relu(q)  s = Softmax<axis=1>(r)  y = Sub(s, k)"
    )
    other = model(changed, **NAMED | {"b": NAMED["b"] + np.float32(0.5), "x": "float[n,4]"})
    found = difference_of(open_model(model(BODY, **NAMED)), open_model(other))
    assert [(e.kind, e.name, e.note) for e in found.entries] == [
        ("changed", "k", "`b` differs by up to 0.5"),
        ("changed", "s", "axis was 0 and is 1"),
        ("added", "r", ""),
    ]
    assert found.interface == ("Input `x` was float32[2, 4] and is float32[n, 4].",)
    assert (found.weights, found.outputs.verdict) == (("`b` differs by up to 0.5.",), "different")


def test_swapped_operands_are_a_change(open_model):
    found = difference_of(
        open_model(model(BODY, **NAMED)), open_model(model(BODY.replace("s, k", "k, s"), **NAMED))
    )
    assert [(entry.kind, entry.op) for entry in found.entries] == [("changed", "Sub")]
