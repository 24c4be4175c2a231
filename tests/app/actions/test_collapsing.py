from PySide6.QtCore import Qt

from foldlight_app.state.settings import FILE_NAME, Settings
from foldlight_viewer.layout.scene import Kind
from foldlight_viewer.paint.census import Census
from foldlight_viewer.paint.legend_entries import legend_entries
from tests.app.layered import LAYERS, stack
from tests.models import model


def boxes(user, kind):
    scene = user.canvas.scene
    found = scene.module_frames_in(scene.bounds) + scene.boxes_in(scene.bounds)
    return sorted((box for box in found if box.card.kind == kind), key=lambda box: box.rect.y)


def titles(user, kind=Kind.MODULE):
    return [box.card.module.title for box in boxes(user, kind)]


def header(user, title):
    kinds = (Kind.MODULE, Kind.FRAME, Kind.STUB, Kind.INPUT)
    rect = next(b.rect for kind in kinds for b in boxes(user, kind) if b.card.title == title)
    return user.canvas.to_widget(rect.x + 12, rect.y + 8).toPoint()


def click(user, title, twice=False):
    point = header(user, title)
    user.qtbot.mouseClick(user.canvas, Qt.MouseButton.LeftButton, pos=point)
    if twice:
        user.qtbot.mouseDClick(user.canvas, Qt.MouseButton.LeftButton, pos=point)
    user.wait()


def test_layers_open_in_place_and_close_again(user):
    user.open(stack())
    at_first = titles(user)
    assert sorted(at_first) == ["embed", "head", "layer ×8", "mask"]
    zoom = user.canvas.zoom
    top = header(user, "▸ layer ×8").y()
    click(user, "▸ layer ×8", twice=True)
    assert titles(user, Kind.FRAME) == ["layer.0"]
    assert titles(user)[2:] == ["mix", "feed", "layer ×7", "head"]
    assert user.canvas.zoom == zoom
    assert top - user.canvas.height() / 2 < header(user, "▾ layer.0").y() <= top + 1
    click(user, "▸ mix")
    user.do("toggle_box")
    assert titles(user, Kind.FRAME) == ["layer.0", "mix"]
    user.do("collapse_module")
    assert titles(user, Kind.FRAME) == ["layer.0"]
    click(user, "▾ layer.0", twice=True)
    assert titles(user) == at_first


def test_each_layer_can_have_a_box(user):
    user.open(stack())
    click(user, "▸ layer ×8")
    assert (user.session.module.title, user.session.selection) == ("layer ×8", ())
    user.do("list_layers")
    assert titles(user)[2:-1] == [f"layer.{n}" for n in range(LAYERS)]
    user.do("close_everything")
    assert "layer ×8" in titles(user)


def test_a_step_opens_what_hides_it(user):
    user.open(stack())
    user.do("step")
    assert titles(user, Kind.FRAME)[:2] == ["layer.5", "mix"]
    assert "layer ×5" in titles(user)


def test_the_choice_of_all_nodes_is_remembered(user):
    user.open(stack())
    user.do("overview")
    assert titles(user) == []
    user.open(stack())
    assert (titles(user), user.action("overview").isChecked()) == ([], False)
    path = user.folder / FILE_NAME
    user.window.settings.save(path)
    assert Settings.load(path).overview is False
    user.do("overview")
    assert "layer ×8" in titles(user)


def test_a_model_with_no_modules_says_why_it_has_no_overview(user):
    user.open(model("y = Sin(x)", x="float[2]"))
    user.do("overview")
    assert not user.action("overview").isChecked()
    assert user.caption.startswith("There is no overview")


def test_a_stub_selects_its_value_and_leads_to_the_source(user):
    user.open(stack())
    click(user, "past_*")
    assert len(user.session.selection) == LAYERS
    user.do("overview")
    stub = next(box for box in boxes(user, Kind.STUB) if box.card.title == "↑ mask")
    user.canvas.look_at(*stub.rect.centre, zoom=1)
    click(user, "↑ mask")
    assert user.session.selection == user.node("Sigmoid").outputs
    click(user, "↑ mask", twice=True)
    assert user.session.selection == (user.node("Sigmoid").id,)


def test_the_next_highlight_opens_the_box_that_hides_it(user):
    user.open(stack())
    user.choose("remove-noops")
    user.do("close_everything", "next_highlight")
    assert user.session.selection == (user.node("Identity").id,)
    assert titles(user, Kind.FRAME) == ["layer.5", "mix"]


def test_the_history_and_the_legend_name_the_layer(user):
    user.open(stack())
    user.choose("remove-noops")
    scene = user.canvas.scene
    entries = legend_entries(
        user.canvas.marks, scene, Census(user.canvas.marks, scene), user.canvas.heat
    )
    assert "next: drop-identity in layer.5" in [entry.text for entry in entries]
    user.do("step")
    assert user.session.status.entries[-1].subject == "layer.5: Identity n0"
