import numpy as np
import onnx
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QPushButton

from foldlight_app.state.panel_ids import PanelId
from foldlight_passes.data.view import Role
from tests.models import run


def test_from_one_call_to_fused_groups_and_back(user):
    user.open("examples/2-functions-and-ifs.onnxtxt")
    assert user.drawn == ["Normalize"]
    original = user.save("save_model", "first.onnx").read_bytes()
    user.do("run_pass")
    assert user.docks.passes.rows["fold-constants"].text(1) == "1"
    user.choose("fold-constants")
    assert user.canvas.marks.highlight.roles[user.node("Equal").id] == Role.FRONTIER
    assert "would make 1 rewrite. Next: apply fold to Equal" in user.caption
    user.do("step")
    assert "Folded Equal" in user.caption
    assert Role.FOLDED in user.canvas.marks.highlight.roles.values()
    user.choose("inline-ifs")
    assert {Role.TAKEN, Role.DEAD} <= set(user.canvas.marks.highlight.roles.values())
    user.do("optimize", "check")
    assert user.drawn == ["Div", "Exp", "ReduceSum"]
    assert "Outputs identical" in user.docks.run.page.toPlainText()
    history = user.docks.history.tree
    assert history.currentItem().text(1) == "="
    user.click_row(history, history.topLevelItem(0))
    assert user.drawn == ["Normalize"]
    assert user.save("save_model", "last.onnx").read_bytes() == original


