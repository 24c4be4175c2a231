"""Temporary folders, the log, and what child processes inherit."""

import os
import stat
import subprocess
import sys
import tempfile
from contextlib import closing

import psutil
import pytest

from foldlight_passes.support import log, scratch
from foldlight_passes.support.process import ChildDied, Worker

_KILLED_RUN = """
import os, pathlib, sys
from foldlight_passes.support.scratch import Scratch
folder = Scratch(pathlib.Path(sys.argv[1]))
(folder.path / "model.onnx").touch()
print(folder.path.name, flush=True)
os._exit(9)
"""
_CHILD = """
import os, sys
from foldlight_passes.support.process import serve

def crash():
    print("what a rule prints", flush=True)
    print("last words", file=sys.stderr, flush=True)
    os._exit(7)

def abort():
    os.abort()

serve(sys.modules[__name__])
"""


def abandoned(parent):
    done = subprocess.run([sys.executable, "-c", _KILLED_RUN, parent], capture_output=True)
    return parent / done.stdout.decode().strip()


def test_the_sweep_removes_only_what_a_dead_run_of_ours_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    dead = abandoned(tmp_path)
    (tmp_path / "foldlight-checkout").mkdir()
    (tmp_path / "foldlight-checkout" / ".owner").write_text("someone")
    (tmp_path / "foldlight-empty").mkdir()
    (tmp_path / "foldlight-link").symlink_to(abandoned(tmp_path / "foldlight-empty"))
    with scratch.Scratch() as live:
        before = set(tmp_path.rglob("*"))
        scratch.remove_abandoned()
        assert before - set(tmp_path.rglob("*")) == {dead, dead / ".owner", dead / "model.onnx"}
    assert not live.exists()


def test_the_sweep_leaves_the_folders_of_other_users(tmp_path, monkeypatch):
    dead = abandoned(tmp_path)
    monkeypatch.setattr(os, "getuid", lambda: dead.stat().st_uid + 1)
    scratch.remove_abandoned(tmp_path)
    assert dead.exists()


@pytest.fixture
def log_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDLIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(log.logger, "handlers", [])
    return tmp_path / "home" / "foldlight.log"


def test_the_log_has_the_command_and_versions_but_no_values(log_file):
    log.start(["run", "m.onnx", "--input", "x=31,41", "--bind=k=59,26", "--device=cpu"])
    log.note_versions()
    text = log_file.read_text()
    assert "foldlight run m.onnx --input x=... --bind=k=... --device=cpu" in text
    assert "onnxruntime 1." in text
    assert stat.S_IMODE(log_file.stat().st_mode) == 0o600


def test_the_log_is_bounded(log_file):
    log.start([])
    for number in range(200):
        log.logger.info("%s %d", "x" * log.MAX_BYTES, number)
    sizes = [path.stat().st_size for path in log_file.parent.iterdir()]
    assert len(sizes) == 2
    assert max(sizes) <= log.MAX_BYTES
    assert log_file.read_text().endswith(" 199\n")


@pytest.mark.parametrize("obstacle", ["a file for a folder", "a folder for a file", "a pipe"])
def test_a_log_that_cannot_be_written_stops_nothing(log_file, capsys, obstacle):
    if obstacle == "a file for a folder":
        log_file.parent.touch()
    elif obstacle == "a folder for a file":
        log_file.mkdir(parents=True)
    else:
        log_file.parent.mkdir()
        os.mkfifo(log_file)
    log.start([])
    assert capsys.readouterr() == ("", "")


def test_the_log_tells_how_a_child_died(log_file, tmp_path, monkeypatch):
    (tmp_path / "crashing.py").write_text(_CHILD)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("FOLDLIGHT_DEBUG", raising=False)
    log.start([])
    with pytest.raises(ChildDied):
        Worker("crashing", "It").call(lambda child: child.crash())
    endings = [line.rpartition(": ")[2] for line in log_file.read_text().splitlines()[1:]]
    assert endings == ["last words", "exit code 7"]
    with pytest.raises(ChildDied):
        Worker("crashing", "It").call(lambda child: child.abort())
    assert " in abort\n" in log_file.read_text()


@pytest.mark.parametrize(("chosen", "expected"), [(None, "1"), ("0", "0")])
def test_children_start_without_telemetry_unless_the_user_chose(monkeypatch, chosen, expected):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    if chosen:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", chosen)
    # Graphviz's child, since this test must not start onnxruntime with its telemetry on.
    with closing(Worker("foldlight_app.workers.dot_host", "Graphviz")) as worker:
        child = psutil.Process(worker.start().pid)
        assert child.environ()["ORT_DISABLE_TELEMETRY"] == expected
    assert os.environ.get("ORT_DISABLE_TELEMETRY") == chosen


def test_a_script_that_imports_us_keeps_its_environment_and_loads_no_onnxruntime(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = (
        "import os, sys; sys.modules['onnxruntime'] = None; before = dict(os.environ); "
        "import foldlight_app.cli; from foldlight_passes import Workspace; "
        "assert os.environ == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
