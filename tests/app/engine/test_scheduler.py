"""The order in which requests reach the engine, and who hears of each outcome."""

import signal

import pytest

from foldlight_app.engine.messages import CANCEL, Progress, Recorded, Reply, Unexpected, Update
from foldlight_app.engine.rule_note import RuleNote
from foldlight_app.engine.topics import Topic
from foldlight_passes.support.errors import Cancelled, FoldlightError
from tests.app.engine.fake_engine import Bench


@pytest.fixture
def bench(qapp, tmp_path):
    return Bench(tmp_path)


def cancelled(bench):
    return [tag for tag, error in bench.errors if isinstance(error, Cancelled)]


def test_requests_go_one_at_a_time_and_each_gets_its_own_reply(bench):
    bench.command("step")
    bench.command("undo")
    assert (bench.sent, bench.engine.busy_with, bench.engine.idle) == (["step"], "Step", False)
    bench.reply(1)
    assert (bench.sent, bench.engine.busy_with) == (["step", "undo"], "Undo")
    bench.reply(2)
    assert bench.answers == [("step", 1), ("undo", 2)]
    assert (bench.engine.busy_with, bench.engine.idle) == ("", True)


def test_commands_pass_queries_and_queries_pass_idle_ones(bench):
    bench.command("open")
    bench.query("devices", idle=True)
    bench.query("why")
    bench.query("counts")
    bench.command("step")
    bench.reply(1, 2, 3, 4, 5)
    assert bench.sent == ["open", "step", "why", "counts", "devices"]
    assert bench.answers == [("open", 1), ("step", 2), ("why", 3), ("counts", 4), ("devices", 5)]


def test_a_command_interrupts_a_query_which_is_asked_again_before_the_others(bench):
    bench.query("why")
    bench.query("counts")
    assert (bench.sent, bench.engine.busy_with) == (["why"], "")
    bench.command("step")
    bench.command("undo")
    assert (bench.sent, bench.engine.busy_with) == (["why", CANCEL], "Step")
    bench.heed_cancel()
    bench.reply(1, 2, 3, 4)
    assert bench.answers == [("step", 1), ("undo", 2), ("why", 3), ("counts", 4)]
    assert bench.errors == []


def test_a_query_can_be_interrupted_twice(bench):
    bench.query("why")
    for tag in ("step", "undo"):
        bench.command(tag)
        bench.heed_cancel()
        bench.reply(None)
    assert bench.sent == ["why", CANCEL, "step", "why", CANCEL, "undo", "why"]


def test_a_query_interrupts_an_idle_one(bench):
    bench.query("devices", idle=True)
    bench.query("why")
    bench.heed_cancel()
    bench.reply(1, 2)
    assert bench.sent == ["devices", CANCEL, "why", "devices"]
    assert bench.answers == [("why", 1), ("devices", 2)]


def test_a_query_that_ends_despite_the_interruption_is_not_asked_again(bench):
    bench.query("why")
    bench.command("step")
    bench.reply(1, 2)
    assert bench.answers == [("why", 1), ("step", 2)]
    assert bench.sent == ["why", CANCEL, "step"]


def test_a_query_that_fails_despite_the_interruption_is_not_asked_again(bench):
    error = FoldlightError("That node is gone.")
    bench.query("why")
    bench.command("step")
    bench.fail(error)
    bench.reply(1)
    assert (bench.errors, bench.sent) == ([("why", error)], ["why", CANCEL, "step"])


def test_only_the_newest_query_on_a_topic_is_answered(bench):
    bench.query("running", topic=Topic.WHY)
    bench.query("waiting", topic=Topic.WHY)
    bench.query("other", topic=Topic.WHY_REMEDIES)
    bench.query("newest", topic=Topic.WHY)
    bench.reply(1, 2, 3)
    assert bench.sent == ["running", "other", "newest"]
    assert bench.answers == [("other", 2), ("newest", 3)]


def test_an_interrupted_query_is_not_asked_again_once_it_is_replaced(bench):
    bench.query("older", topic=Topic.WHY)
    bench.command("step")
    bench.query("newer", topic=Topic.WHY)
    bench.heed_cancel()
    bench.reply(1, 2)
    assert (bench.sent, bench.errors) == (["older", CANCEL, "step", "newer"], [])


def test_forgetting_a_topic_drops_all_its_subjects_and_nothing_else(bench):
    bench.command("model")
    bench.query("one", topic=Topic.REWRITE_COUNT, subject="a")
    bench.query("other", topic=Topic.REWRITE_COUNT, subject="b")
    bench.query("beside", topic=Topic.WHY)
    bench.engine.forget(Topic.REWRITE_COUNT)
    bench.reply(1, 2)
    assert (bench.answers, bench.engine.idle) == ([("model", 1), ("beside", 2)], True)


def test_a_key_that_is_held_down_queues_only_eight_commands(bench):
    for _ in range(30):
        bench.command("step")
    bench.command("undo")
    while not bench.engine.idle:
        bench.reply(None)
    assert bench.sent == ["step"] * 9 + ["undo"]


def test_cancel_ends_the_commands_and_keeps_the_queries(bench):
    bench.command("optimize")
    bench.command("save")
    bench.query("why")
    bench.engine.cancel()
    assert (cancelled(bench), bench.engine.busy_with) == (["save"], "Optimize")
    bench.heed_cancel()
    bench.reply(1)
    assert bench.sent == ["optimize", CANCEL, "why"]
    assert (cancelled(bench), bench.answers) == (["save", "optimize"], [("why", 1)])


