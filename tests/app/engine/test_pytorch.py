import importlib.util
import os
import subprocess
import sys

import pytest

from foldlight_app.engine.pytorch.convert import Conversion

_EXPORT = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(torch.nn.Conv2d(1, 2, 1), torch.nn.BatchNorm2d(2))

    def forward(self, x):
        return torch.tanh(self.body(x))

net, example = Net().eval(), (torch.ones(1, 1, 4, 4),)
torch.export.save(torch.export.export(net, example), "net.pt2")
torch.jit.trace(net, example).save("net.pt")
"""


@pytest.fixture(scope="module")
def torch_python():
    """FOLDLIGHT_TORCH_PYTHON names an interpreter that has PyTorch, if ours has none."""
    python = os.environ.get("FOLDLIGHT_TORCH_PYTHON") or (
        importlib.util.find_spec("torch") and sys.executable
    )
    return python or pytest.skip("PyTorch is not installed")


def test_real_exports_open_unoptimized_with_their_source(torch_python, user):
    (user.folder / "net.py").write_text(_EXPORT)
    subprocess.run([torch_python, "net.py"], cwd=user.folder, check=True, capture_output=True)
    for name in ("net.pt2", "net.pt"):
        user.answer(
            conversion=Conversion(
                user.folder / name, user.folder / f"{name}.onnx", torch_python, "float32[1,1,4,4]"
            )
        )
        user.open(user.folder / name)
        assert (user.session.source.title, [op for op in user.drawn if op != "Identity"]) == (
            f"{name}.onnx",
            ["BatchNormalization", "Conv", "Tanh"],
        )
        user.click("Tanh")
        assert "net.py:10" in user.docks.inspector.page.toPlainText()
        assert user.node("Conv").scope[0] == "body"


def test_nothing_runs_without_consent_and_a_wrong_python_is_named(user):
    (source := user.folder / "net.pt2").write_bytes(b"PK")
    user.answer(conversion=None)
    user.open(source)
    assert (user.session.source, user.notices) == (None, [])
    for python in (sys.executable, "no-such-python"):
        user.answer(conversion=Conversion(source, user.folder / "net.onnx", python))
        user.open(source)
        assert user.notices.pop().text.startswith("Cannot convert net.pt2")
    assert sorted(path.name for path in user.folder.iterdir()) == ["home", "net.pt2"]
