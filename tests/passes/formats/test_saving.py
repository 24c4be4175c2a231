"""What a save may replace, and what it must leave as it is."""

import os
import stat
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.formats import history_file
from foldlight_passes.rewrite import validity
from foldlight_passes.support import files
from foldlight_passes.support.guard import Output, Protected
from foldlight_passes.support.locks import lock
from tests.models import model, run

ONES = {"x": np.ones(300, np.float32)}


def adding(amount, op="Add"):
    return model(
        f"t = Identity(x)  y = {op}(t, w)", x="float[300]", w=np.full(300, amount, np.float32)
    )


def write(path, proto, location=None):
    path.parent.mkdir(exist_ok=True)
    onnx.save(proto, path, save_as_external_data=bool(location), location=location)
    return path


def result(path):
    return run(path, ONES)[0][0]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def external(open_model, tmp_path):
    """An open model that gives 3, and keeps its weights in a file."""
    return open_model(write(tmp_path / "source" / "in.onnx", adding(2), "weights.bin"))


def reached_by(how, path):
    other = path.with_name("other")
    if how == "symlink":
        other.symlink_to(path)
    elif how == "hard link":
        other.hardlink_to(path)
    elif how == "linked folder":
        other.symlink_to(path.parent)
        return other / path.name
    else:
        return path
    return other


@pytest.mark.parametrize("how", ["name", "symlink", "hard link", "linked folder"])
@pytest.mark.parametrize("name", ["in.onnx", "weights.bin"])
def test_no_other_output_replaces_the_model_or_its_weights(external, tmp_path, how, name):
    path = reached_by(how, tmp_path / "source" / name)
    before = contents(tmp_path)
    for action in (
        lambda: external.save_history(path),
        lambda: external.saver.save_in_two_stages(tmp_path / "main.onnx", path),
        lambda: external.saver.save_in_two_stages(path, tmp_path / "folder.onnx"),
        lambda: external.runner.save_part([external.stepper.node("y").id], path),
    ):
        with pytest.raises(FoldlightError, match="the open model"):
            action()
    assert contents(tmp_path) == before


def test_a_model_may_replace_its_own_file_but_not_its_weights(external):
    with pytest.raises(FoldlightError, match="holds the weights"):
        external.save(reached_by("hard link", external.stepper.model.path.with_name("weights.bin")))
    external.optimize()
    external.save(external.stepper.model.path)
    assert [node.op_type for node in onnx.load(external.stepper.model.path).graph.node] == ["Add"]


def test_what_is_left_of_truncated_weights_is_protected(external, open_model):
    weights = external.stepper.model.path.with_name("weights.bin")
    os.truncate(weights, 100)
    with pytest.raises(FoldlightError, match="holds the weights"):
        open_model(external.stepper.model.path).save_history(weights)


def test_the_data_of_an_output_replaces_nothing_else(tmp_path):
    saved = Output(tmp_path / "a.onnx", with_data=True)
    data = tmp_path / "a.onnx.data"
    with pytest.raises(FoldlightError, match="Two outputs"):
        Protected().check(saved, data)
    with pytest.raises(FoldlightError, match="is the open model"):
        Protected(model=data).check(saved._replace(replaces=data))
    Protected().check(saved.path, data)


def test_a_folder_of_inputs_protects_its_files(tmp_path):
    (tmp_path / "input_0.pb").touch()
    protected = Protected().also(tmp_path, None)
    protected.check(tmp_path / "new.npz", None)
    with pytest.raises(FoldlightError, match="being read"):
        protected.check(tmp_path / "input_0.pb")


@pytest.mark.parametrize("exists", [True, False])
def test_a_save_goes_through_a_link(open_model, tmp_path, exists):
    real = tmp_path / "real.onnx"
    if exists:
        write(real, adding(7))
    open_model(adding(2)).save(reached_by("symlink", real))
    assert (tmp_path / "other").is_symlink()
    assert result(real) == 3


@pytest.mark.parametrize("folder", [".", "store"])
def test_weights_are_found_through_the_link_and_without_it(external, tmp_path, folder):
    real = write(tmp_path / folder / "real.onnx", adding(7), "real.onnx.data")
    link = tmp_path / "link.onnx"
    link.symlink_to(real)
    for _ in range(2):
        external.save(link)
        assert link.is_symlink()
        assert (result(link), result(real)) == (3, 3)
        onnx.checker.check_model(real)


def test_a_history_saved_through_a_link_finds_its_model_by_either_path(external, tmp_path):
    (tmp_path / "store").mkdir()
    real = tmp_path / "store" / "h.foldlight"
    link = tmp_path / "h.foldlight"
    link.symlink_to(real)
    external.save_history(link)
    assert [history_file.read(path).model for path in (link, real)] == [
        external.stepper.model.path
    ] * 2


def test_a_link_that_would_find_other_weights_is_refused(external, tmp_path):
    link = write(tmp_path / "m.onnx", adding(7), "m.onnx.data")
    (tmp_path / "store").mkdir()
    link.symlink_to(link.rename(tmp_path / "store" / "m.onnx"))
    with pytest.raises(FoldlightError, match="would take its weights from"):
        external.save(link)
    assert result(link) == 8


def test_a_linked_data_file_is_written_through_if_a_runtime_would_read_it(external, tmp_path):
    (tmp_path / "out" / "blobs").mkdir(parents=True)
    path = tmp_path / "out" / "m.onnx"
    data = path.with_name("m.onnx.data")
    data.symlink_to("blobs/1")
    external.save(path)
    assert (data.is_symlink(), data.stat().st_size, result(path)) == (True, 1200, 3)
    onnx.checker.check_model(path)
    data.unlink()
    data.symlink_to("../outside")
    with pytest.raises(FoldlightError, match="out of the model's folder"):
        external.save(path)


