"""Controls work when the mouse and the keyboard operate them, not only when a test calls them."""

import onnx
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QCheckBox, QMenu, QPushButton

from foldlight_app.state.panel_ids import PanelId
from foldlight_passes.data.options import (
    OPTIONS,
    TARGETS,
)
from foldlight_viewer.paint.theme import theme
from tests.models import model


def click(user, widget):
    """Near the left end, since a checkbox does not answer beyond its text."""
    user.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=QPoint(8, widget.height() // 2))
    user.wait()


def enter(user, field, text):
    field.selectAll()
    user.qtbot.keyClick(field, Qt.Key.Key_Delete)
    user.qtbot.keyClicks(field, text)
    user.qtbot.keyClick(field, Qt.Key.Key_Return)
    user.wait()


@pytest.fixture
def panel(user):
    proto = model("k = Neg(1.0)  t = Add(x, k)  y = Mul(t, s)", x="float[n]", s="float")
    user.open(proto)
    user.show(PanelId.OPTIONS)
    return user.docks.options


def test_each_checkbox_switches_its_option_on_and_off(user, panel):
    boxes = {option.switch.field: panel.switches[option] for option in OPTIONS if option.switch}
    assert all(box.text() for box in boxes.values())
    assert set(boxes.values()) == set(panel.findChildren(QCheckBox))
    for name, box in boxes.items():
        for expected in ([name], []):
            click(user, box)
            assert [n for n in boxes if getattr(user.session.status.options, n)] == expected
            assert box.isChecked() == bool(expected)
    assert user.session.status.position == 2 * len(boxes) > 0


def test_the_target_and_the_growth_limit(user, panel):
    user.qtbot.keyClick(panel.target, Qt.Key.Key_Down)
    user.wait()
    assert user.session.status.options.target == list(TARGETS)[1]
    for text, limit in (("2MiB", 2 << 20), ("none", float("inf")), ("", None)):
        enter(user, panel.growth, text)
        assert user.session.status.options.max_growth == limit
    assert "%%" not in panel.growth.placeholderText() + panel.growth.toolTip()


def test_pinning_binding_and_freezing(user, panel):
    buttons = {button.text(): button for button in panel.findChildren(QPushButton)}
    enter(user, panel.value, "3")
    assert "n" in user.session.last.summary and "3" in user.session.last.summary
    user.qtbot.keyClick(panel.subject, Qt.Key.Key_End)
    panel.value.setText("2")
    click(user, buttons["Apply"])
    assert [panel.subject.itemText(i) for i in range(panel.subject.count())] == ["Input x"]
    proto = model("y = Neg(x)", x="float")
    proto.graph.initializer.append(onnx.helper.make_tensor("x", onnx.TensorProto.FLOAT, [], [1]))
    user.open(proto)
    click(user, buttons["Freeze Initializers"])
    assert "Froze 1 initializer" in user.session.last.summary


def test_the_checkboxes_of_the_other_panels(user, panel):
    user.do("step")
    user.show(PanelId.RUN)
    click(user, user.docks.run.timing.optimizing)
    click(user, user.docks.run.each_step)
    assert (user.session.speed_options.optimize, list(user.session.measurements.verdicts)) == (
        False,
        [1],
    )
    user.show(PanelId.BLOCKERS)
    click(user, user.docks.blockers.by_foldability)
    assert user.session.overlay_owner is user.docks.blockers.by_foldability


def test_the_menu_of_a_history_row(user, panel):
    def choose(text):
        tree = user.docks.history.tree
        tree.customContextMenuRequested.emit(tree.visualItemRect(tree.currentItem()).center())
        menu = next(m for m in user.docks.history.findChildren(QMenu) if m.isVisible())
        action = next(action for action in menu.actions() if action.text() == text)
        place = menu.actionGeometry(action).center()
        user.qtbot.mouseClick(menu, Qt.MouseButton.LeftButton, pos=place)
        user.wait()

    user.do("step")
    user.answer(note="Why?")
    choose("Note…")
    assert user.session.status.entries[1].note == "Why?"
    choose("Before and After")
    assert user.window.comparison.isVisible()
    user.window.pages.show_graph()
    choose("Replay Without It")
    assert "Neg" in user.drawn


def test_a_shape_clash_shows_under_the_text_and_typing_goes_on(user):
    scratchpad = user.window.scratchpad
    user.window.activateWindow()
    user.do("new_scratchpad")
    scratchpad.editor.selectAll()
    user.qtbot.keyClicks(
        scratchpad.editor, "g (float[2,3] a, float[2,3] b) => (float[?,?] y) { y = MatMul(a, b) }"
    )
    user.wait()
    assert "MatMul" in scratchpad.message.text()
    assert QApplication.focusWidget() is scratchpad.editor
    for name in ("dark", "light"):
        user.do(f"{name}_theme")
        assert theme(name)["bad"].name() in scratchpad.message.styleSheet()
    user.type("[2,3] b", "[3,2] b")
    assert "follows as you type" in scratchpad.message.text()
