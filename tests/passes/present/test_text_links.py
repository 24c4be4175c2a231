from foldlight_passes import Workspace
from foldlight_passes.data.view import View

TEXT = """\
g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  a = Neg(x)  [n] "b/\\"=" = Abs(a)  # z = Relu(x)
  two = Add(w, w)
  i = If(c) <
    then_branch = t () => (float[2] r) {
      r = Sin(two) },
    else_branch = e () => (float[2] r) { r = Cos(two) }
  >
  y = local.F(
    i,
    "b/\\"=")
}
<domain: "local", opset_import: ["" : 21]>
F (p, q) => (a) { a = Mul(p, q) }
"""


def links_of(workspace):
    view = View().updated(workspace.presenter.view_at(workspace.position))
    return view, workspace.presenter.text_map(TEXT)


def at(workspace, words):
    view, links = links_of(workspace)
    offset = TEXT.index(words)
    key = links.owner_at(offset, line=TEXT.count("\n", 0, offset) + 1)
    if key in view.nodes:
        return view.nodes[key].op
    return view.values[key].name if key else None


def test_each_place_in_the_text_has_its_node():
    expected = {
        "Neg": "Neg",
        "Abs": "Abs",
        "Relu": "Abs",
        "If": "If",
        "then_branch": "If",
        "Sin": "Sin",
        "},\n": "Sin",
        "Cos": "Cos",
        "i,\n": "F",
        "Mul": "Mul",
        "{1, 2}": "w",
        "bool": "c",
        "domain": None,
    }
    with Workspace.from_text(TEXT) as workspace:
        assert {words: at(workspace, words) for words in expected} == expected
        view, links = links_of(workspace)
    (call,) = [key for key, node in view.nodes.items() if node.op == "F"]
    assert [list(span.lines) for span in links.spans[call]] == [[9, 10, 11]]


def test_the_links_outlast_passes_and_renaming():
    with Workspace.from_text(TEXT) as workspace:
        workspace.edit("rename", "a=other")
        workspace.optimize()
        assert [at(workspace, words) for words in ("Sin", "Add", "Mul")] == ["r", None, "Mul"]
        assert at(workspace, "Abs") == "Abs"
        workspace.jump(0)
        assert at(workspace, "Add") == "Add"
