"""Counts parameters, multiply-accumulates and activations, without running the model.

`sizes` chooses the inputs' shapes, `walk` follows them through the nodes, and `counting` adds up.
"""
