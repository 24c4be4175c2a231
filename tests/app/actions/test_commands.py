"""The commands of the File, Edit, Passes, Run and Help menus, and that no command lacks a test."""

import ast
import os
import platform
from pathlib import Path

import onnx
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QTabWidget

from foldlight_app.widgets import dialogs
from foldlight_resources import bundled
from tests.models import assert_close, feeds, model, run

SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
FOLDING = "examples/1-folding.onnxtxt"
# The entries of these menus are made from lists, and a test below goes through each menu.
LISTED_MENUS = ("View › Panels › ", "Help › Examples › ", "Help › Lessons › ")


def names_given(tree):
    """The strings in each `user.do(…)`, `user.save(…)` and `user.action(…)` of a test file."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr="do" | "save" | "action"), args=arguments):
                yield from (a.value for a in arguments if isinstance(a, ast.Constant))


def entries(user, menu):
    """The actions of a menu, by title."""
    listed = user.window.commands.entries()
    return {path.removeprefix(menu): action for path, action in listed if path.startswith(menu)}


def enabled(user, *names):
    return [user.action(name).isEnabled() for name in names]


def test_every_command_is_named_in_a_test(user):
    commands = user.window.commands
    names = set()
    for path in Path(__file__).parents[1].rglob("*.py"):
        names.update(names_given(ast.parse(path.read_text(encoding="utf-8"))))
    tested = [action for method, action in commands.actions.items() if method.__name__ in names]
    untested = [
        title
        for title, action in commands.entries()
        if action not in tested and not title.startswith(LISTED_MENUS)
    ]
    assert untested == []


def test_each_panel_has_an_entry_that_shows_it(user):
    user.open(FOLDING)
    panels = entries(user, "View › Panels › ")
    assert len(panels) == 12
    for title, action in reversed(panels.items()):
        action.trigger()
        groups = [tabs for tabs in user.window.findChildren(QTabWidget) if tabs.isVisible()]
        assert title in [tabs.tabText(tabs.currentIndex()) for tabs in groups]


def test_each_example_and_lesson_has_an_entry_that_opens_it(user):
    for folder in ("examples", "lessons"):
        actions = entries(user, f"Help › {folder.capitalize()} › ")
        files = {title: path for path, title, _ in bundled(folder)}
        assert [title.split(". ")[-1] for title in actions] == list(files) != []
        for title, action in zip(files, actions.values(), strict=True):
            action.trigger()
            user.wait()
            assert user.session.source.file == files[title]
            assert user.window.lesson.isVisible() == (folder == "lessons")


def test_about_open_and_copy_name(user):
    user.do("about")
    assert f"onnx {onnx.__version__}" in user.banner
    assert f"Python {platform.python_version()}" in user.banner

    proto = model("inner = Neg(x)  y = Abs(inner)", x="float[2]")
    proto.graph.node[1].name = "magnitude"
    onnx.save(proto, user.folder / "chosen.onnx")
    user.answer(file_to_open=None)
    user.do("open_file")
    assert user.window.welcome.isVisible()
    user.answer(file_to_open=user.folder / "chosen.onnx")
    user.do("open_file")
    assert (user.drawn, "chosen.onnx" in user.window.windowTitle()) == (["Abs", "Neg"], True)

    assert enabled(user, "copy_name") == [False]
    user.click("Abs")
    user.do("copy_name")
    assert QApplication.clipboard().text() == "magnitude"
    user.click("Neg", Qt.KeyboardModifier.ControlModifier)
    user.do("copy_name")
    assert QApplication.clipboard().text() == "magnitude\ninner"  # a nameless node gives its output


def test_saving_without_origins_and_in_two_stages(user, monkeypatch):
    def has_origins(path):
        return any(node.metadata_props for node in onnx.load(path).graph.node)

    proto = model(
        "k = Neg([1.0, 2.0])  t = Transpose<perm=[0,2,1]>(x)  u = Transpose<perm=[1,2,0]>(t)"
        "  y = Add(u, k)",
        x="float[2,3,4]",
    )
    user.open(proto)
    user.do("optimize")
    assert has_origins(user.save("save_model", "with.onnx"))
    user.do("strip_origins")
    assert user.action("strip_origins").isChecked()
    assert not has_origins(user.save("save_model", "without.onnx"))

    paths = [user.folder / "main.onnx", user.folder / "folder.onnx"]
    answers = iter(paths)
    monkeypatch.setattr(dialogs, "file_to_save", lambda *_: next(answers))
    user.do("save_in_two_stages")
    assert f"Saved {paths[0]}." in user.banner
    main, folder = map(onnx.load, paths)
    assert [node.op_type for node in folder.graph.node] == ["Neg"]
    assert [node.op_type for node in main.graph.node] == ["Transpose", "Add"]
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}
    names = [output.name for output in folder.graph.output]
    constants = dict(zip(names, run(folder, stored), strict=True))
    assert_close(run(proto, feeds(proto)), run(main, feeds(proto) | constants))


def test_moving_by_rewrites_and_comparing_with_the_original(user):
    user.open(model("a = Identity(x)  b = Identity(a)  c = Identity(b)  y = Neg(c)", x="float[2]"))
    assert enabled(user, "rewind", "advance", "restart", "since_original") == [False] * 4
    user.do("run_pass")
    assert (user.drawn, enabled(user, "advance")) == (["Neg"], [False])
    user.do("rewind")
    assert user.drawn == ["Identity", "Neg"]
    user.do("restart")
    assert user.drawn.count("Identity") == 3
    user.do("advance")
    assert user.drawn.count("Identity") == 2
    user.do("advance", "since_original")
    pair = user.window.comparison
    assert (pair.isVisible(), "4 → 2 nodes." in pair.summary.text()) == (True, True)
    assert [len(canvas.scene.view.nodes) for canvas in (pair.left.canvas, pair.right.canvas)] == [
        4,
        2,
    ]


def test_lowering_a_pass_and_ungrouping(user):
    def listed_passes():
        tree = user.docks.passes.tree
        return [tree.topLevelItem(row).text(0) for row in range(tree.topLevelItemCount())]

    user.open(model("i = Identity(x)  a = Sin(i)  b = Neg(a)  y = Exp(b)", x="float[2]"))
    before = listed_passes()
    place = before.index("remove-noops")
    assert enabled(user, "lower_pass", "ungroup") == [False, False]
    user.choose("remove-noops")
    user.do("lower_pass")
    assert listed_passes()[place : place + 2] == [before[place + 1], "remove-noops"]

    user.do("run_pass")
    user.choose("fuse-groups")
    user.do("run_pass")
    (group,) = user.drawn
    user.click(group)
    user.do("ungroup")
    assert user.drawn == ["Exp", "Neg", "Sin"]


def test_comparing_a_device_with_the_cpu(start_user, monkeypatch):
    """WGSL promises nothing for the sine of a huge number."""
    if not SWIFTSHADER.exists() and not os.environ.get("FOLDLIGHT_CI"):
        pytest.skip("SwiftShader is not installed")
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(SWIFTSHADER))
    user = start_user()
    user.open(model("a = Abs(x)  b = Mul(a, 1e15)  s = Sin(b)  y = Neg(s)", x="float[64]"))
    assert enabled(user, "check_device", "find_divergence") == [False, False]
    user.qtbot.keyClick(user.window.devices, Qt.Key.Key_Down)
    assert "WebGPU" in user.window.devices.currentText()
    page = user.docks.run.page
    user.do("check_device")
    assert page.isVisible()
    assert "Find the first node that differs" in page.toPlainText()
    user.do("find_divergence")
    assert "is the first node on which WebGPU" in page.toPlainText()
    assert user.session.selected_nodes == [user.node("Sin")]
