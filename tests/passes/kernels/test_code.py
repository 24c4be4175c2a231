"""The generated code gives onnxruntime's results, and says when it cannot be written."""

import ast
import math

import numpy as np
import pytest
from hypothesis import given

from foldlight_passes import InputSpec
from foldlight_passes.kernels.indices import Index, reshaped
from foldlight_passes.model import schemas
from tests.models import model, weights
from tests.seeds import seeds

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
X = "float[2,4,3,4]"
RIGHT = ("identical", "within rounding")
ON_FLOATS = sorted(schemas.UNARY - {"BitwiseNot", "Not"})
STATEMENTS = [
    *(f"y = {op}(t)" for op in ON_FLOATS if op not in ("Acosh", "Acos", "Asin", "Atanh")),
    *(f"s = Sin(t) y = {op}(s)" for op in ("Acos", "Asin", "Atanh")),
    "s = Cosh(t) y = Acosh(s)",
    *(f"y = {op}(t, w)" for op in ["Add", "Sub", "Mul", "Div", "PRelu", "Mod<fmod=1>"]),
    *(f"y = {op}(t, w, x)" for op in ["Max", "Min", "Sum", "Mean"]),
    *(f"c = {op}(t, w) y = Where(c, t, w)" for op in sorted(schemas.COMPARISONS)),
    *(f"a = Less(t, w) b = Less(t, 0.0) c = {op}(a, b) y = Not(c)" for op in ("And", "Or", "Xor")),
    *(f"y = {op}<keepdims=0>(t, [1, -1])" for op in sorted(schemas.REDUCTIONS - {"ReduceLogSum"})),
    "a = Abs(t) y = ReduceLogSum(a)",
    "y = ReduceSum<keepdims=0>(t)",
    "y = ReduceSumSquare<noop_with_empty_axes=1>(t)",
    "r = Round(t) y = ArgMax<axis=1>(r)",
    "r = Round(t) y = ArgMin<axis=-1, keepdims=0, select_last_index=1>(r)",
    'y = Gelu<approximate="tanh">(t)',
    "y = Selu<alpha=0.5, gamma=2.0>(t)",
    "y = Shrink<bias=0.25, lambd=1.0>(t)",
    "y = Clip(t, -0.5, 1.0)",
    "y = Clip(t, , 1.0)",
    "y = Pow(t, 2.0)",
    "y = Pow(t, 3)",
    "y = Pow(w, t)",
    "l = Log(t) y = IsNaN(l)",
    "d = Div(t, 0.0) y = IsInf<detect_negative=0>(d)",
    "y = Cast<to=9>(t)",
    "d = Cast<to=11>(t) y = Exp(d)",
    "m = Mul(t, 9.0) i = Cast<to=7>(m) y = Div(i, [3, -2, 5, 1])",
    "m = Mul(t, 9.0) i = Cast<to=7>(m) y = Mod(i, [3, -2, 5, 1])",
    "m = Mul(t, 9.0) i = Cast<to=7>(m) y = Mod<fmod=1>(i, [3, -2, 5, 1])",
    "m = Mul(t, 9.0) i = Cast<to=6>(m) n = BitwiseNot(i) y = BitwiseAnd(n, i)",
    "m = Mul(t, 9.0) i = Cast<to=6>(m) y = ReduceMean(i, [3])",
    "m = Mul(t, 9.0) i = Cast<to=3>(m) s = Mul(i, i) y = Cast<to=1>(s)",
    "y = BatchNormalization(t, w, w, w, w)",
    "y = Expand(t, [3, 1, 1, 1, 1])",
    "i = Identity(t) y = Exp(i)",
    "y = Transpose(t)",
    "y = Transpose<perm=[1,3,0,2]>(t)",
    "r = Reshape(t, [6, -1]) y = Transpose(r)",
    "r = Transpose(t) y = Flatten<axis=3>(r)",
    "u = Unsqueeze(t, [2]) y = Squeeze(u)",
    "y = Concat<axis=-2>(t, x, t)",
    "y1, y2 = Split<axis=1>(t, [1, 3])",
    "a, b = Split<axis=-1, num_outputs=2>(t) n = Neg(b) y = Concat<axis=3>(n, a)",
    "y = Slice(t, [1, -3], [99, -1], [1, 3])",
    "y = Slice(t, [99, 0], [-99, 4], [2, 1], [-2, 3])",
    "y = Gather<axis=1>(t, [3, -4, 1])",
    "y = Gather<axis=-1>(t, -1)",
    "a = Abs(t) c = Min(a, 3.0) i = Cast<to=7>(c) y = Gather(w, i)",
    "y = Tile(t, [1, 2, 1, 3])",
    "y = Pad(t, [0, 1, 0, 2, 0, 0, 1, 1], 7.0)",
    "y = Pad(t, [2, 1], , [-1])",
    *(
        f'y = Pad<mode="{mode}">(t, [0, 0, 2, 1, 0, 0, 1, 3])'
        for mode in ("edge", "reflect", "wrap")
    ),
    "y = DepthToSpace<blocksize=2>(t)",
    'y = DepthToSpace<blocksize=2, mode="CRD">(t)',
    "r = Reshape(t, [2, 3, 4, 4]) y = SpaceToDepth<blocksize=2>(r)",
    "m = MatMul(x, square) a = Add(m, t) y = Relu(a)",
]
NAMED = {"x": X, "w": weights(4), "square": weights(4, 4)}