@pytest.mark.parametrize("name", ["m.onnx", "m.onnx.data"])
def test_pipes_and_read_only_files_are_refused(external, tmp_path, name):
    obstacle = tmp_path / name
    os.mkfifo(obstacle)
    with pytest.raises(FoldlightError, match="a pipe or a device"):
        external.save(tmp_path / "m.onnx")
    assert obstacle.is_fifo()
    obstacle.unlink()
    obstacle.touch(0o444)
    before = contents(tmp_path)
    with pytest.raises(FoldlightError, match="read-only"):
        external.save(tmp_path / "m.onnx")
    assert contents(tmp_path) == before


def test_permissions_stay_and_new_data_gets_those_of_its_model(external, tmp_path):
    path = tmp_path / "m.onnx"
    data = tmp_path / "m.onnx.data"
    path.touch()
    path.chmod(0o640)
    external.save(path)
    assert (mode(path), mode(data)) == (0o640, 0o640)
    data.chmod(0o600)
    external.save(path)
    assert (mode(path), mode(data)) == (0o640, 0o600)


def test_a_staged_file_is_private_before_it_has_content(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    with files.atomic_write(path):
        assert [mode(file) for file in tmp_path.iterdir()] == [0o600, 0o600]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
def test_the_owner_stays(tmp_path):
    path = tmp_path / "theirs"
    path.touch()
    os.chown(path, 1234, 5678)
    with files.atomic_write(path):
        pass
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("moment", range(3))
def test_two_writers_never_mix_their_files(external, open_model, tmp_path, monkeypatch, moment):
    """The second writer gets as far as it can before each rename of the first."""
    other = open_model(write(tmp_path / "other" / "in.onnx", adding(10, "Mul"), "weights.bin"))
    target = tmp_path / "m.onnx"
    got_no_further = threading.Event()
    renames = []

    def save_other():
        other.save(target)
        got_no_further.set()

    second = threading.Thread(target=save_other)

    def note_waiting(descriptor, wait):
        try:
            lock(descriptor, wait=False)
        except OSError:
            got_no_further.set()
            lock(descriptor, wait)

    def rename(source, destination):
        if threading.current_thread() is not second:
            if len(renames) == moment:
                second.start()
                got_no_further.wait()
            renames.append(destination)
        os.replace(source, destination)  # noqa: PTH105

    monkeypatch.setattr("foldlight_passes.support.locks.lock", note_waiting)
    monkeypatch.setattr(Path, "replace", rename)
    external.save(target)
    second.join()
    assert result(target) == 10  # a mix gives 11 or 2
    assert sorted(path.name for path in tmp_path.glob("*m.onnx*")) == ["m.onnx", "m.onnx.data"]


def test_two_stages_come_from_the_model_that_was_opened(open_model, tmp_path):
    path = write(
        tmp_path / "m.onnx", model("n = Neg(w)  y = Add(x, n)", x="float[300]", w=ONES["x"])
    )
    workspace = open_model(path)
    write(path, adding(7, "Mul"))
    workspace.saver.save_in_two_stages(tmp_path / "main.onnx", tmp_path / "folder.onnx")
    stages = [onnx.load(tmp_path / name).graph for name in ("folder.onnx", "main.onnx")]
    assert [[node.op_type for node in graph.node] for graph in stages] == [["Neg"], ["Add"]]


def test_two_stages_are_both_written_or_neither(open_model, tmp_path):
    proto = adding(2)
    proto.configuration.add(name="two", num_devices=2)
    with pytest.raises(FoldlightError, match=r"main\.onnxtxt.*configuration"):
        open_model(proto).saver.save_in_two_stages(
            tmp_path / "main.onnxtxt", tmp_path / "folder.onnx"
        )
    assert contents(tmp_path) == {}


def test_two_stages_do_not_part_a_tensor_from_its_annotation(open_model, tmp_path):
    proto = adding(2)
    proto.graph.quantization_annotation.add(tensor_name="w")
    with pytest.raises(FoldlightError, match="cannot be saved in two stages"):
        open_model(proto).saver.save_in_two_stages(tmp_path / "main.onnx", tmp_path / "folder.onnx")


def test_data_that_was_read_on_loading_is_protected_too(open_model, tmp_path):
    proto = model("y = Neg(x)", x="float[300]")
    tensor = onnx.numpy_helper.from_array(ONES["x"])
    proto.graph.node.append(onnx.helper.make_node("Constant", [], ["k"], value=tensor))
    path = tmp_path / "m.onnx"
    onnx.save(proto, path, save_as_external_data=True, location="k.bin", convert_attribute=True)
    with pytest.raises(FoldlightError, match="holds the weights"):
        open_model(path).save_history(tmp_path / "k.bin")


def test_a_rewrite_that_makes_the_model_invalid_stops_every_save(open_model, tmp_path, monkeypatch):
    def faults(analysis, load_fault, always_load):
        has_identity = any(node.op == "Identity" for node in analysis.model.graph.nodes)
        return {} if has_identity else {"structure": "it lacks an Identity"}

    monkeypatch.setattr(validity, "faults", faults)  # no rule of ours is known to be wrong
    monkeypatch.setattr("foldlight_passes.steps.stepper._MOST_HELD_NODES", 0)
    workspace = open_model(adding(2))
    with pytest.raises(FoldlightError, match=r"first bad step is 2, .*Identity"):
        workspace.saver.save_in_two_stages(tmp_path / "main.onnx", tmp_path / "folder.onnx")
    workspace.optimize()
    with pytest.raises(FoldlightError, match=r"first bad step is 1, .*Identity"):
        workspace.save(tmp_path / "m.onnx")
    assert contents(tmp_path) == {}
