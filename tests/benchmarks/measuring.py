import contextlib
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

PEERS = os.environ.get("FOLDLIGHT_PEER_PYTHON", sys.executable)
FOLDLIGHT = [sys.executable, "-m", "foldlight_app"]
ROUNDS = 3


def peer_command(tool, *arguments):
    # With -P, the modules beside that script cannot hide a package of the same name.
    return [PEERS, "-P", Path(__file__).with_name("peers.py"), tool, *arguments]


def memory(pid):
    """Resident megabytes of a process and all its descendants."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(True)]:
            total += process.memory_info().rss
    return total / 1e6


def whole_process(command, sample=False):
    """Seconds; or with `sample`, which disturbs the time, the peak of memory."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while sample and child.poll() is None:
            peak = max(peak, memory(child.pid))
            time.sleep(0.004)
    if child.returncode:
        raise RuntimeError(f"{command} ended with {child.returncode}")
    return peak if sample else time.perf_counter() - start


def median(measure, rounds=ROUNDS):
    return statistics.median(measure() for _ in range(rounds))


def heading(*cells):
    print()
    line(*cells)
    line(*["---"] * len(cells))


def line(*cells):
    print(
        f"| {' | '.join(f'{c:,.2f}' if isinstance(c, float) else str(c) for c in cells)} |",
        flush=True,
    )
