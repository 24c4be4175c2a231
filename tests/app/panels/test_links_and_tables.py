"""Links and rows lead where they say, when the mouse operates them."""

from PySide6.QtCore import QPoint, Qt

from foldlight_passes.data.view import Role
from tests.models import model


def test_the_inspector_leads_to_values_steps_and_panels(user):
    user.open(model("k = Neg(1.0)  i = Identity(x)  y = Add(i, k)", x="float[2]"))
    user.choose("fold-constants")
    user.do("step", "optimize")
    user.click("Add")
    page = user.docks.inspector.page
    user.click_link(page, "Show its data")
    assert user.docks.tensor.isVisible()
    constant = user.node("Add").inputs[1].value
    user.click_link(page, "k")
    assert user.session.selection == (constant,)
    assert user.session.status.position > 1
    user.click_link(page, "Show", after="Step 1")
    assert user.session.status.position == 1


def test_a_link_in_a_chain_keeps_the_answer(user):
    user.open(model("a = Sin(x)  b = Cos(a)  y = Neg(b)", x="float[2]"))
    user.click("Neg")
    user.do("ask_why")
    user.click_link(user.docks.why.page, "Cos")
    assert user.session.selected_nodes == [user.node("Neg")]
    assert user.session.highlight.roles[user.node("Cos").id] == Role.CHAIN


def test_the_welcome_page_opens_a_lesson(user):
    user.click_link(user.window.welcome.lessons, "Why a fold is refused")
    assert user.window.lesson.shown.title == "Why a fold is refused"


def test_the_profile_sorts_by_a_clicked_header_and_a_row_selects_its_node(user):
    user.open(model("a = Sin(x)  b = Cos(a)  y = Neg(b)", x="float[2]"))
    user.do("profile")
    table = user.docks.profile.table
    seconds = [time.seconds for time in table.rows]
    assert seconds == sorted(seconds, reverse=True)
    place = QPoint(table.header().sectionViewportPosition(1) + 20, 5)
    user.qtbot.mouseClick(table.header().viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert [time.op for time in table.rows] == ["Cos", "Neg", "Sin"]
    user.click_table(table, 1)
    assert user.session.selected_nodes == [user.node("Neg")]
