import numpy as np
import pytest

from tests.models import assert_close, model, run, weights
from tests.passes.hand_edits.cases import edited, interface, refused

# {b} is the batch that the model was exported with, and {b4} four times that.
BATCHES = {
    "heads": """r = Reshape(x, [{b}, 4, 2, 3])  t = Transpose<perm=[0,2,1,3]>(r)
        m = Reshape(t, [{b2}, -1, 3])  s = Softmax<axis=1>(m)  y = Reshape(s, [{b}, 24])""",
    "sequence first": """t = Transpose<perm=[1,0,2]>(x)  f = Reshape(t, [{b4}, 6])
        p = MatMul(f, W)  r = Reshape(p, [4, {b2}, 3])  s = Softmax<axis=0>(r)
        u = Reshape(s, [4, {b}, 6])
        y = Transpose<perm=[1,0,2]>(u)""",
    "class token": "e = Expand(T, [{b}, 1, 6])  y = Concat<axis=1>(e, x)",
    "folded token": "y = Concat<axis=1>(TB, x)",
    "folded positions": "y = Add(x, PB)",
    "baked zeros": """z = ConstantOfShape([{b}, 4, 6])  e = Exp(z)  y = Concat<axis=2>(e, x)""",
    "whole slice": "y = Slice(x, [0, 1], [{b}, 3], [0, 1])",
    "expanded data": "m = ReduceMax(x, [1])  y = Expand(m, [{b}, 4, 6])",
    "resize": 'y = Resize(x, "", "", [{b}, 4, 12])',
    "picked by sample": "y = GatherND(x, IB)",
    "merged bias": "f = Reshape(x, [{b4}, 6])  a = Add(f, FB)  y = Reshape(a, [{b}, 24])",
    "recurrent state": """t = Transpose<perm=[1,0,2]>(x)
        o, h = RNN<hidden_size=6>(t, V, V, "", "", HB)
        y = Transpose<perm=[1,0,2]>(h)""",
    "unknown shape": """s = SequenceConstruct(x, x)  c = ConcatFromSequence<axis=2>(s)
        f = Reshape(c, [{b4}, 12])  y = Reshape(f, [{b}, 48])""",
    "in a branch": """c = Less(0.0, 1.0)  y = If(c) <
        then_branch = t () => (float[{b},24] p) {{ p = Reshape(x, [{b}, 24]) }},
        else_branch = e () => (float[{b},24] q) {{ q = Flatten(x) }}>""",
    "in a function": "y = local.F(x, [{b}, 24])",
}
SINGLE_SAMPLE = {
    "moved by a reshape": "t = Transpose<perm=[2,0,1]>(x)  y = Reshape(t, [1, 6, 4])",
    "squeezed": "s = Squeeze(x, [0])  p = MatMul(s, W)  y = Unsqueeze(p, [0])",
    "flat indices": "f = Reshape(x, [24])  y = Gather(f, J)",
}


def exported(body, batch):
    def repeated(*shape, axis=0):
        return np.concatenate([weights(*shape)] * batch, axis)

    return model(
        body.format(b=batch, b2=2 * batch, b4=4 * batch),
        functions="def F (a, s) => (b) { b = Reshape(a, s) }" if "local" in body else "",
        x=f"float[{batch},4,6]",
        W=weights(6, 6),
        V=weights(1, 6, 6),
        T=weights(1, 1, 6),
        TB=repeated(1, 1, 6),
        PB=repeated(1, 4, 6),
        FB=repeated(4, 6),
        HB=repeated(1, 1, 6, axis=1),
        IB=np.int64([[[sample, 3], [sample, 1]] for sample in range(batch)]),
        J=np.int64([[5, 7, 23]]),
    )


def assert_samplewise(source, result, batch):
    x = np.random.default_rng(0).normal(size=(4, 4, 6)).astype(np.float32)
    singly = [run(source, {"x": np.stack([sample] * batch)})[0][:1] for sample in x]
    assert_close([np.concatenate(singly)], run(result, {"x": x}))


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("name", BATCHES)
def test_a_batch_gives_what_its_samples_give(open_model, name, batch):
    source = exported(BATCHES[name], batch)
    result = edited(open_model(source), "open-dim", "x:0=batch")
    assert_samplewise(source, result, batch)
    assert "=> y[batch," in interface(result) or name == "unknown shape"


