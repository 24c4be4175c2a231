"""All that talks to onnxruntime, which lives in a child process, or reads its messages."""
