"""Writes blocks of attention in many spellings, from seeded choices."""

import numpy as np

from tests.models import model, weights

LOWEST = np.finfo(np.float32).min
HEADS, WIDTH = 4, 4
MASK_SHAPES = (["b", 1, "s", "t"], ["b", 1, 1, "t"], ["s", "t"], [1, HEADS, "s", "t"], ["t"])


class AttentionWriter:
    """One block. `proto` is the model, and `feeds` makes inputs that hide whole rows too."""

    def __init__(self, rng, opset):
        self.rng = rng
        self.lines = []
        self.named = {}
        self.has_cache = self.pick(False, True)
        self.is_packed = not self.has_cache and self.pick(False, False, True)
        self.key_heads = HEADS if self.is_packed else self.pick(HEADS, HEADS, 2, 1)
        self.is_rotary = self.pick(False, False, True)
        is_self = self.has_cache or self.is_packed or self.is_rotary or self.pick(False, True)
        self.source = "s" if is_self else "n"  # the length of the new keys
        self.total = "t" if self.has_cache else self.source
        self._write()
        self.proto = model(
            "\n".join(self.lines), opset=opset, outputs=self._outputs(), **self.named
        )

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def emit(self, text, name=None):
        name = name or f"v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def given(self, name, dtype, shape):
        self.named[name] = f"{dtype}[{','.join(map(str, shape))}]"
        return name

    def _outputs(self):
        cache = f"float[b,{self.key_heads},?,{WIDTH}]"
        return "float[b,s,?] y" + (f", {cache} y1, {cache} y2" if self.has_cache else "")

    def _write(self):
        q, k, v = self._packed() if self.is_packed else self._separate()
        if self.is_rotary:
            q, k = self._rotated(q, k)
        if self.has_cache:
            past = ["b", self.key_heads, "past", WIDTH]
            k = self.emit(f"Concat<axis=2>({self.given('pk', 'float', past)}, {k})", "y1")
            v = self.emit(f"Concat<axis=-2>({self.given('pv', 'float', past)}, {v})", "y2")
        repeat = self.pick("expand", "gather", "broadcast" if self.key_heads == 1 else "tiled")
        k, v = self._repeated(k, repeat), self._repeated(v, repeat)
        if self.pick(False, True):
            q, k = self.emit(f"Mul({q}, 0.7)"), self.emit(f"Div({k}, 1.5)")
        is_full = repeat != "broadcast" or self.key_heads == HEADS
        product = self.pick("matmul", "einsum", "merged") if is_full else "matmul"
        scores = self._scores(q, k, product)
        if self.pick(False, True):
            scores = self.emit(f"Div({scores}, 2.0)")
        for index in range(self.pick(0, 1, 1, 1, 2)):
            scores = self._masked(scores, f"m{index}")
        p = self.emit(f"Softmax({scores})")
        if self.pick(False, True):
            p = self.emit(f"Where({self.emit(f'IsNaN({p})')}, 0.0, {p})")
        if product == "einsum":
            result = self.emit(f'Einsum<equation="bhij,bhjd->bihd">({p}, {v})')
        else:
            result = self.emit(f"Transpose<perm=[0,2,1,3]>({self.emit(f'MatMul({p}, {v})')})")
        self.emit(f"Reshape({result}, [0, 0, {HEADS * WIDTH}])", "y")

    def _separate(self):
        tensors = []
        is_biased = self.pick(False, True)
        for name, heads, length in (
            ("q", HEADS, "s"),
            ("k", self.key_heads, self.source),
            ("v", self.key_heads, self.source),
        ):
            is_batch_first = self.pick(True, True, False)
            axes = ["b", length] if is_batch_first else [length, "b"]
            value = self.given(name, "float", [*axes, heads * WIDTH])
            if is_biased:
                self.named[f"{name}b"] = weights(heads * WIDTH, seed=ord(name))
                value = self.emit(f"Add({value}, {name}b)")
            value = self.emit(f"Reshape({value}, [0, 0, {heads}, {WIDTH}])")
            perm = [0, 2, 1, 3] if is_batch_first else [1, 2, 0, 3]
            tensors.append(self.emit(f"Transpose<perm={perm}>({value})"))
        return tensors

    def _packed(self):
        packed = self.given("q", "float", ["b", "s", 3 * HEADS * WIDTH])
        if self.pick(False, True):
            value = self.emit(f"Reshape({packed}, [0, 0, 3, {HEADS}, {WIDTH}])")
            value = self.emit(f"Transpose<perm=[2,0,3,1,4]>({value})")
            return [self.emit(f"Gather({value}, {part})") for part in self.rng.permutation(3)]
        value = self.emit(f"Reshape({packed}, [0, 0, {HEADS}, {3 * WIDTH}])")
        value = self.emit(f"Transpose<perm=[0,2,1,3]>({value})")
        self.emit(f"Split<axis=3, num_outputs=3>({value})", "p0, p1, p2")
        return ["p0", "p1", "p2"]

    def _rotated(self, *tensors):
        angles = self.given("angles", "float", [self.pick("b", 1), 1, "s", WIDTH // 2])
        doubled = self.emit(f"Concat<axis=3>({angles}, {angles})")
        cos, sin = self.emit(f"Cos({doubled})"), self.emit(f"Sin({doubled})")
        turned = []
        for x in tensors:
            low = self.emit(f"Slice({x}, [0], [{WIDTH // 2}], [3])")
            high = self.emit(f"Slice({x}, [{WIDTH // 2}], [99], [-1])")
            swapped = self.emit(f"Concat<axis=-1>({self.emit(f'Neg({high})')}, {low})")
            terms = self.emit(f"Mul({sin}, {swapped})"), self.emit(f"Mul({x}, {cos})")
            turned.append(self.emit(f"Add({terms[0]}, {terms[1]})"))
        return turned

    def _repeated(self, value, how):
        group = HEADS // self.key_heads
        if group == 1 or how == "broadcast":
            return value
        if how == "gather":
            indices = np.arange(self.key_heads).repeat(group).tolist()
            return self.emit(f"Gather<axis=1>({value}, {indices})")
        if how == "tiled":  # a, b, a, b, which is not how groups lie
            return self.emit(f"Tile({value}, [1, {group}, 1, 1])")
        wide = self.emit(f"Expand({self.emit(f'Unsqueeze({value}, [2])')}, [1, 1, {group}, 1, 1])")
        return self.emit(f"Reshape({wide}, [0, {HEADS}, -1, {WIDTH}])")

    def _scores(self, q, k, product):
        if product == "einsum":
            return self.emit(f'Einsum<equation="...jd,...id->...ij">({k}, {q})')
        if product == "merged":  # as PyTorch's dynamo exporter writes it
            length = self.emit(f"Shape<start=2, end=3>({k})")
            batch = self.emit(f"Shape<end=1>({k})")
            flat = self.emit(
                f"Reshape({k}, {self.emit(f'Concat<axis=0>([-1], {length}, [{WIDTH}])')})"
            )
            target = self.emit(f"Concat<axis=0>({batch}, [{HEADS}, {WIDTH}], {length})")
            k = self.emit(f"Reshape({self.emit(f'Transpose<perm=[0,2,1]>({flat})')}, {target})")
        else:
            k = self.emit(f"Transpose<perm=[0,1,3,2]>({k})")
        return self.emit(f"MatMul({q}, {k})")

    def _masked(self, scores, name):
        shape = [self.total if axis == "t" else axis for axis in self.pick(*MASK_SHAPES)]
        if self.has_cache:  # only a mask that is built from the cache's length is known to fit
            shape[-1] = "past"
        kind = self.pick("float", "added", "added", "replaced")
        mask = self.given(name, "float" if kind == "float" else "bool", shape)
        if self.has_cache:
            new = self.given(f"{name}n", "float" if kind == "float" else "bool", [*shape[:-1], "s"])
            mask = self.emit(f"Concat<axis=-1>({mask}, {new})")
        fills = (-np.inf, LOWEST) if kind == "replaced" else (-np.inf, LOWEST, -1e9)
        self.named[f"{name}fill"] = np.float32(self.pick(*fills))
        if kind == "replaced":
            return self.emit(f"Where({mask}, {scores}, {name}fill)")
        if kind == "added":
            mask = self.emit(f"Where({mask}, 0.0, {name}fill)")
        return self.emit(f"Add({mask}, {scores})")

    def feeds(self, **lengths):
        found = {}
        hidden = self.pick(-np.inf, LOWEST, -1e9)
        share = self.pick(0.2, 0.6, 0.9)
        for info in self.proto.graph.input:
            shape = [d.dim_value or lengths[d.dim_param] for d in info.type.tensor_type.shape.dim]
            data = self.rng.normal(0, 1, shape).astype(np.float32)
            is_kept = self.rng.random(shape) > share
            if self.named[info.name].startswith("bool"):
                data = is_kept
            elif info.name.startswith("m"):
                data = np.where(is_kept, data, np.float32(hidden))
            found[info.name] = data
        return found
