"""Takes the pictures. With a folder of models, also the overview and those beside Netron's."""

import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter

from foldlight_passes.data.view import call_of
from foldlight_resources import ROOT
from tests.benchmarks.measuring import PEERS
from tests.driving import action_named, opened, pause, settle

FOLDER = Path(__file__).parents[2] / "docs" / "pictures"


def photograph(window, part=None):
    settle(window)
    pause(0.5)
    return (part or window).grab().toImage()


def select(window, op):
    nodes = [node for node in window.session.view.nodes.values() if node.op == op]
    window.session.select([min(nodes, key=lambda node: node.rank).id])


def preview(name, example, pass_name, after=(), selected=None):
    """The graph and its legend, without the panels."""
    with opened(ROOT / "examples" / f"{example}.onnxtxt", (1060, 860)) as window:
        action_named(window, "minimap").trigger()
        for earlier in after:
            window.session.choose_pass(earlier)
            action_named(window, "run_pass").trigger()
            settle(window)
        window.session.choose_pass(pass_name)
        if selected:
            select(window, selected)
        settle(window)
        action_named(window, "fit").trigger()
        photograph(window, window.graph).save(str(FOLDER / f"{name}.png"))


def readme():
    preview("folding", "1-folding", "fold-constants")
    inlining = ("inline-functions", "fold-constants")
    preview("branches", "2-functions-and-ifs", "inline-ifs", after=inlining)
    preview("groups", "4-fusion", "fuse-groups", selected="Sigmoid")
    with opened(ROOT / "examples" / "5-symbolic-shapes.onnxtxt", (1360, 720)) as window:
        action_named(window, "dark_theme").trigger()
        select(window, "Range")
        action_named(window, "ask_why").trigger()
        photograph(window).save(str(FOLDER / "why.png"))


def teaching():
    lesson = ROOT / "lessons" / "10-why-fusion-is-faster.lesson"
    with opened(lesson, (1366, 768)) as window:
        action_named(window, "present").trigger()
        window.showNormal()  # whatever the size of the screen
        window.lesson.turn(4)
        settle(window)
        photograph(window).save(str(FOLDER / "lecture.png"))
    with opened(ROOT / "examples" / "4-fusion.onnxtxt", (1500, 860)) as window:
        window.session.choose_pass("fuse-groups")
        action_named(window, "run_pass").trigger()
        settle(window)
        nodes = window.session.view.nodes.values()
        window.session.go_to(
            next(node.id for node in nodes if node.op == "Sigmoid" and call_of(node.id))
        )
        pause(1)
        photograph(window).save(str(FOLDER / "loops.png"))


def overview(model):
    with opened(model, (1500, 860)) as window:
        photograph(window).save(str(FOLDER / "overview.png"))


def trace(model):
    with opened(model, (1500, 860)) as window:
        for command in ("trace", "step", "step", "step"):
            action_named(window, command).trigger()
            settle(window)
        select(window, "Softmax")
        action_named(window, "ask_why").trigger()
        photograph(window).save(str(FOLDER / "trace.png"))


def beside_netron(model):
    path = FOLDER / f"{model.stem}.png"
    subprocess.run(
        [PEERS, Path(__file__).parents[1] / "benchmarks" / "netron_page.py", model, path],
        check=True,
        capture_output=True,
    )
    with opened(model) as window:
        both = QImage(3220, 1000, QImage.Format.Format_RGB32)
        both.fill(Qt.GlobalColor.black)
        with QPainter(both) as painter:
            painter.drawImage(0, 0, photograph(window))
            painter.drawImage(1620, 0, QImage(str(path)))
        both.scaledToWidth(2200, Qt.TransformationMode.SmoothTransformation).save(str(path))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    readme()
    teaching()
    if len(sys.argv) > 1:
        overview(Path(sys.argv[1], "smollm_dynamo.onnx"))
        trace(Path(sys.argv[1], "minilm12_dynamo.onnx"))
        for name in ("minilm", "piper", "silero_vad"):
            beside_netron(Path(sys.argv[1], f"{name}.onnx"))
