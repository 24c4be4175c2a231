"""Running models with onnxruntime, which lives in a child process."""
