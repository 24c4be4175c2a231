import gc
import time

from foldlight_passes import Workspace
from tests.benchmarks.measuring import heading, line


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
