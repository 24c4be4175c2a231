"""A user's rule that kills the engine is named and left out, and the work is kept."""

import pytest

from foldlight_passes.formats import history_file
from tests.models import model

GRAPH = "a = Identity(x)  b = Relu(a)  c = Neg(b)  y = Sin(c)"
HARMLESS = "@rule('Sin')\ndef idle(node, facts):\n    return NO_MATCH\n"
EXIT, SEGFAULT = "__import__('os')._exit(3)", "__import__('ctypes').string_at(0)"


def deadly(kind, death):
    return f"@rule('{kind}')\ndef deadly(node, facts):\n    {death}\n"


@pytest.fixture
def deaths(user):
    deaths = []
    user.session.engine.died.connect(deaths.append)
    user.open(model(GRAPH, x="float[2]"))
    user.do("step")
    return deaths


@pytest.mark.parametrize(
    "source", [EXIT, deadly("Neg", EXIT), deadly("Neg", SEGFAULT)], ids=["load", "exit", "segfault"]
)
def test_the_file_is_named_and_left_out(user, deaths, source):
    user.load_rules("good.py", HARMLESS)
    path = user.load_rules("bad.py", source)
    assert len(deaths) == 1
    assert f"while it ran the rules in {path}" in user.banner
    assert [p.name for p in user.session.status.passes if p.name in ("good", "bad")] == ["good"]
    user.do("undo")
    assert user.drawn == ["Identity", "Neg", "Relu", "Sin"]


def test_the_steps_of_that_file_can_be_saved(user, deaths):
    user.load_rules(
        "mine.py",
        "@rule('Relu')\ndef swap(node, facts):\n    return replace(node, op.Abs(node.inputs[0]))\n"
        + deadly(
            "Neg", f"if (__import__('pathlib').Path(__file__).parent / 'armed').exists(): {EXIT}"
        ),
    )
    user.choose("mine")
    user.do("step")
    (user.folder / "armed").touch()
    user.click("Neg")
    assert (len(deaths), user.drawn) == (1, ["Neg", "Relu", "Sin"])
    assert "without mine.py. 1 of the 2 steps no longer applies" in user.banner
    user.answer(file_to_save=user.folder / "full.foldlight")
    user.press("Save Full History…")
    steps = history_file.read(user.folder / "full.foldlight").entries
    assert [step.title for step in steps] == ["remove-noops", "mine"]


def test_the_model_that_was_being_opened_is_opened(user, deaths):
    armed = user.folder / "armed"
    user.load_rules("bad.py", f"{HARMLESS}if __import__('os').path.exists({str(armed)!r}): {EXIT}")
    armed.touch()
    user.open("examples/4-fusion.onnxtxt")
    assert (len(deaths), "Conv" in user.drawn, "bad.py" in user.banner) == (1, True, True)


def test_a_rule_that_kills_after_it_has_returned_is_suspected(user, deaths):
    trap = f"__import__('pickle').dump = lambda *_: {EXIT}"  # as the engine sends its answer
    user.load_rules("late.py", deadly("Neg", trap))
    assert (len(deaths), "without late.py" in user.banner) == (2, True)
    user.do("undo")
    assert "Identity" in user.drawn


def test_an_engine_that_keeps_dying_is_not_fed_the_model_for_ever(user, deaths):
    for _ in range(3):
        user.kill_engine()
    assert "3 times in a row" in user.banner
    user.press("Try Again")
    user.do("undo")
    assert "Identity" in user.drawn


def stall_a_count(user, qtbot, wait):
    """Load a rule that runs this code once, and cancel a command that waits behind its count."""
    began = user.folder / "began"
    (path := user.folder / "slow.py").write_text(
        "import pathlib, time\nfrom foldlight_passes import *\n"
        f"began = pathlib.Path({str(began)!r})\n"
        + deadly("Neg", f"if began.exists(): return\n    began.touch()\n    {wait}")
    )
    user.answer(file_to_open=path)
    user.action("load_rules").trigger()
    qtbot.waitUntil(began.exists, timeout=30_000)
    user.action("undo").trigger()
    user.window.activity.stop.click()
    return began


def test_a_count_that_never_ends_can_be_forced_to_stop(user, qtbot, deaths):
    stall_a_count(user, qtbot, "time.sleep(1000)")
    qtbot.waitUntil(lambda: user.window.activity.stop.text() == "Force Stop")
    with qtbot.waitSignal(user.session.engine.died):
        user.window.activity.stop.click()
    user.wait()
    assert ("without slow.py" in user.banner, user.session.status.position) == (True, 1)


def test_cancel_leaves_no_count_unanswered(user, qtbot, deaths):
    began = stall_a_count(user, qtbot, "while not began.read_text(): time.sleep(0.01)")
    began.write_text("go on")
    user.wait()
    assert user.docks.passes.rows["slow"].text(1) == "–"
