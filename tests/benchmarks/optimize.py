import tempfile
from pathlib import Path

import onnx

from foldlight_passes import RunOptions, Workspace
from tests.benchmarks.measuring import FOLDLIGHT, heading, line, median, peer_command, whole_process
from tests.growing import chain

# Ratios in run time and size from onnxruntime's pull request 18105, for the full-size models.
_PUBLISHED = {"mobilebert_2023": (0.45, 0.61), "bart_2023": (0.46, 0.59)}


def commands(source, target):
    return {
        "Foldlight": [*FOLDLIGHT, "optimize", source, "-o", target],
        "onnxslim": peer_command("onnxslim", source, target),
        "onnxsim": peer_command("onnxsim", source, target),
        "onnxscript": peer_command("onnxscript", source, target),
    }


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
        heading("Seconds", "About 5,000 nodes", "Ten times that", "Ratio")
        for form, length in (("layers", 500), ("open Ifs", 800), ("calls", 5000)):
            times = []
            for scale in (1, 10):
                onnx.save(chain(form, length * scale), source := Path(folder, "chain.onnx"))
                times.append(whole_process(commands(source, target)["Foldlight"]))
            line(f"A chain of {form}", *times, times[1] / times[0])
        heading(
            *("Inlined and folded", "onnxruntime's passes"),
            *("Run, ms", "Ratio", "Published", "File, MB", "Ratio", "Published"),
        )
        for name, (published_time, published_size) in _PUBLISHED.items():
            if not path_of(name).exists():  # only PyTorch 2.1 exports these
                continue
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
                        published_time,
                        f"{old:.2f} → {new:.2f}",
                        new / old,
                        published_size,
                    )
