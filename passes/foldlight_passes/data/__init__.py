"""Plain, frozen data that crosses to the window. Nothing here imports onnx."""