@pytest.mark.parametrize("name", SINGLE_SAMPLE)
def test_what_holds_only_for_one_sample_is_built_again(open_model, name):
    source = exported(SINGLE_SAMPLE[name], 1)
    assert_samplewise(source, edited(open_model(source), "open-dim", "x:0=batch"), 1)


@pytest.mark.parametrize(
    ("body", "batch", "words"),
    [
        ("m = ReduceMean(x, [0])  y = Sub(x, m)", 1, "ReduceMean `m` cannot follow"),
        ("e = Exp(x)  s = Softmax<axis=0>(e)  y = Neg(s)", 2, "Softmax `s` cannot follow"),
        ("i = Cast<to=7>(x)  m = ReduceMax(i)  y = Min(i, m)", 1, "ReduceMax `m` cannot follow"),
        ("y = Slice(x, [-1], [-9], [0], [-1])", 2, "Slice `y` cannot follow: for a batch of 3"),
        ("y = Add(x, D)", 2, "Add `y` cannot follow: the constant `D` holds other numbers"),
        ("y = Reshape(x, [3, 16])", 2, "Reshape `y` cannot follow: it splits"),
        ("y, y1 = Split(x, [1, 1])", 2, "Split `y`"),
    ],
)
def test_what_cannot_follow_is_named(open_model, body, batch, words):
    source = model(body, x=f"float[{batch},4,6]", D=weights(2, 4, 6))
    refused(open_model(source), words, "open-dim", "x:0=batch")


def test_an_input_that_must_be_as_long_opens_too(open_model):
    body = "u = Reshape(mask, [2, 4, 1])  y = Mul(x, u)"
    workspace = open_model(model(body, x="float[2,4,6]", mask="float[2,4]"))
    result = edited(workspace, "open-dim", "x:0=n")
    assert interface(result) == "x[n,4,6] mask[n,4] => y[n,4,6]"


def test_a_mask_that_is_picked_from_opens_too(open_model):
    body = "f = Reshape(mask, [-1])  g = Gather(f, I)  y = Add(x, g)"
    source = model(body, x="float[2,4]", mask="float[2,4]", I=np.arange(8).reshape(2, 4))
    assert (
        interface(edited(open_model(source), "open-dim", "x:0=n")) == "x[n,4] mask[n,4] => y[n,4]"
    )


def test_the_end_of_a_shifted_sequence_follows_and_a_last_position_is_mentioned(open_model):
    workspace = open_model(
        model("y = Slice(x, [1], [8], [1])  y1 = Gather<axis=1>(x, 7)", x="float[1,8]")
    )
    assert "still picks position 7" in workspace.edit("open-dim", "x:1=seq").summary
    assert run(workspace.to_proto(), {"x": weights(1, 16)})[0].shape == (1, 15)


def test_an_input_that_broadcasts_is_mentioned_and_can_follow_later(open_model):
    workspace = open_model(model("y = Mul(x, mask)", x="float[1,4]", mask="float[1,4]"))
    assert "`mask` is still fixed at 1" in workspace.edit("open-dim", "x:0=n").summary
    assert interface(edited(workspace, "open-dim", "mask:0=n")) == "x[n,4] mask[n,4] => y[n,4]"


def test_a_sequence_opens_with_its_positions(open_model):
    body = """r = Range(0, 4, 1)  p = Gather(P, r)  a = Add(x, p)  h = Reshape(a, [1, 4, 2, 3])
              y = Reshape(h, [4, 6])"""
    table = weights(20, 6)
    result = edited(open_model(model(body, x="float[1,4,6]", P=table)), "open-dim", "x:1=seq")
    x = weights(1, 9, 6)
    assert_close([x[0] + table[:9]], run(result, {"x": x}))


def test_a_batch_opens_beside_an_open_sequence(open_model):
    body = """s = Shape<start=1, end=2>(x)  t = Concat<axis=0>([1], s, [2, 3])  h = Reshape(x, t)
              u = Concat<axis=0>(s, [6])  f = Reshape(h, u)  p = MatMul(f, W)
              v = Concat<axis=0>([1], s, [6])  y = Reshape(p, v)"""
    source = model(body, x="float[1,L,6]", W=weights(6, 6))
    assert_samplewise(source, edited(open_model(source), "open-dim", "x:0=batch"), 1)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("x:0=n", "open already"),
        ("x:2=n", "no axis 2"),
        ("z:0=n", "no input 'z'"),
        ("x=n", "the form"),
    ],
)
def test_bad_input(open_model, value, words):
    refused(open_model(model("y = Neg(x)", x="float[N,4]")), words, "open-dim", value)