def test_the_history_opens_to_single_rewrites_and_keeps_branches(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("run_pass")
    history = user.docks.history.tree
    history.topLevelItem(1).setExpanded(True)
    user.wait()
    user.click_row(history, history.topLevelItem(1).child(0))
    assert user.session.status.position == 1
    user.choose("fuse-groups")
    assert user.canvas.marks.highlight.regions
    user.do("run_pass")
    user.click_row(history, history.topLevelItem(history.topLevelItemCount() - 1))
    assert user.drawn == ["Add", "MatMul", "Relu"]
    user.answer(note="mine")
    user.do("annotate")
    path = user.save("save_history", "steps.foldlight")
    status = user.session.status
    user.open("examples/4-fusion.onnxtxt")
    user.open(path)
    assert user.session.status == status
    assert "Note: mine" in user.caption


def test_options_switches_and_order_are_steps(user):
    user.open("examples/4-fusion.onnxtxt")
    (row,) = [
        r for r in user.docks.passes.rows["fuse-patterns"].rules if r.name == "scale-into-conv"
    ]
    row.setCheckState(0, Qt.CheckState.Unchecked)
    user.choose("fold-constants")
    user.do("raise_pass")
    user.click("Relu")
    user.do("protect")
    user.show(PanelId.OPTIONS)
    user.docks.options.target.activated.emit(1)
    user.wait()
    options = user.session.status.options
    assert (options.disabled, options.order[0], options.target, len(options.protected)) == (
        {"scale-into-conv"},
        "fold-constants",
        "onnxruntime",
        1,
    )
    user.do("undo")
    assert user.docks.options.target.currentText() == "onnx"


def test_why_lights_the_chain_and_its_remedy_can_be_edited(user, qtbot):
    user.open("examples/5-symbolic-shapes.onnxtxt")
    user.click("Range")
    assert "start" in user.docks.inspector.page.toPlainText()
    user.do("ask_why")
    why = user.docks.why
    assert "which is the symbol sequence" in why.page.toPlainText()
    assert user.canvas.marks.highlight.roles[user.node("Gather").id] == Role.CHAIN
    why.findChild(QLineEdit).setText("7")
    qtbot.mouseClick(why.findChild(QPushButton), Qt.MouseButton.LeftButton)
    user.wait()
    assert "Pinned sequence to 7" in user.caption
    assert "Foldable" in why.page.toPlainText()
    user.click("Add", Qt.KeyboardModifier.ControlModifier)
    assert "Not fused" in why.page.toPlainText()
    user.show(PanelId.BLOCKERS)
    user.click_row(user.docks.blockers.tree, user.docks.blockers.tree.topLevelItem(0))
    assert user.canvas.marks.highlight.title.startswith("Blocked by")
    user.do("colour_by_foldability")
    assert set(user.canvas.marks.highlight.roles) == set(user.session.view.nodes)


def test_a_wrong_rule_is_found_and_dropped(user):
    (rules := user.folder / "wrong.py").write_text(
        "from foldlight_passes import *\n@rule('Relu')\ndef flip(node, facts):\n    return "
        "replace(node, op.Neg(node.inputs[0]))"
    )
    user.open("examples/1-folding.onnxtxt")
    user.answer(file_to_open=rules)
    user.do("load_rules")
    user.docks.run.each_step.setChecked(True)
    user.do("optimize")
    assert user.docks.history.tree.currentItem().text(1) == "≠"
    user.do("find_bad_step")
    assert user.session.selected_nodes == [user.node("Neg")]
    user.answer(file_to_save=user.folder / "repro.onnx")
    user.click_link(user.docks.run.page, "Save the nodes around it")
    user.click_link(user.docks.run.page, "Replay the history without it")
    part = onnx.load(user.folder / "repro.onnx")
    assert [node.op_type for node in part.graph.node] == ["Gemm", "Neg"]
    with np.load(user.folder / "repro.npz") as inputs:
        assert sorted(inputs) == sorted(info.name for info in part.graph.input)
        assert run(part, dict(inputs))[0].shape[-1] == 2
    assert "Relu" in user.drawn


def test_tensors_profile_and_trend(user):
    user.open("examples/1-folding.onnxtxt")
    user.click("Transpose", down=33)
    user.do("show_data")
    assert (user.docks.tensor.report.name, user.docks.tensor.elements.index(1, 1).data()) == (
        "weight",
        "4",
    )
    user.click("Transpose")
    assert user.docks.tensor.report.shape == (3, 2)
    user.do("profile")
    assert user.canvas.heat.colouring == "Time"
    user.do("optimize")
    user.show(PanelId.TREND)
    user.docks.trend.measure()
    user.wait()
    assert sorted(user.session.measurements.latencies) == [
        step.end for step in user.session.status.entries
    ]
    assert "y" in np.load(user.save("save_outputs", "outputs.npz"))


def test_typed_inputs_reach_the_run(user):
    user.open("examples/1-folding.onnxtxt")
    user.show(PanelId.RUN)
    user.docks.run.inputs.tree.topLevelItem(0).setText(1, "5")
    user.do("check")
    assert "[5, 2]" in user.docks.run.page.toPlainText()
    user.docks.run.inputs.tree.topLevelItem(1).setText(1, "[1, 2]")
    user.do("check")
    assert "Ran on" not in user.docks.run.page.toPlainText()


def test_the_scratchpad_follows_the_text(user, qtbot):
    user.do("new_scratchpad")
    assert "would make 1 rewrite" in user.caption
    editor = user.window.scratchpad.editor
    text = editor.toPlainText()
    editor.setPlainText(text.replace("Conv(x, w)", "Conv(x, w)\n  z = Relu(c"))
    user.wait()
    assert "line 12" in user.window.scratchpad.message.text()
    assert len(editor.extraSelections()) == 1
    assert user.drawn == ["BatchNormalization", "Conv"]
    editor.setPlainText(text.replace("Conv(x, w)", "Conv(x, w)\n  z = Relu(c)"))
    user.wait()
    assert "c is also needed by Relu" in user.caption
    assert "Relu" in user.save("save_text", "mine.onnxtxt").read_text()


def test_a_lesson_stays_open_while_its_model_is_edited(user):
    user.open("lessons/04-common-subexpressions.lesson")
    lesson, editor = user.window.lesson, user.window.scratchpad.editor
    user.do("edit_text")
    editor.setPlainText(editor.toPlainText().replace("Neg(a)", "Abs(a)"))
    user.wait()
    assert (lesson.isVisible(), "Abs" in user.drawn) == (True, True)
    lesson.turn(1)
    user.wait()
    assert (lesson.shown.number, lesson.shown.faults, "Abs" in user.drawn) == (1, (), False)


def test_a_value_still_being_typed_is_used_and_old_results_say_so(user):
    user.open("examples/1-folding.onnxtxt")
    user.show(PanelId.RUN)
    tree, page = user.docks.run.inputs.tree, user.docks.run.page
    user.click_row(tree, tree.topLevelItem(0))
    tree.findChild(QLineEdit).setText("9")
    user.do("check")
    assert "[9, 2]" in page.toPlainText()
    assert "changed since" not in page.toPlainText()
    user.do("step")
    assert "changed since" in page.toPlainText()
