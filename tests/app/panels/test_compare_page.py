import onnx
import pytest
from PySide6.QtCore import Qt

from tests.models import model


@pytest.fixture
def page(user):
    """The second model has a Cos for the Sin, another alpha, and another input."""
    text = "a = Neg(x)  b = Identity(a)  c = Elu<alpha=0.5>(b)  d = Abs(c)  y = Sin(d)"
    user.open(model(text, x="float[2]"))
    other = model(text.replace("Sin", "Cos").replace("0.5", "2.0"), x="float[2]", z="float[3]")
    onnx.save(other, user.folder / "other.onnx")
    user.answer(file_to_open=user.folder / "other.onnx")
    user.do("compare_models")
    return user.window.comparison


def selected(pane):
    return [pane.side.view.nodes[key].op for key in pane.canvas.selection]


def test_the_tables_the_search_and_the_twins(user, page):
    assert [row[:4] for row in page.totals.operators.rows[:2]] == [
        ("Cos", "0", "1", "+1"),
        ("Sin", "1", "0", "−1"),
    ]
    assert page.totals.sizes.rows[0][:4] == ("Nodes", "5", "5", "")
    assert ("in: z", "–", "float32[3]", "added") in [row[:4] for row in page.totals.interface.rows]

    canvas = page.right.canvas
    (elu,) = [node.id for node in page.right.side.view.nodes.values() if node.op == "Elu"]
    canvas.reveal([elu])
    rect = canvas.scene.locate(elu).rect
    spot = canvas.to_widget(rect.centre_x, rect.y + 12).toPoint()
    user.qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=spot)
    assert selected(page.left) == ["Elu"]
    assert page.left.canvas.shows(page.left.canvas.scene.locate(user.node("Elu").id).rect)
    assert "≠ alpha 0.5 2" in " ".join(page.inspector.toPlainText().split())

    user.do("find")
    page.search.query.setText("op:/^(Abs|Sin|Cos)$/")
    user.wait()
    assert [(hit.op, hit.remark) for hit in page.search.results.rows] == [
        ("Abs", ""),
        ("Sin", "only on the left"),
        ("Cos", "only on the right"),
    ]
    user.do("find_previous")
    assert (selected(page.left), selected(page.right)) == ([], ["Cos"])
    assert not user.window.graph.search.isVisible()


def test_no_command_acts_on_the_hidden_model(user, page):
    actions = user.window.commands.actions
    enabled = {method.__name__ for method, action in actions.items() if action.isEnabled()}
    assert {"find", "fit", "open_file", "dismiss"} <= enabled
    assert not enabled & {"check", "optimize", "step", "undo", "save_model", "load_rules"}

    user.do("dismiss", "present", "compare_models")
    user.window.activateWindow()
    user.qtbot.waitUntil(user.window.isActiveWindow)
    for key in (Qt.Key.Key_F9, Qt.Key.Key_Right):
        user.qtbot.keyClick(page.left.canvas, key)
    user.wait()
    assert user.session.status.position == 0
    user.do("dismiss")
    for _ in range(2):
        user.qtbot.keyClick(user.canvas, Qt.Key.Key_Right)
        user.wait()
    assert user.session.status.position == 1
