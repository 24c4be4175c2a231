"""These tests pin what was released. They import only public names, so they outlive any move.

A failure here means that a user's script or file would break: mend the code, not the test.
"""

import json
from pathlib import Path

import pytest

from foldlight_app.cli import main
from tests.released.samples import MODEL, WRONG_RULES


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with `model.onnxtxt` and `wrong.py` in it."""
    monkeypatch.chdir(tmp_path)
    Path("model.onnxtxt").write_text(MODEL)
    Path("wrong.py").write_text(WRONG_RULES)


@pytest.fixture
def cli(capsys):
    """Runs a command and checks its exit code. Gives its JSON, its text, or its error."""

    def run(line, code=0):
        found = main(line.split())
        out, err = capsys.readouterr()
        assert found == code, err
        if code == 2:
            return err
        return json.loads(out) if "--json" in line else out

    return run
