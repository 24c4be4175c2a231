import pytest

from foldlight_passes.data.view import View
from foldlight_viewer.queries.index import Index
from tests.models import model


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("soft", ["Softmax"]),
        ("op:abs", ["Abs"]),
        ("op:ab", []),
        ("attr:axis=1", ["Softmax"]),
        ("shape:3x2", ["Transpose"]),
        ("/^(Abs|Neg)$/", ["Neg", "Abs"]),
        ("name:inner op:Abs", ["Abs"]),
    ],
)
def test_search_reaches_functions_and_every_field(open_model, query, found):
    proto = model(
        "s = Softmax<axis=1>(x)  n = Neg(s)  f = local.F(n)  y = Transpose(f)",
        x="float[2,3]",
        functions="def F (a) => (inner) { inner = Abs(a) }",
    )
    view = View().updated(open_model(proto).presenter.view_update())
    assert [view.nodes[key].op for key in Index(view).search(query)] == found
