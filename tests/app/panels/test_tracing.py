"""onnxruntime's optimizer in the window."""

import zipfile

import onnx
from PySide6.QtWidgets import QPushButton

from foldlight_app.panels.blockers import Listing
from foldlight_app.state.panel_ids import PanelId
from foldlight_passes.data.options import PIN
from foldlight_passes.data.view import Role
from tests.models import model
from tests.passes.tracing.graphs import GELU, spelled, wrong_normalization

FOLD_AND_FUSE = f"k = Neg(g)  {GELU}  y1 = Mul(x, k)"
WITH_MUL = spelled(GELU, "Div(x, 1.4142135)", "Mul(x, 0.70710678)")


def press(user, parent, text, offered=1):
    def shown():
        return [b for b in parent.findChildren(QPushButton) if b.text() == text and b.isVisible()]

    user.qtbot.waitUntil(
        lambda: len(shown()) == offered
    )  # a layout shows new widgets a moment later
    shown()[0].click()
    user.wait()


def test_the_trace_is_stepped_like_any_history_and_changes_nothing(user):
    user.open(spelled(FOLD_AND_FUSE))
    before = user.drawn
    bar = user.window.trace_bar
    user.do("trace")
    assert "It makes 1 Gelu" in bar.summary.text()
    assert user.caption.startswith("ConstantFolding: folded 1 Neg.")
    assert not user.action("optimize").isEnabled()
    user.do("step")
    assert (user.drawn, bar.next.isEnabled()) == (["Gelu", "Mul"], False)
    assert user.canvas.marks.highlight.roles == {user.node("Gelu").id: Role.NEW}

    user.click("Gelu")
    user.do("ask_why")
    user.click_link(user.docks.why.page, "Show", after="Erf")
    assert [node.op for node in user.session.selected_nodes] == ["Erf"]
    assert "fuses it" in user.docks.why.page.toPlainText()
    user.click_link(user.docks.why.page, "Go to that step")
    assert user.drawn == ["Gelu", "Mul"]

    user.do("close_trace")
    assert (user.drawn, bar.isVisible(), user.window.isWindowModified()) == (before, False, False)


def test_another_level_gives_another_trace(user):
    user.open(spelled(FOLD_AND_FUSE))
    user.do("trace")
    user.window.trace_bar.level.activated.emit(0)
    user.wait()
    assert [entry.title for entry in user.session.status.entries[1:]] == ["ConstantFolding"]


def test_why_answers_for_onnxruntime_and_its_remedy_ends_the_trace(user):
    user.open(WITH_MUL)
    user.do("trace")
    user.click("Erf")
    user.do("ask_why")
    text = user.docks.why.page.toPlainText()
    assert ("here it is multiplied" in text, "Observed in onnxruntime" in text) == (True, True)
    press(user, user.docks.why, "Apply", offered=2)  # the target, and a later opset
    assert (user.drawn, user.session.status.trace) == (["Gelu"], None)


def test_why_applies_the_pass_that_can_rewrite_the_node(user):
    user.open(model("i = Identity(x)  y = Sin(i)", x="float[4]"))
    user.click("Identity")
    user.do("ask_why")
    press(user, user.docks.why, "Apply remove-noops")
    assert user.drawn == ["Sin"]


def test_blockers_lists_what_onnxruntime_leaves_and_the_ifs(user):
    user.open(WITH_MUL)
    user.show(PanelId.BLOCKERS)
    blockers = user.docks.blockers
    blockers.listing.setCurrentText(Listing.CONTROL_FLOW)
    user.wait()
    assert "no If" in blockers.hint.text()
    blockers.listing.setCurrentText(Listing.RUNTIME)
    user.wait()
    user.click_row(blockers.tree, blockers.tree.topLevelItem(0))
    assert len(user.canvas.marks.highlight.roles) == 5
    press(user, blockers, "Apply")
    assert user.drawn == ["Gelu"]


def test_the_check_names_the_culprit_and_saves_a_reproducer(user):
    user.open(wrong_normalization())
    user.do("check_optimizer")
    page = user.docks.run.page
    assert "disabled_optimizers=" in page.toPlainText()
    user.click_link(page, "Show the node")
    assert user.session.view.name_of(user.session.selection[0]) == "out"
    user.answer(file_to_save=user.folder / "bug.zip")
    user.click_link(page, "Save a reproducer")
    assert "reproduce.py" in zipfile.ZipFile(user.folder / "bug.zip").namelist()


def test_why_works_on_the_second_model_of_a_comparison(user):
    user.open(spelled(FOLD_AND_FUSE))
    onnx.save(spelled("k = Neg(g)  y1 = Mul(x, k)  y = Tan(x)"), user.folder / "other.onnx")
    user.answer(file_to_open=user.folder / "other.onnx")
    user.do("compare_models")
    pair = user.window.comparison
    assert "1 Neg fold" in pair.why.toPlainText()
    tangent = next(node for node in pair.right.side.view.nodes.values() if node.op == "Tan")
    pair.right.canvas.picked.emit([tangent.id])
    user.wait()
    assert "it works on real data" in pair.why.toPlainText()


def test_the_walkthrough_holds_the_findings_and_the_picked_answers(user):
    user.open(spelled(FOLD_AND_FUSE))
    user.session.set_speed_options(user.session.speed_options._replace(seconds=0.05))
    user.session.set_options(PIN.set_to("b=2"))
    user.do("optimize")
    user.click("Erf")
    user.do("ask_why")
    user.click_link(user.docks.why.page, "Add to the walkthrough")
    page = user.save("export_walkthrough", "report.html").read_text()
    for part in (
        "Outputs identical",
        "95% interval",
        "<td>float32[b, s, 8]</td><td>float32[2, s, 8]</td>",
        "<td>Neg</td><td>1</td><td>0</td>",
        "Gelu needs opset 20",
        f"onnx {onnx.__version__}",
    ):
        assert part in page
