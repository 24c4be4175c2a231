"""Replaces known patterns of nodes by one operator that does the same work.

The `onnx` target uses only standard operators of the model's opset. The `onnxruntime` target adds
that runtime's own operators. Where matches overlap, the largest wins.
"""
