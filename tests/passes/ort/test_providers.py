"""Providers and builds that need other hardware, with fakes for onnxruntime and pip."""

import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from foldlight_app.cli.program import main
from foldlight_passes.data.devices import MINIMUM_VERSION
from foldlight_passes.ort import providers

CPU = ("CPUExecutionProvider", {})
CUDA = "CUDAExecutionProvider"
TENSORRT = "TensorrtExecutionProvider"
COREML = "CoreMLExecutionProvider"


@pytest.fixture
def machine(monkeypatch):
    """One with every provider and two cards. Its sessions keep the providers asked for."""

    def session(path, options, chain, enable_fallback, disabled_optimizers):
        return SimpleNamespace(chain=chain, get_providers=lambda: [name for name, _ in chain])

    fake = SimpleNamespace(
        InferenceSession=session,
        preload_dlls=lambda: None,
        get_available_providers=lambda: [TENSORRT, CUDA, COREML, "DmlExecutionProvider"],
    )
    monkeypatch.setattr(providers, "ort", fake)
    monkeypatch.setattr(providers, "_webgpu", lambda: providers._WebGpu(missing="no adapter"))
    monkeypatch.setattr(providers, "_cuda_names", lambda: ["First", "Second"])
    return fake


def device(name):
    return next(found for found in providers.devices() if found.id == name)


@pytest.mark.parametrize(
    ("name", "chain"),
    [
        ("cpu", [CPU]),
        ("cuda:1", [(CUDA, {"device_id": "1"}), CPU]),
        ("tensorrt:1", [(TENSORRT, {"device_id": "1"}), (CUDA, {"device_id": "1"}), CPU]),
        ("coreml", [(COREML, {"ModelFormat": "MLProgram"}), CPU]),
        ("directml", [("DmlExecutionProvider", {}), CPU]),
    ],
)
def test_each_device_gets_its_providers(machine, name, chain):
    assert providers.open_session(Path("m.onnx"), SimpleNamespace(), device(name)).chain == chain


def test_tensorrt_does_not_fall_back_to_cuda_in_silence(machine):
    machine.InferenceSession = lambda *_, **__: SimpleNamespace(get_providers=lambda: [CUDA])
    with pytest.raises(RuntimeError, match="did not load"):
        providers.open_session(Path("m.onnx"), SimpleNamespace(), device("tensorrt:0"))


def test_windows_is_not_told_to_install_the_old_directml_build(machine, monkeypatch):
    machine.get_available_providers = list
    monkeypatch.setattr(providers, "sys", SimpleNamespace(platform="win32"))
    missing = device("directml").missing
    assert ("--use" in missing, "webgpu" in missing) == (False, True)


def test_a_build_that_is_too_old_changes_nothing(monkeypatch, capsys):
    commands = []

    def pip(command, **_):
        commands.append(command[3:])
        return SimpleNamespace(returncode=int(command[-1].endswith(f">={MINIMUM_VERSION}")))

    monkeypatch.setattr(subprocess, "run", pip)
    assert main(["devices", "--use", "onnxruntime-directml"]) == 2
    assert [command[0] for command in commands] == ["download"]
    message = capsys.readouterr().err
    assert ("Nothing was changed" in message, "webgpu" in message) == (True, True)


def test_the_minimum_is_that_of_the_package():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text("utf-8"))
    assert f"onnxruntime>={MINIMUM_VERSION}" in project["project"]["dependencies"]
