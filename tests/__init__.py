"""The tests, the benchmarks and the makers of the docs. All of them import this first."""

import os

# Before anything imports onnxruntime. The benchmarks' peers and other children inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
