import base64
import json
import os
import random
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import onnx
import psutil
import pygraphviz
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QPushButton, QTextEdit

from foldlight_app.state.panel_ids import PanelId
from foldlight_resources import bundled
from tests.app.conftest import is_running
from tests.models import model
from tests.passes.runs.test_runs import ENDLESS

NAMES = ["<b>x</b>", 'a"];b', "=1+1", "<img src=x>&amp;\\N", "w" * 10_000]


def hostile():
    proto = model(
        "a = Neg(1.0)  b = Add(x, a)  c = Shape(b)  d = Identity(c)  y = Neg(d)", x="float[n]"
    )
    for node, name in zip(proto.graph.node, NAMES, strict=True):
        node.name = name
    proto.graph.input[0].name = proto.graph.node[1].input[0] = NAMES[0]
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "<i>n"
    proto.doc_string = proto.graph.name = NAMES[3]
    return proto


def test_a_bad_file_gets_a_message_and_the_model_stays(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("step")
    before = user.session.status
    (path := user.folder / "page.onnx").write_text("<html>")
    for bad, words in ((path, "web page"), (user.folder / "none.onnx", "does not exist")):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(bad)])
        user.window.dropEvent(
            QDropEvent(
                QPointF(),
                Qt.DropAction.CopyAction,
                data,
                Qt.MouseButton.LeftButton,
                Qt.KeyboardModifier.NoModifier,
            )
        )
        user.wait()
        assert (user.window.banner.isVisible(), words in user.window.banner.text.text()) == (
            True,
            True,
        )
    user.do("undo", "redo")
    assert user.session.status == before


def test_a_faulty_model_draws_with_its_problems_and_no_passes(user):
    user.open(model("a = Neg(y)  y = Abs(a)", outputs="float[2] y"))
    assert (user.drawn, user.docks.problems.isVisible()) == (["Abs", "Neg"], True)
    assert "cycle" in user.docks.problems.page.toPlainText()
    assert [user.action(name).isEnabled() for name in ("step", "check", "save_model")] == [
        False,
        False,
        True,
    ]


def test_unsaved_steps_are_asked_about(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("step")
    user.always_reply("")
    user.open("examples/4-fusion.onnxtxt")
    assert not user.window.close()
    assert user.session.status.position == 1
    user.always_reply("Save History…")
    user.answer(file_to_save=user.folder / "kept.foldlight")
    user.open("examples/4-fusion.onnxtxt")
    assert "Conv" in user.drawn
    kept = json.loads((user.folder / "kept.foldlight").read_text("utf-8"))
    assert (Path(kept["model"]["path"]).name, kept["position"]) == ("1-folding.onnxtxt", 1)
    assert [step["title"] for step in kept["steps"]] == ["fold-constants"]


def test_a_changed_file_can_be_reloaded_with_its_steps(user, qtbot):
    user.open(model("k = Neg(1.0)  y = Add(x, k)", x="float[2]"))
    user.do("step")
    onnx.save(
        model("k = Neg(1.0)  t = Add(x, k)  y = Abs(t)", x="float[2]"), user.folder / "model.onnx"
    )
    qtbot.waitUntil(lambda: bool(user.notices))
    dict(user.notices[0].offers)["Reload"]()
    user.wait()
    assert user.drawn == ["Abs", "Add"]


@pytest.mark.parametrize("how", ["cancel", "kill onnxruntime", "kill the engine"])
def test_a_run_that_is_cut_short_leaves_the_history_whole(user, qtbot, how):
    user.open(
        model(
            f"k = Neg(1.0)  y1 = Add(x, k)  {ENDLESS}",
            x="float[2]",
            outputs="float[2] y, float[2] y1",
        )
    )
    user.do("step")
    status, engine = user.session.status, psutil.Process(user.session.engine.link.process.pid)
    user.action("check").trigger()
    qtbot.waitUntil(user.window.activity.isVisible)
    (runtime,) = engine.children()
    {
        "cancel": user.window.activity.stop.click,
        "kill onnxruntime": runtime.kill,
        "kill the engine": engine.kill,
    }[how]()
    qtbot.waitUntil(lambda: not is_running(runtime))
    user.wait()
    said = user.docks.run.page.toPlainText() + user.window.banner.text.text()
    assert {
        "cancel": "Cancelled",
        "kill onnxruntime": "crashed",
        "kill the engine": "started again",
    }[how] in said
    assert user.session.status == status
    user.do("undo")
    assert "Neg" in user.drawn


def test_work_is_offered_back_after_a_crash(start_user):
    first = start_user()
    first.open("examples/1-folding.onnxtxt")
    first.do("optimize")
    second = start_user()
    assert second.window.recovery.abandoned() is None  # the first is still running
    shutil.copy(first.window.recovery.path, left := first.window.recovery.path.with_stem("crashed"))
    second.window.restoring.offer()
    dict(second.notices[0].offers)["Restore"]()
    second.wait()
    assert (second.session.status, left.exists()) == (first.session.status, False)


def test_an_unexpected_error_has_a_report_and_the_history_goes_on(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("step")
    user.session.engine.command("Failing", lambda api: api.stepper.jump(position="not a number"))
    user.wait()
    assert "Traceback" in user.notices.pop().report
    next(
        b for b in user.window.banner.findChildren(QPushButton) if b.text() == "Show Report"
    ).click()
    next(
        b for b in user.window.findChild(QDialog).findChildren(QPushButton) if b.text() == "Copy"
    ).click()
    assert "TypeError" in QApplication.clipboard().text()
    user.do("undo")


def test_nothing_is_left_behind(user):
    user.open("examples/1-folding.onnxtxt")
    user.do("step", "check")
    scratch = Path(user.session.engine.link.scratch)
    assert list(scratch.iterdir())
    user.window.close_now()
    assert not scratch.exists()
    assert [path.name for path in (user.folder / "home").rglob("*.*")] == ["settings.json"]


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))


