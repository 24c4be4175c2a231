"""Writes a fault of onnxruntime as one zip file, ready for a bug report."""

from __future__ import annotations

import importlib.metadata
import platform
import zipfile
from pathlib import Path

import onnx

from foldlight_passes.data.devices import Device
from foldlight_passes.data.speed import Machine
from foldlight_passes.data.trace import OptimizerCheck, TraceOptions
from foldlight_passes.formats import save as saving
from foldlight_passes.formats.serialize import Serializer, Store
from foldlight_passes.runs import arrays
from foldlight_passes.runs.parts import Part
from foldlight_passes.support.files import atomic_write
from foldlight_passes.support.scratch import Scratch

# Nothing from the model goes into it, and it needs only numpy and onnxruntime.
_SCRIPT = '''\
"""Runs model.onnx with onnxruntime's optimizations off and on. Exits with 1 if they disagree."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort

HERE = Path(__file__).parent
LEVEL = ort.GraphOptimizationLevel.ORT_ENABLE_{level}
PROVIDERS = {providers!r}
DISABLE = {disable!r}


def run(level, disabled=()):
    options = ort.SessionOptions()
    options.graph_optimization_level = level
    session = ort.InferenceSession(
        HERE / "model.onnx", options, PROVIDERS, disabled_optimizers=set(disabled)
    )
    return session.run(None, dict(np.load(HERE / "inputs.npz")))


def agree(right, found):
    if np.shape(right) != np.shape(found):
        return False
    if np.asarray(right).dtype.kind != "f":
        print("  elements that differ:", np.count_nonzero(np.asarray(right) != found))
        return np.array_equal(right, found)
    if np.size(right):
        print("  largest difference:", np.nanmax(np.abs(right - found)))
    return np.allclose(right, found, rtol=1e-3, atol=1e-6, equal_nan=True)


def is_right(title, disabled=()):
    print(title)
    try:
        outputs = run(LEVEL, disabled)
    except Exception as error:
        print("  fails:", error)
        return False
    verdict = all([agree(right, found) for right, found in zip(expected, outputs)])
    print("  right" if verdict else "  WRONG")
    return verdict


print("onnxruntime", ort.__version__)
expected = run(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
if DISABLE:
    is_right(f"Optimized, without {{DISABLE}}:", DISABLE)
sys.exit(0 if is_right("Optimized:") else 1)
'''


def write_reproducer(
    path: Path,
    part: Part,
    check: OptimizerCheck,
    options: TraceOptions,
    device: Device,
    machine: Machine,
) -> list[str]:
    """Gives a sentence for each input that a .npz file cannot hold as it is."""
    script = _SCRIPT.format(
        level=options.level.upper(), providers=[device.provider], disable=list(check.disable)
    )
    readme = [
        check.sentence,
        str(check.comparison),
        "model.onnx is the part of the model on which this still shows.",
        "To see it, run: python reproduce.py",
        "",
        f"onnxruntime {machine.onnxruntime}, level {options.level}, on {device.name}",
        f"onnx {onnx.__version__}, Foldlight {importlib.metadata.version('foldlight')}",
        f"Python {platform.python_version()}, {platform.platform()}, {machine.processor}",
    ]
    with Scratch() as folder:
        model = folder / "model.onnx"
        with_data = part.model.constant_bytes > saving.INLINE_LIMIT

        def serialize(store: Store) -> onnx.ModelProto:
            return Serializer(part.model, store, strip_origins=True).model()

        with saving.staged(serialize, model, with_data, durable=False) as staged:
            staged.commit()
        remarks = arrays.save_arrays(folder / "inputs.npz", part.feeds)
        with atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
            for member in (*folder.glob("model.onnx*"), folder / "inputs.npz"):
                bundle.write(member, member.name)
            bundle.writestr("reproduce.py", script)
            bundle.writestr("README.txt", "\n".join(readme) + "\n")
    return remarks
