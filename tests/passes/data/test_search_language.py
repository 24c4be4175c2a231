import pytest

from foldlight_passes.data.search import Field, Term, parse_query
from tests.models import model


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("  ", []),
        ("relu  op:Conv", [Term(None, "relu"), Term(Field.OP, "Conv")]),
        ("attr:axis=1 shape:2x3", [Term(Field.ATTRIBUTE, "axis=1"), Term(Field.SHAPE, "2x3")]),
        ("input:0 Shape:0", [Term(None, "input:0"), Term(None, "Shape:0")]),
        ("name:a:0", [Term(Field.NAME, "a:0")]),
        ("name:/a b/ c", [Term(Field.NAME, "/a b/", "a b"), Term(None, "c")]),
        ("/encoder/Add", [Term(None, "/encoder/Add")]),
        ("//", [Term(None, "//")]),
    ],
)
def test_a_query_is_split_into_terms(query, terms):
    assert parse_query(query) == terms


@pytest.mark.parametrize(
    ("query", "is_found"),
    [
        ("identity", True),
        ("op:IDENTITY name:COPY", True),
        ("/block/", True),
        ("op:ident", False),
        ("name:identity", False),
        ("attr:copy", False),
        ("copy other", False),
    ],
)
def test_removed_nodes_are_found_in_the_same_language(open_model, query, is_found):
    proto = model("t = Identity(x)  y = Relu(t)", x="float[2]")
    proto.graph.node[0].name = "/block/copy"
    workspace = open_model(proto)
    workspace.optimize()
    assert bool(workspace.explainer.departures(query)) == is_found
