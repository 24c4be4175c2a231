"""python -m tests.benchmarks FOLDER [PART ...]. Models that the folder lacks are put into it."""

import importlib
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks.models import fetched

PARTS = ["speed", "kernels", "optimize", "explain", "view", "labels", "agreement"]

for part in sys.argv[2:] or PARTS:
    importlib.import_module(f"tests.benchmarks.{part}").main(partial(fetched, Path(sys.argv[1])))
