"""Takes the README's pictures. Given a folder of models, also those beside Netron's."""

import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter

from foldlight_resources import ROOT
from tests.benchmarks.measuring import PEERS
from tests.driving import action_named, opened, pause, settle

FOLDER = Path(__file__).parents[2] / "docs" / "pictures"


def photograph(window):
    settle(window)
    pause(0.5)
    return window.grab().toImage()


def readme():
    with opened(ROOT / "examples" / "1-folding.onnxtxt", (1360, 720)) as window:
        window.session.choose_pass("fold-constants")
        photograph(window).save(str(FOLDER / "stepping.png"))
        action_named(window, "dark_theme").trigger()
        window.opening.open(ROOT / "examples" / "5-symbolic-shapes.onnxtxt")
        settle(window)
        window.session.select(
            node.id for node in window.session.view.nodes.values() if node.op == "Range"
        )
        action_named(window, "ask_why").trigger()
        photograph(window).save(str(FOLDER / "why.png"))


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
    for name in ("minilm", "piper", "silero_vad") if sys.argv[1:] else ():
        beside_netron(Path(sys.argv[1], f"{name}.onnx"))
