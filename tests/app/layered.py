"""A model with repeated layers in named modules."""

from tests.models import model

LAYERS = 8


def stack():
    """Each layer reads a part of the cache and the mask, and layer 5 has an Identity to remove."""
    lines = ["mask = Sigmoid(m)", "h0 = Tanh(x)"]
    names = ["mask/Sigmoid", "embed/Tanh"]
    for n in range(LAYERS):
        first = "Identity" if n == 5 else "Abs"
        steps = [f"{first}(h{n})", f"Add(a{n}_0, past_{n})", f"Mul(a{n}_1, mask)"]
        steps += [f"Sin(a{n}_{k})" for k in range(2, 8)]
        lines += [f"a{n}_{k} = {step}" for k, step in enumerate(steps)]
        lines.append(f"h{n + 1} = Sub(a{n}_8, h{n})")
        names += [f"layer.{n}/{'mix' if k < 4 else 'feed'}/n{k}" for k in range(10)]
    inputs = dict.fromkeys(["x", "m", *(f"past_{n}" for n in range(LAYERS))], "float[2]")
    proto = model("  ".join([*lines, f"y = Cos(h{LAYERS})"]), **inputs)
    for node, name in zip(proto.graph.node, [*names, "head/Cos"], strict=True):
        node.name = f"/net/{name}"
    return proto