def test_names_stay_text_everywhere(user):
    user.open(hostile())
    user.do("show_names")
    assert NAMES[3] in user.docks.inspector.page.toPlainText()
    for op, name in (("Add", NAMES[1]), ("Identity", NAMES[3])):
        user.click(op)
        assert name in user.docks.inspector.page.toPlainText()
        assert name in QTextEdit(user.canvas.tip(user.node(op).id)).toPlainText()
    user.do("ask_why")
    assert NAMES[0] in user.docks.why.page.toPlainText()
    assert all(
        label.textFormat() == Qt.TextFormat.PlainText
        for label in user.window.findChildren(QLabel)
        if "<" in label.text()
    )
    texts = {
        element.text
        for element in ElementTree.parse(user.save("export_picture", "graph.svg")).iter()
    }
    assert set(NAMES[:4]) <= texts
    drawn = pygraphviz.AGraph(user.save("export_picture", "graph.dot")).draw(
        format="svg", prog="dot"
    )
    assert set(NAMES[:4]) <= {element.text for element in ElementTree.fromstring(drawn).iter()}
    user.do("step")
    assert NAMES[0] in user.caption
    user.answer(note="<script>alert(1)</script>")
    user.do("annotate", "optimize")
    tags = Tags(user.save("export_walkthrough", "steps.html").read_text()).tags
    assert not {"b", "i", "script"} & {tag for tag, _ in tags}
    pictures = [
        attributes["src"].removeprefix("data:image/svg+xml;base64,")
        for tag, attributes in tags
        if tag == "img"
    ]
    assert len(pictures) == 2 * len(user.session.status.entries) - 1
    assert all(
        ElementTree.fromstring(base64.b64decode(picture)).tag.endswith("svg")
        for picture in pictures
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("FOLDLIGHT_EXAMPLES", 0)) // 100 or 1))
def test_random_actions_while_work_is_in_flight(user, qtbot, seed):
    rng, window = random.Random(seed), user.window
    files = [entry[0] for folder in ("examples", "lessons") for entry in bundled(folder)]
    user.answer(file_to_open=None, file_to_save=None, note="n")
    user.open(rng.choice(files))
    skipped = (user.action("quit"), user.action("palette"))
    actions = [
        action
        for path, action in window.commands.entries()
        if action not in skipped and not path.startswith("Help")
    ]
    actions += [
        user.action(name) for name in ("step", "step", "run_pass", "undo", "redo", "optimize")
    ] * 5
    for _ in range(350):
        way, view = rng.random(), user.session.view
        if way < 0.6:
            rng.choice(actions).trigger()
        elif way < 0.8:
            keys = rng.choices([*view.nodes, *view.nodes, *view.values], k=rng.randint(1, 2))
            user.session.bring_into_view(keys)
            user.session.select(keys)
        elif way < 0.9:
            user.session.choose_pass(rng.choice(user.session.status.passes).name)
        elif way < 0.94:
            window.lesson.turn(rng.choice([1, 1, -1]))
        elif way < 0.97:
            window.activity.cancel()
        else:
            window.opening.open(rng.choice(files))
        qtbot.wait(rng.choice([0, 0, 1, 5, 40]))
    user.wait()
    window.pages.show_graph()
    user.session.close_trace()
    user.wait()
    assert user.canvas.scene.view is user.session.view
    onnx.checker.check_model(result := onnx.load(user.save("save_model", "end.onnx")))
    main = [
        node for node in user.session.view.nodes.values() if node.graph == user.session.view.main
    ]
    assert sorted(node.op for node in main) == sorted(
        node.op_type for node in result.graph.node if node.op_type != "Constant"
    )


@pytest.mark.parametrize(
    ("failing", "panel"),
    [
        ("foldlight_viewer.queries.index.Index.search", PanelId.PASSES),
        ("foldlight_app.panels.outline_entries.tree_of", PanelId.OUTLINE),
    ],
)
def test_an_error_in_a_search_or_the_outline_is_reported(user, monkeypatch, failing, panel):
    user.open("examples/1-folding.onnxtxt")
    monkeypatch.setattr(failing, lambda *_: 1 / 0)
    user.show(panel)
    user.do("find")
    user.window.graph.search.query.setText("relu")
    user.wait()
    assert {"ZeroDivisionError" in notice.report for notice in user.notices} == {True}
    user.notices.clear()
