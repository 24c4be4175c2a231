import configparser
import shutil
import subprocess
import sys

import pytest

from foldlight_app.cli.program import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the command is for Linux")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "data"


def test_the_entry_is_added_and_removed(home, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/my env/100% $x/python")
    assert main(["desktop"]) == 0
    path = home / "applications" / "foldlight.desktop"
    entry = configparser.ConfigParser(interpolation=None)
    entry.read(path)
    command = r'"/my env/100%% \\$x/python" -P -m foldlight_app %f'
    assert entry["Desktop Entry"]["Exec"] == command
    types = (home / "mime" / "packages" / "foldlight.xml").read_text()
    for name in entry["Desktop Entry"]["MimeType"].split(";")[:-1]:
        assert f'type="{name}"' in types
    if shutil.which("desktop-file-validate"):
        assert subprocess.check_output(["desktop-file-validate", path]) == b""

    assert main(["desktop", "--remove"]) == 0
    assert list(home.rglob("*foldlight*")) == []
    assert main(["desktop", "--remove"]) == 0


def test_a_folder_that_cannot_be_written_is_an_error(home, capsys):
    home.write_text("a file")
    assert main(["desktop"]) == 2
    assert "Cannot change" in capsys.readouterr().err
