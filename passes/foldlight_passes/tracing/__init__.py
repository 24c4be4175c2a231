"""Steps through onnxruntime's own optimizer, explains it, and finds its faults."""
