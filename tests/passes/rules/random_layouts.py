"""Random graphs in which Transposes surround the operators that can rename their axes."""

import numpy as np

from tests.models import model, run

_REDUCTIONS = ["Mean", "Max", "Min", "Sum", "L1", "L2", "Prod", "SumSquare", "LogSumExp"]
_OPSETS = [9, 10, 11, 12, 13, 17, 18, 21, 23]


class LayoutWriter:
    """Writes one statement after another. A run of each tells the shape of its result."""

    def __init__(self, rng):
        self.rng = rng
        self.opset = rng.choice(_OPSETS)
        self.shape = [rng.choice([1, 2, 3, 3, 4]) for _ in range(rng.choice([3, 4, 4, 4]))]
        self.is_open = [length > 1 and rng.random() < 0.3 for length in self.shape]
        self.perm = rng.sample(range(len(self.shape)), len(self.shape))
        self.lines = []
        self.arrays = {}
        self.shapes = {}  # of the values that later statements may read

    def feeds(self, change=0):
        shape = [n + change * is_open for n, is_open in zip(self.shape, self.is_open, strict=True)]
        data = np.random.default_rng(0).normal(size=[2, *np.maximum(shape, 0)]).astype(np.float32)
        return {"x": data[0], "z": data[1]}

    def model(self, lines, outputs):
        lengths = [f"n{i}" if self.is_open[i] else str(n) for i, n in enumerate(self.shape)]
        kind = f"float[{','.join(lengths)}]"
        return model("\n".join(lines), self.opset, "", outputs, x=kind, z=kind, **self.arrays)

    def add(self, statement):
        """Keep the statement if it runs. `$` stands for the name of its result."""
        name = f"v{len(self.lines)}"
        lines = [*self.lines, statement.replace("$", name)]
        try:
            (result,) = run(self.model(lines, name), self.feeds())
        except Exception:
            return
        if 0 < result.size < 2000 and result.ndim and np.abs(result).max() < 1000:
            self.lines = lines
            self.shapes[name] = result.shape

    def stored(self, array):
        self.arrays[name := f"c{len(self.arrays)}"] = np.asarray(array)
        return name

    def floats(self, shape):
        return self.stored(np.float32(np.random.default_rng(len(self.arrays)).normal(size=shape)))

    def with_axes(self, op, x, axes, since, attributes=""):
        if self.opset >= since:
            return f"$ = {op}<{attributes}>({x}, {axes})".replace("<>", "")
        return f"$ = {op}<{attributes}, axes={axes}>({x})".replace("<, ", "<")

    def grow(self):
        rng = self.rng
        x = rng.choice(list(self.shapes)[-3:])
        shape = self.shapes[x]
        axis = rng.randrange(-len(shape) if self.opset >= 11 else 0, len(shape))
        kinds = [self.pointwise, self.along_axis, self.for_each_axis, self.other_rank]
        self.add(rng.choice(rng.choice(kinds)(x, shape, axis)))

    def pointwise(self, x, shape, axis):
        rng = self.rng
        other = rng.choice(list(self.shapes))
        small = [rng.choice([1, length]) for length in shape][rng.randrange(len(shape)) :]
        scales = self.stored(np.float32(np.arange(shape[axis]) + 1) / 8)
        zeros = self.stored(np.zeros(shape[axis], np.int8))
        weight = self.stored(np.int8(np.arange(shape[-1])))
        return [
            f"$ = Relu({x})",
            f"$ = Add({x}, {other})",
            f"$ = Max({other}, {x})",
            f"$ = Mul({x}, {self.floats(small)})",
            f"$ = PRelu({x}, {self.floats(small)})",
            f"$w = DequantizeLinear({weight}, 0.5)  $ = Add({x}, $w)",
            f"$ = Transpose<perm={rng.sample(range(len(shape)), len(shape))}>({x})",
            f"""$q = QuantizeLinear<axis={axis}>({x}, {scales}, {zeros})
                $ = DequantizeLinear<axis={axis}>($q, {scales}, {zeros})""",
        ]

    def along_axis(self, x, shape, axis):
        rng = self.rng
        on = f"<axis={axis}>"
        indices = self.stored(np.zeros(rng.choice([(), (2,), (2, 1)]), np.int64))
        return [
            f"$ = {rng.choice(['Softmax', 'LogSoftmax', 'LpNormalization'])}{on}({x})",
            f"$ = Concat{on}({x}, {rng.choice(list(self.shapes))})",
            f"$a, $b = Split<axis={axis}{', num_outputs=2' * (self.opset >= 18)}>({x})"
            f"  $ = Concat{on}($b, $a)",
            f"$ = Gather{on}({x}, {indices})",
            f"$ = CumSum({x}, {axis})",
            f"$t, $i = TopK{on}({x}, [1])  $g = GatherElements{on}({x}, $i)  $ = Add($t, $g)",
            f"$ = Slice({x}, [-1], [-9], [{axis}], [-2])",
            f"$ = Slice({x}, [0, 1], [2, 9])",
            f"$ = Slice<starts=[1], ends=[9], axes=[{axis}]>({x})",
        ]

    def for_each_axis(self, x, shape, axis):
        rng = self.rng
        pads = [rng.choice([0, 0, 1]) for _ in range(2 * len(shape))]
        mode = rng.choice(["constant", "edge", "reflect"])
        twice = [rng.choice([1, 1, 2]) for _ in shape]
        scales = [float(factor) for factor in twice]
        resize = f'Resize<mode="{rng.choice(["nearest", "linear"])}">'
        return [
            f'$ = Pad<mode="{mode}">({x}, {pads})',
            f'$ = Pad<mode="{mode}", pads={pads}>({x})',
            f'$ = Pad({x}, [1, 2], "", [{axis}])',
            f"$ = Tile({x}, {twice})",
            f"$ = Expand({x}, {twice[1:]})",
            f'$ = {resize}({x}, "", {scales})',
            f"$ = {resize}({x}, {scales})",
            f"$ = Upsample({x}, {scales})",
            f'$s = Shape({x})  $m = Mul($s, {twice})  $ = {resize}({x}, "", "", $m)',
            f"$s = Shape({x})  $ = Expand({rng.choice(list(self.shapes))}, $s)",
        ]

    def other_rank(self, x, shape, axis):
        rng = self.rng
        keep = f"keepdims={rng.randrange(2)}"
        axes = rng.sample(range(len(shape)), rng.randint(1, len(shape)))[:2]
        op = f"Reduce{rng.choice(_REDUCTIONS)}"
        reduction = self.with_axes(op, x, axes, 13 if op == "ReduceSum" else 18, keep)
        return [
            reduction,
            reduction,
            f"$i = ArgMax<axis={axis}, {keep}>({x})  $ = Cast<to=1>($i)",
            self.with_axes("Squeeze", x, [axis], 13),
            self.with_axes("Unsqueeze", x, [axis], 13),
            f"$ = Reshape({x}, {[length for length in shape if length != 1] + [1]})",
        ]

    def finish(self):
        """Return some values, most of them transposed back."""
        lines = list(self.lines)
        outputs = []
        names = list(self.shapes)
        for index, name in enumerate(
            [names[-1], *self.rng.choices(names, k=self.rng.randrange(3))]
        ):
            rank = len(self.shapes[name])
            perm = np.argsort(self.perm).tolist()
            if rank != len(perm):
                perm = self.rng.sample(range(rank), rank)
            op = f"Transpose<perm={perm}>" if self.rng.random() < 0.8 else "Neg"
            lines.append(f"y{index} = {op}({name})")
            outputs.append(f"float[{','.join('?' * rank)}] y{index}")
        return self.model(lines, ", ".join(outputs))


def random_layout(rng):
    """A model, and inputs for it with longer, shorter and empty axes. Not all of those may run."""
    writer = LayoutWriter(rng)
    for name in ["x", "z"][: rng.randint(1, 2)]:
        writer.add(f"$ = Transpose<perm={writer.perm}>({name})")
    for _ in range(rng.randint(2, 10)):
        writer.grow()
    return writer.finish(), [writer.feeds(change) for change in (0, 2, -1, -9)]
