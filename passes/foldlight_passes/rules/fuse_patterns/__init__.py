"""Replaces known patterns of nodes by one operator that does the same in a single pass.

The `onnx` target uses only standard operators of the model's opset; `onnxruntime` adds that
runtime's own. Where matches overlap, the largest wins.
"""
