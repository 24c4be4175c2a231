import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.formats.load import load
from foldlight_passes.formats.model_file import parse_text


def test_a_node_is_found_by_its_name_before_its_output_and_its_id():
    model = load(
        parse_text("g (float[2] x) => (float[2] y) { a = Relu(x) [a] b = Neg(a) y = Abs(b) }")
    )
    relu, neg, absolute = model.nodes()
    assert model.find_node("a") is neg
    assert model.find_node("y") is absolute
    assert model.name_for(relu) == f"#{relu.id}"
    assert model.find_node(f"#{relu.id}") is relu
    with pytest.raises(FoldlightError, match="has no node ''"):
        model.find_node("")


def test_inlined_sizes_leave_out_functions_that_lead_to_a_recursion():
    header = '<domain: "f", opset_import: ["" : 21, "f" : 1]>'
    text = f"""
        <ir_version: 10, opset_import: ["" : 21, "f" : 1]>
        g (float[2] x) => (float[2] y) {{ y = f.Twice(x) }}
        {header} Twice (x) => (y) {{ a = f.Pair(x) b = f.Pair(a) y = Abs(b) }}
        {header} Pair (x) => (y) {{ a = Neg(x) y = Relu(a) }}
        {header} Endless (x) => (y) {{ y = f.Endless(x) }}
        {header} Caller (x) => (y) {{ y = f.Endless(x) }}
    """
    sizes = load(parse_text(text)).inlined_sizes()
    assert sizes == {("f", "Pair", ""): 2, ("f", "Twice", ""): 5}
