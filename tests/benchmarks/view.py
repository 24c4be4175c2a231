import os
import random
import subprocess
import tempfile
import time
from itertools import pairwise, product
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer

from foldlight_viewer.widgets.canvas import Canvas
from tests.benchmarks.measuring import (
    FOLDLIGHT,
    PEERS,
    heading,
    line,
    median,
    memory,
    whole_process,
)
from tests.driving import action_named, opened, pause, settle


def netron(path):
    script = Path(__file__).with_name("netron_page.py")
    return float(
        subprocess.check_output(
            [PEERS, script, path], text=True, stderr=subprocess.DEVNULL
        ).split()[-1]
    )


def percentile(times, share=0.95):
    return 1e3 * sorted(times)[int(len(times) * share)]


def start_up(path_of):
    heading("Seconds to the drawn graph", "Foldlight", "Netron", "Times faster")
    theirs = {
        name: median(lambda name=name: netron(path_of(name)), 3 if name == "minilm" else 1)
        for name in ("minilm", "piper", "kokoro")
    }
    with tempfile.TemporaryDirectory() as folder:
        for name in (*theirs, "llama_deep"):
            command = [*FOLDLIGHT, path_of(name), "--screenshot", Path(folder, "window.png")]
            ours, peer = (
                median(lambda command=command: whole_process(command)),
                theirs.get(name, theirs["minilm"]),
            )
            line(
                name if name in theirs else f"{name}, beside Netron's minilm",
                ours,
                peer,
                peer / ours,
            )


def to_screen(window, command):
    loop, start = QEventLoop(), time.perf_counter()
    window.graph.drawn.connect(loop.quit)
    action_named(window, command).trigger()
    loop.exec()
    window.graph.canvas.repaint()
    return time.perf_counter() - start


def longest_stall(window, action):
    ticks, timer = [time.perf_counter()], QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
    timer.start()
    action()
    settle(window)
    return round(1e3 * max(b - a for a, b in pairwise(ticks)))


def frames(scene):
    """At each zoom the view jumps to three places, and scrolls on from each."""
    canvas, rng, worst = Canvas(), random.Random(0), 0
    canvas.setFixedSize(1600, 1000)
    canvas.set_scene(scene)
    canvas.show()
    pause(0.2)
    canvas.fit()
    for zoom in (canvas.zoom, 0.005, 0.02, 0.035, 0.1, 0.2, 0.35, 0.56, 0.71, 1, 2, 4):
        times = []
        for _ in range(3):
            canvas.look_at(0, rng.uniform(0, scene.bounds.height), zoom)
            for _ in range(40):
                canvas.pan(0, 40)
                start = time.perf_counter()
                canvas.repaint()
                times.append(time.perf_counter() - start)
        worst = max(worst, percentile(times))
    canvas.close()
    return worst


def main(path_of):
    start_up(path_of)
    heading(
        "Milliseconds",
        "Stall, loading",
        "Stall, optimizing",
        "Step, median / 95th",
        "Undo, median / 95th",
        "Frame, 95th at the worst zoom",
    )
    for name, shown in product(("piper", "llama_deep"), ("overview", "all nodes")):
        with opened() as window:
            loading = longest_stall(window, lambda name=name: window.opening.open(path_of(name)))
            if shown == "all nodes":
                action_named(window, "overview").trigger()
                settle(window)
            painting = frames(window.graph.canvas.scene)
            steps, undos = (
                [to_screen(window, command) for _ in range(60)] for command in ("step", "undo")
            )
            settle(window)
            optimizing = longest_stall(window, action_named(window, "optimize").trigger)
            spans = (
                f"{percentile(times, 0.5):.0f} / {percentile(times):.0f}"
                for times in (steps, undos)
            )
            line(f"{name}, {shown}", loading, optimizing, *spans, painting)
    heading("1,000 steps", "MB added, all processes", "MB of growth in constants")
    with opened(path_of("piper")) as window:
        before, stored, new = memory(os.getpid()), window.session.status.bytes, 0
        for _ in range(1000):
            to_screen(window, "step")
            new, stored = (
                new + max(window.session.status.bytes - stored, 0),
                window.session.status.bytes,
            )
        settle(window)
        line("piper", memory(os.getpid()) - before, new / 1e6)