def assert_runs_right(lab):
    runs = lab.measure_all(InputSpec())
    assert runs
    for run in runs:
        assert not run.loops.obstacle
        assert run.difference.verdict in RIGHT, run.loops.fused.source


@pytest.mark.parametrize("statements", STATEMENTS)
def test_an_operator_gives_what_onnxruntime_gives(lab_for, statements):
    opset = 24 if "Swish" in statements else 21
    lab = lab_for(model(f"t = Neg(x) {statements}", opset, **NAMED))
    assert lab._stepper.model.node_count == 1
    assert_runs_right(lab)


@pytest.mark.parametrize(
    "statements",
    [
        "y = Clip<min=-0.5, max=0.25>(t)",
        "y = Slice<starts=[1], ends=[3], axes=[3]>(t)",
        "y = Pad<pads=[0,0,1,0,0,0,0,2], value=3.0>(t)",
        "y = ReduceMean<axes=[0, 2]>(t)",
    ],
)
def test_the_attributes_of_older_opsets_are_read(lab_for, statements):
    assert_runs_right(lab_for(model(f"t = Neg(x) {statements}", 9, x=X)))


def random_group(random):
    """A chain of statements that keeps track of its shape, and may read any earlier value."""
    shape = [random.randint(1, 4) for _ in range(random.randint(1, 4))]
    named = {"x": f"float{shape}"}
    values = [("x", shape)]
    lines = []
    for number in range(random.randint(2, 7)):
        last, shape = values[-1]
        axis = random.randrange(len(shape))
        twin = random.choice([name for name, other in values if other == shape])
        order = random.sample(range(len(shape)), len(shape))
        start = random.randrange(shape[axis])
        named[f"w{number}"] = weights(*(random.choice([1, length]) for length in shape[axis:]))

        def with_length(length, shape=shape, axis=axis):
            return [*shape[:axis], length, *shape[axis + 1 :]]

        call, shape = random.choice(
            [
                (f"{random.choice(['Relu', 'Tanh', 'Neg', 'Sigmoid'])}({last})", shape),
                (f"{random.choice(['Add', 'Mul', 'Max'])}({last}, {twin})", shape),
                (f"{random.choice(['Sub', 'Div'])}({last}, w{number})", shape),
                (f"Transpose<perm={order}>({last})", [shape[at] for at in order]),
                (f"Reshape({last}, {[shape[at] for at in order]})", [shape[at] for at in order]),
                (
                    f"Flatten<axis={axis}>({last})",
                    [math.prod(shape[:axis]), math.prod(shape[axis:])],
                ),
                (f"Concat<axis={axis}>({twin}, {last})", with_length(2 * shape[axis])),
                (f"Slice({last}, [{start}], [999], [{axis}])", with_length(shape[axis] - start)),
                (f"Slice({last}, [{start}], [-999], [{axis}], [-1])", with_length(start + 1)),
                (f"Gather<axis={axis}>({last}, [{start}, -1])", with_length(2)),
                (f"Pad({last}, [1, 2], 0.5, [{axis}])", with_length(shape[axis] + 3)),
            ]
        )
        lines.append(f"v{number} = {call}")
        values.append((f"v{number}", shape))
    ending = random.choice(["Abs({})", "Abs({})", "ReduceSum({}, [-1])", "ReduceMax({}, [0])"])
    lines.append(f"a = Abs({values[-1][0]}) y = {ending.format('a')}")
    return model(" ".join(lines), **named)


