import onnx
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QTextBrowser, QTreeView

from foldlight_app.widgets.palette import Palette
from foldlight_viewer.layout.geometry import flatten
from tests.models import model


def long_chain():
    proto = model(
        " ".join(f"t{n + 1} = Sin(t{n})" for n in range(400))
        + " i = Identity(t400)  c = Cos(i)  y = Add(c, t0)",
        t0="float[2]",
    )
    for index, node in enumerate(proto.graph.node[:400]):
        node.name = f"/net/layer.{index // 100}/Sin_{index}"
    return proto


def on_screen(user, op):
    return user.canvas.scene.locate(user.node(op).id).rect.meets(user.canvas.area)


def test_mouse_and_keys_move_the_view(user, qtbot):
    user.open(long_chain())
    user.do("overview")
    canvas, spot = user.canvas, QPointF(100, 100)
    assert (canvas.zoom, canvas.scene.start().meets(canvas.area)) == (1, True)
    top = canvas.centre[1]
    qtbot.keyClick(canvas, Qt.Key.Key_PageDown)
    assert canvas.centre[1] > top + 200
    under = canvas.to_scene(QPointF(canvas.width() / 2, 100))
    spot.setX(canvas.width() / 2)
    wheel = QWheelEvent(
        spot,
        spot,
        QPoint(),
        QPoint(0, 120),
        Qt.MouseButton.NoButton,
        Qt.KeyboardModifier.ControlModifier,
        Qt.ScrollPhase.NoScrollPhase,
        False,
    )
    QApplication.sendEvent(canvas, wheel)
    assert canvas.zoom > 1
    assert canvas.to_scene(spot) == pytest.approx(under)
    user.click("Cos")
    qtbot.keyClick(canvas, Qt.Key.Key_Down)
    assert user.session.selected_nodes == [user.node("Add")]
    lane = next(
        wire
        for wire in canvas.scene.parts[-1].band.wires
        if wire.target == user.node("Add").id and wire.value != user.node("Cos").outputs[0]
    )
    x, y = list(flatten(lane.curve))[-4]
    qtbot.mouseDClick(
        canvas,
        Qt.MouseButton.LeftButton,
        pos=canvas.to_widget(x, y + canvas.scene.parts[-1].y).toPoint(),
    )
    assert canvas.scene.start().meets(canvas.area)
    qtbot.mouseClick(user.window.graph.minimap, Qt.MouseButton.LeftButton)
    assert canvas.centre[1] == pytest.approx(canvas.scene.bounds.height / 2, rel=0.1)
    user.do("fit")
    for zoom in (canvas.zoom, 0.1, 0.4, 4):
        canvas.look_at(*canvas.scene.locate(user.node("Cos").id).rect.centre, zoom)
        picture = canvas.grab().toImage()
        assert picture.pixelColor(picture.rect().center()) != canvas.theme["canvas"]


def test_a_step_goes_to_its_place_and_keeps_the_selection(user):
    user.open(long_chain())
    user.do("overview")
    user.click("Sin")
    selection, before = user.session.selection, user.canvas.scene.locate(user.node("Sin").id)
    user.do("step")
    assert (on_screen(user, "Cos"), user.session.selection) == (True, selection)
    assert user.canvas.scene.locate(selection[0]) == before


def test_search_finds_what_is_there_and_what_is_gone(user, qtbot):
    user.open(long_chain())
    user.do("overview")
    search = user.window.graph.search
    user.do("optimize", "go_home", "find")
    qtbot.keyClicks(search.query, "op:cos")
    user.wait()
    qtbot.keyClick(search.query, Qt.Key.Key_Return)
    assert (user.session.selected_nodes, search.count.text()) == ([user.node("Cos")], "1 of 1")
    search.query.setText("/(/")
    user.wait()
    assert "Bad expression" in search.count.text()
    search.query.setText("name:i")
    user.wait()
    *live, gone = search.results.rows
    assert [hit.key for hit in live] == search.matches != []
    assert (gone.op, gone.name, gone.remark[:12]) == ("Identity", "i", "gone: step 1")
    user.click_table(search.results, len(live))
    assert (user.session.selected_nodes, on_screen(user, "Identity")) == (
        [user.node("Identity")],
        True,
    )


