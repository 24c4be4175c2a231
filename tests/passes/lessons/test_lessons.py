from contextlib import closing
from pathlib import Path

import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.lessons import parsing
from foldlight_passes.lessons.playing import Player
from foldlight_resources import bundled
from tests.models import saved

MODEL = "# Title\n```onnx\ng (float[2] x) => (float[2] y) {\n y = Neg(x) }\n```\n"
NEARLY_EXPECT = ("expcet:", "Expects:", "except:", "expect", "expect;")
RELEASED = sorted(Path(__file__).parents[2].glob("fixtures/lessons-1/*.lesson"))


@pytest.mark.parametrize(
    "path", [entry[0] for entry in bundled("lessons")], ids=lambda path: path.stem
)
def test_every_lesson_does_what_it_claims(path, shared_worker):
    player = Player(path)
    player.workspace.stepper.driver.evaluator.worker = shared_worker
    pages = player.lesson.pages
    workspace = player.workspace
    with closing(workspace.runner), closing(workspace.tracer):
        states = []
        for number in range(len(pages)):
            assert player.turn_to(number).faults == ()
            states.append(saved(workspace))
        workspace.optimize()  # a student's own steps do not derail it
        for number in reversed(range(len(pages))):
            player.turn_to(number)
            assert saved(workspace) == states[number]
    assert "Try it" in [page.title for page in pages]
    assert pages[-1].title.startswith("Answer")
    assert pages[-1].claims
    assert sum(len(page.claims) for page in pages) >= 3


def test_the_examples_show_every_pass_at_work(open_model):
    idle = None
    for path, *_ in bundled("examples"):
        workspace = open_model(path)
        workspace.optimize(["all", "unroll-loops", "merge-matmuls", "fuse-groups"])
        assert workspace.check().verdict in ("identical", "within rounding")
        idle = set(workspace.passes if idle is None else idle) - {
            step.title for step in workspace.presenter.status().entries
        }
    assert idle == {"pack-attention"}  # it needs the target onnxruntime


@pytest.mark.parametrize(
    "line",
    [
        "nodes 2",
        "ops Abs",
        "rewrites remove-dead 1",
        "cause y protected",
        "says y nonsense",
        "input y 0 1",
        "nodes many",
        "merge 1 Neg",
        "kernels 2",
        "moves 1 KiB",
    ],
)
def test_a_false_claim_is_reported_at_its_line(tmp_path, line):
    (path := tmp_path / "mine.lesson").write_text(f"{MODEL}expect: {line}")
    (fault,) = Player(path).turn_to(0).faults
    assert fault.startswith("Line 6")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{MODEL}do: stpe x", "line 6.*Nearest: step"),
        (f"{MODEL}do: run", "'do: run PASS'"),
        (MODEL.replace("Neg(x)", "Neg(x"), "line 4"),
        (f"{MODEL}Expect: ndoes 1", "line 6.*Nearest: nodes"),
        (f"{MODEL}do: show everything", "cannot show 'everything'"),
        *((f"{MODEL}{line} nodes 1", "begin with 'expect:'") for line in NEARLY_EXPECT),
        *((f"{MODEL}{line} optimize", "begin with 'do:'") for line in ("od:", "Doo:", "do")),
        *((f"{MODEL}{mark}expect: nodes 1", "must stand alone") for mark in ("- ", "1. ", "**")),
        (MODEL + MODEL, "only one model"),
        ("# Title", "needs a title, and a model"),
    ],
)
def test_a_bad_lesson_names_the_line(tmp_path, text, words):
    (path := tmp_path / "mine.lesson").write_text(text)
    with pytest.raises(FoldlightError, match=words):
        Player(path)


def parsed(tmp_path, text):
    (path := tmp_path / "mine.lesson").write_text(MODEL + text)
    return parsing.read(path).pages


@pytest.mark.parametrize(
    "line", ["Expect: nodes 1", "EXPECT:NODES 1", "expect : nodes 1", " expect: nodes 1"]
)
def test_a_claim_is_one_in_any_case(tmp_path, line):
    assert [str(claim) for claim in parsed(tmp_path, line)[0].claims] == ["expect: nodes 1"]


@pytest.mark.parametrize(
    "text",
    [
        "Expect: the graph gets smaller.",
        "Do run it.",
        "So: run fold-constants",
        "Note: nodes 1",
        "```python\n# no page\ndo: nothing\n```",
        "````\n```onnx\n# no page\n```\n````",
        "- item\n\n  more of it",
        "```",
    ],
)
def test_prose_stays_as_it_is(tmp_path, text):
    (page,) = parsed(tmp_path, text)
    assert (page.markdown, page.claims, page.actions) == (text, [], [])


def test_an_indented_paragraph_keeps_its_layout(tmp_path):
    (page,) = parsed(tmp_path, "So\n\n  y = a * b * c\n    = 3\n\nThen")
    assert page.markdown == "So\n\n      y = a * b * c\n        = 3\n\nThen"


def test_released_lessons_still_play(shared_worker):
    assert RELEASED
    for path in RELEASED:
        player = Player(path)
        player.workspace.stepper.driver.evaluator.worker = shared_worker
        with closing(player.workspace.runner):
            pages = [player.turn_to(number) for number in range(len(player.lesson.pages))]
        results = [result for page in pages for result in page.results]
        lines = path.read_text("utf-8").splitlines()
        assert len(results) == sum(line.startswith(("do:", "expect:")) for line in lines)
        assert [result for result in results if result.failure] == []
