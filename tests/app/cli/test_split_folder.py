"""`optimize --split-folder`: new weights need one run of the folder, and no new optimization."""

from pathlib import Path

import onnx
import pytest

from foldlight_app.cli import main
from tests.models import assert_close, feeds, model, run, weights

BODY = "t = Transpose(w)  p = MatMul(x, t)  e = Exp(b)  s = Add(p, e)  y = Mul(s, scale)"
SHAPES = {"w": (2, 4), "b": (2,), "scale": ()}
OLD = {name: weights(*shape) for name, shape in SHAPES.items()}
NEW = {name: weights(*shape, seed=1) for name, shape in SHAPES.items()}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def layer(stored):
    return model(BODY, x="float[n,4]", **stored)


def split(proto, listed):
    """Gives the exit code."""
    onnx.save(proto, "model.onnx")
    flags = [word for name in listed for word in ("--parameter", name)]
    return main(["optimize", "model.onnx", "-o", "main.onnx", "--split-folder", "f.onnx", *flags])


def names(infos):
    return [info.name for info in infos]


@pytest.mark.parametrize(
    ("listed", "overridable", "parameters"),
    [
        ([], [], ["b", "w"]),
        (["w"], [], ["w"]),
        (["b", "scale"], [], ["b", "scale"]),
        (["w"], ["b"], ["b", "w"]),
    ],
)
def test_the_two_stages_give_the_outputs_for_new_weights(listed, overridable, parameters):
    proto = layer(OLD)
    for name in overridable:
        info = onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, SHAPES[name])
        proto.graph.input.append(info)
    assert split(proto, listed) == 0
    folder, rest = onnx.load("f.onnx"), onnx.load("main.onnx")
    assert sorted(names(folder.graph.input)) == parameters
    assert names(rest.graph.input) == ["x", *names(folder.graph.output)]
    assert {"Transpose", "Exp"}.isdisjoint(node.op_type for node in rest.graph.node)

    new = {name: NEW[name] for name in parameters}
    folded = dict(zip(names(folder.graph.output), run(folder, new), strict=True))
    inputs = feeds(proto)
    assert_close(run(layer(OLD | new), inputs), run(rest, inputs | folded))


@pytest.mark.parametrize("name", ["nothing", "x", "t"])
def test_a_parameter_must_be_an_initializer(name, capsys):
    assert split(layer(OLD), ["w", name]) == 2
    assert f"no initializer '{name}'" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]
