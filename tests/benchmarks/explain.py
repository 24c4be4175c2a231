import gc
import time
from statistics import median

import onnxruntime

from foldlight_passes import Workspace
from tests.benchmarks.measuring import FOLDLIGHT, heading, line, whole_process


def milliseconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return 1e3 * (time.perf_counter() - start)


def main(path_of):
    gc.set_threshold(200_000, 20, 100)  # as in the engine
    heading(
        "Milliseconds", "Blockers, from cold", "One node after that, 95th percentile", "Slowest"
    )
    for name in ("piper", "llama_deep"):
        with Workspace(path_of(name)) as workspace:
            nodes = list(
                workspace.presenter.view_update().nodes
            )  # the window has done this by then
            workspace.runner.devices()
            table = milliseconds(workspace.explainer.blockers)
            times = sorted(
                milliseconds(workspace.explain, node, False) for node in nodes[:: len(nodes) // 500]
            )
            line(name, round(table), times[len(times) * 95 // 100], times[-1])
    tracing(path_of)


def tracing(path_of):
    heading("Seconds", "One session loads", "`foldlight trace`", "Ratio")
    for name in ("minilm12_dynamo", "smollm_dynamo", "piper"):
        path = path_of(name)
        load = median(milliseconds(onnxruntime.InferenceSession, path) / 1e3 for _ in range(5))
        trace = median(whole_process([*FOLDLIGHT, "trace", path]) for _ in range(3))
        line(name, load, trace, trace / load)
