"""python -m tests.benchmarks MODELS [optimize] [explain] [view] [labels] [agreement]"""

import importlib
import sys
from pathlib import Path

folder, parts = (
    Path(sys.argv[1]),
    sys.argv[2:] or ["optimize", "explain", "view", "labels", "agreement"],
)
for part in parts:
    importlib.import_module(f"tests.benchmarks.{part}").main(lambda name: folder / f"{name}.onnx")
