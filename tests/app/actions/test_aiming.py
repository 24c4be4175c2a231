import pytest
from PySide6.QtCore import Qt

from foldlight_app.panels.rewrite_buttons import RewriteButtons
from tests.models import model


@pytest.fixture
def user(user):
    chain = "a = Identity(x)  b = Sin(a)  c = Dropout(b)  d = Cos(c)  e = Cast<to=1>(d)  y = Tan(e)"
    user.open(model(chain, x="float[2]"))
    user.choose("remove-noops")
    return user


def upcoming(user):
    root = user.canvas.marks.highlight.upcoming.nodes[0]
    return user.session.view.nodes[root].op


def test_the_next_rewrite_is_singled_out_before_each_step(user):
    assert upcoming(user) == "Identity"
    user.do("step")
    assert upcoming(user) == "Dropout"
    user.do("skip_next")
    assert upcoming(user) == "Cast"
    user.do("unskip")
    assert upcoming(user) == "Dropout"


def test_the_selected_rewrite_is_applied_skipped_or_run_to(user):
    user.click("Dropout")
    user.do("skip_here")
    user.click("Cast")
    user.do("run_to_node")
    assert user.drawn == ["Cast", "Cos", "Dropout", "Sin", "Tan"]
    user.click("Cast")
    user.do("apply_here")
    assert user.drawn == ["Cos", "Dropout", "Sin", "Tan"]


def test_buttons_appear_at_the_rewrite_under_the_pointer(user):
    buttons = user.canvas.findChild(RewriteButtons)
    user.qtbot.mouseMove(user.canvas, user.point_at("Sin"))
    assert not buttons.isVisible()
    user.qtbot.mouseMove(user.canvas, user.point_at("Dropout"))
    assert buttons.isVisible()
    user.qtbot.mouseClick(buttons.buttons["Apply"], Qt.MouseButton.LeftButton)
    user.wait()
    assert user.drawn == ["Cast", "Cos", "Identity", "Sin", "Tan"]
