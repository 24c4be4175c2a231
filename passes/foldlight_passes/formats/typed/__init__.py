"""ONNX text as people type it: where its statements are, and what to write in place of a mistake.

Only onnx's own parser turns text into a model. Nothing here changes how a text is read.
"""
