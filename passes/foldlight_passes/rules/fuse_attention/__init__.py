"""Replaces attention, and the rotary embedding before it, by one operator each.

Attention is recognised by what it computes: a Softmax over the last axis of a product of two
tensors, scaled and masked, whose result multiplies a third. The heads are followed through any
Reshape and Transpose, so it needs neither the kind of model nor the number of heads. The standard
operators need opset 23. The target onnxruntime has its own at any opset.
"""
