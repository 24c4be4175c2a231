"""The status bar's Cancel, which becomes Force Stop for work that does not heed it."""

import pytest
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QLabel

from foldlight_app.engine.messages import CANCEL, Progress
from foldlight_app.state.session import Session
from foldlight_app.window.activity import Activity
from tests.app.engine.fake_engine import Bench
from tests.models import model

STUCK_RULE = """
import pathlib, time
here = pathlib.Path(__file__).parent

@rule('Neg')
def stuck(node, facts):
    if (here / 'armed').exists():
        (here / 'began').touch()
        time.sleep(1000)
    return replace(node, op.Abs(node.inputs[0]))
"""


def hurry(activity):
    """Its timers end at the next turn of the event loop."""
    for timer in activity.findChildren(QTimer):
        timer.setInterval(0)


def press(qtbot, activity, text):
    qtbot.waitUntil(lambda: activity.stop.isVisible() and activity.stop.text() == text)
    qtbot.mouseClick(activity.stop, Qt.MouseButton.LeftButton)


@pytest.fixture
def bench(qapp, tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def activity(bench, qtbot):
    session = Session(bench.engine, placer=None)
    activity = Activity(session, session.background(session))
    qtbot.addWidget(activity)
    hurry(activity)
    return activity


def test_a_command_shows_with_its_progress_until_it_ends(bench, activity, qtbot):
    text = activity.findChild(QLabel)
    bench.command("optimizing")
    qtbot.waitUntil(activity.isVisible)
    assert text.text() == "Optimizing…"
    bench.deliver(Progress("Round 2"))
    qtbot.wait(5)
    assert (text.text(), activity.stop.text()) == ("Round 2", "Cancel")
    bench.query("why")
    bench.reply(None)
    qtbot.wait(5)
    assert not activity.isVisible()


def test_work_that_ignores_cancel_is_killed_by_the_next_press(bench, activity, qtbot):
    bench.command("optimizing")
    press(qtbot, activity, "Cancel")
    assert (bench.sent, bench.engine.link.killed) == (["optimizing", CANCEL], False)
    press(qtbot, activity, "Force Stop")
    assert bench.engine.link.killed
    bench.die()
    assert not activity.isVisible()


def test_a_double_click_on_cancel_kills_nothing(bench, activity):
    bench.command("optimizing")
    activity.stop.click()
    activity.stop.click()
    assert (bench.sent, bench.engine.link.killed) == (["optimizing", CANCEL, CANCEL], False)


@pytest.mark.parametrize("late", [False, True], ids=["at once", "after the offer"])
def test_work_that_stops_leaves_no_force_stop_for_the_next(bench, activity, qtbot, late):
    bench.command("optimizing")
    activity.stop.click()
    if late:
        qtbot.waitUntil(lambda: activity.stop.text() == "Force Stop")
    bench.command("saving")
    bench.heed_cancel()
    qtbot.wait(5)
    assert activity.stop.text() == "Cancel"
    press(qtbot, activity, "Cancel")
    assert (bench.sent[-2:], bench.engine.link.killed) == (["saving", CANCEL], False)


def test_a_query_that_holds_up_a_command_can_be_killed(bench, activity, qtbot):
    bench.query("counts")
    bench.command("undoing")
    press(qtbot, activity, "Cancel")
    assert activity.findChild(QLabel).text() == "Stopping…"
    press(qtbot, activity, "Force Stop")
    assert bench.engine.link.killed


def test_force_stop_ends_a_real_step_and_keeps_the_history(user, qtbot):
    activity = user.window.activity
    user.open(model("a = Identity(x)  y = Neg(a)", x="float[2]"))
    user.do("step")
    user.load_rules("stuck.py", STUCK_RULE)
    user.choose("stuck")
    hurry(activity)
    (user.folder / "armed").touch()
    user.action("step").trigger()
    qtbot.waitUntil((user.folder / "began").exists, timeout=30_000)
    qtbot.waitUntil(activity.isVisible)
    user.action("dismiss").trigger()  # Escape is the first press
    with qtbot.waitSignal(user.session.engine.died):
        press(qtbot, activity, "Force Stop")
    user.wait()
    assert "The engine stopped (Force Stop)" in user.banner
    assert "The model and its history are kept." in user.banner
    assert (user.drawn, activity.isVisible()) == (["Neg"], False)
    user.do("undo")
    assert user.drawn == ["Identity", "Neg"]
