"""The real WebGPU provider runs on SwiftShader where that is installed; real GPUs where found."""

import os
from pathlib import Path

import numpy as np
import pytest

from foldlight_passes import FoldlightError, InputSpec, RunOptions, TraceOptions, Workspace
from tests.models import assert_close, model, ops, weights
from tests.passes.rules.attention_writer import AttentionWriter

SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


def mixed():
    """No GPU provider has Det."""
    return model(
        "p = MatMul(x, w)  r = Tanh(p)  y = Det(r)  y1 = Relu(r)", x="float[4,4]", w=weights(4, 4)
    )


def assert_runs_on(workspace, device):
    comparison = workspace.runner.check_device(InputSpec(), RunOptions(device.id))
    assert comparison.verdict in ("identical", "within rounding")
    assert comparison.after.placement[device.provider] >= 3
    assert "fell back to the CPU" in comparison.after.placement_text
    assert [workspace.stepper.node(key).op for key in comparison.after.on_cpu] == ["Det"]


@pytest.fixture
def software_gpu(monkeypatch):
    if not SWIFTSHADER.exists() and not os.environ.get("FOLDLIGHT_CI"):
        pytest.skip("SwiftShader is not installed")
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    monkeypatch.setenv("VK_ICD_FILENAMES", str(SWIFTSHADER))


def test_webgpu_reports_its_placement_and_is_called_software(software_gpu):
    with Workspace(mixed()) as workspace:
        device = workspace.runner.device("webgpu")
        assert (device.kind, "software" in device.name) == ("software", True)
        assert_runs_on(workspace, device)
        assert (
            "No node differs"
            in workspace.runner.first_divergence(InputSpec(), RunOptions("webgpu")).sentence
        )


def test_the_first_node_that_diverges_is_found(software_gpu):
    """WGSL promises nothing for the sine of a huge number."""
    with Workspace(
        model("a = Abs(x)  b = Mul(a, 1e15)  s = Sin(b)  y = Neg(s)", x="float[64]")
    ) as workspace:
        assert workspace.runner.first_divergence(InputSpec(), RunOptions("webgpu")).tensor == "s"


def test_real_gpus(open_model):
    workspace = open_model(mixed())
    gpus = [
        device
        for device in workspace.runner.devices()
        if device.kind == "gpu" and not device.missing
    ]
    if not gpus:
        pytest.skip("there is no GPU")
    for device in gpus:
        assert_runs_on(workspace, device)


def test_an_unavailable_device_says_what_is_missing_and_never_falls_back(open_model):
    workspace = open_model(mixed())
    device = next(device for device in workspace.runner.devices() if device.missing)
    with pytest.raises(FoldlightError) as error:
        workspace.run(options=RunOptions(device.id))
    assert device.missing in str(error.value)
    with pytest.raises(FoldlightError, match="no device 'abacus'"):
        workspace.run(options=RunOptions("abacus"))


def test_a_difference_on_the_gpu_alone_is_said_to_be_so(software_gpu, apply_rule):
    """WGSL promises nothing for the sine of a huge number, and float64 runs on the CPU."""
    source = model("f = Cast<to=1>(i)  h = Mul(f, 1e15)  y = Sin(h)", i="int32[64]")
    with Workspace(source) as workspace:
        apply_rule(workspace, "Sin", "op.Cast(op.Sin(op.Cast(a, to=11)), to=1)")
        assert workspace.check().verdict in ("identical", "within rounding")
        comparison = workspace.check(options=RunOptions("webgpu"))
        assert comparison.verdict == "different"
        assert "only on WebGPU" in comparison.reason
        assert "On the CPU the two models agree" in comparison.reason
        culprit = workspace.first_bad_step(options=RunOptions("webgpu"))
        assert (culprit.position, "only on WebGPU" in culprit.sentence) == (1, True)


def test_a_wrong_rule_is_not_blamed_on_the_gpu(software_gpu, apply_rule):
    with Workspace(model("y = Add(x, z)", x="float[4]", z="float[4]")) as workspace:
        apply_rule(workspace, "Add", "op.Sub(a, b)")
        comparison = workspace.check(options=RunOptions("webgpu"))
        assert (comparison.verdict, "only on" in comparison.reason) == ("different", False)


@pytest.mark.parametrize("seed", [0, 4])
def test_attention_that_is_fused_for_webgpu_is_right_there(software_gpu, seed):
    writer = AttentionWriter(np.random.default_rng(seed), opset=18)
    with Workspace(writer.proto) as workspace:
        workspace.set("target", "onnxruntime")
        workspace.set("target-device", "webgpu")
        workspace.optimize()
        assert "MultiHeadAttention" in ops(workspace)
        inputs = writer.feeds(b=2, s=3, n=5, past=2)
        outputs = []
        for position in (0, workspace.position):  # both there, since its Sin is not the CPU's
            workspace.run(InputSpec(typed=inputs), RunOptions("webgpu"), position)
            outputs.append(workspace.runner.last_outputs.values())
        assert_close(*outputs)


def test_the_target_leaves_out_what_its_device_has_no_kernel_for(software_gpu):
    proto = model("g = Gemm(x, w)  y = Relu(g)", x="float[4,4]", w=weights(4, 4))
    found = {}
    for device in ("cpu", "webgpu", "cuda:7"):
        with Workspace(proto) as workspace:
            workspace.set("target", "onnxruntime")
            workspace.set("target-device", device)
            workspace.optimize()
            found[device] = ops(workspace)
    assert found == {"cpu": ["FusedGemm"], "webgpu": ["Gemm", "Relu"], "cuda:7": ["Gemm", "Relu"]}


def test_the_trace_is_that_of_the_chosen_device(software_gpu):
    proto = model("g = Gemm(x, w)  r = Relu(g)  y = Det(r)", x="float[4,4]", w=weights(4, 4))
    with Workspace(proto) as workspace:
        on_cpu = workspace.trace().after
        on_gpu = workspace.trace(TraceOptions("webgpu")).after
    assert on_cpu == {"FusedGemm": 1, "Det": 1}
    assert on_gpu == {"Gemm": 1, "Relu": 1, "MemcpyToHost": 1, "Det": 1}
