"""Plumbing that knows nothing of ONNX: errors, wording, files, logs and child processes."""
