import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.lessons.playing import Player
from foldlight_resources import bundled
from tests.models import saved

MODEL = "# Title\n```onnx\ng (float[2] x) => (float[2] y) {\n y = Neg(x) }\n```\n"


@pytest.mark.parametrize(
    "path", [entry[0] for entry in bundled("lessons")], ids=lambda path: path.stem
)
def test_every_lesson_does_what_it_claims(path):
    player = Player(path)
    pages = player.lesson.pages
    with player.workspace as workspace:
        states = []
        for number in range(len(pages)):
            assert player.turn_to(number).faults == ()
            states.append(saved(workspace))
        workspace.optimize()  # a student's own steps do not derail it
        for number in reversed(range(len(pages))):
            player.turn_to(number)
            assert saved(workspace) == states[number]
    assert pages[-1].title == "Try it"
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
        ("# Title", "needs a title, and a model"),
    ],
)
def test_a_bad_lesson_names_the_line(tmp_path, text, words):
    (path := tmp_path / "mine.lesson").write_text(text)
    with pytest.raises(FoldlightError, match=words):
        Player(path)
