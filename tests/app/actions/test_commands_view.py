"""The commands of the View and Go menus."""

import pytest
from PySide6.QtCore import QVariantAnimation

from tests.models import model

CHAIN = ["Abs", "Ceil", "Cos", "Erf", "Floor", "Neg", "Relu", "Sin", "Tanh"]


def chain():
    """Its operators are in the order of the alphabet, as those of `user.drawn` are."""
    body = " ".join(f"t{n + 1} = {op}(t{n})" for n, op in enumerate(CHAIN))
    return model(body.replace(f"t{len(CHAIN)}", "y"), t0="float[2]")


def card(user, op):
    """What the box that shows or hides this operator says."""
    return user.canvas.scene.locate(user.node(op).id).card


def selected(user):
    return [node.op for node in user.session.selected_nodes]


def checked(user, *names):
    return [name for name in names if user.action(name).isChecked()]


def test_zooming_focusing_and_going_forward(user):
    user.open(chain())
    user.do("actual_size", "zoom_in", "zoom_in")
    assert user.canvas.zoom == pytest.approx(1.25**2)
    user.do("zoom_out")
    assert user.canvas.zoom == pytest.approx(1.25)
    user.do("actual_size")
    assert user.canvas.zoom == pytest.approx(1)

    user.click("Floor")
    user.do("focus_around")
    assert user.drawn == CHAIN[1:8]
    user.do("focus_above")
    assert user.drawn == CHAIN[:5]
    user.do("go_back", "go_back")
    assert user.drawn == CHAIN
    user.do("go_forward")
    assert user.drawn == CHAIN[1:8]
    user.do("go_forward", "go_forward")  # the second has nowhere to go
    assert user.drawn == CHAIN[:5]


def test_going_through_matches_and_highlights(user, qtbot):
    proto = chain()
    for index in (0, 2, 5):
        proto.graph.node[index].name = f"wanted_{index}"
    user.open(proto)
    assert not user.action("next_highlight").isEnabled()
    search = user.window.graph.search
    user.do("find")
    qtbot.keyClicks(search.query, "wanted")
    user.wait()
    user.do("find_previous")
    assert (selected(user), search.count.text()) == (["Neg"], "3 of 3")
    user.do("find_previous")
    assert (selected(user), search.count.text()) == (["Cos"], "2 of 3")
    for expected in ("Neg", "Abs", "Cos"):
        user.do("next_highlight")
        assert selected(user) == [expected]


def test_collapsing_modules_closing_bodies_and_expanding_everything(user):
    proto = model(
        "a = Sin(x)  b = Cos(a)  c = Neg(b)  y = If(flag) <"
        "then_branch = yes () => (float[2] p) { p = Exp(c) },"
        "else_branch = no () => (float[2] q) { q = Abs(c) }>",
        x="float[2]",
        flag="bool",
    )
    names = ["/net/block/Sin", "/net/block/Cos", "/net/Neg"]
    for node, name in zip(proto.graph.node, names, strict=False):
        node.name = name

    def titles():
        return [card(user, op).title for op in ("Sin", "Cos", "Neg", "Exp")]

    user.open(proto)
    user.click("Sin")
    user.do("collapse_module")
    assert titles() == ["▸ net/block", "▸ net/block", "Neg", "Exp"]
    user.do("collapse_module")
    assert titles() == ["▸ net", "▸ net", "▸ net", "Exp"]
    user.do("close_everything")
    assert titles() == ["▸ net", "▸ net", "▸ net", "▸ If"]
    user.do("expand_all")
    assert titles() == ["Sin", "Cos", "Neg", "Exp"]


def test_hiding_shape_arithmetic_and_showing_attributes(user):
    def lines(op):
        return [line.text for line in card(user, op).lines]

    user.open(
        model(
            "s = Shape(x)  r = Reshape(z, s)  y = Gemm<alpha=2.0, beta=1.0, transB=1>(r, x)",
            x="float[n,4]",
            z="float[n,2,2]",
            outputs="float[n,n] y",
        )
    )
    assert (user.drawn, lines("Gemm")) == (
        ["Gemm", "Reshape", "Shape"],
        ["alpha = 2", "transB = 1"],
    )
    user.do("hide_sizes", "show_attributes")
    assert checked(user, "hide_sizes", "show_attributes") == ["hide_sizes", "show_attributes"]
    assert (user.drawn, lines("Reshape")) == (["Gemm", "Reshape"], ["shape from sizes"])
    assert [line.replace(" ", "").partition("=")[0] for line in lines("Gemm")] == [
        "alpha",
        "beta",
        "transB",
    ]
    user.do("hide_sizes", "show_attributes")
    assert (user.drawn, lines("Gemm")) == (
        ["Gemm", "Reshape", "Shape"],
        ["alpha = 2", "transB = 1"],
    )


def test_themes_the_minimap_and_animation(user):
    def is_dark():
        return user.canvas.grab().toImage().pixelColor(2, 2).lightness() < 128

    themes = ("system_theme", "light_theme", "dark_theme")
    user.open(model("a = Identity(x)  b = Identity(a)  y = Neg(b)", x="float[2]"))
    system_is_dark = is_dark()
    user.do("dark_theme")
    assert (is_dark(), checked(user, *themes)) == (True, ["dark_theme"])
    user.do("light_theme")
    assert (is_dark(), checked(user, *themes)) == (False, ["light_theme"])
    user.do("dark_theme", "system_theme")
    assert (is_dark(), checked(user, *themes)) == (system_is_dark, ["system_theme"])

    for shown in (False, True):
        user.do("minimap")
        assert user.window.graph.minimap.isVisible() == shown
        assert user.action("minimap").isChecked() == shown

    states = []
    user.canvas.findChild(QVariantAnimation).stateChanged.connect(lambda new, _: states.append(new))
    user.do("animate", "step")
    assert (states, checked(user, "animate")) == ([], [])
    user.do("animate", "step")
    assert QVariantAnimation.State.Running in states
