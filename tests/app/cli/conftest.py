import json

import pytest

from foldlight_app.cli.program import main


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch, qapp):
    """`qapp` comes first, or `render` would start a Qt that later tests cannot open windows in."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        assert main(arguments) == code
        out, err = capsys.readouterr()
        return err if code == 2 else json.loads(out) if "--json" in arguments else out

    return run
