"""Nothing that a user types or opens may freeze the window, or leave a question unanswered."""

import psutil
import pytest

from foldlight_app.workers import matcher
from tests.app.conftest import is_running
from tests.models import model

ENDLESS_SEARCH = r"/(\w+\W?)+attn$/"


@pytest.fixture
def search(user):
    proto = model("a = Neg(x)  y = Abs(a)", x="float[2]")
    proto.graph.node[0].name = "/model/decoder/layers.0/self_attn/output_projection_weights/MatMul"
    user.open(proto)
    user.do("find")
    return user.window.graph.search


def test_an_endless_expression_is_stopped_with_a_message(user, search, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(matcher, "SECONDS", 0.5)
        search.query.setText(ENDLESS_SEARCH)
        user.wait()
    assert "took more than 0.5 s" in search.problem.text()
    search.query.setText("/ATTN.*mul$/")
    user.wait()
    assert (search.matches, search.problem.isVisible()) == ([user.node("Neg").id], False)


@pytest.mark.parametrize("how", ["type on", "close the bar", "close the window"])
def test_an_endless_expression_can_be_cancelled(user, search, qtbot, monkeypatch, how):
    monkeypatch.setattr(matcher, "SECONDS", 1000)
    others = set(psutil.Process().children())
    search.query.setText(ENDLESS_SEARCH)
    qtbot.waitUntil(lambda: search.count.text() == "Searching…")
    (child,) = set(psutil.Process().children()) - others
    user.action("optimize").trigger()
    qtbot.waitUntil(lambda: "left to do" in user.caption)  # the window and the engine answer
    if how == "type on":
        search.query.setText("abs")
        user.wait()
        assert search.matches == [user.node("Abs").id]
    elif how == "close the bar":
        search.dismiss()
    else:
        user.window.close_now()
    qtbot.waitUntil(lambda: not is_running(child))


@pytest.mark.parametrize("name", ["fuse", "remove-dead code", "f"])
def test_every_pass_gets_its_count_whatever_a_rules_file_is_called(user, name):
    user.open("examples/4-fusion.onnxtxt")
    user.load_rules(f"{name}.py", "@rule('Relu')\ndef idle(node, facts):\n    return NO_MATCH")
    rows = user.docks.passes.rows
    assert [p.name for p in user.session.status.passes if rows[p.name].text(1) == "…"] == []
    assert rows[name].text(1) == "–"
