"""Models and a file of rules, as a user of the first release could have written them."""

# Two nodes fold at once, and `size` folds once `n` is pinned. y is -2 * x.
MODEL = """
g (float[n] x) => (float[n] y, int64[1] size) <float two = {2}> {
    [negate] k = Neg(two)
    root = Abs(k)
    same = Identity(x)
    scaled = Mul(same, root)
    [last] y = Neg(scaled)
    [measure] size = Shape(x)
}
"""

UNKNOWN_OPERATOR = """
<ir_version: 10, opset_import: ["" : 21, "custom" : 1]>
g (float[2] x) => (float[2] y) { same = Identity(x)  y = custom.Op(same) }
"""

WRONG_RULES = """
from foldlight_passes import op, replace, rule

@rule("Mul")
def add_instead(node, facts):
    return replace(node, op.Add(*node.inputs))
"""


def operators(proto):
    """Those of the main graph, in order, Constant aside."""
    return [node.op_type for node in proto.graph.node if node.op_type != "Constant"]
