"""Random near misses of the long spellings: whatever the rules make of them must run the same."""

import numpy as np
import pytest
from hypothesis import given, settings

from tests.models import assert_close, assert_valid, feeds, model, run, weights
from tests.passes.random_graphs import attempt
from tests.seeds import EXAMPLES, seeds


def numbers(rng, choices, count):
    return [rng.choice(choices) for _ in range(count)]


def pool(rng):
    op = rng.choice(["AveragePool", "MaxPool", "LpPool"])
    top, left, bottom, right = numbers(rng, [0, 0, 1, 1, 2], 4)
    attributes = f"kernel_shape={numbers(rng, [2, 3, 4], 2)}, strides={numbers(rng, [1, 2], 2)}"
    attributes += rng.choice(["", "", ', auto_pad="VALID"', ", pads=[0,1,1,0]", ", ceil_mode=1"])
    if op == "AveragePool":
        attributes += f", count_include_pad={rng.randrange(2)}"
    body = f"""r = {rng.choice(["Relu", "Neg"])}(x)
        p = Pad(r, {[0, 0, top, left, 0, 0, bottom, right]}, fill)  y = {op}<{attributes}>(p)"""
    return body, 4, {"fill": np.float32(rng.choice([0, 0, 0, -np.inf, 1]))}


def arithmetic(rng):
    shape = rng.choice([(), (1,), (4, 1, 1), (1, 4, 1, 1), (4, 1, 1), (1, 1, 1, 1, 1)])
    first, second = (
        f"{rng.choice(['Mul', 'Div', 'Add', 'Sub'])}({', '.join(rng.sample([name, 'a'], 2))})"
        for name in "xp"
    )
    second = rng.choice([second, second, "BatchNormalization(p, g, b, b, g)"])
    groups = rng.choice([1, 2, 4])
    pads = rng.choice(["", ", pads=[0,0,0,0]", ", pads=[1,0,0,0]", ', auto_pad="SAME_UPPER"'])
    layer = rng.choice(
        [
            "BatchNormalization(q, g, b, b, g)",
            f"Conv<group={groups}{pads}>(q, w{rng.choice(['', ', b'])})",
        ]
    )
    named = {"a": weights(*shape), "g": weights(4), "b": weights(4, seed=1)}
    return (
        f"p = {first}  q = {second}  y = {layer}",
        4,
        named | {"w": weights(4, 4 // groups, 2, 1)},
    )


def resize(rng):
    mode = rng.choice(["nearest", "linear", "cubic"])
    places = rng.choice(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
    sizes = rng.choice(
        [
            f"f = Cast<to=1>(t)  m = Mul(f, {numbers(rng, [1.0, 2.0, 3.0, 7.0, 0.5], 2)})"
            "  l = Floor(m)  k = Cast<to=7>(l)",
            f"k = Mul(t, {numbers(rng, [1, 2, 3], 2)})",
            f"k = Identity({numbers(rng, [3, 6, 9, 12], 2)})",
        ]
    )
    body = f"""s = Shape<end=2>(x)  t = Shape<start=2>(x)  {sizes}  z = Concat<axis=0>(s, k)
        y = Resize<mode="{mode}", coordinate_transformation_mode="{places}">(x, "", "", z)"""
    return body, 4, {}


def limits(rng):
    def limit(x):
        low, high = sorted(numbers(rng, [-1.0, 0.0, 0.5, 2.0], 2))
        return rng.choice(
            [f"Max({x}, {low})", f"Min([{high}], {x})", f"Relu({x})", f"Clip({x}, {low}, {high})"]
        )

    return f"a = {limit('x')}  b = {limit('a')}  y = {limit('b')}", 4, {}


def slices(rng):
    def cut(x):
        starts = numbers(rng, [0, 0, 1, 2, -2], 2)
        stops = numbers(rng, [-1, -2, 3, 2**31 - 1, 2**63 - 1, -99], 2)
        axes = rng.sample([0, -2, 3], 2)
        return f"Slice({x}, {starts}, {stops}, {axes}, {numbers(rng, [1, 1, 1, 2, -1], 2)})"

    return f"a = {cut('x')}  y = {cut('a')}", 4, {}


def reduction(rng):
    op = rng.choice(["ReduceSum", "ReduceMax", "ReduceL2"])
    axes, others = (rng.choice([[2, 3], [-1, -2], [0, 2]]) for _ in range(2))
    if rng.randrange(2):
        return f"r = {op}<keepdims=0>(x, {axes})  y = Unsqueeze(r, {others})", 4, {}
    return f"r = {op}(x, {axes})  a = Neg(r)  y = Squeeze(a, {others})", 2, {}


@pytest.mark.parametrize("spelling", [pool, arithmetic, resize, limits, slices, reduction])
@settings(max_examples=EXAMPLES // 3)
@given(seeds)
def test_the_results_stay(open_model, spelling, rng):
    body, rank, named = spelling(rng)
    shape = rng.choice(["[2,4,6,3]", "[n,4,6,3]", "[n,4,h,v]"])
    proto = model(body, outputs=f"float[{','.join('?' * rank)}] y", x=f"float{shape}", **named)
    runs = [(inputs, attempt(proto, inputs)) for inputs in (feeds(proto, n) for n in (1, 5, 0))]
    if not any(expected for _, expected in runs):
        return
    workspace = open_model(proto)
    for name in ["fold-constants", "simplify-shapes", "simplify-slices", "fuse-patterns"]:
        workspace.run_pass(name)
    assert not workspace.stepper.driver.faults
    result = workspace.to_proto()
    assert_valid(result)
    for inputs, expected in runs:
        if expected:
            assert_close(expected, run(result, inputs))
