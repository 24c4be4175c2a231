"""Fused loops against separate loops and onnxruntime, on a chain and on real models' groups."""

from collections import Counter

from foldlight_passes import InputSpec, Workspace
from foldlight_passes.data.kernel_words import total_sentence

CHAIN = """
chain (float[1000000] x) => (float[1000000] y) <float a = {1.5}, float b = {2}, float c = {-1}>
{ s = Add(x, a)  m = Mul(s, b)  r = Relu(m)  y = Add(r, c) }
"""


def main(fetched):
    with Workspace.from_text(CHAIN) as workspace:
        workspace.run_pass("fuse-groups")
        run = workspace.kernels.measure("y", InputSpec())
    seconds = run.seconds
    print(
        f"Four nodes on a million elements, {run.difference.verdict}: the fused loop is "
        f"{seconds.gain:.1f}× faster than the separate loops, and "
        f"{seconds.onnxruntime / seconds.fused:.1f}× faster than onnxruntime."
    )
    print(", ".join(f"{each.tensor_bytes >> 10} KiB {each.gain:.1f}×" for each in run.gains))
    for name in ("minilm", "ocr_cls"):
        with Workspace(fetched(name)) as workspace:
            workspace.optimize()
            workspace.run_pass("fuse-groups")
            runs = workspace.kernels.measure_all(InputSpec())
        verdicts = Counter(run.loops.obstacle or run.difference.verdict for run in runs)
        print(f"{name}: {total_sentence(runs)} {dict(verdicts)}")