def test_cancel_with_no_command_changes_nothing(bench):
    bench.query("why")
    bench.engine.cancel()
    assert (bench.sent, bench.engine.busy_with) == (["why"], "")
    bench.reply(1)
    assert bench.answers == [("why", 1)]


def test_a_query_that_held_up_a_cancelled_command_shows_until_it_stops(bench):
    bench.query("counts")
    bench.command("undo")
    bench.engine.cancel()
    assert (cancelled(bench), bench.engine.busy_with) == (["undo"], "Stopping")
    bench.heed_cancel()
    assert (bench.sent, bench.engine.busy_with) == (["counts", CANCEL, "counts"], "")


@pytest.mark.parametrize("send", [Bench.command, Bench.query])
def test_an_error_goes_to_the_sender_unless_it_is_a_fault_of_ours(bench, send):
    refusal = FoldlightError("The disk is full.")
    fault = Unexpected("KeyError(1)", "Traceback")
    for tag in ("first", "second", "third"):
        send(bench, tag)
    bench.fail(refusal)
    bench.fail(fault)
    bench.reply(3)
    assert bench.errors == [("first", refusal)]
    assert bench.signals["failed"] == [fault]
    assert bench.answers == [("third", 3)]


def test_with_no_handler_only_the_error_of_a_command_is_shown(bench):
    of_command = FoldlightError("Nothing to undo.")
    bench.command("undo", failed=None)
    bench.query("why", failed=None)
    bench.fail(of_command)
    bench.fail(FoldlightError("That node is gone."))
    assert (bench.signals["failed"], bench.engine.idle) == ([of_command], True)


def test_a_callback_that_raises_does_not_stop_the_queue(bench, qtbot):
    bench.command("step", then=lambda value: 1 / value)
    bench.command("undo")
    with qtbot.captureExceptions() as raised:
        bench.reply(0)
    assert [kind for kind, *_ in raised] == [ZeroDivisionError]
    assert bench.sent == ["step", "undo"]


def test_a_command_from_a_callback_passes_the_waiting_queries(bench):
    bench.command("bisect", then=lambda _: bench.command("jump"))
    bench.query("why")
    bench.reply(1, 2)
    assert bench.sent == ["bisect", "jump", "why"]


def test_only_the_progress_of_a_command_is_shown(bench):
    bench.query("counts")
    bench.deliver(Progress("of the query"))
    bench.reply(1)
    bench.command("optimize")
    bench.deliver(Progress("of the command"))
    assert bench.signals["progressed"] == ["of the command"]


def test_news_from_the_engine_is_passed_on_and_ends_no_request(bench):
    update = Update(**dict.fromkeys(Update._fields))
    bench.command("step")
    bench.deliver(update)
    bench.deliver(Recorded("No space left on device"))
    assert bench.signals["updated"] == [update]
    assert bench.signals["recorded"] == [Recorded("No space left on device")]
    assert (bench.answers, bench.engine.busy_with) == ([], "Step")


def test_a_death_empties_the_queue_and_a_new_process_takes_over(bench):
    dead = bench.engine.link
    bench.command("step")
    bench.command("undo")
    bench.query("why")
    bench.die(-signal.SIGSEGV)
    (death,) = bench.signals["died"]
    assert (death.cause, death.request) == ("signal SIGSEGV", "step")
    assert (death.by_user, death.forced, death.rules_file) == (True, False, None)
    assert (bench.engine.idle, bench.sent) == (True, [])
    bench.command("revive")
    bench.deliver(Reply("from the dead one"), link=dead)
    bench.reply("from the new one")
    assert (bench.answers, bench.errors) == ([("revive", "from the new one")], [])


def test_a_death_names_the_query_and_the_rules_that_were_running(bench, tmp_path):
    note = RuleNote(tmp_path)
    bench.query("counts")
    note.run(tmp_path / "mine.py", bench.die)
    note.close()
    (death,) = bench.signals["died"]
    assert (death.request, death.by_user) == ("counts", False)
    assert death.rules_file == tmp_path / "mine.py"


def test_only_repeatable_commands_are_repeated_after_a_death(bench):
    bench.command("open", repeatable=True)
    bench.command("step")
    bench.command("convert", repeatable=True)
    bench.query("why")
    bench.die()
    bench.engine.repeat(bench.signals["died"][0])
    bench.reply(1, 2)
    assert (bench.answers, bench.engine.idle) == ([("open", 1), ("convert", 2)], True)


def test_a_kill_is_told_from_a_later_crash(bench):
    bench.engine.kill()
    assert bench.engine.link.killed
    bench.die(-9)
    bench.die(3)
    deaths = [(death.cause, death.forced) for death in bench.signals["died"]]
    assert deaths == [("Force Stop", True), ("exit code 3", False)]


def test_a_closed_engine_sends_nothing_and_hears_nothing(bench):
    link = bench.engine.link
    bench.command("step")
    bench.engine.close()
    bench.command("undo")
    bench.deliver(Reply(1), link=link)
    assert (link.closed, len(link.messages)) == (True, 1)
    assert (bench.answers, bench.signals["died"]) == ([], [])