@given(seeds)
def test_random_groups_give_what_onnxruntime_gives(lab_for, random):
    assert_runs_right(lab_for(random_group(random)))


@given(seeds)
def test_simplified_indices_find_the_same_element(random):
    factors = [random.randint(1, 4) for _ in range(5)]
    shapes = []
    for _ in range(2):
        random.shuffle(factors)
        cut = random.randint(0, 3)
        shapes.append([math.prod(factors[:cut]), factors[cut], math.prod(factors[cut + 1 :])])
    position = tuple(
        Index.of(name, length, 1) for name, length in zip("ijk", shapes[0], strict=True)
    )
    code = compile(", ".join(map(str, reshaped(position, *shapes))), "indices", "eval")
    found = [eval(code, dict(zip("ijk", at, strict=True))) for at in np.ndindex(*shapes[0])]
    assert found == list(np.ndindex(*shapes[1]))


def test_the_two_forms_read_like_a_textbook(lab_for):
    proto = model("r = Sqrt(v) d = Div(x, r) y = Relu(d)", x="float[2,8]", v="float[2,1]")
    loops = lab_for(proto).loops("y", InputSpec())
    assert loops.fused.source == (
        "def fused(x, v, y):\n"
        "  for i in range(2):\n"
        "    r = sqrt(v[i, 0])\n"
        "    for j in range(8):\n"
        "      d = x[i, j] / r\n"
        "      y[i, j] = maximum(d, float32(0))\n"
        "  return y\n"
    )
    assert (loops.separate.nests, loops.fused.nests) == (3, 1)
    assert loops.separate.bytes_moved == (8 + 8) + (64 + 8 + 64) + (64 + 64)
    assert loops.fused.bytes_moved == 8 + 64 + 64
    nodes = [{line.node for line in form.lines} - {0} for form in (loops.separate, loops.fused)]
    assert nodes[0] == nodes[1]
    assert len(nodes[0]) == 3


@pytest.mark.parametrize(
    "name",
    ["a=print(1)\nb", "lambda", "range", "float32", "i", "__import__", "größe", "x\n", "1st"],
)
def test_a_models_names_stay_out_of_the_code(lab_for, name):
    proto = model("t = Neg(x) y = Relu(t)", x="float[3]")
    proto.graph.node[0].output[0] = proto.graph.node[1].input[0] = proto.graph.node[0].name = name
    lab = lab_for(proto)
    tree = ast.parse(lab.loops("y", InputSpec()).separate.source)
    middle = tree.body[0].args.args[1].arg
    assert middle in ("neg_out", f"{name}_1")
    assert_runs_right(lab)


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("h = Cast<to=10>(x) y = Abs(h)", "Cast works on float16"),
        ("t = Neg(x) y = Pad(t, [0,0,0,-1,0,0,0,0])", "a Pad that cuts"),
        ("t = Neg(x) y = Slice(t, [2], [2])", "Slice works on an empty tensor"),
        ("b = Cast<to=9>(x) y = ReduceMax(b)", "no loop for ReduceMax on bool"),
        ("i = Cast<to=7>(x) y = Pow(i, 3)", "no loop for Pow on int64"),
        ("n = NonZero(x) c = Cast<to=1>(n) y = Neg(c)", "A shape at Cast depends on the data"),
    ],
)
def test_a_group_without_code_names_the_operator(lab_for, statements, words):
    assert words in lab_for(model(statements, 21, x=X)).loops("y", InputSpec()).obstacle
