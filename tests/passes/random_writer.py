"""Writes the statements of a random model, in the forms that its opset has."""

import itertools

import numpy as np

INPUTS = {"x": ("n", 2, 4), "z": ("m", 4), "v": (2, 3, 4)}
_UNARY = ("Neg", "Relu", "Tanh", "Sigmoid", "Abs", "Identity", "Dropout", "Cast<to=1>", "Sin")


class Writer:
    """A shape is a tuple of numbers and symbols; a dimension that is None is not tracked."""

    def __init__(self, rng, opset):
        self.rng = rng
        self.opset = opset
        self.names = itertools.count()
        self.functions = []
        self.arrays = {}
        self.lines = []
        self.values = dict(INPUTS)
        self.depth = 0
        self.casts = set()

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

    def chain(self, x, *steps, shape=None):
        """Each step is an expression in which $ stands for the result of the one before."""
        for step in steps[:-1]:
            x = self.emit(step.replace("$", x))
        return self.emit(steps[-1].replace("$", x), shape)

    def with_list(self, op, name, listed, since):
        """A step whose list is an attribute before the opset `since`, and an input from then on."""
        return f"{op}($, {listed})" if self.opset >= since else f"{op}<{name}={listed}>($)"

    def axes(self, op, axis):
        return self.with_list(op, "axes", [axis], 13)

    def cut(self, axis, start, stop):
        if self.opset < 10:
            return f"Slice<axes=[{axis}], starts=[{start}], ends=[{stop}]>($)"
        return f"Slice($, [{start}], [{stop}], [{axis}])"

    def length(self, x, axis):
        if self.rng.random() < 0.5:
            return self.chain(x, "Shape($)", self.cut(0, axis, axis + 1))
        return self.chain(x, "Shape($)", f"Gather($, {axis})", self.axes("Unsqueeze", 0))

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
        zeros = "<allowzero=1>" if self.opset >= 14 and self.rng.random() < 0.6 else ""
        if not zeros and self.rng.random() < 0.3:
            parts[self.rng.randrange(len(parts))] = "[-1]"
        self.emit(f"Reshape{zeros}({x}, {self.target(parts)})", new)

    def squeeze(self, x, shape):
        axis = self.rng.randrange(len(shape))
        if shape[axis] == 1 and len(shape) > 1:
            self.chain(x, self.axes("Squeeze", axis), shape=shape[:axis] + shape[axis + 1 :])
        elif len(shape) < 5:
            self.chain(x, self.axes("Unsqueeze", axis), shape=(*shape[:axis], 1, *shape[axis:]))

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
        if self.opset < 10:
            if isinstance(shape[axis], int):
                length = len(range(shape[axis])[start:stop])
            self.chain(x, self.cut(axis, start, stop), shape=self.along(shape, axis, length))
            return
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
            split = f"Split<axis={axis}>({x}, {sizes})"
            if self.opset < 13:
                split = f"Split<axis={axis}, split={sizes}>({x})"
            self.lines.append(f"{', '.join(names)} = {split}")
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
            pad = self.with_list("Pad", "pads", [0] * (2 * len(shape) - 1) + [amount], 11)
            self.chain(x, pad, shape=(*shape[:-1], length))

    def product(self, x, shape):
        if isinstance(shape[-1], int) and shape[-1] and len(shape) > 1:
            matrix = self.rng.choice([self.array(shape[-1], 4), None]) or self.emit(
                f"Transpose({self.array(4, shape[-1])})"
            )
            self.emit(f"MatMul({x}, {matrix})", (*shape[:-1], 4))

    def from_sizes(self, x, shape):
        way = self.rng.randrange(3) if self.opset >= 11 else 2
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

    def float_sizes(self, x, shape):
        """Arithmetic that lands right on a whole number, or just below, and then a step."""
        size = self.chain(self.length("x", 0), "Cast<to=1>($)", "Add($, 0.0)")
        size = self.chain(size, f"Max($, {self.constant([1])})")
        arithmetic = self.rng.choice([
            ["Reciprocal($)", f"Mul({size}, $)"],
            ["Div(1.0, $)", f"Mul($, {size})"],
            ["Div($, 41.0)", "Mul($, 3.0)"],
            ["Div($, 3.0)", "Div($, 13.666667)"],
        ])  # fmt: skip
        step = self.rng.choice([
            ["Floor($)"], ["Ceil($)"], ["Cast<to=7>($)", "Cast<to=1>($)"],
            ["Less($, 1.0)", "Cast<to=1>($)"],
        ])  # fmt: skip
        self.chain(size, *arithmetic, *step, f"Add({x}, $)", shape=shape)

    def constant(self, data, dtype=np.float32):
        self.arrays[name := f"w{next(self.names)}"] = np.array(data, dtype)
        return name

    def half(self, x, shape):
        """On whole numbers and infinity, since onnxruntime may skip the rounding to float16."""
        low, high = self.constant(-1, np.float16), self.constant(2, np.float16)
        limits = ["Relu($)", f"Clip($, {low})", f'Clip($, "", {high})', f"Clip($, {low}, {high})"]
        if self.opset < 11:
            limits = ["Relu($)", "Clip<min=-1.0>($)", "Clip<max=2.0>($)"]
        is_infinite = self.rng.random() < 0.5
        if is_infinite and self.opset > 11:  # there an omitted limit depends on the nodes around
            del limits[1:3]
        steps = self.rng.choices([*limits, "Neg($)", "Identity($)"], k=3)
        if is_infinite:
            steps[:0] = [f"Add($, {self.constant(0.5, np.float16)})"]
            steps[1:1] = [f"Div($, {self.constant(0, np.float16)})"]
        whole = ["Tanh($)", "Mul($, 3.5)", "Floor($)", "Cast<to=10>($)"]
        self.chain(x, *whole, *steps, "Cast<to=1>($)", "Mul($, 1e-5)", "Atan($)", shape=shape)

    def einsum(self, x, shape):
        """The first operand broadcasts."""
        if self.opset >= 12 and isinstance(shape[-1], int) and shape[-1] and len(shape) > 1:
            first = self.array(*[1] * (len(shape) - 1), shape[-1], 3)
            batch = self.rng.choice(["...", "abcd"[: len(shape) - 1]])
            equation = f"{batch}jk,{batch}j->{batch}k"
            self.emit(f'Einsum<equation="{equation}">({first}, {x})', (*shape[:-1], 3))

    def sequence(self, x, shape):
        if self.opset < 11:
            return
        other = self.pick(shape)[0] or x
        empty = self.emit("SequenceEmpty()")
        items = self.rng.choice([f"SequenceConstruct({x})", f"SequenceInsert({empty}, {x})"])
        items = self.emit(items)
        if self.rng.random() < 0.4:
            a, b = (f"t{next(self.names)}" for _ in range(2))
            items = self.emit(f"""If({self.rng.choice(["c", "true"])})<
                then_branch = p () => (seq (float[]) {a}) {{ {a} = SequenceInsert({items}, {x}) }},
                else_branch = q () => (seq (float[]) {b}) {{ {b} = SequenceEmpty() }}>""")
        items = self.emit(f"SequenceInsert({items}, {other})")
        if self.opset >= 17 and self.rng.random() < 0.4:
            name = f"M{len(self.functions)}"
            self.functions.append(f"""def {name} (s) => (r) {{
                r = SequenceMap<body = m (float[] e) => (float[] f) {{ f = Sin(e) }}>(s) }}""")
            items = self.emit(f"local.{name}({items})")
        way = self.rng.randrange(3)
        if way == 0:
            self.emit(f"SequenceAt({items}, {self.rng.choice([0, -1])})", shape)
        elif way == 1:
            self.emit(f"ConcatFromSequence<axis=0>({items})", self.along(shape, 0, None))
        else:
            self.chain(items, "SequenceLength($)", "Cast<to=1>($)", f"Add({x}, $)", shape=shape)

    def normalization(self, x, shape):
        if isinstance(shape[-1], int) and shape[-1] > 2:
            last = -1 if self.opset >= 11 else len(shape) - 1
            mean = self.with_list("ReduceMean", "axes", [last], 18)
            centred = self.chain(x, mean, f"Sub({x}, $)")
            steps = ["Pow($, 2.0)", mean, "Add($, 0.1)", "Sqrt($)", f"Div({centred}, $)"]
            self.chain(centred, *steps, f"Mul($, {self.array(shape[-1])})", shape=shape)

    def lose_rank(self, x, shape):
        """Reshape to the shape that it has, in a way that no analysis can follow."""
        hidden = self.chain(x, "Shape($)", "Cast<to=11>($)", "Cast<to=7>($)")
        if self.opset >= 9:
            every = self.chain(hidden, "Cast<to=1>($)", "Greater($, -1.0)")
            hidden = self.emit(f"Compress({hidden}, {every})")
        self.emit(f"Reshape({x}, {hidden})", shape)

    def faulty_branch(self, x, shape):
        """It never runs, and only arithmetic on shapes would show that it could not."""
        length = self.chain(self.length("v", 2), "Div($, [2])")
        matrix = self.emit(f"Reshape(v, {self.target(['[12]', length])})")
        never = self.rng.choice([self.chain("c", "Not($)", "And(c, $)"), "false"])
        a, b = (f"t{next(self.names)}" for _ in range(2))
        self.emit(
            f"""If({never})<
            then_branch = p () => (float[] {a}) {{ {a} = MatMul({matrix}, {self.array(5, 2)}) }},
            else_branch = q () => (float[] {b}) {{ {b} = Neg({matrix}) }}>""",
            (12, 2),
        )

    def looping_call(self, x, shape):
        name = f"L{len(self.functions)}"
        self.functions.append(f"""def {name} (a, count, go) => (b) {{
            b = Loop(count, go, a)<
                body = l (int64 i, bool more, float[] s) => (bool on, float[] t) {{
                    on = Identity(more)  u = Add(s, a)  t = Tanh(u) }}> }}""")
        self.emit(f"local.{name}({x}, {self.rng.randrange(3)}, true)", shape)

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
        if self.opset < 12:  # its Constants need that
            return
        name = f"F{len(self.functions)}"
        earlier = [f"local.F{i}" for i, text in enumerate(self.functions) if "def F" in text]
        inner = self.rng.choice(["Neg", *earlier])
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
        ways += [self.float_sizes, self.half, self.einsum, self.sequence, self.normalization]
        ways += [self.lose_rank, self.faulty_branch, self.looping_call]
        for _ in range(count):
            self.rng.choice(ways)(*self.pick())
