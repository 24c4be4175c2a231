"""External data, and saves that go wrong."""

import errno
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import onnx
import pytest

from foldlight_passes import FoldlightError
from foldlight_passes.formats import save
from tests.models import assert_close, feeds, model, ops, run, saved, weights


def linear():
    return model(
        "t = Transpose(w)  p = MatMul(x, t)  y = Mul(p, v)",
        x="float[2,40]",
        w=weights(300, 40),
        v=weights(2, 300),
    )


def write_external(folder, proto=None, **how):
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(
        proto or linear(),
        folder / "model.onnx",
        save_as_external_data=True,
        **{"location": "model.onnx.data", "size_threshold": 0} | how,
    )
    return folder / "model.onnx"


def assert_works(open_model, path, result):
    workspace = open_model(path)
    workspace.optimize()
    assert "Transpose" not in ops(workspace)
    workspace.save(result)
    assert_close(run(linear(), feeds(linear())), run(result, feeds(linear())))


def test_spaces_and_accents(open_model, tmp_path):
    assert_works(open_model, write_external(tmp_path / "mes modèles"), tmp_path / "é à.onnx")
    turned = weights(300, 40).T
    assert turned.tobytes() in (tmp_path / "é à.onnx.data").read_bytes()


def test_a_hugging_face_cache(open_model, tmp_path):
    snapshot, blobs = write_external(tmp_path / "snapshots" / "abc").parent, tmp_path / "blobs"
    blobs.mkdir()
    for index, path in enumerate(list(snapshot.iterdir())):
        path.rename(blobs / f"{index:040}")
        path.symlink_to(Path("..", "..", "blobs", f"{index:040}"))
    assert_works(open_model, snapshot / "model.onnx", tmp_path / "result.onnx")


def test_thousands_of_data_files(open_model, tmp_path):
    arrays = {f"w{index}": weights(2, seed=index) for index in range(2000)}
    proto = model(f"s = Sum({', '.join(arrays)})  y = Add(x, s)", x="float[2]", **arrays)
    workspace = open_model(write_external(tmp_path, proto, all_tensors_to_one_file=False))
    workspace.optimize()
    assert (ops(workspace), workspace.check().verdict) == (["Add"], "identical")


def test_five_gigabytes_open_in_the_memory_of_the_graph(open_model, tmp_path):
    proto = model(
        "k = Neg(1.0)  t = Add(x, k)  y = MatMul(t, w)",
        x="float[1,32768]",
        outputs="float[1,40960] y",
    )
    stored = proto.graph.initializer.add(
        name="w", dims=[32768, 40960], data_type=1, data_location=1
    )
    stored.external_data.add(key="location", value="big.data")
    with (tmp_path / "big.data").open("wb") as file:
        file.truncate(5 << 30)
    (path := tmp_path / "big.onnx").write_bytes(proto.SerializeToString())
    tracemalloc.start()
    workspace = open_model(path)
    workspace.optimize()
    workspace.presenter.view_update()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (ops(workspace), workspace.presenter.status().bytes >> 30) == (["Add", "MatMul"], 5)
    assert peak < 50 << 20


def test_past_the_limit_saving_switches_to_external_data(open_model, tmp_path, monkeypatch):
    monkeypatch.setattr(save, "INLINE_LIMIT", 10_000)
    assert_works(open_model, linear(), tmp_path / "result.onnx")
    assert (tmp_path / "result.onnx").stat().st_size < 10_000


@pytest.mark.parametrize("how", ["relative", "absolute", "link"])
def test_data_outside_the_folder_is_refused(open_model, tmp_path, how):
    path = write_external(tmp_path / "inside")
    outside = (path.parent / "model.onnx.data").rename(tmp_path / "secret")
    (path.parent / "link").symlink_to(outside)
    proto = onnx.load(path, load_external_data=False)
    for tensor in proto.graph.initializer:
        tensor.external_data[0].value = {
            "relative": "../secret",
            "absolute": str(outside),
            "link": "link",
        }[how]
    path.write_bytes(proto.SerializeToString())
    workspace = open_model(path)
    for action in (
        workspace.optimize,
        workspace.run,
        lambda: workspace.save(tmp_path / "copy.onnx"),
    ):
        with pytest.raises(FoldlightError, match="outside the model's folder"):
            action()


def test_saving_over_the_open_model_keeps_undo_or_is_refused(open_model, tmp_path):
    onnx.save(linear(), inline := tmp_path / "inline.onnx")
    workspace = open_model(inline)
    original = saved(workspace)
    workspace.optimize()
    workspace.save(inline)
    workspace.undo()
    assert saved(workspace) == original
    with pytest.raises(FoldlightError, match="undo would break"):
        open_model(path := write_external(tmp_path)).save(path)


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_save_leaves_the_old_files_whole(
    open_model, tmp_path, monkeypatch, external, code
):
    target = write_external(tmp_path / "old")
    before = {path: path.read_bytes() for path in target.parent.iterdir()}
    workspace = open_model(write_external(tmp_path / "new") if external else linear())
    workspace.optimize()

    def fail(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FoldlightError, match=f"model.onnx.*{os.strerror(code)}"):
        workspace.save(target)
    assert {path: path.read_bytes() for path in target.parent.iterdir()} == before


_KILLED_SAVE = """
import itertools, os, sys
from foldlight_passes import Workspace
calls, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[3]) else replace(*paths)
Workspace(sys.argv[1]).save(sys.argv[2])
"""


@pytest.mark.parametrize("moment", range(3))
def test_a_kill_during_a_save_leaves_one_whole_model(tmp_path, moment):
    def other():
        return model("y = MatMul(x, w)", x="float[2,40]", w=weights(40, 300))

    source, target = write_external(tmp_path / "new", other()), write_external(tmp_path / "old")
    assert (
        subprocess.run(
            [sys.executable, "-c", _KILLED_SAVE, source, target, str(moment)], check=False
        ).returncode
        == 9
    )
    inputs = feeds(linear())
    assert_close(run(linear() if moment == 0 else other(), inputs), run(target, inputs))
