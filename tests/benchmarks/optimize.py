import tempfile
from pathlib import Path

import numpy as np
import onnx

from foldlight_passes import RunOptions, Workspace
from tests.benchmarks.measuring import FOLDLIGHT, PEERS, heading, line, median, whole_process
from tests.models import model, weights

# Through their functions: their commands spend much of the time on a report.
_ONNXSLIM = "import sys, onnx, onnxslim as o; onnx.save(o.slim(sys.argv[1]), sys.argv[2])"
_ONNXSIM = "import sys, onnx, onnxsim as o; onnx.save(o.simplify(sys.argv[1])[0], sys.argv[2])"
_ONNXSCRIPT = (
    "import sys, onnx_ir as ir, onnxscript.optimizer as o; "
    "ir.save(o.optimize(ir.load(sys.argv[1])), sys.argv[2])"
)
_LAYER = """
    s{n} = Shape(t{n})  b{n} = Slice(s{n}, zero, one)  c{n} = Concat<axis=0>(b{n}, heads)
    w{n} = Transpose(w)  p{n} = MatMul(t{n}, w{n})  r{n} = Reshape(p{n}, c{n})
    i{n} = Identity(r{n})  m{n} = Softmax(i{n})  f{n} = Reshape(m{n}, s{n})
    t{next} = Add(f{n}, t{n})"""


def commands(source, target):
    return {
        "Foldlight": [*FOLDLIGHT, "optimize", source, "-o", target],
        "onnxslim": [PEERS, "-c", _ONNXSLIM, source, target],
        "onnxsim": [PEERS, "-c", _ONNXSIM, source, target],
        "onnxscript": [PEERS, "-c", _ONNXSCRIPT, source, target],
    }


def layers(count):
    body = "".join(_LAYER.format(n=n, next=n + 1) for n in range(count)) + f" y = Neg(t{count})"
    arrays = {
        "w": weights(4, 4),
        "zero": np.int64([0]),
        "one": np.int64([1]),
        "heads": np.int64([2, 2]),
    }
    return model(body, t0="float[n,4]", outputs="float[n,4] y", **arrays)


def main(path_of):
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "out.onnx")
        heading("Seconds", "Foldlight", "onnxslim", "onnxsim", "To onnxslim", "To onnxsim")
        for name in ("piper", "kokoro", "llama_deep"):
            ours, slim, sim, _ = commands(path_of(name).resolve(), target).values()
            times = [
                median(lambda c=c: whole_process(c), 1 if c is slim else 3)
                for c in (ours, slim, sim)
            ]
            line(name, *times, times[0] / times[1], times[0] / times[2])
        heading("Peak MB", *commands("", ""), "To the least")
        for name in ("minilm", "kokoro"):
            peaks = [
                whole_process(c, sample=True)
                for c in commands(path_of(name).resolve(), target).values()
            ]
            line(name, *map(round, peaks), peaks[0] / min(peaks[1:]))
        heading("Seconds", "5,000 nodes", "50,000 nodes", "Ratio")
        times = []
        for count in (500, 5000):
            onnx.save(layers(count), source := Path(folder, "layers.onnx"))
            times.append(whole_process(commands(source, target)["Foldlight"]))
        line("A stack of layers", *times, times[1] / times[0])
        heading(
            "Inlined and folded", "onnxruntime's passes", "Run, ms", "Ratio", "File, MB", "Ratio"
        )
        for name in ("mobilebert_2023", "bart_2023"):
            with Workspace(path_of(name)) as workspace:
                workspace.optimize(
                    ["inline-functions", "fold-constants", "inline-ifs", "remove-dead"]
                )
                workspace.save(target)
                old, new = (path.stat().st_size / 1e6 for path in (path_of(name), target))
                for own in (False, True):
                    found = workspace.check(options=RunOptions(repeats=30, optimize=own))
                    before, after = (1e3 * run.timing.median for run in (found.before, found.after))
                    line(
                        name,
                        "on" if own else "off",
                        f"{before:.2f} → {after:.2f}",
                        after / before,
                        f"{old:.2f} → {new:.2f}",
                        new / old,
                    )
