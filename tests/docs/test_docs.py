"""The manual's examples run, and what it lists is what there is."""

import re
from pathlib import Path

import pytest

import foldlight_app
import foldlight_passes
from foldlight_app.cli.program import main
from foldlight_passes.lessons.playing import Player
from foldlight_resources import ROOT
from tests.docs import reference
from tests.screenshots import assert_shows_a_window

DOCS = reference.PAGE.parent
CAUSES = re.findall(
    r"(?s)## (\S+)\n(.*?)```onnx\n(.*?)```", (DOCS / "causes.md").read_text("utf-8")
)


def test_the_page_of_passes_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run `make docs`"


@pytest.mark.parametrize(("code", "text", "example"), CAUSES, ids=[cause[0] for cause in CAUSES])
def test_each_cause_has_a_true_example(open_model, code, text, example):
    workspace = open_model(example)
    for option, value in re.findall(r"here with `--([a-z-]+) ?(\S*)`", text):
        workspace.set(option, value)
    assert code in [cause.code for cause in workspace.explain("y").causes]


def test_every_root_cause_is_documented():
    codes = list(foldlight_passes.Cause)
    assert set(codes[: codes.index("not-constant")]) <= {cause[0] for cause in CAUSES}


def test_the_python_examples_run(open_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_model(ROOT / "examples" / "1-folding.onnxtxt").save("model.onnx")
    text = (DOCS / "api.md").read_text("utf-8")
    for name, block in re.findall(r"(?s)(?:`(\w+\.py)`:\s+)?```python\n(.*?)```", text):
        if name:
            Path(name).write_text(block)
        else:
            exec(block, {})
    assert_shows_a_window("window.png")
    assert all(name in text for name in (*foldlight_passes.__all__, *foldlight_app.__all__))


def test_the_example_lesson_plays(tmp_path):
    (path := tmp_path / "example.lesson").write_text(
        (DOCS / "teaching.md").read_text("utf-8").split("````")[1]
    )
    page = Player(path).turn_to(1)
    assert (page.title, page.faults) == ("So it can go", ())


@pytest.mark.parametrize(
    "command",
    [
        "",
        "optimize",
        "edit",
        "explain",
        "trace",
        "run",
        "bench",
        "tune",
        "kernels",
        "lesson",
        "devices",
        "render",
        "diff",
    ],
)
def test_every_flag_is_documented(capsys, command):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help", "--output"}
    text = reference.COMMAND_LINE.read_text("utf-8") + reference.EDITING.read_text("utf-8")
    assert flags <= set(re.findall(r"--[a-z-]+", text))


def test_links_lead_somewhere():
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
            if anchor:
                text = (page.parent / target).read_text("utf-8").lower()
                assert f"#-{anchor}\n" in text.replace(" ", "-"), (page.name, anchor)


def test_the_table_of_options_is_current():
    text = reference.COMMAND_LINE.read_text("utf-8")
    assert "| `--pin DIM=N` |" in text
    assert reference.with_options(text) == text, "Run `make docs`."
    text = reference.EDITING.read_text("utf-8")
    assert reference.with_edits(text) == text, "Run `make docs`."


def test_the_architecture_names_files_that_exist_and_every_folder():
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", (DOCS / "architecture.md").read_text("utf-8")))
    paths = set()
    for top in ("app", "viewer", "passes", "resources", "tests"):
        for file in (DOCS.parent / top).rglob("*.py"):
            paths |= {file.as_posix(), f"{file.parent.as_posix()}/", f"/{top}/"}
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []
    folders = {f"{init.parent.name}/" for init in DOCS.parent.glob("*/foldlight_*/*/__init__.py")}
    assert folders - named == set()
