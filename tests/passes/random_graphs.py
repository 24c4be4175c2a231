"""Random valid models with nested If, Loop and functions, and two symbolic dimensions."""

import itertools
import random

import numpy as np
from hypothesis import strategies as st

from tests.models import model

seeds = st.integers(0, 2**32).map(random.Random)
INPUTS = {"x": ("n", 2, 4), "z": ("m", 4), "v": (2, 3, 4)}
_UNARY = ("Neg", "Relu", "Tanh", "Sigmoid", "Abs", "Identity", "Dropout", "Cast<to=1>", "Sin")


class Writer:
    """A shape is a tuple of numbers and symbols; a dimension that is None is not tracked."""

    def __init__(self, rng):
        self.rng, self.names, self.functions, self.arrays = rng, itertools.count(), [], {}
        self.lines, self.values, self.depth, self.casts = [], dict(INPUTS), 0, set()

    def emit(self, expression, shape=None):
        name = f"t{next(self.names)}"
        self.lines.append(f"{name} = {expression}")
        if shape is not None:
            self.values[name] = tuple(shape)
        return name

    def pick(self, like=None):
        names = [
            name
            for name, shape in self.values.items()
            if like is None or (shape == like and None not in like)
        ]
        name = self.rng.choice(names[-3:] if self.rng.random() < 0.75 else names) if names else None
        return name, self.values.get(name)

    def array(self, *shape):
        data = np.random.default_rng(self.rng.randrange(3)).uniform(-1, 1, shape).astype(np.float32)
        self.arrays[name := f"w{next(self.names)}"] = data
        return name

    def length(self, x, axis):
        if self.rng.random() < 0.5:
            return self.emit(f"Slice({self.emit(f'Shape({x})')}, [{axis}], [{axis + 1}])")
        shape = self.emit(f"Shape({x})")
        return self.emit(f"Unsqueeze({self.emit(f'Gather({shape}, {axis})')}, [0])")

    def target(self, parts):
        return self.emit(f"Concat<axis=0>({', '.join(parts)})")

    def unary(self, x, shape):
        op = self.rng.choice(_UNARY)
        # onnxruntime loses the result of two idle Casts in a row when a branch reads it.
        if op.startswith("Cast") and x in self.casts:
            op = "Neg"
        name = self.emit(f"{op}({x})", shape)
        if op.startswith("Cast"):
            self.casts.add(name)

    def binary(self, x, shape):
        last = shape[-1] if isinstance(shape[-1], int) else 1
        other = self.rng.choice(
            [self.pick(shape)[0] or x, "0.0", "1.0", "0.5", self.array(last), None]
        )
        other = other or self.emit(f"Tanh({self.array(last)})")
        operands = self.rng.sample([x, other], 2)
        self.emit(
            f"{self.rng.choice(['Add', 'Sub', 'Mul', 'Mul', 'Max'])}({', '.join(operands)})", shape
        )

    def duplicate(self, x, shape):
        first, second = (self.emit(f"Cos({x})") for _ in range(2))
        self.emit(f"Add({first}, {second})", shape)

    def transpose(self, x, shape):
        perm = self.rng.sample(range(len(shape)), len(shape))
        self.emit(f"Transpose<perm={perm}>({x})", [shape[axis] for axis in perm])

    def reshape(self, x, shape):
        parts, new = [self.length(x, axis) for axis in range(len(shape))], list(shape)
        axis, way = self.rng.randrange(len(shape)), self.rng.randrange(4)
        if way == 0 and axis:
            known = isinstance(shape[axis - 1], int) and isinstance(shape[axis], int)
            parts[axis - 1 : axis + 1] = [self.emit(f"Mul({parts[axis - 1]}, {parts[axis]})")]
            new[axis - 1 : axis + 1] = [shape[axis - 1] * shape[axis] if known else None]
        elif way == 1 and shape[axis] in (4, 6, 8) and len(shape) < 5:
            parts[axis : axis + 1], new[axis : axis + 1] = (
                ["[2]", f"[{shape[axis] // 2}]"],
                [2, shape[axis] // 2],
            )
        elif way == 2:
            parts.reverse()
            new.reverse()
        self.emit(f"Reshape<allowzero=1>({x}, {self.target(parts)})", new)

    def squeeze(self, x, shape):
        axis = self.rng.randrange(len(shape))
        if shape[axis] == 1 and len(shape) > 1:
            self.emit(f"Squeeze({x}, [{axis}])", shape[:axis] + shape[axis + 1 :])
        elif len(shape) < 5:
            self.emit(f"Unsqueeze({x}, [{axis}])", (*shape[:axis], 1, *shape[axis:]))

    def along(self, shape, axis, length):
        return (*shape[:axis], length, *shape[axis + 1 :])

    def slice(self, x, shape):
        axis, step = self.rng.randrange(len(shape)), self.rng.choice([1, 1, 1, 2, -1])
        start, stop = (
            self.rng.choice([0, 1, 2, -1, -2, 99, -99, 2**63 - 1 if step > 0 else 3])
            for _ in range(2)
        )
        start = -2 if step < 0 and start == -99 else start  # runtimes clamp that one differently
        end, length = f"[{stop}]", None
        if self.rng.random() < 0.25:
            end = self.length(self.pick()[0], 0)
        elif isinstance(shape[axis], int) and (step > 0 or -start <= shape[axis]):
            length = len(range(shape[axis])[start:stop:step])
        self.emit(
            f"Slice({x}, [{start}], {end}, [{axis}], [{step}])", self.along(shape, axis, length)
        )

    def concat(self, x, shape):
        axis = self.rng.randrange(len(shape))
        length = 2 * shape[axis] if isinstance(shape[axis], int) else None
        if (length or 0) < 17:
            self.emit(
                f"Concat<axis={axis}>({x}, {self.pick(shape)[0] or x})",
                self.along(shape, axis, length),
            )

    def split(self, x, shape):
        axis = self.rng.randrange(len(shape))
        if isinstance(shape[axis], int) and shape[axis] > 2:
            sizes, names = (
                [1, shape[axis] // 2, shape[axis] - 1 - shape[axis] // 2],
                [f"t{next(self.names)}" for _ in range(3)],
            )
            self.lines.append(f"{', '.join(names)} = Split<axis={axis}>({x}, {sizes})")
            self.values |= {
                name: self.along(shape, axis, size) for name, size in zip(names, sizes, strict=True)
            }
            chosen = self.rng.choice([[0, 1], [1, 2], [0, 1, 2], [2, 0]])
            self.emit(
                f"Concat<axis={axis}>({', '.join(names[i] for i in chosen)})",
                self.along(shape, axis, sum(sizes[i] for i in chosen)),
            )

    def pad(self, x, shape):
        amount = self.rng.randrange(2)
        length = shape[-1] + amount if isinstance(shape[-1], int) else None
        if all(isinstance(dim, int) and dim for dim in shape):
            self.emit(f"Pad({x}, {[0] * (2 * len(shape) - 1) + [amount]})", (*shape[:-1], length))

    def product(self, x, shape):
        if isinstance(shape[-1], int) and shape[-1] and len(shape) > 1:
            matrix = self.rng.choice([self.array(shape[-1], 4), None]) or self.emit(
                f"Transpose({self.array(4, shape[-1])})"
            )
            self.emit(f"MatMul({x}, {matrix})", (*shape[:-1], 4))

    def from_sizes(self, x, shape):
        way = self.rng.randrange(3)
        if way == 0:
            other = self.emit(
                f"Expand({self.rng.choice(['1.0', '0.5'])}, {self.emit(f'Shape({x})')})"
            )
        else:
            count = self.emit(f"Squeeze({self.length(x, len(shape) - 1)})")
            other = self.emit(
                f"Cast<to=1>({self.emit(f'Range(0, {count}, 1)') if way == 1 else count})"
            )
        self.emit(
            (
                f"{self.rng.choice(['Add', 'Mul'])}({x}, "
                f"{self.emit(f'Sin({other})') if way else other})"
            ),
            shape,
        )

    def body(self, values, like, header):
        outer = self.lines, self.values
        self.lines, self.values, self.depth = [], {**self.values, **values}, self.depth + 1
        self.grow(self.rng.randrange(4))
        result = self.emit(f"Tanh({self.pick(like[1])[0] or like[0]})")
        text = f"{header.format(f'float[] {result}')} {{ {'  '.join(self.lines)} @ }}"
        (self.lines, self.values), self.depth = outer, self.depth - 1
        return text

    def branch(self, x, shape):
        if self.depth < 2:
            axis = self.rng.randrange(len(shape))
            condition = self.rng.choice(["c", "true", "false", None, None])
            condition = condition or self.emit(
                f"{self.rng.choice(['Equal', 'Greater', 'Less'])}({self.length(x, axis)}, "
                f"[{self.rng.randrange(4)}])"
            )
            then, otherwise = (
                self.body({}, (x, shape), "b () => ({})").replace("@", "") for _ in range(2)
            )
            self.emit(f"If({condition})<then_branch = {then}, else_branch = {otherwise}>", shape)

    def loop(self, x, shape):
        if self.depth < 2:
            i, go, on, state = (f"t{next(self.names)}" for _ in range(4))
            header = f"b (int64 {i}, bool {go}, float[] {state}) => (bool {on}, {{}})"
            body = self.body({state: shape}, (state, shape), header).replace(
                "@", f"{on} = Identity({go})"
            )
            self.emit(f"Loop({self.rng.randrange(3)}, true, {x})<body = {body}>", shape)

    def call(self, x, shape):
        name, inner = (
            f"F{len(self.functions)}",
            self.rng.choice(["Neg", *(f"local.F{i}" for i in range(len(self.functions)))]),
        )
        forwarded = "<by: float = @by>" if inner != "Neg" else ""
        self.functions.append(f"""def {name} <by> (a) => (b) {{
            k = Constant<value_float: float = @by>()  s = Shape(a)  r = Size(s)
            three = Constant<value_int=3>()  is3 = Equal(r, three)
            b = If(is3)<then_branch = p () => (float[] u) {{ u = Mul(a, k) }},
                        else_branch = q () => (float[] u) {{ u = {inner}{forwarded}(a) }}> }}""")
        self.emit(f"local.{name}<by={self.rng.choice([0.5, 1.0])}>({x})", shape)

    def grow(self, count):
        ways = [self.unary, self.binary, self.transpose, self.reshape, self.slice] * 2
        ways += [self.duplicate, self.squeeze, self.concat, self.split, self.pad, self.product]
        ways += [self.from_sizes, self.branch, self.loop, self.call]
        for _ in range(count):
            self.rng.choice(ways)(*self.pick())


def random_model(rng):
    writer = Writer(rng)
    writer.grow(rng.randint(3, 14))
    names = list(writer.values)
    for index, name in enumerate({names[-1]: None, rng.choice(names): None}):
        writer.lines.append(f"y{index} = Identity({name})")
    inputs = {name: f"float[{','.join(map(str, shape))}]" for name, shape in INPUTS.items()}
    return model(
        "\n".join(writer.lines),
        rng.choice([14, 18, 21]),
        "\n".join(writer.functions),
        c="bool",
        **inputs,
        **writer.arrays,
    )
