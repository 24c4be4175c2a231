import numpy as np
import onnx
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from foldlight_passes.data.costs import Metric
from foldlight_passes.data.view import Role
from tests.models import model, weights
from tests.passes.hand_edits.cases import interface

BODY = """a = Exp(x)  b = LeakyRelu<alpha=0.5>(a)  r = Reshape(b, [1, 2, 2])  m = MatMul(r, W)
          y = Tanh(m)"""


def begin(user):
    user.window.edit_bar.typing.setInterval(1)
    user.open(model(BODY, x="float[1,4]", W=weights(2, 3)))
    return user.window.edit_bar


def apply(user):
    user.wait()
    user.window.edit_bar.apply_button.click()
    user.wait()
    assert user.window.edit_bar.isHidden(), user.window.edit_bar.message.text()
    return user.session.last.summary


def signature(user):
    return interface(onnx.load(user.save("save_model", "out.onnx")))


def test_nodes_are_edited_from_the_graph_and_the_inspector(user):
    bar = begin(user)
    user.click("Reshape")
    user.do("bypass")
    assert "MatMul m would fail" in bar.message.text()
    user.do("dismiss")
    assert bar.isHidden()

    user.click("LeakyRelu")
    user.click_link(user.docks.inspector.page, "0.5")
    assert bar.form.type.text() == "float, default 0.01"
    user.qtbot.keyClicks(bar.form.value, "0.25")
    user.qtbot.keyClick(bar.form.value, Qt.Key.Key_Return)
    user.wait()
    assert "to 0.25. It was 0.5" in user.caption
    assert user.session.status.entries[-1].subject == "new reference for checks"

    user.do("reconnect")
    user.session.select([user.node("Exp").inputs[0].value])
    user.wait()
    assert user.session.highlight.roles[user.node("Exp").id] is Role.DEAD
    assert "now reads `x`" in apply(user)

    user.click("Tanh")
    user.do("edit_as_text")
    bar.form.editor.setPlainText(bar.form.editor.toPlainText().replace("Tanh", "Abs"))
    apply(user)
    assert user.drawn == ["Abs", "LeakyRelu", "MatMul", "Reshape"]

    user.click("MatMul")
    user.do("edit_constant")
    user.answer(file_to_save=user.folder / "w.npy", file_to_open=user.folder / "w.npy")
    user.window._editing._save_constant(bar.form._field.constant)
    user.wait()
    np.save(user.folder / "w.npy", np.load(user.folder / "w.npy")[:, :1])
    bar.form.choose_file()
    assert "now [2, 1]" in apply(user)

    user.do("edit_attribute")
    assert "no attribute" in user.caption
    user.do("delete")
    assert "Every output depends" in bar.message.text()
    user.do("undo")
    assert bar.isHidden()

    user.canvas.menu_wanted.emit(QPoint(5, 5))
    menu = QApplication.activePopupWidget()
    assert user.action("bypass") in menu.actions()[-1].menu().actions()
    menu.close()


def test_the_model_is_cut_opened_and_copied_as_a_command(user):
    bar = begin(user)
    user.do("open_dimension")
    assert "one by one" in apply(user)
    user.do("rename")
    user.qtbot.keyClicks(bar.form.name, "image")
    apply(user)
    user.click("Exp")
    user.do("add_output")
    apply(user)
    assert signature(user) == "image[batch,4] => y[batch,2,3] a[batch,4]"
    user.do("drop_output")
    apply(user)
    user.do("raise_opset")
    apply(user)
    user.do("edit_metadata")
    bar.form.table.item(0, 1).setText("A cut")
    apply(user)
    user.do("select_all", "keep_selection")
    assert not bar.apply_button.isEnabled()
    assert interface(onnx.load(user.save("save_selection", "all.onnx"))).endswith("=> y[batch,2,3]")
    user.click("MatMul")
    user.do("end_here")
    apply(user)
    user.click("Reshape")
    user.do("start_here")
    apply(user)
    assert signature(user) == "b[batch,4] => m[batch,2,3]"
    user.do("copy_command_line")
    assert (
        QApplication.clipboard()
        .text()
        .endswith(
            "--open-dim x:0=batch --rename x=image --add-output a --drop-output a --opset 23 "
            "--metadata 'doc_string=A cut' --end-at m --start-at b"
        )
    )
    user.kill_engine()
    assert user.drawn == ["MatMul", "Reshape"]


def test_a_lower_precision_shows_what_stays_and_then_its_error_and_time(user):
    bar = begin(user)
    user.do("find_fragile_nodes")
    assert user.session.costing.colouring is Metric.ERROR
    assert "The most error comes from" in bar.form.report.toPlainText()
    user.do("dismiss")
    assert user.session.costing.colouring is None

    user.do("lower_precision")
    user.click("Exp")
    bar.form.keep_selection()
    user.wait()
    assert "1 Exp in float32: you chose" in bar.form.report.toPlainText()
    assert user.session.highlight.roles[user.node("Exp").id] is Role.STAYS
    assert "Converted 4 nodes to float16" in apply(user)
    text = user.docks.run.page.toPlainText()
    assert all(
        words in text for words in ("within rounding", "relative error", "Weights:", "Median")
    )
