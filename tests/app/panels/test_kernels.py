"""A fused group's loops, their measurement, and the traffic along the history."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor

from foldlight_app.state.panel_ids import PanelId
from tests.models import model

CHAIN = "a = Neg(x)  b = Relu(a)  s = Softmax(b)  h = Cast<to=10>(s)  y = Abs(h)"


def grouped(user):
    user.open(model(CHAIN, x="float[256]"))
    user.choose("fuse-groups")
    user.do("run_pass")
    pane = user.window.kernels
    pane.waiting.setInterval(0)
    user.session.select([user.node("Neg_Relu").id])
    user.qtbot.waitUntil(pane.isVisible)
    user.wait()
    return pane


def marked(listing):
    return [each.cursor.selectedText().strip() for each in listing.extraSelections()]


def test_selecting_a_group_shows_its_loops_and_a_line_selects_its_node(user):
    pane = grouped(user)
    fused, separate = pane.loops.fused, pane.loops.separate
    assert separate.heading.text() == "Separate: 2 loop nests, 4.0 KiB moved"
    cursor = fused.document().find("maximum")
    cursor.movePosition(QTextCursor.MoveOperation.Left)
    place = fused.cursorRect(cursor).center()
    user.qtbot.mouseClick(fused.viewport(), Qt.MouseButton.LeftButton, pos=place)
    user.wait()
    assert user.canvas.scene.locate(user.session.selection[0]).card.id == user.node("Relu").id
    assert marked(fused) == ["b[i] = maximum(a, float32(0))"]
    assert marked(separate)[0] == "# Relu writes b, 1.0 KiB"

    user.session.select([user.node("Cast_Abs").id])
    user.wait()
    assert "Cast works on float16" in pane.loops.remark.text()
    user.session.select([user.node("Softmax").id])
    assert not pane.isVisible()


def test_measuring_shows_three_times_a_plot_and_a_table_until_the_model_changes(user):
    pane = grouped(user)
    user.do("measure_group")
    for words in ("Separate loops", "Fused loop", "onnxruntime's results", "GiB/s for one thread"):
        assert words in pane.speed.page.toPlainText()
    assert pane.speed.run.gains[-1].tensor_bytes == 64 << 20
    user.do("measure_groups")
    assert pane.groups.summary.text().startswith("1 of 2 groups compiled")
    user.click_table(pane.groups.table, 1)
    assert user.session.selected_nodes == [user.node("Cast_Abs")]
    user.do("undo")
    assert not pane.groups.table.rows


def test_history_and_trend_show_kernels_launched_and_bytes_moved(user):
    grouped(user)
    user.session.select([])
    expected = "Kernels launched: 5 → 3\nBytes moved: 8.5 KiB → 5.5 KiB"
    assert user.docks.history.traffic.text() == expected
    user.session.measurements.traffic.clear()
    user.show(PanelId.TREND)
    plotted = {series.title: series.points for series in user.docks.trend._series()}
    assert (plotted["Kernels launched"], plotted["Moved, bytes"]) == (
        {0: 5, 2: 3},
        {0: 8704, 2: 5632},
    )
