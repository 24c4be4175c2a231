"""The Qt window. It imports neither onnx nor onnxruntime: the engine process has those."""
