import numpy as np
from PySide6.QtWidgets import QApplication

from foldlight_app.state.panel_ids import PanelId
from tests.models import model, weights

GELU = "d = Div(x, 1.4142135)  e = Erf(d)  a = Add(e, 1.0)  m = Mul(x, a)  y = Mul(m, 0.5)"
HEADLINES = ("faster", "slower", "No measurable difference")


def test_run_leads_with_the_speed_and_states_its_setup(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("step", "check")
    text = user.docks.run.page.toPlainText()
    assert text.splitlines()[0].endswith(HEADLINES)
    assert "Outputs" in text.splitlines()[1] + text.splitlines()[2]  # a caveat may come between
    assert "optimizations on" in text and "95% interval" in text
    assert set(user.session.measurements.latencies) == {0, 1}


def test_tune_gives_code_to_copy(user):
    user.open("examples/7-attention.onnxtxt")
    user.docks.run.timing.budget.setValue(1)
    user.do("tune")
    user.click_link(user.docks.run.page, "Copy")
    assert "ort.InferenceSession(" in QApplication.clipboard().text()
    assert "Attention as one operator" in user.docks.run.page.toPlainText()


def test_a_profile_can_show_the_kernels_of_production(user):
    user.open(model(GELU, x="float[4]"))
    with user.qtbot.waitSignal(user.docks.run.profiled) as profiled:
        user.do("profile_optimized")
    assert len(profiled.args[0].profile) == 1


def test_a_step_that_costs_a_fusion_shows_in_the_status_bar(user):
    user.open(model(GELU, x="float[4]"))
    user.load_rules(
        "respell.py",
        "@rule('Div')\n"
        "def multiply(node, facts):\n"
        "    x, number = node.inputs\n"
        "    return replace(node, op.Mul(x, constant(1 / facts.array(number))))\n",
    )
    user.do("step")
    user.window.model_size.pause.timeout.emit()
    user.wait()
    assert user.session.measurements.kernels == {0: 1, 1: 5}
    assert "5 onnxruntime kernels (+4)" in user.window.model_size.text()


def test_the_table_of_inputs_says_what_is_used(user):
    user.open(model("y = Add(x, w)  y1 = Neg(z)", x="float[n,4]", z="float[m]", w=weights(4)))
    user.show(PanelId.RUN)
    form = user.docks.run.inputs

    def shown():
        rows = map(form.tree.topLevelItem, range(form.tree.topLevelItemCount()))
        return {row.text(0): row.text(1) for row in rows}

    np.savez(path := user.folder / "inputs.npz", x=weights(7, 4))
    user.answer(file_to_open=path)
    form._choose_file()
    user.wait()
    assert shown() == {"n": "7 (file)", "m": "automatic", "x": "file [7, 4]", "z": "generated"}
    user.do("check")
    assert shown()["m"] == "16 (automatic)"
    np.savez(path, unknown=weights(2))
    form._choose_file()
    user.wait()
    assert shown()["x"] == "unusable file" and "no input 'unknown'" in user.banner


def test_why_names_the_pattern_from_its_first_node(user):
    user.open(model(GELU, x="float[4]"))
    user.show(PanelId.WHY)
    user.click("Div")
    assert "Not fused by gelu: Gelu needs opset 20" in user.docks.why.page.toPlainText()