def test_collapse_focus_and_back(user):
    user.open(long_chain())
    user.do("find")
    user.window.graph.search.query.setText("Sin_39")
    user.wait()
    assert [marked.held for marked in user.canvas.marks[user.canvas.scene.parts[0].band].boxes] == [
        11
    ]
    user.do("find_next")
    assert [module.title for module in user.canvas.scene.open_modules()] == ["layer.0"]
    user.session.go_to(user.node("Cos").id)
    user.wait()
    user.do("focus_below")
    assert user.drawn == ["Add", "Cos"]
    assert len(onnx.load(user.save("save_selection", "part.onnx")).graph.node) == 1
    user.do("go_back")
    assert len(user.drawn) == 403


def test_bodies_open_and_close(user, qtbot):
    user.open("examples/2-functions-and-ifs.onnxtxt")
    qtbot.mouseDClick(user.canvas, Qt.MouseButton.LeftButton, pos=user.point_at("Normalize"))
    user.wait()
    assert "If" in user.drawn
    user.click("If")
    user.do("toggle_box")
    assert user.canvas.scene.locate(user.node("Exp").id).card.id == user.node("If").id
    user.session.go_to(user.node("Exp").id)
    user.wait()
    assert user.canvas.scene.locate(user.node("Exp").id).card.title == "Exp"
    user.do("show_all")
    assert user.drawn == ["Normalize"]


def test_two_panes_move_together(user):
    user.open(long_chain())
    user.do("overview")
    user.do("step", "before_and_after")
    pair = user.window.comparison
    assert [pair.table.model().index(row, 1).data() for row in range(3)] == [
        "i = Identity(t400)",
        "c = Cos(i)",
        "c = Cos(t400)",
    ]
    left, right = (pair.left.canvas, pair.right.canvas)
    left.look_at(0, 5000, 0.8)
    assert (right.zoom, right.centre[1]) == (0.8, pytest.approx(5000))
    user.do("dismiss")
    user.answer(file_to_open=user.folder / "model.onnx")
    user.do("compare_models")
    assert "402 the same, 0 removed, 1 added" in pair.summary.text()
    user.do("dismiss", "runtime_graph")
    assert "leaves the 402 nodes as they are" in pair.summary.text()


def test_the_palette_runs_commands_and_preferences_are_kept(start_user, qtbot):
    user = start_user()
    user.open(long_chain())
    user.do("overview")
    user.do("palette")
    query = user.window.findChild(Palette).query
    qtbot.keyClicks(query, "theme dark")
    qtbot.keyClick(query, Qt.Key.Key_Return)
    assert user.canvas.theme.name == "dark"
    assert (
        user.window.minimumSizeHint().boundedTo(user.window.size()) == user.window.minimumSizeHint()
    )
    user.window.close_now()
    again = start_user()
    assert (again.session.theme.name, again.window.settings.recent) == (
        "dark",
        [str(user.folder / "model.onnx")],
    )


def test_no_two_commands_share_a_key_and_views_have_names(user):
    keys = [
        key.toString() for _, action in user.window.commands.entries() for key in action.shortcuts()
    ]
    assert len(keys) == len(set(keys))
    views = [
        *user.window.findChildren(QTextBrowser),
        *user.window.findChildren(QTreeView),
        user.canvas,
    ]
    assert all(view.accessibleName() for view in views)


def test_the_first_view_cuts_off_no_input_just_above_the_middle_one(user):
    sines = " ".join(f"t{n + 1} = Sin(t{n})" for n in range(60))
    inputs = dict.fromkeys(("a", "b", "c"), "float[2]")
    user.open(model(f"e = Add(c, 2.5)  t0 = Sum(a, b, e)  {sines}  y = Neg(t60)", **inputs))
    _, top, band = user.canvas.scene.parts[0]
    assert top + min(box.rect.y for box in band.boxes) > user.canvas.area.y


def test_a_history_is_a_recent_file_only_once_it_is_saved(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("step")
    user.save("save_history", "no-such-folder/steps.foldlight")
    path = user.save("save_history", "steps.foldlight")
    assert user.window.settings.recent == [str(path)]
